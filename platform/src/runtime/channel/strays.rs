//! What was written to an address stays with the address, when a contact proves not to have it any more.

use serde_json::json;

use super::contacts::{current_thread, make_contact};
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::store::{Connection, Contact, LockedThread, NewEvent, Outgoing, Result, SendStatus, SendTerms};

/// A contact, as it was before it lost `address`.
pub(super) struct LastOwner<'a> {
    pub(super) contact: &'a Contact,
    pub(super) address: &'a str,
    /// Until when it is known to have been theirs.
    pub(super) until: Option<Timestamp>,
}

impl LastOwner<'_> {
    /// Takes what has not reached the address out of their threads, and gives what can still go to a new contact.
    pub(super) async fn pass_on_strays(&self, connection: &mut Connection, runtime: &Runtime) -> Result<()> {
        let mut strays = Vec::new();
        for id in connection.threads_of_contact(&self.contact.id).await? {
            let Some(mut locked) = connection.lock_thread(&id).await? else { continue };
            strays.extend(self.take_sends(connection, &mut locked).await?);
            strays.extend(self.take_deferred(connection, &mut locked).await?);
            connection.save_thread(locked).await?;
        }
        let Some(channel) = runtime.channels.get(&self.contact.channel).filter(|_| !strays.is_empty()) else {
            return Ok(());
        };
        connection.advance_lane(&self.contact.id).await?;
        let mut heir =
            make_contact(connection, channel, self.address, self.contact.spelling.as_deref()).await?;
        let mut locked = current_thread(connection, runtime, channel, &mut heir).await?;
        for stray in &strays {
            if let Some(question) = &stray.message.question {
                connection.place_question(&question.id, &locked.thread.id, None).await?;
            }
            for file in &stray.message.files {
                connection.move_file(file, &locked.thread.id).await?;
            }
            connection.say(&mut locked, stray).await?;
        }
        connection.save_contact(&heir).await?;
        connection.save_thread(locked).await?;
        connection.hold_new_lane(&heir.id).await
    }

    async fn take_sends(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
    ) -> Result<Vec<Outgoing>> {
        let mut strays = Vec::new();
        for mut send in
            connection.lock_undelivered_to(&self.contact.id, &locked.thread.id, self.address).await?
        {
            // A code proves the address, so it must not follow them to another.
            if send.terms.link.is_none() && self.is_theirs(connection, &send.terms, send.created_at).await? {
                send.terms.address = None;
                connection.save_send(&send).await?;
                continue;
            }
            // One that was sent may have reached them. If it comes back, the outbox fails it.
            let Some(number) = send.event.filter(|_| send.status != SendStatus::Sent) else { continue };
            connection.withhold_message(&send.thread_id, number).await?;
            if matches!(send.status, SendStatus::Queued | SendStatus::Held) {
                let (event, terms) =
                    (connection.event(&send.thread_id, number).await?, std::mem::take(&mut send.terms));
                strays.push(Outgoing { message: event.data()?, run_id: event.run_id, terms });
                (send.status, send.due_at, send.node, send.fence) =
                    (SendStatus::Forwarded, None, None, send.fence + 1);
                connection.save_send(&send).await?;
                locked.append(NewEvent::new(
                    "delivery",
                    &json!({ "message_id": number, "status": send.status }),
                )?);
            }
        }
        Ok(strays)
    }

    /// Of what waits for a turn to end.
    async fn take_deferred(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
    ) -> Result<Vec<Outgoing>> {
        let (mut strays, now) = (Vec::new(), connection.now());
        for mut said in connection.take_deferred_messages(locked).await? {
            if said.terms.address.as_deref() == Some(self.address) {
                if !self.is_theirs(connection, &said.terms, now).await? {
                    strays.push(said);
                    continue;
                }
                said.terms.address = None;
            }
            connection.say(locked, &said).await?;
        }
        Ok(strays)
    }

    /// Whether it was written while the address was theirs, or came of a conversation of their own.
    async fn is_theirs(
        &self,
        connection: &mut Connection,
        terms: &SendTerms,
        written_at: Timestamp,
    ) -> Result<bool> {
        if self.until.is_some_and(|until| written_at < until) {
            return Ok(true);
        }
        let Some(id) = &terms.origin_thread_id else { return Ok(false) };
        Ok(connection
            .thread(id)
            .await?
            .is_some_and(|thread| thread.contact_id.as_ref() == Some(&self.contact.id)))
    }
}
