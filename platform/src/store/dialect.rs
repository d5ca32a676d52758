//! Where the two databases differ.

use sqlx::error::DatabaseError;
use sqlx::postgres::PgDatabaseError;

use super::connection::{Arg, Row, args};
use super::{Connection, Result, StoreError};

/// SQLite has one writer, so it needs none of the locks.
impl Connection {
    pub(super) async fn begin(&mut self, is_shared: bool) -> Result<()> {
        if !self.is_postgres() {
            self.change("BEGIN IMMEDIATE", args![]).await?;
            // So that its failure is not taken for that of the first write.
            return if is_shared { self.flush().await } else { Ok(()) };
        }
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED", args![]).await?;
        if is_shared {
            // Writes that share a transaction keep no lock order, and must not wait for each other's locks.
            self.execute("SET LOCAL lock_timeout = '100ms'", args![]).await?;
        }
        Ok(())
    }

    /// Ends a `SELECT` whose rows stay locked until the commit.
    pub(super) fn for_update(&self) -> &'static str {
        if self.is_postgres() { "FOR NO KEY UPDATE" } else { "" }
    }

    /// As `for_update`, passing over rows that others have locked. With a `LIMIT` it must be `MATERIALIZED`:
    /// PostgreSQL may run a subquery again for each row that it updates, and find further rows each time.
    pub(super) fn skip_locked(&self) -> &'static str {
        if self.is_postgres() { "FOR NO KEY UPDATE SKIP LOCKED" } else { "" }
    }

    /// Locks a name until the commit, to guard rows that may not exist yet.
    pub(super) async fn lock_name(&mut self, name: &str) -> Result<()> {
        if self.is_postgres() {
            let sql = "SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || $1, 0))";
            self.execute(sql, args![name]).await?;
        }
        Ok(())
    }

    /// Waits for those who are adding rows that refer to this one, and keeps others from it until the commit. Without
    /// this, its removal would cascade to rows that this transaction never saw.
    pub(super) async fn lock_for_removal(&mut self, table: &'static str, id: &str) -> Result<()> {
        let sql = format!("SELECT FROM {table} WHERE id = $1 FOR UPDATE");
        if self.is_postgres() && self.execute(sql, args![id]).await? == 0 {
            return Err(StoreError::Overtaken);
        }
        Ok(())
    }

    /// Changes the row whose `id` is `$1`, and reads `columns` of it. For `RETURNING`, SQLite builds a temporary table, which
    /// costs more than a second statement does.
    pub(super) async fn update_and_read<T>(
        &mut self,
        (table, changes, columns): (&str, &str, &str),
        args: &[Arg<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<T> {
        let update = format!("UPDATE {table} SET {changes} WHERE id = $1");
        if self.is_postgres() {
            return self.one(format!("{update} RETURNING {columns}"), args, read).await;
        }
        self.change(update, args).await?;
        self.one(format!("SELECT {columns} FROM {table} WHERE id = $1"), &args[..1], read).await
    }

    /// Changes the rows that meet `condition`, and inserts one for each, in a single trip. `insert` ends with the `SELECT` of
    /// its values, which are `more` and are numbered on from `args`. Gives how many it inserted.
    pub(super) async fn update_and_insert(
        &mut self,
        (table, changes, condition): (&str, &str, &str),
        (insert, ending): (&str, &str),
        (args, more): (&[Arg<'_>], &[Arg<'_>]),
    ) -> Result<u64> {
        let update = format!("UPDATE {table} SET {changes} WHERE {condition}");
        let sql = if self.is_postgres() {
            format!("WITH changed AS ({update} RETURNING 1) {insert} FROM changed {ending}")
        } else {
            // Not `changes()`, which the search index spoils by writing its own rows when it likes.
            self.change(update, args).await?;
            format!("{insert} FROM {table} WHERE {condition} {ending}")
        };
        self.execute(sql, &[args, more].concat()).await
    }

    /// The function that gives where its second argument is in its first, from 1, or 0.
    pub(super) fn find_text(&self) -> &'static str {
        if self.is_postgres() { "strpos" } else { "instr" }
    }

    /// Whether the bytes of `whole` have `part` in either case. That is lower-case ASCII, with no backslash.
    pub(super) fn has_ascii(&self, whole: &str, part: &str) -> String {
        if self.is_postgres() {
            format!(r#"strpos(lower(encode({whole}, 'escape') COLLATE "C"), {part}) > 0"#)
        } else {
            format!("instr(CAST(lower({whole}) AS BLOB), CAST({part} AS BLOB)) > 0")
        }
    }

    /// The database's own time in milliseconds, on which all nodes agree.
    pub(super) fn database_now(&self) -> &'static str {
        if self.is_postgres() {
            "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
        } else {
            "CAST(unixepoch('subsec') * 1000 AS INTEGER)"
        }
    }
}

impl StoreError {
    /// Whether the write lost a race, and will see the winner's rows if it runs again.
    pub(crate) fn is_race(&self) -> bool {
        matches!(self, Self::Overtaken)
            || self.database_error().is_some_and(|error| {
                // 23503: it refers to a user or a contact that has just been merged into another.
                let is_conflict = |code: &str| code.starts_with("40") || code == "23503";
                error.is_unique_violation() || postgres_code(error).is_some_and(is_conflict)
            })
    }

    /// Whether the database is away, full or busy, so that the same write may work later.
    pub(crate) fn is_outage(&self) -> bool {
        let Self::Database(error) = self else { return matches!(self, Self::Silent(_)) };
        let Some(error) = error.as_database_error() else {
            use sqlx::Error::{Io, PoolTimedOut, Protocol, Tls};
            return matches!(**error, Io(_) | PoolTimedOut | Protocol(_) | Tls(_));
        };
        match postgres_code(error) {
            // Connection, transaction state, sign-in, rollback, resources, locks, operator, system.
            Some(code) => {
                ["08", "25", "28", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class))
            }
            // Busy, locked, no memory, read-only, I/O, full, cannot open.
            None => (error.code().and_then(|code| code.parse::<u32>().ok()))
                .is_some_and(|code| [5, 6, 7, 8, 10, 13, 14].contains(&(code & 0xFF))),
        }
    }

    fn database_error(&self) -> Option<&(dyn DatabaseError + 'static)> {
        match self {
            Self::Database(error) => error.as_database_error(),
            _ => None,
        }
    }
}

fn postgres_code<'a>(error: &'a (dyn DatabaseError + 'static)) -> Option<&'a str> {
    error.try_downcast_ref::<PgDatabaseError>().map(PgDatabaseError::code)
}
