//! What turns and runs have recorded. The entries' meaning is the runtime's.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::{Row, args};
use super::run_claims::PROGRESS;
use super::{Connection, Result, RunClaim};

const INSERT: &str = "INSERT INTO journal (owner, name, position, entry, created_at)";
const UNLESS_THERE: &str = "ON CONFLICT (owner, name) DO UPDATE
    SET position = excluded.position, entry = excluded.entry, created_at = excluded.created_at
    WHERE journal.position < excluded.position";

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
        let (sql, text) = (
            format!("{INSERT} VALUES ($1, $2, $3, $4, $5) {UNLESS_THERE}"),
            serde_json::to_string(&entry.entry)?,
        );
        Ok(self.execute(sql, args![owner, &entry.name, entry.position, &text, self.now]).await? > 0)
    }

    /// [`note_run_progress`](Self::note_run_progress) and [`record`](Self::record) in one trip. `false` also if the claim is lost.
    pub(crate) async fn record_progress<T: Serialize>(
        &mut self,
        claim: &RunClaim,
        owner: &str,
        entry: &JournalEntry<T>,
    ) -> Result<bool> {
        let (insert, text) =
            (format!("{INSERT} SELECT $4, $5, $6, $7, $3"), serde_json::to_string(&entry.entry)?);
        let (run, row) =
            (args![&claim.run.id, claim.fence, self.now], args![owner, &entry.name, entry.position, &text]);
        Ok(self.update_and_insert(PROGRESS, (&insert, UNLESS_THERE), (run, row)).await? > 0)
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

#[cfg(test)]
mod tests {
    use super::super::{Access, NewRun, Store, StoreError};
    use super::*;
    use crate::clock::Clock;

    #[tokio::test]
    async fn a_lost_claim_records_nothing_even_beside_a_write_to_the_search_index() -> deskbell_sdk::Result<()>
    {
        async fn write(connection: &mut Connection, (): &()) -> Result<[bool; 2]> {
            let run = NewRun {
                id: "run".into(),
                input: "null".into(),
                node: Some("node".into()),
                ..NewRun::default()
            };
            connection.insert_run(&run, None).await?;
            let claim = connection.first_claim("run").await?.ok_or(StoreError::Stale)?;
            let entry = |name: &str| JournalEntry { name: name.into(), position: 1, entry: () };
            let while_held = connection.record_progress(&claim, "run", &entry("first")).await?;
            connection.execute("UPDATE runs SET fence = 2", args![]).await?;
            connection.execute("INSERT INTO search (rowid, words) VALUES (1, 'word')", args![]).await?;
            Ok([while_held, connection.record_progress(&claim, "run", &entry("second")).await?])
        }
        let folder = tempfile::tempdir()?;
        let store = Store::open_sqlite(folder.path(), Access::Write, Clock::default()).await?;

        assert_eq!(store.write(write, ()).await?, [true, false]);
        assert_eq!(store.read().await?.journal::<()>("run").await?.len(), 1);
        Ok(())
    }
}
