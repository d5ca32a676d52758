//! The sends that go to a program. It knows a repeat by the send's id, so no try is committed before its request.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Severity;

use super::decide::backoff;
use super::locked::FAILURES_WORTH_A_NOTICE;
use super::webhook::{Miss, Webhook};
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::runtime::dispatch::check_attempts;
use crate::store::{
    Connection, Fault, NewEvent, OutboxRow, Page, RelayState, Result, SendError, SendStatus, StoreError, Try,
    TryStatus, new_id, relay_lane,
};
use crate::telemetry::{Id, SpanKind};

const LONGEST_ASKED_WAIT: Duration = Duration::from_hours(24);
/// Staff hear once of an endpoint that is down, and at most this often of one that comes and goes.
const NOTICE_INTERVAL: Duration = Duration::from_hours(24);
const KEEPING_TIME: Duration = Duration::from_hours(30 * 24);
/// Few, since turns wait behind each commit.
const RESENDS_PER_COMMIT: i64 = 50;

enum Outcome {
    Tried(Result<(), Miss>),
    /// With no request.
    GivenUp(&'static str),
    Paused(Timestamp),
}

struct Ending {
    runtime: Arc<Runtime>,
    webhook: Arc<Webhook>,
    /// As it was claimed.
    claimed: OutboxRow,
    outcome: Outcome,
}

impl Runtime {
    pub(super) async fn relay(self: &Arc<Self>, webhook: Arc<Webhook>, send: &OutboxRow) -> Result<()> {
        let state =
            self.outlast_outage(|| async { self.store.read().await?.relay_state(&webhook.id).await }).await?;
        let outcome = if state.is_disabled {
            Outcome::GivenUp("the endpoint is disabled")
        } else if check_attempts(send.attempts).is_err() {
            Outcome::GivenUp("the server died each time that it tried to send it")
        } else if let Some(until) = state.paused_until.filter(|until| *until > self.clock.now()) {
            Outcome::Paused(until)
        } else {
            let payload = self.outlast_outage(|| async { self.store.read().await?.payload(&send.id).await });
            let payload = payload.await?.ok_or(StoreError::Stale)?;
            Outcome::Tried(self.post_in_span(&webhook, send, payload).await)
        };
        self.persist(end_claim, Ending { runtime: self.clone(), webhook, claimed: send.clone(), outcome })
            .await
    }

    async fn post_in_span(&self, webhook: &Webhook, send: &OutboxRow, payload: String) -> Result<(), Miss> {
        let thread_id = Some(send.thread_id.as_str()).filter(|id| !id.is_empty());
        let ids = [(Id::Send, Some(send.id.as_str())), (Id::Thread, thread_id)];
        let (channel, trace) = (&webhook.id, send.terms.trace.as_deref());
        let span = self.telemetry.span(SpanKind::Client, format_args!("send {channel}"), trace, &ids);
        let outcome = webhook.post(&send.id, payload, &self.clock).await;
        if let Err(miss) = &outcome {
            let error = SendError::new(
                if miss.is_gone { Fault::Undeliverable } else { Fault::Temporary },
                &miss.cause,
            );
            span.fail(error.kind, &error);
        }
        outcome
    }

    /// Also enables the endpoint. Gives how many were queued again, or `None` if it has no such send.
    pub(crate) async fn resend_one(&self, webhook: &Webhook, id: &str) -> Result<Option<usize>> {
        let found = self.store.read().await?.send(id).await?;
        let Some(send) = found.filter(|send| send.lane.starts_with(&relay_lane(&webhook.id, ""))) else {
            return Ok(None);
        };
        self.store.write(enable, (webhook.id.clone(),)).await?;
        self.store.write(queue_again, (vec![send],)).await.map(Some)
    }

    /// Also enables the endpoint. Gives how many were queued again.
    pub(crate) async fn resend_failed(&self, webhook: &Webhook) -> Result<usize> {
        self.store.write(enable, (webhook.id.clone(),)).await?;
        let (mut after, mut count) = (String::new(), 0);
        loop {
            let page = Page { after: after.as_str(), limit: RESENDS_PER_COMMIT };
            let failed =
                self.store.read().await?.relayed_sends(&webhook.id, Some(SendStatus::Failed), page).await?;
            let Some((last, _)) = failed.last() else { return Ok(count) };
            after = last.id.clone();
            let sends: Vec<_> = failed.into_iter().map(|(send, _)| send).collect();
            count += self.store.write(queue_again, (sends,)).await?;
        }
    }
}

async fn end_claim(connection: &mut Connection, ending: &Ending) -> Result<()> {
    let Ending { runtime, webhook, claimed, outcome } = ending;
    let send = connection.lock_send(&claimed.lane, &claimed.id).await?;
    let mut send = send.filter(|send| send.fence == claimed.fence).ok_or(StoreError::Stale)?;
    (send.node, send.due_at, send.attempts, send.fence) = (None, None, 0, send.fence + 1);
    match outcome {
        Outcome::Paused(until) => send.due_at = Some(*until),
        Outcome::GivenUp(cause) => {
            (send.status, send.error) =
                (SendStatus::Failed, Some(SendError::new(Fault::Undeliverable, *cause)));
            if !connection.relay_state(&webhook.id).await?.is_disabled {
                note_miss(connection, ending, &Miss::new(*cause), true).await?;
            }
        }
        Outcome::Tried(Ok(())) => {
            (send.status, send.error) = (SendStatus::Delivered, None);
            record_try(connection, &webhook.id, &send).await?;
            // Read first, so that a healthy endpoint's sends share no lock.
            if connection.relay_state(&webhook.id).await?.is_failing {
                let state = connection.lock_relay_state(&webhook.id).await?;
                connection.save_relay_state(&webhook.id, &RelayState { is_failing: false, ..state }).await?;
            }
        }
        Outcome::Tried(Err(miss)) => {
            // Counted from the event, or each of a lane's sends would take the whole time in its turn.
            let is_last = miss.is_gone || connection.now() >= send.created_at.after(runtime.limits.send_time);
            let fault = if is_last { Fault::Undeliverable } else { Fault::Temporary };
            send.error = Some(SendError::new(fault, runtime.showable(&miss.cause)));
            record_try(connection, &webhook.id, &send).await?;
            let failures = connection.tries_of(&send.id).await?.len();
            let is_serious = is_last || failures >= FAILURES_WORTH_A_NOTICE;
            let paused_until = note_miss(connection, ending, miss, is_serious).await?;
            if is_last {
                send.status = SendStatus::Failed;
            } else {
                send.due_at = paused_until.max(Some(connection.now().after(backoff(failures))));
            }
        }
    }
    connection.save_send(&send).await?;
    connection.advance_lane(&send.lane).await?;
    connection.forget_relayed_sends(&webhook.id, KEEPING_TIME).await
}

async fn record_try(connection: &mut Connection, channel: &str, send: &OutboxRow) -> Result<()> {
    let tried = Try {
        id: new_id("try"),
        send_id: Some(send.id.clone()),
        part: 0,
        provider_id: None,
        status: if send.error.is_some() { TryStatus::Failed } else { TryStatus::Delivered },
        error: send.error.clone(),
        created_at: connection.now(),
        updated_at: connection.now(),
    };
    connection.save_try(channel, &tried).await
}

/// Keeps what a miss says about the endpoint, and tells staff if that is news. Gives the end of its pause.
async fn note_miss(
    connection: &mut Connection,
    Ending { runtime, webhook, .. }: &Ending,
    miss: &Miss,
    is_serious: bool,
) -> Result<Option<Timestamp>> {
    let (id, now) = (&webhook.id, connection.now());
    let before = connection.lock_relay_state(id).await?;
    let asked_until = miss.asked_wait.map(|wait| now.after(wait.min(LONGEST_ASKED_WAIT)));
    let mut state = RelayState {
        is_disabled: before.is_disabled || miss.is_gone,
        paused_until: before.paused_until.max(asked_until),
        ..before
    };
    let may_tell = !state.is_failing && state.told_at.is_none_or(|told| now >= told.after(NOTICE_INTERVAL));
    if !before.is_disabled && (miss.is_gone || (is_serious && may_tell)) {
        (state.told_at, state.is_failing) = (Some(now), true);
        let cause = runtime.showable(&miss.cause);
        let notice = if miss.is_gone {
            format!("{id} is disabled until its events are resent: {cause}.")
        } else {
            format!("{id} cannot deliver events: {cause}.")
        };
        tracing::warn!("{notice}");
        connection.insert_notice_about(id, NewEvent::notice(Severity::Warning, &notice)?).await?;
    }
    if state != before {
        connection.save_relay_state(id, &state).await?;
    }
    Ok(state.paused_until)
}

async fn enable(connection: &mut Connection, (id,): &(String,)) -> Result<()> {
    connection.lock_relay_state(id).await?;
    connection.save_relay_state(id, &RelayState::default()).await?;
    connection.hasten_sends(id).await
}

/// Each keeps its id and its place in its lane, and starts afresh.
async fn queue_again(connection: &mut Connection, (sends,): &(Vec<OutboxRow>,)) -> Result<usize> {
    let mut count = 0;
    for seen in sends {
        let send = connection.lock_send(&seen.lane, &seen.id).await?;
        let Some(mut send) = send.filter(|send| send.status != SendStatus::Queued) else { continue };
        (send.status, send.error, send.created_at) = (SendStatus::Queued, None, connection.now());
        connection.delete_tries_of(&send.id).await?;
        connection.save_send(&send).await?;
        connection.advance_lane(&send.lane).await?;
        count += 1;
    }
    Ok(count)
}
