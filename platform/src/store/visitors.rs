//! What only visitors' requests need.

use super::connection::args;
use super::{Connection, Result};

impl Connection {
    pub(crate) async fn thread_of_file(&mut self, id: &str) -> Result<Option<String>> {
        let sql = "SELECT thread_id FROM files WHERE id = $1 AND thread_id IS NOT NULL";
        self.optional(sql, args![id], |row| row.get("thread_id")).await
    }

    /// In any of their threads.
    pub(crate) async fn has_event_of_user(&mut self, user_id: &str, name: &str) -> Result<bool> {
        let sql = "SELECT e.number FROM threads t JOIN events e ON e.thread_pk = t.pk
                   WHERE t.user_id = $1 AND e.name = $2 LIMIT 1";
        Ok(self.optional(sql, args![user_id, name], |_| Ok(())).await?.is_some())
    }
}
