//! The commits before and after a request to a provider.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::internal::Template;

use super::decide::{Decision, Situation};
use super::locked::LockedSend;
use crate::clock::Timestamp;
use crate::config::ChannelMode;
use crate::runtime::Runtime;
use crate::runtime::channel::{Channel, Person, Sent, follow};
use crate::store::{
    Connection, Contact, Fault, NewSend, OutboxRow, Release, Result, SendError, SendStatus, SendTerms,
    StoreError, Try, TryStatus,
};

/// What is held within this time of an announcement gets none of its own, since each is billed.
const ANNOUNCEMENT_TIME: Duration = Duration::from_hours(24);

pub(super) struct Claim {
    pub(super) runtime: Arc<Runtime>,
    pub(super) channel: Arc<Channel>,
    /// As it was claimed.
    pub(super) send: OutboxRow,
    pub(super) parts: usize,
    pub(super) try_id: String,
}

pub(super) struct Step {
    pub(super) claim: Arc<Claim>,
    /// None before the request.
    pub(super) outcome: Option<Result<Sent, SendError>>,
}

/// Gives the part to send and to whom, or gives up the claim.
pub(super) async fn step(
    connection: &mut Connection,
    Step { claim, outcome }: &Step,
) -> Result<Option<(usize, Contact)>> {
    let Claim { runtime, channel, send, parts, try_id } = &**claim;
    let early_status = match outcome {
        Some(Ok(sent)) => connection.lock_try_of(&channel.id, &sent.provider_id).await?,
        _ => None,
    };
    let mut locked = LockedSend::lock(connection, runtime, channel, send).await?;
    let own_try = locked.tries.iter().position(|tried| tried.id == *try_id);
    if locked.send.fence != send.fence {
        // The claim is lost, but the provider's answer is a fact like a status. Without it, the part would go again.
        let (Some(index), Some(outcome)) = (own_try, outcome) else { return Err(StoreError::Stale) };
        locked.record(connection, index, outcome, early_status).await?;
        return locked.follow_tries(connection).await.map(|()| None);
    }
    if locked.send.status == SendStatus::Held {
        // All that are due at once, so that they keep their order.
        return connection.release_held(&send.lane, Release::Due).await.map(|_| None);
    }
    match (own_try, outcome) {
        (Some(index), Some(outcome)) => locked.record(connection, index, outcome, early_status).await?,
        // The answer to this commit was lost.
        (Some(index), None) => {
            return Ok(usize::try_from(locked.tries[index].part).ok().map(|part| (part, locked.contact)));
        }
        (None, _) => {
            if let Some(index) = locked.tries.iter().position(|tried| tried.status == TryStatus::Begun) {
                locked.move_try(connection, index, TryStatus::Unknown, None).await?;
            }
        }
    }
    if *parts > 0 {
        locked.send.parts = i64::try_from(*parts).unwrap_or(i64::MAX);
    }
    let decision = match locked.decide(connection, *parts > 0).await? {
        Decision::Send { part: 0 } if connection.has_earlier_send(&locked.send).await? => Decision::GiveWay,
        decision => decision,
    };
    if let (Decision::Send { part }, None) = (&decision, outcome) {
        locked.begin_try(connection, try_id, *part).await?;
        let contact = locked.contact.clone();
        return locked.save(connection).await.map(|()| Some((*part, contact)));
    }
    locked.carry_out(connection, decision).await?;
    let known_as = locked
        .contact
        .address
        .clone()
        .filter(|_| locked.contact.handle.is_none() && locked.contact.heard_at.is_none());
    let contact_id = locked.contact.id.clone();
    locked.save(connection).await?;
    if let Some(Ok(Sent { person: Some(person), .. })) = outcome
        && known_as.is_some_and(|address| Some(address) != person.address)
    {
        respell(connection, claim, &contact_id, person).await?;
    }
    Ok(None)
}

/// The provider knows a number that we wrote to first by other digits, and it is by those that they will answer.
async fn respell(
    connection: &mut Connection,
    claim: &Claim,
    contact_id: &str,
    person: &Person,
) -> Result<()> {
    let (Claim { runtime, channel, .. }, now) = (claim, connection.now());
    let Some(contact) = connection.lock_contact(contact_id).await? else { return Ok(()) };
    let contact = follow(connection, runtime, channel, contact, person, now).await?;
    connection.save_contact(&contact).await
}

impl LockedSend<'_> {
    async fn decide(&mut self, connection: &mut Connection, is_rendered: bool) -> Result<Decision> {
        let announcement_error = self.announcement_error(connection).await?;
        let is_overtaken = self.is_overtaken(connection).await?;
        let Self { runtime, channel, contact, send, tries, .. } = &*self;
        let now = connection.now();
        let has_lost_purpose = match (&send.question_id, &send.terms.link) {
            (Some(id), _) => connection.question(id).await?.is_none(),
            (_, Some(id)) => connection.link(id).await?.is_none_or(|link| !link.is_live(now)),
            (None, None) => {
                is_overtaken || (send.is_announcement() && !connection.is_announcing(send).await?)
            }
        };
        let quiet_hours = channel.settings.quiet_hours.filter(|_| !send.terms.is_urgent);
        let may_need_review = send.event.is_some()
            && tries.is_empty()
            && !send.terms.is_approved
            && !send.terms.confirms_opt_out;
        let situation = Situation {
            needs_review: may_need_review && channel.mode(connection).await? != ChannelMode::Live,
            opt_outs: connection.opt_outs(&runtime.opt_out_keys(contact)?).await?,
            quiet_until: quiet_hours.and_then(|hours| hours.end(now, &runtime.timezone)),
            limits: &runtime.limits,
            announcement_error,
            is_rendered,
            has_lost_purpose,
            channel,
            contact,
            send,
            tries,
            now,
        };
        Ok(situation.decide())
    }

    /// Whether it is a reply of the agent's that was under way when staff took over.
    async fn is_overtaken(&self, connection: &mut Connection) -> Result<bool> {
        match self
            .send
            .event
            .filter(|_| self.thread.thread.taken_by.is_some() && !self.send.terms.is_approved)
        {
            Some(number) => Ok(connection.event(&self.send.thread_id, number).await?.turn_id.is_some()),
            None => Ok(false),
        }
    }

    /// If it shared another message's own template, and that has failed, the channel's is still to be tried.
    async fn announcement_error(&mut self, connection: &mut Connection) -> Result<Option<SendError>> {
        let Some(id) = &self.send.announcement_id else { return Ok(None) };
        let Some(OutboxRow { error: Some(error), terms, .. }) = connection.send(id).await? else {
            return Ok(None);
        };
        let name = |terms: &SendTerms| terms.template.as_ref().map(|template| template.name.clone());
        if name(&terms) == name(&self.send.terms).or(self.channel.adapter.traits().template.clone()) {
            return Ok(Some(error));
        }
        self.send.announcement_id = None;
        Ok(None)
    }

    async fn begin_try(&mut self, connection: &mut Connection, id: &str, part: usize) -> Result<()> {
        let (now, part) = (connection.now(), i64::try_from(part).unwrap_or(i64::MAX));
        let begun = Try {
            id: id.to_owned(),
            send_id: Some(self.send.id.clone()),
            provider_id: None,
            status: TryStatus::Begun,
            error: None,
            created_at: now,
            updated_at: now,
            part,
        };
        connection.save_try(&self.channel.id, &begun).await?;
        self.send.attempts = 1;
        if let Some((interval, _)) = self.channel.adapter.traits().pace {
            self.contact.paced_until = self.contact.paced_until.max(now).after(interval);
        }
        // Now, since the answer can be quicker than the commit that follows the request.
        (self.contact.thread_id, self.contact.active_at) = (Some(self.send.thread_id.clone()), now);
        let is_first_sight = part + 1 == self.send.parts && !self.may_have_been_seen(part);
        match &self.send.question_id {
            Some(id) if is_first_sight => {
                connection.place_question(id, &self.send.thread_id, Some(now)).await
            }
            _ => Ok(()),
        }
    }

    fn may_have_been_seen(&self, part: i64) -> bool {
        self.tries.iter().any(|tried| tried.part == part && tried.status != TryStatus::Failed)
    }

    /// `early_status` is what is already stored under the provider's id.
    async fn record(
        &mut self,
        connection: &mut Connection,
        index: usize,
        outcome: &Result<Sent, SendError>,
        early_status: Option<Try>,
    ) -> Result<()> {
        let error = match outcome {
            Ok(Sent { provider_id, .. }) => {
                let early_status = early_status.filter(|early| early.id != self.tries[index].id);
                if early_status.as_ref().is_none_or(|early| early.send_id.is_none()) {
                    self.tries[index].provider_id = Some(provider_id.clone());
                }
                if let Some(early) = early_status.filter(|early| early.send_id.is_none()) {
                    connection.delete_try(&early.id).await?;
                    self.move_try(connection, index, early.status, early.error.as_ref()).await?;
                }
                return self.move_try(connection, index, TryStatus::Sent, None).await;
            }
            Err(error) => error,
        };
        let status = if error.kind == Fault::Unknown { TryStatus::Unknown } else { TryStatus::Failed };
        self.move_try(connection, index, status, Some(error)).await
    }

    /// Gives up the claim.
    async fn carry_out(&mut self, connection: &mut Connection, decision: Decision) -> Result<()> {
        let send = &mut self.send;
        (send.node, send.due_at, send.attempts, send.fence) = (None, None, 0, send.fence + 1);
        if let Some(id) =
            self.send.question_id.as_ref().filter(|_| !self.may_have_been_seen(self.send.parts - 1))
        {
            connection.place_question(id, &self.send.thread_id, None).await?;
        }
        match decision {
            // The next part waits for its turn at the channel's pace.
            Decision::Send { .. } => self.send.due_at = Some(connection.now()),
            Decision::Wait(until) => self.send.due_at = Some(until),
            Decision::GiveWay => drop(connection.release_held(&self.send.lane, Release::Due).await?),
            Decision::HoldForStaff => {
                self.thread.thread.waiting_since.get_or_insert(connection.now());
                self.set_status(connection, SendStatus::Draft).await?
            }
            Decision::HoldForMorning(until) => self.hold(connection, until).await?,
            Decision::HoldForAnswer(until) => {
                self.announce(connection).await?;
                self.hold(connection, until).await?;
            }
            Decision::Finish(status) => self.set_status(connection, status).await?,
            Decision::Withdraw => self.set_status(connection, SendStatus::Withdrawn).await?,
            Decision::Fail(error) => self.fail(connection, error).await?,
        }
        Ok(())
    }

    async fn hold(&mut self, connection: &mut Connection, until: Timestamp) -> Result<()> {
        self.send.due_at = Some(until);
        self.set_status(connection, SendStatus::Held).await
    }

    async fn announce(&mut self, connection: &mut Connection) -> Result<()> {
        let Self { channel, send, .. } = self;
        if send.announcement_id.is_none() && send.terms.template.is_none() && !send.terms.is_urgent {
            let since = Timestamp(connection.now().0 - crate::clock::millis(ANNOUNCEMENT_TIME));
            send.announcement_id = connection.standing_announcement(&send.lane, since).await?;
        }
        if send.announcement_id.is_none() {
            let usual = || {
                Some(Template { name: channel.adapter.traits().template.clone()?, parameters: Vec::new() })
            };
            let terms = SendTerms {
                template: send.terms.template.clone().or_else(usual),
                is_urgent: send.terms.is_urgent,
                ..SendTerms::default()
            };
            let announcement = NewSend { event: None, question_id: None, terms };
            send.announcement_id =
                Some(connection.insert_send(&channel.id, &send.lane, &send.thread_id, &announcement).await?);
        }
        Ok(())
    }
}
