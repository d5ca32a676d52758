//! A send with all that it touches locked, and telling people what became of it.

use std::time::Duration;

use deskbell_sdk::{Delivery, Severity, Subject};
use serde_json::json;

use super::decide::is_astray;
use crate::runtime::Runtime;
use crate::runtime::answers::deliver_answer;
use crate::runtime::channel::{Channel, Recipient, open_thread};
use crate::store::{
    Activity, Addressee, Connection, Contact, Fault, LockedThread, MessageData, NewEvent, OptOut, OutboxRow,
    Outgoing, Release, Result, SendError, SendStatus, SendTerms, StoreError, Try, TryStatus,
};

const LONGEST_QUOTE: usize = 200;
/// A provider that has failed this often in a row is having more than a hiccup.
pub(super) const FAILURES_WORTH_A_NOTICE: usize = 4;

/// Changed in memory, and then saved.
pub(super) struct LockedSend<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) channel: &'a Channel,
    pub(super) contact: Contact,
    pub(super) thread: LockedThread,
    pub(super) send: OutboxRow,
    pub(super) tries: Vec<Try>,
}

impl<'a> LockedSend<'a> {
    /// Follows the send if its contact has been merged into another since it was `seen`.
    pub(super) async fn lock(
        connection: &mut Connection,
        runtime: &'a Runtime,
        channel: &'a Channel,
        seen: &OutboxRow,
    ) -> Result<Self> {
        let mut lane = seen.lane.clone();
        let contact = loop {
            if let Some(contact) = connection.lock_contact(&lane).await? {
                break contact;
            }
            let moved = connection.send(&seen.id).await?.filter(|send| send.lane != lane);
            lane = moved.ok_or(StoreError::Stale)?.lane;
        };
        let thread = connection.lock_thread(&seen.thread_id).await?.ok_or(StoreError::Stale)?;
        let send = connection.lock_send(&lane, &seen.id).await?.ok_or(StoreError::Stale)?;
        Ok(Self { runtime, channel, contact, thread, tries: connection.tries_of(&send.id).await?, send })
    }

    pub(super) async fn save(self, connection: &mut Connection) -> Result<()> {
        connection.save_contact(&self.contact).await?;
        connection.save_send(&self.send).await?;
        connection.advance_lane(&self.send.lane).await?;
        connection.save_thread(self.thread).await
    }

    /// Moves a try forward, never back, and learns what a failure says about the recipient.
    pub(super) async fn move_try(
        &mut self,
        connection: &mut Connection,
        index: usize,
        status: TryStatus,
        error: Option<&SendError>,
    ) -> Result<()> {
        let (tried, now) = (&mut self.tries[index], connection.now());
        let is_forward = status > tried.status;
        if is_forward {
            let error = error.map(|error| SendError::new(error.kind, self.runtime.showable(&error.message)));
            (tried.status, tried.error, tried.updated_at) = (status, error, now);
        }
        connection.save_try(&self.channel.id, tried).await?;
        let (tried_at, Some(error)) = (tried.created_at, error.filter(|_| is_forward)) else { return Ok(()) };
        let scope = match error.kind {
            Fault::OptedOut => OptOut::All,
            Fault::MarketingOptedOut => OptOut::Marketing,
            Fault::WindowClosed => {
                // Unless they have written since.
                if self.contact.arrived_at <= Some(tried_at) {
                    self.contact.heard_at = None;
                }
                return Ok(());
            }
            _ => return self.alert_staff(connection, error).await,
        };
        // A second earlier, so that a START in the same second wins.
        let at = crate::clock::Timestamp(tried_at.0 - 1000);
        self.runtime
            .set_consent(connection, (&self.contact, &mut self.thread), (scope, true), at, &self.contact.id)
            .await
            .map(drop)
    }

    /// Of a failure that is tried again, at most once an hour.
    async fn alert_staff(&mut self, connection: &mut Connection, error: &SendError) -> Result<()> {
        let failures = self.tries.iter().filter(|tried| tried.status == TryStatus::Failed).count();
        let severity = match error.kind {
            Fault::Setup => Severity::Urgent,
            Fault::Temporary if failures >= FAILURES_WORTH_A_NOTICE => Severity::Warning,
            _ => return Ok(()),
        };
        let (channel, cause) = (&self.channel.id, self.runtime.showable(&error.message));
        if connection
            .count_within(&format!("cannot-send:{channel}:{severity:?}"), Duration::from_hours(1))
            .await?
            == 1
        {
            tracing::warn!(channel, kind = ?error.kind, detail = cause, "messages cannot be sent");
            self.thread.append(NewEvent::notice(
                severity,
                &format!("{channel} cannot send, and keeps trying: {cause}."),
            )?);
        }
        Ok(())
    }

    /// For any status but a failure.
    pub(super) async fn set_status(&mut self, connection: &mut Connection, status: SendStatus) -> Result<()> {
        let before = std::mem::replace(&mut self.send.status, status);
        if before == status {
            return Ok(());
        }
        if status != SendStatus::Forwarded {
            self.send.error = None;
        }
        if let Some(number) = self.send.event {
            let mut event = NewEvent::new("delivery", &json!({ "message_id": number, "status": status }))?;
            // That a reply has arrived goes without saying.
            if let Some(run_id) = self
                .send
                .terms
                .run_id
                .as_ref()
                .filter(|_| before < SendStatus::Delivered && status >= SendStatus::Delivered)
            {
                let about = Subject::Run(run_id.clone()).to_string();
                let line = format!("A message from {about} has reached the user.");
                event = event.with_activity(&Activity { line, about: Some(about), is_named: false })?;
            }
            self.thread.append(event);
        }
        if status >= SendStatus::Delivered {
            self.tell_waiter(connection, &Delivery::Delivered).await?;
        }
        Ok(())
    }

    /// Hands the message to the fallback channel or, failing that, tells everybody who should know.
    pub(super) async fn fail(&mut self, connection: &mut Connection, error: SendError) -> Result<()> {
        self.send.error = Some(error.clone());
        if self.send.event.is_none() && !self.send.is_announcement() {
            return self.fail_unlogged(connection, &error).await;
        }
        let Some(number) = self.send.event else {
            // Each message that it announced fails by itself.
            self.send.status = SendStatus::Failed;
            return connection
                .release_held(&self.send.lane, Release::AnnouncedBy(&self.send.id))
                .await
                .map(drop);
        };
        let event = connection.event(&self.send.thread_id, number).await?;
        let message: MessageData = event.data()?;
        if is_astray(&self.send, &self.contact) {
            connection.withhold_message(&self.send.thread_id, number).await?;
        } else if let Some((recipient, address)) = self.fallback(connection, error.kind).await? {
            let terms = std::mem::take(&mut self.send.terms);
            // So that it is withheld here too, if the address proves to be another's.
            self.send.terms.address.clone_from(&terms.address);
            let mut terms =
                SendTerms { address, template: None, reply_context: None, is_fallback: true, ..terms };
            // What was written to an address did not come of this thread, whose user may not be its reader.
            if self.send.terms.address.is_none() {
                terms.origin_thread_id.get_or_insert_with(|| self.send.thread_id.clone());
            }
            let mut other = open_thread(connection, self.runtime, &recipient, &self.send.thread_id).await?;
            if let Some(id) = &self.send.question_id {
                connection.place_question(id, &other.thread.id, None).await?;
            }
            connection.say(&mut other, &Outgoing { message, run_id: event.run_id, terms }).await?;
            connection.save_thread(other).await?;
            return self.set_status(connection, SendStatus::Forwarded).await;
        }
        self.send.status = SendStatus::Failed;
        let notice = format!("A message on {} was not delivered: {error}.", self.channel.id);
        let severity = if error.kind == Fault::Unauthorized { Severity::Urgent } else { Severity::Warning };
        let data = json!({ "message_id": number, "status": SendStatus::Failed, "error": error, "severity": severity, "message": notice });
        self.thread.append(NewEvent::new("delivery", &data)?.to(Addressee::Staff));
        if !message.is_notification {
            self.tell_agents(connection, &message, &error).await?;
        }
        if let Some(id) = &self.send.question_id
            && let Some(question) = connection.question(id).await?
        {
            deliver_answer(connection, &question, "null").await?;
        }
        self.tell_waiter(connection, &Delivery::Failed(error.message)).await
    }

    /// An opt-out never leads to another channel, and neither does a message that may have arrived or is too late.
    /// Also gives the address, if an author chose it.
    pub(super) async fn fallback(
        &self,
        connection: &mut Connection,
        fault: Fault,
    ) -> Result<Option<(Recipient, Option<String>)>> {
        let is_of_use = matches!(
            fault,
            Fault::WindowClosed
                | Fault::Undeliverable
                | Fault::Temporary
                | Fault::Setup
                | Fault::Unauthorized
        );
        let fallback = self.channel.settings.fallback.as_deref().and_then(|id| self.runtime.channels.get(id));
        let terms = &self.send.terms;
        let Some(channel) = fallback.filter(|_| is_of_use && !terms.is_fallback && !terms.confirms_opt_out)
        else {
            return Ok(None);
        };
        let opt_outs = connection.opt_outs(&self.runtime.opt_out_keys(&self.contact)?).await?;
        if opt_outs.contains(&OptOut::All) || (terms.is_marketing && opt_outs.contains(&OptOut::Marketing)) {
            return Ok(None);
        }
        let mut addresses = connection.addresses_of(&self.contact.user_id).await?;
        addresses.retain(|address| address.kind == channel.adapter.traits().address_kind);
        let own = addresses.iter().map(|own| (&own.address, false));
        let chosen = |address| (address, true);
        let mut addresses =
            terms.address.iter().map(chosen).chain(own).chain(terms.fallback_address.iter().map(chosen));
        Ok(addresses.find_map(|(address, is_chosen)| {
            let person = channel.adapter.person_at(address)?;
            let address = person.address.clone().filter(|_| is_chosen);
            Some((Recipient { channel: channel.clone(), person }, address))
        }))
    }

    /// The agent of the message's thread, and that of the thread from which it came.
    async fn tell_agents(
        &mut self,
        connection: &mut Connection,
        message: &MessageData,
        error: &SendError,
    ) -> Result<()> {
        let quote = json!(message.content.chars().take(LONGEST_QUOTE).collect::<String>());
        let notification =
            |data| Ok::<_, StoreError>(NewEvent::new("notification", &data)?.to(Addressee::Agent));
        if !is_astray(&self.send, &self.contact) {
            // What is told stays told, and the address may yet prove to be another's.
            let which = if self.send.terms.address.is_some() {
                "A message to this address".into()
            } else {
                format!("Your message {quote}")
            };
            let line = format!("{which} did not reach the user: {error}.");
            self.thread.append(notification(json!({ "line": line, "message_id": self.send.event }))?);
        }
        if let Some(id) = self.send.terms.origin_thread_id.as_ref().filter(|id| **id != self.send.thread_id)
            && let Some(mut origin) = connection.lock_thread(id).await?
        {
            // The cause is left out, since it tells of another person.
            let line = format!("The message {quote}, sent by {}, did not arrive.", self.channel.id);
            origin.append(notification(json!({ "line": line }))?);
            connection.save_thread(origin).await?;
        }
        Ok(())
    }

    async fn tell_waiter(&mut self, connection: &mut Connection, delivery: &Delivery) -> Result<()> {
        match self.send.terms.waiter.take() {
            Some((run_id, signal)) => {
                connection.insert_signal(&run_id, &signal, &serde_json::to_string(delivery)?).await
            }
            None => Ok(()),
        }
    }
}
