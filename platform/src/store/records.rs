//! Values by key: threads' state, users' memory and the app's records.

use std::collections::BTreeMap;

use deskbell_sdk::internal::Lookup;
use serde_json::value::RawValue;

use super::connection::{Row, args};
use super::{Connection, Result};

/// Whose records they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RecordScope(pub(super) String);

impl RecordScope {
    pub(crate) fn app() -> Self {
        Self("app".into())
    }

    pub(crate) fn user(id: &str) -> Self {
        Self(format!("user:{id}"))
    }

    /// What a channel's adapter remembers.
    pub(crate) fn channel(id: &str) -> Self {
        Self(format!("channel:{id}"))
    }

    /// Of a user's memory.
    pub(crate) fn owner(&self) -> Option<&str> {
        self.0.strip_prefix("user:")
    }

    pub(crate) fn thread(id: &str) -> Self {
        Self(format!("thread:{id}"))
    }
}

/// Keys and their JSON values, in order of key.
pub(crate) type Found = Vec<(String, String)>;

/// New values by key. `None` removes the key.
pub(crate) type Changes = BTreeMap<String, Option<String>>;

/// No key with this prefix is long enough to sort after it.
pub(super) fn last_key(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX.to_string().repeat(64))
}

impl Connection {
    pub(crate) async fn records(
        &mut self,
        scope: &RecordScope,
        lookup: &Lookup,
        limit: usize,
    ) -> Result<Found> {
        let (first, last) = match lookup {
            Lookup::Key(key) => (key, key.clone()),
            Lookup::Prefix(prefix) => (prefix, last_key(prefix)),
        };
        let sql = "SELECT key, value FROM records WHERE scope = $1 AND key BETWEEN $2 AND $3 ORDER BY key LIMIT CAST($4 AS BIGINT)";
        let read = |row: &Row| Ok((row.get("key")?, row.get("value")?));
        self.all(sql, args![&scope.0, first, &last, limit], read).await
    }

    pub(crate) async fn all_records(
        &mut self,
        scope: &RecordScope,
    ) -> Result<BTreeMap<String, Box<RawValue>>> {
        let read = |row: &Row| Ok((row.get("key")?, row.raw_json("value")?));
        Ok(self
            .all("SELECT key, value FROM records WHERE scope = $1", args![&scope.0], read)
            .await?
            .into_iter()
            .collect())
    }

    pub(crate) async fn clear_records(&mut self, scope: &RecordScope) -> Result<()> {
        self.execute("DELETE FROM records WHERE scope = $1", args![&scope.0]).await.map(drop)
    }

    /// Keeps other steps out of the scope until the commit.
    pub(crate) async fn lock_records(&mut self, scope: &RecordScope) -> Result<()> {
        self.lock_name(&scope.0).await
    }

    pub(super) async fn merge_records(&mut self, kept: &RecordScope, gone: &RecordScope) -> Result<()> {
        self.lock_records(kept).await?;
        self.lock_records(gone).await?;
        self.merge_revisions(kept, gone).await?;
        let sql = "INSERT INTO records (scope, key, value, updated_at) SELECT $1, key, value, updated_at FROM records WHERE scope = $2
                   ON CONFLICT (scope, key) DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at
                   WHERE records.updated_at < excluded.updated_at";
        self.execute(sql, args![&kept.0, &gone.0]).await?;
        self.clear_records(gone).await
    }

    /// The record then goes when that user is erased.
    pub(crate) async fn name_user_of_record(
        &mut self,
        scope: &RecordScope,
        key: &str,
        user_id: Option<&str>,
    ) -> Result<()> {
        self.change(
            "UPDATE records SET user_id = $3 WHERE scope = $1 AND key = $2",
            args![&scope.0, key, user_id],
        )
        .await
    }

    pub(crate) async fn change_records(&mut self, scope: &RecordScope, changes: &Changes) -> Result<()> {
        let mut rows = Vec::new();
        for (key, value) in changes {
            match value {
                Some(value) => rows.push(*args![&scope.0, key, value, self.now]),
                None => drop(
                    self.execute("DELETE FROM records WHERE scope = $1 AND key = $2", args![&scope.0, key])
                        .await?,
                ),
            }
        }
        let ending =
            "ON CONFLICT (scope, key) DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at";
        self.insert_rows("records (scope, key, value, updated_at)", &rows, ending).await
    }
}
