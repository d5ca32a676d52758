//! The sends that have no message in any log: linking codes, and what staff are told.

use deskbell_sdk::Severity;
use serde_json::Value;

use super::decide::is_astray;
use super::locked::LockedSend;
use crate::runtime::Runtime;
use crate::runtime::channel::{Channel, Letter, Recipient, open_thread};
use crate::runtime::linking::tell_undelivered;
use crate::store::{
    Connection, ForStaff, NewEvent, NewSend, OutboxRow, Result, SendError, SendStatus, SendTerms,
};

impl Runtime {
    /// For a send that is no announcement.
    pub(super) fn render_unlogged(&self, channel: &Channel, send: &OutboxRow) -> Result<Vec<Value>> {
        let text = match &send.terms.for_staff {
            Some(ForStaff::Alert(text)) => text.clone(),
            Some(ForStaff::Reset(link_id)) => self.reset_message(link_id)?,
            None => self.link_message(send.terms.link.as_deref().unwrap_or_default())?,
        };
        Ok(channel.adapter.render(&Letter {
            text: &text,
            question: None,
            files: Vec::new(),
            contents: Vec::new(),
            send_id: &send.id,
            is_reply: false,
            thread_token: &self.thread_token(&send.thread_id)?,
            reply_context: None,
            subject: send.terms.subject.as_deref(),
        }))
    }
}

impl LockedSend<'_> {
    /// It is for one address, so a fallback channel may carry it only to that one.
    pub(super) async fn fail_unlogged(
        &mut self,
        connection: &mut Connection,
        error: &SendError,
    ) -> Result<()> {
        if !is_astray(&self.send, &self.contact)
            && let Some((recipient, address)) = self.fallback(connection, error.kind).await?
            && address == self.send.terms.address
        {
            let terms = SendTerms { is_fallback: true, ..self.send.terms.clone() };
            send_unlogged(connection, self.runtime, &recipient, terms).await?;
            return self.set_status(connection, SendStatus::Forwarded).await;
        }
        self.send.status = SendStatus::Failed;
        let Some(link_id) = &self.send.terms.link else {
            let notice = format!("A message to staff on {} was not delivered: {error}.", self.channel.id);
            return connection.insert_loose_event(NewEvent::notice(Severity::Warning, &notice)?).await;
        };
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

/// The send belongs to the recipient's thread, and leaves nothing in its log.
pub(in crate::runtime) async fn send_unlogged(
    connection: &mut Connection,
    runtime: &Runtime,
    recipient: &Recipient,
    terms: SendTerms,
) -> Result<()> {
    let reset = if let Some(ForStaff::Reset(link_id)) = &terms.for_staff { Some(link_id) } else { None };
    let matter = terms.link.as_ref().or(reset).map_or("staff", String::as_str);
    let locked = open_thread(connection, runtime, recipient, matter).await?;
    if let Some(link_id) = reset {
        connection.set_mail_token(link_id, &runtime.thread_token(&locked.thread.id)?).await?;
    }
    let (thread_id, lane) = (locked.thread.id.clone(), locked.thread.contact_id.clone().unwrap_or_default());
    connection.save_thread(locked).await?;
    let send = NewSend { event: None, question_id: None, terms };
    connection.insert_send(&recipient.channel.id, &lane, &thread_id, &send).await.map(drop)
}
