//! What turns and runs have recorded. The entries' meaning is the runtime's.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::{Row, args};
use super::{Connection, Result};

#[derive(Clone)]
pub(crate) struct JournalEntry<T> {
    pub(crate) name: String,
    /// Its place in the order of recording.
    pub(crate) position: i64,
    pub(crate) entry: T,
}

impl Connection {
    /// The entries of a turn or a run, in the order in which they were recorded.
    pub(crate) async fn journal<T: DeserializeOwned>(&mut self, owner: &str) -> Result<Vec<JournalEntry<T>>> {
        let sql = "SELECT name, position, entry FROM journal WHERE owner = $1 ORDER BY position";
        let read = |row: &Row| {
            Ok(JournalEntry {
                name: row.get("name")?,
                position: row.get("position")?,
                entry: row.json("entry")?,
            })
        };
        self.all(sql, args![owner], read).await
    }

    /// Puts an entry under its name. `false` if this very entry is there already, as when a write is sent
    /// again because the answer to its commit was lost.
    pub(crate) async fn record<T: Serialize>(
        &mut self,
        owner: &str,
        entry: &JournalEntry<T>,
    ) -> Result<bool> {
        let sql = "INSERT INTO journal (owner, name, position, entry, created_at) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (owner, name) DO UPDATE
                   SET position = excluded.position, entry = excluded.entry, created_at = excluded.created_at
                   WHERE journal.position < excluded.position";
        let text = serde_json::to_string(&entry.entry)?;
        Ok(self.execute(sql, args![owner, &entry.name, entry.position, &text, self.now]).await? > 0)
    }

    pub(crate) async fn has_recorded(&mut self, owner: &str, name: &str, position: i64) -> Result<bool> {
        let sql = "SELECT name FROM journal WHERE owner = $1 AND name = $2 AND position = $3";
        Ok(self.optional(sql, args![owner, name, position], |_| Ok(())).await?.is_some())
    }

    pub(crate) async fn forget(&mut self, owner: &str, name: &str) -> Result<()> {
        self.execute("DELETE FROM journal WHERE owner = $1 AND name = $2", args![owner, name]).await.map(drop)
    }

    pub(crate) async fn delete_journal(&mut self, owner: &str) -> Result<()> {
        self.execute("DELETE FROM journal WHERE owner = $1", args![owner]).await.map(drop)
    }
}
