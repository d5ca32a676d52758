//! Messages that were written to an address, and lie in the thread of somebody who no longer has it.

use super::connection::args;
use super::outbox::{COLUMNS, read_send};
use super::{Change, Connection, FileData, OutboxRow, Result};

impl Connection {
    /// The ids of a contact's threads, oldest first.
    pub(crate) async fn threads_of_contact(&mut self, contact_id: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM threads WHERE contact_id = $1 ORDER BY pk";
        self.all(sql, args![contact_id], |row| row.get("id")).await
    }

    /// Locks the lane, and gives the thread's sends to this address that are not known to have arrived, in order.
    pub(crate) async fn lock_undelivered_to(
        &mut self,
        lane: &str,
        thread_id: &str,
        address: &str,
    ) -> Result<Vec<OutboxRow>> {
        self.lock_name(lane).await?;
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE thread_id = $1 AND status NOT IN ('delivered', 'read') AND terms LIKE $2
             ORDER BY event {}",
            self.for_update()
        );
        let mut sends = self.all(sql, args![thread_id, r#"%"address":%"#], read_send).await?;
        sends.retain(|send| send.terms.address.as_deref() == Some(address));
        Ok(sends)
    }

    /// Leaves a message, and any notification that quotes it, to staff: neither the user nor the model sees it again.
    pub(crate) async fn withhold_message(&mut self, thread_id: &str, number: i64) -> Result<()> {
        let of_thread = "thread_pk = (SELECT pk FROM threads WHERE id = $1)";
        let sql = format!("UPDATE events SET name = 'message.withheld' WHERE {of_thread} AND number = $2");
        self.execute(sql, args![thread_id, number]).await?;
        self.forget_message(thread_id, number).await?;
        let sql = format!(
            "UPDATE events SET addressee = NULL WHERE {of_thread} AND number > $2 AND name = 'notification' AND data LIKE $3"
        );
        self.execute(sql, args![thread_id, number, &format!(r#"%,"message_id":{number}}}"#)]).await.map(drop)
    }

    pub(crate) async fn move_file(&mut self, file: &FileData, thread_id: &str) -> Result<()> {
        self.execute("UPDATE files SET thread_id = $2 WHERE id = $1", args![&file.id, thread_id])
            .await
            .map(drop)
    }

    /// Holds all of a new lane, to be looked at now. If its contact is writing, that releases it like any other.
    pub(crate) async fn hold_new_lane(&mut self, lane: &str) -> Result<()> {
        let sql = "UPDATE outbox SET status = 'held', due_at = $2 WHERE lane = $1 AND status = 'queued'";
        self.changes.push(Change::Sends);
        self.execute(sql, args![lane, self.now]).await.map(drop)
    }
}
