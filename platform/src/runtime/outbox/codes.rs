//! The sends that carry a linking code. They have no message in any log.

use deskbell_sdk::Severity;
use serde_json::Value;

use super::decide::is_astray;
use super::locked::LockedSend;
use crate::runtime::Runtime;
use crate::runtime::channel::{Channel, Letter};
use crate::runtime::linking::{send_code, tell_undelivered};
use crate::store::{Connection, NewEvent, OutboxRow, Result, SendError, SendStatus, SendTerms};

impl Runtime {
    pub(super) fn render_code(
        &self,
        channel: &Channel,
        send: &OutboxRow,
        link_id: &str,
    ) -> Result<Vec<Value>> {
        Ok(channel.adapter.render(&Letter {
            text: &self.link_message(link_id)?,
            question: None,
            files: Vec::new(),
            contents: Vec::new(),
            send_id: &send.id,
            is_reply: false,
            thread_token: &self.thread_token(&send.thread_id)?,
            reply_context: None,
            subject: None,
        }))
    }
}

impl LockedSend<'_> {
    /// A code proves one address, so a fallback channel may carry it only to that one.
    pub(super) async fn fail_code(
        &mut self,
        connection: &mut Connection,
        link_id: &str,
        error: &SendError,
    ) -> Result<()> {
        if !is_astray(&self.send, &self.contact)
            && let Some((recipient, address)) = self.fallback(connection, error.kind).await?
            && address == self.send.terms.address
        {
            let terms = SendTerms { is_fallback: true, ..self.send.terms.clone() };
            send_code(connection, self.runtime, &recipient, terms).await?;
            return self.set_status(connection, SendStatus::Forwarded).await;
        }
        self.send.status = SendStatus::Failed;
        let Some((thread_id, notification)) = tell_undelivered(connection, link_id).await? else {
            return Ok(());
        };
        let notice = format!("A linking code on {} was not delivered: {error}.", self.channel.id);
        self.thread.append(NewEvent::notice(Severity::Warning, &notice)?);
        if thread_id == self.send.thread_id {
            self.thread.append(notification);
        } else if let Some(mut asking) = connection.lock_thread(&thread_id).await? {
            asking.append(notification);
            connection.save_thread(asking).await?;
        }
        Ok(())
    }
}
