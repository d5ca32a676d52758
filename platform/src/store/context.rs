//! What a thread's blocks are made of, besides events: its view, who is present, what it holds and what is pinned.

use serde::{Deserialize, Serialize};

use super::connection::{Row, args, variant_name};
use super::{Connection, LockedThread, Result};
use crate::clock::Timestamp;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ContextKind {
    View,
    Presence,
    Holding,
    Pin,
}

pub(crate) struct ContextItem {
    pub(crate) kind: ContextKind,
    pub(crate) name: String,
    pub(crate) value: serde_json::Value,
    pub(crate) changed_by: Option<String>,
    pub(crate) commented_by: Option<String>,
    /// How often it has been marked, so that looking clears no mark that came after.
    pub(crate) marks: i64,
    pub(crate) updated_at: Timestamp,
}

impl ContextItem {
    pub(crate) fn is_marked(&self) -> bool {
        self.changed_by.is_some() || self.commented_by.is_some()
    }

    pub(crate) fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }
}

/// What somebody has done to a subject that threads may hold.
pub(crate) struct Mark<'a> {
    pub(crate) subject: &'a str,
    /// Only this user's threads hold it, whatever others call theirs.
    pub(crate) owner: Option<&'a str>,
    pub(crate) author: &'a str,
    pub(crate) is_comment: bool,
    /// The thread whose own doing it is.
    pub(crate) by_thread: Option<&'a str>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Holder {
    pub(crate) user_id: String,
    pub(crate) thread_id: String,
}

impl Connection {
    /// Oldest first.
    pub(crate) async fn context(&mut self, thread_id: &str) -> Result<Vec<ContextItem>> {
        let sql = "SELECT kind, name, value, changed_by, commented_by, marks, updated_at FROM context
                   WHERE thread_id = $1 ORDER BY updated_at, name";
        let read = |row: &Row| {
            Ok(ContextItem {
                kind: row.variant("kind")?,
                name: row.get("name")?,
                value: row.json("value")?,
                changed_by: row.get("changed_by")?,
                commented_by: row.get("commented_by")?,
                marks: row.get("marks")?,
                updated_at: row.time("updated_at")?,
            })
        };
        self.all(sql, args![thread_id], read).await
    }

    /// How many of this kind have another name.
    pub(crate) async fn count_other_context(
        &mut self,
        thread_id: &str,
        kind: ContextKind,
        name: &str,
    ) -> Result<i64> {
        let sql = "SELECT count(*) AS count FROM context WHERE thread_id = $1 AND kind = $2 AND name <> $3";
        self.one(sql, args![thread_id, &variant_name(kind)?, name], |row| row.get("count")).await
    }

    /// Holding something again counts as looking at it.
    pub(crate) async fn put_context(
        &mut self,
        locked: &mut LockedThread,
        kind: ContextKind,
        name: &str,
        value: &(impl Serialize + Sync + ?Sized),
    ) -> Result<()> {
        locked.has_context = true;
        let sql = "INSERT INTO context (thread_id, kind, name, value, updated_at) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (thread_id, kind, name) DO UPDATE
                   SET value = $4, updated_at = $5, changed_by = NULL, commented_by = NULL";
        let (kind, value) = (variant_name(kind)?, serde_json::to_string(value)?);
        self.execute(sql, args![&locked.thread.id, &kind, name, &value, self.now]).await.map(drop)
    }

    pub(crate) async fn remove_context(
        &mut self,
        thread_id: &str,
        kind: ContextKind,
        name: &str,
    ) -> Result<()> {
        let sql = "DELETE FROM context WHERE thread_id = $1 AND kind = $2 AND name = $3";
        self.execute(sql, args![thread_id, &variant_name(kind)?, name]).await.map(drop)
    }

    /// Gives those who hold it, in order.
    pub(crate) async fn mark_holdings(&mut self, mark: &Mark<'_>) -> Result<Vec<Holder>> {
        let sql = format!(
            "UPDATE context SET {} = $2, marks = marks + 1 WHERE kind = 'holding' AND name = $1 AND thread_id <> $3 AND {}
             RETURNING thread_id, (SELECT user_id FROM threads WHERE id = context.thread_id) AS user_id",
            if mark.is_comment { "commented_by" } else { "changed_by" },
            if mark.owner.is_some() { "thread_id IN (SELECT id FROM threads WHERE user_id = $4)" } else { "$4 IS NULL" },
        );
        let read = |row: &Row| Ok(Holder { user_id: row.get("user_id")?, thread_id: row.get("thread_id")? });
        let mut holders = self
            .all(sql, args![mark.subject, mark.author, mark.by_thread.unwrap_or(""), mark.owner], read)
            .await?;
        holders.sort();
        Ok(holders)
    }

    /// `marks` is what the holding had when the agent looked.
    pub(crate) async fn clear_marks(&mut self, thread_id: &str, subject: &str, marks: i64) -> Result<()> {
        let sql = "UPDATE context SET changed_by = NULL, commented_by = NULL
                   WHERE thread_id = $1 AND kind = 'holding' AND name = $2 AND marks = $3";
        self.execute(sql, args![thread_id, subject, marks]).await.map(drop)
    }
}
