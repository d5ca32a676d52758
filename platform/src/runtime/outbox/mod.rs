//! The outbox: sends go in order for each contact, at the provider's pace, until it is known what became of them.
//!
//! A claim on a send makes at most one request. A try is committed before that request and its outcome after, so a
//! crash leaves a try whose outcome is known to be unknown.

mod decide;
mod locked;
mod relay;
mod status;
mod step;
mod unlogged;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::File;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(super) use status::take_status;
pub(super) use unlogged::send_unlogged;
pub(crate) use webhook::Webhook;

use super::channel::{Channel, Letter};
use super::turn::Origin;
use super::{Driver, Runtime, SAFETY_POLL};
use crate::clock::Timestamp;
use crate::store::{self, Connection, Fault, MessageData, OutboxRow, SendError, StoreError, new_id};
use crate::telemetry::{Id, SpanKind};
use step::{Claim, Step};

/// For each channel, so that slow recipients or a slow provider hold up no others.
const CONCURRENT_SENDS: usize = 256;
/// Fewer for each webhook, since all of these go to one server, and each holds its payload.
const CONCURRENT_RELAYS: usize = 16;
/// After a claim whose sends another node took.
const PAUSE_AFTER_MISS: Duration = Duration::from_millis(20);

/// Where sends go. Each has a dispatcher of its own.
#[derive(Clone)]
pub(super) enum Outlet {
    Channel(Arc<Channel>),
    Webhook(Arc<Webhook>),
    Driver(Arc<dyn Driver>),
}

impl Outlet {
    /// What its sends have as their channel.
    pub(super) fn id(&self) -> &str {
        match self {
            Self::Channel(channel) => &channel.id,
            Self::Webhook(webhook) => &webhook.id,
            Self::Driver(_) => store::DRIVER,
        }
    }

    /// How many sends may go at once, and in a second.
    fn capacity(&self) -> (usize, Option<usize>) {
        match self {
            Self::Channel(channel) => (
                CONCURRENT_SENDS,
                channel.settings.sends_per_second.or(Some(channel.adapter.traits().sends_per_second)),
            ),
            Self::Webhook(webhook) => (CONCURRENT_RELAYS, Some(webhook.table.sends_per_second)),
            Self::Driver(_) => (CONCURRENT_RELAYS, None),
        }
    }
}

impl Runtime {
    pub(super) fn outlets(&self) -> Vec<Outlet> {
        let channels = self.channels.all().cloned().map(Outlet::Channel);
        let webhooks = self.webhooks.iter().cloned().map(Outlet::Webhook);
        channels.chain(webhooks).chain(self.driver.clone().map(Outlet::Driver)).collect()
    }

    pub(super) fn outlet_ids(&self) -> Vec<String> {
        self.outlets().iter().map(|outlet| outlet.id().to_owned()).collect()
    }

    /// Ends when the server has halted, or is stopping and has nothing more to send at once.
    pub(super) async fn dispatch_sends(self: Arc<Self>, outlet: Outlet) {
        let (at_once, _) = outlet.capacity();
        let (mut changes, slots) = (self.store.hub.sends.subscribe(), Arc::new(Semaphore::new(at_once)));
        let dispatch = async {
            loop {
                let is_last_pass =
                    self.workers.last_words_said.is_cancelled() && slots.available_permits() == at_once;
                changes.mark_unchanged();
                let next_due = self.dispatch_sends_once(&outlet, &slots).await.unwrap_or_else(|error| {
                    tracing::warn!(%error, channel = outlet.id(), "sends cannot be claimed");
                    Timestamp::NEVER
                });
                if is_last_pass && next_due > self.clock.now() {
                    return;
                }
                let all_ended = async {
                    self.workers.last_words_said.cancelled().await;
                    while slots.available_permits() < at_once {
                        tokio::time::sleep(Duration::from_millis(5)).await;
                    }
                };
                tokio::select! {
                    _ = changes.changed() => {}
                    () = self.clock.sleep_until(next_due.min(self.clock.now().after(SAFETY_POLL))) => {}
                    () = all_ended => {}
                }
            }
        };
        // No person waits for a wake, and a node that stops advances no more runs.
        let stop = if matches!(outlet, Outlet::Driver(_)) { &self.draining } else { &self.halted };
        stop.run_until_cancelled(dispatch).await;
    }

    /// Gives the time at which to look again.
    async fn dispatch_sends_once(
        self: &Arc<Self>,
        outlet: &Outlet,
        slots: &Arc<Semaphore>,
    ) -> store::Result<Timestamp> {
        let next_due = self.store.read().await?.next_send(outlet.id()).await?.unwrap_or(Timestamp::NEVER);
        if next_due > self.clock.now() {
            return Ok(next_due);
        }
        let first = slots.clone().acquire_owned().await.ok();
        let more = std::iter::from_fn(|| slots.clone().try_acquire_owned().ok());
        let free: Vec<_> = first.into_iter().chain(more).collect();
        let terms = (self.node.clone(), outlet.id().to_owned(), free.len(), outlet.capacity().1);
        let (sends, wait) = self.store.write(claim, terms).await?;
        if sends.is_empty() {
            drop(free);
            tokio::time::sleep(wait).await;
            return Ok(self.clock.now());
        }
        for (send, slot) in sends.into_iter().zip(free) {
            self.workers.senders.spawn(self.clone().work_on_send(outlet.clone(), send, slot));
        }
        Ok(self.clock.now())
    }

    async fn work_on_send(self: Arc<Self>, outlet: Outlet, send: OutboxRow, _slot: OwnedSemaphorePermit) {
        let _in_hand = self.workers.take_in_hand(&send.id, send.fence);
        // It goes on when the server halts, since a request that is cut off may have to be made twice.
        let advanced = match outlet {
            Outlet::Channel(channel) => self.advance_send(channel, &send).await,
            Outlet::Webhook(webhook) => self.relay(webhook, &send).await,
            Outlet::Driver(driver) => self.relay_wake(&*driver, &send).await,
        };
        match advanced {
            Ok(()) | Err(StoreError::Stale | StoreError::Closed) => {}
            Err(error) => tracing::error!(send_id = send.id, %error, "a send's state cannot be stored"),
        }
    }

    async fn advance_send(self: &Arc<Self>, channel: Arc<Channel>, send: &OutboxRow) -> store::Result<()> {
        let parts = match super::dispatch::check_attempts(send.attempts) {
            Ok(()) => self.outlast_outage(|| self.render(&channel, send)).await?,
            Err(_) => Vec::new(),
        };
        let claim = Arc::new(Claim {
            runtime: self.clone(),
            channel,
            send: send.clone(),
            parts: parts.len(),
            try_id: new_id("try"),
        });
        let Some((part, contact)) =
            self.persist(step::step, Step { claim: claim.clone(), outcome: None }).await?
        else {
            return Ok(());
        };
        let (channel, trace) = (&claim.channel.id, send.terms.trace.as_deref());
        let ids = [(Id::Send, Some(send.id.as_str())), (Id::Thread, Some(send.thread_id.as_str()))];
        let span = self.telemetry.span(SpanKind::Client, format_args!("send {channel}"), trace, &ids);
        let request = claim.channel.adapter.send(&parts[part], &contact, &claim.try_id);
        let limit = claim.channel.adapter.traits().request_time;
        let no_answer =
            |_| Err(SendError::new(Fault::Unknown, format!("the provider did not answer in {limit:?}")));
        let outcome = tokio::time::timeout(limit, request).await.unwrap_or_else(no_answer);
        if let Err(error) = &outcome {
            span.fail(error.kind, error);
        }
        span.around(self.persist(step::step, Step { claim, outcome: Some(outcome) })).await.map(drop)
    }

    async fn render(&self, channel: &Channel, send: &OutboxRow) -> store::Result<Vec<Value>> {
        if send.event.is_none() && !send.is_announcement() {
            return self.render_unlogged(channel, send);
        }
        let Some(number) = send.event else {
            return Ok(send
                .terms
                .template
                .iter()
                .map(|template| channel.adapter.render_template(template))
                .collect());
        };
        let (mut connection, traits) = (self.store.read().await?, channel.adapter.traits());
        let event = connection.event(&send.thread_id, number).await?;
        let MessageData { mut content, author, question, files, .. } = event.data()?;
        if let Some(author) = author {
            content =
                self.phrases.staff_signature.replace("{author}", &author).replacen("{message}", &content, 1);
        }
        let subject = match &send.terms.subject {
            None if traits.is_threaded => connection.last_subject(&send.thread_id, number).await?,
            own => own.clone(),
        };
        let mut letter = Letter {
            text: &content,
            question: question.as_ref().filter(|question| !question.choices.is_empty()),
            files: files
                .iter()
                .map(|file| Ok((file, self.file_url(&file.id)?)))
                .collect::<store::Result<_>>()?,
            contents: Vec::new(),
            send_id: &send.id,
            is_reply: event.turn_id.is_some() || send.terms.reply_context.is_some(),
            thread_token: &self.thread_token(&send.thread_id)?,
            reply_context: send.terms.reply_context.clone(),
            subject: subject.as_deref(),
        };
        for file in files.iter().filter(|_| traits.embeds_files) {
            let stored = connection.file(&file.id).await?;
            letter.contents.extend(stored.map(|(data, bytes)| File::new(data.name, data.media_type, bytes)));
        }
        if traits.is_threaded
            && letter.reply_context.is_none()
            && let Some(answered) = connection.users_message(&send.thread_id, number, true).await?
        {
            letter.reply_context = Origin::of(&answered)?.and_then(|origin| origin.reply_context);
        }
        drop(connection);
        Ok(channel.adapter.render(&letter))
    }
}

/// Claims no more than keeps all nodes together within `per_second`, over any second. With none, also gives the wait for more.
async fn claim(
    connection: &mut Connection,
    (node, channel, limit, per_second): &(String, String, usize, Option<usize>),
) -> store::Result<(Vec<OutboxRow>, Duration)> {
    let Some(per_second) = per_second else {
        return Ok((connection.claim_sends(node, channel, *limit).await?, PAUSE_AFTER_MISS));
    };
    let pace = format!("pace:{channel}");
    let (recent, wait) = connection.lock_last_second(&pace).await?;
    if recent >= *per_second {
        return Ok((Vec::new(), wait));
    }
    let sends = connection.claim_sends(node, channel, (*limit).min(per_second - recent)).await?;
    connection.add_to_last_second(&pace, sends.len()).await.map(|()| (sends, PAUSE_AFTER_MISS))
}
