//! Clearing SQLite's files of what has been erased. A deleted row stays in free pages, in the log and in the search index, and
//! SQLite leaves old copies of rows in the gaps of pages that it has split, even with `secure_delete`. So the file is written anew.

use super::connection::args;
use super::{Backend, Connection, Result, Store, StoreError};

/// Counts the erasures since the last scrub, so that a crash does not lose one.
const OWED: &str = "unscrubbed";

impl Store {
    pub(crate) async fn owes_scrub(&self) -> Result<bool> {
        Ok(!self.is_shared() && self.read().await?.count(OWED, 0).await? > Some(0))
    }

    /// If one is owed. Writes wait meanwhile.
    pub(crate) async fn scrub(&self) -> Result<()> {
        async fn settle(connection: &mut Connection, count: &i64) -> Result<()> {
            connection.add_to_count(OWED, 0, -count).await.map(drop)
        }
        let Backend::Sqlite(sqlite) = &self.backend else { return Ok(()) };
        let owed = self.read().await?.count(OWED, 0).await?.unwrap_or(0);
        if owed > 0 {
            sqlite.scrub().await?;
            self.write(settle, owed).await?;
        }
        Ok(())
    }
}

impl Connection {
    pub(crate) async fn owe_scrub(&mut self) -> Result<()> {
        if self.is_postgres() { Ok(()) } else { self.count_one(OWED).await.map(drop) }
    }

    /// On the writer, between two transactions.
    pub(super) async fn scrub(&mut self) -> Result<()> {
        self.execute("INSERT INTO search (search) VALUES ('optimize')", args![]).await?;
        self.execute("VACUUM", args![]).await?;
        match self.one("PRAGMA wal_checkpoint(TRUNCATE)", args![], |row| row.get::<i64>("busy")).await? {
            0 => Ok(()),
            _ => Err(StoreError::StillRead),
        }
    }
}
