//! Messages by their providers' ids, for later ones that refer to them.

use deskbell_sdk::Role;

use super::connection::args;
use super::{Connection, MessageData, Result};

impl Connection {
    pub(crate) async fn remember_arrival(
        &mut self,
        channel: &str,
        provider_id: &str,
        thread_id: &str,
        excerpt: &str,
    ) -> Result<()> {
        let excerpt = serde_json::to_string(excerpt)?;
        let row = *args![channel, provider_id, thread_id, &excerpt];
        self.insert_rows("inbox (channel, provider_id, thread_id, excerpt)", &[row], "ON CONFLICT DO NOTHING")
            .await
    }

    pub(crate) async fn thread_of_arrival(
        &mut self,
        channel: &str,
        provider_id: &str,
    ) -> Result<Option<String>> {
        let sql = "SELECT thread_id FROM inbox WHERE channel = $1 AND provider_id = $2";
        self.optional(sql, args![channel, provider_id], |row| row.get("thread_id")).await
    }

    pub(crate) async fn thread_of_send(
        &mut self,
        channel: &str,
        provider_id: &str,
    ) -> Result<Option<String>> {
        let sql = "SELECT o.thread_id FROM tries y JOIN outbox o ON o.id = y.send_id WHERE y.channel = $1 AND y.provider_id = $2";
        self.optional(sql, args![channel, provider_id], |row| row.get("thread_id")).await
    }

    /// A message to or from this contact. Anybody else's is not found, nor one of which no excerpt was kept.
    pub(crate) async fn message_by_provider_id(
        &mut self,
        channel: &str,
        provider_id: &str,
        contact_id: &str,
    ) -> Result<Option<MessageData>> {
        let sent = "SELECT e.data FROM tries y JOIN outbox o ON o.id = y.send_id JOIN threads t ON t.id = o.thread_id
                    JOIN events e ON e.thread_pk = t.pk AND e.number = o.event
                    WHERE y.channel = $1 AND y.provider_id = $2 AND t.contact_id = $3";
        let args = args![channel, provider_id, contact_id];
        if let Some(message) = self.optional(sent, args, |row| row.json("data")).await? {
            return Ok(Some(message));
        }
        let received = "SELECT i.excerpt FROM inbox i JOIN threads t ON t.id = i.thread_id
                        WHERE i.channel = $1 AND i.provider_id = $2 AND t.contact_id = $3 AND i.excerpt <> '\"\"'";
        self.optional(received, args, |row| Ok(MessageData::new(Role::User, &row.json::<String>("excerpt")?)))
            .await
    }
}
