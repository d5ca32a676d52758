//! Deskbell's database schema. It is a crate so that the SQL files are packaged with the platform, and is no API
//! for anything else.
//!
//! A released migration is never edited: a change is a new file for each database, and a new entry here.

/// One change to the schema, written for both databases.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Migration {
    /// Its place in the order, from 1.
    pub version: i64,
    /// What it does.
    pub name: &'static str,
    /// The statements for SQLite.
    pub sqlite: &'static str,
    /// The statements for PostgreSQL.
    pub postgres: &'static str,
}

/// Every migration, oldest first.
pub const MIGRATIONS: &[Migration] = &[
    Migration {
        version: 1,
        name: "schema",
        sqlite: include_str!("../sqlite/0001_schema.sql"),
        postgres: include_str!("../postgres/0001_schema.sql"),
    },
    Migration {
        version: 2,
        name: "search",
        sqlite: include_str!("../sqlite/0002_search.sql"),
        postgres: include_str!("../postgres/0002_search.sql"),
    },
];
