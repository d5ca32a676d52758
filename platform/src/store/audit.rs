//! The audit trail. It is apart from the events, which go with their thread and never change.

use schemars::JsonSchema;
use serde::Serialize;

use super::connection::{Row, args};
use super::{Connection, Page, Result};
use crate::clock::Timestamp;

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Action {
    pub(crate) author: String,
    /// Of the account or the stored key.
    pub(crate) author_id: Option<String>,
    pub(crate) action: String,
    pub(crate) method: String,
    pub(crate) path: String,
    /// Null while it is under way, or if the server stopped meanwhile.
    pub(crate) status: Option<i64>,
    pub(crate) detail: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct AuditEntry {
    pub(crate) id: i64,
    #[serde(flatten)]
    action: Action,
    created_at: Timestamp,
}

impl Connection {
    /// Gives its id. Ids commit in their order, so a reader's cursor skips none.
    pub(crate) async fn insert_action(&mut self, action: &Action) -> Result<i64> {
        let (id, now) = (self.count_one("audit").await?, self.now);
        let Action { author, author_id, action, method, path, status, detail } = action;
        let sql =
            "INSERT INTO audit (id, author, author_id, action, method, path, status, detail, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        self.execute(sql, args![id, author, author_id, action, method, path, *status, detail, now]).await?;
        Ok(id)
    }

    pub(crate) async fn end_action(
        &mut self,
        (id, status, detail): &(i64, i64, Option<String>),
    ) -> Result<()> {
        let sql = "UPDATE audit SET status = $2, detail = $3 WHERE id = $1";
        self.execute(sql, args![*id, *status, detail]).await.map(drop)
    }

    /// Oldest first, also when it is the last that fit in the page.
    pub(crate) async fn audit(
        &mut self,
        page: Page<i64>,
        before: i64,
        is_from_end: bool,
    ) -> Result<Vec<AuditEntry>> {
        let sql = format!(
            "SELECT id, author, author_id, action, method, path, status, detail, created_at FROM audit
             WHERE id > $1 AND id < $2 ORDER BY id {} LIMIT CAST($3 AS BIGINT)",
            if is_from_end { "DESC" } else { "" }
        );
        let read = |row: &Row| {
            let action = Action {
                author: row.get("author")?,
                author_id: row.get("author_id")?,
                action: row.get("action")?,
                method: row.get("method")?,
                path: row.get("path")?,
                status: row.get("status")?,
                detail: row.get("detail")?,
            };
            Ok(AuditEntry { id: row.get("id")?, action, created_at: row.time("created_at")? })
        };
        let mut entries = self.all(sql, args![page.after, before, page.limit], read).await?;
        entries.sort_by_key(|entry| entry.id);
        Ok(entries)
    }
}
