//! Running a thread's turns, one after another.
//!
//! Thousands wait for a model at once, and a future is as large as its largest state. So what is brief or rare is boxed, and what
//! goes into a wrapper is pinned first, since each wrapper would hold it twice.

mod approved;
mod arrival;
mod blocks;
mod call;
mod call_host;
mod cancel;
mod detail;
mod end;
mod files;
mod history;
mod hooks;
mod host;
mod input;
mod journal;
mod late;
mod links;
mod messages;
mod remote;
mod submit;
mod takeover;
mod told;
mod wrapped;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::hooks::AfterTurn;
use deskbell_sdk::{ErrorKind, InputKind, Reply, Result, internal};

pub(crate) use cancel::Cancelled;
pub(super) use cancel::cancel_in;
pub(crate) use detail::Origin;
pub(super) use detail::{prompt_messages, stored_files, tell_in_full};
pub(crate) use history::Telling;
pub(super) use history::{WITHHELD, check_readable, logged_messages, read_ahead};
pub(crate) use input::{Provenance, TurnInput};
pub(super) use input::{enqueue, push_turn};
pub(super) use journal::recorded_changes;
pub(super) use takeover::end_for_takeover;
pub(super) use wrapped::{chain_of, is_wrapped};

use super::dispatch::check_attempts;
use super::guard::guard;
use super::registry::Agent;
use super::schema::check_type;
use super::slots::{Lender, Slot};
use super::{Runtime, lasting, storage_error};
use crate::store::{Change, RunStatus, StoreError, Subscription, Topic, TurnClaim};
use crate::telemetry::{Id, Scope, Span, SpanKind};
use end::{Ending, Finish, Work};
use host::ActiveTurn;

/// How long an answer's turn waits for what the run says next, which makes a better reply than a bare thanks.
const WAIT_FOR_RUN: Duration = Duration::from_secs(3);

impl Runtime {
    /// Runs the claimed turn, and then those queued behind it, for as long as nobody needs the slot.
    pub(super) async fn work_on_thread(self: Arc<Self>, claim: TurnClaim, slot: Slot) {
        // Only the first turn is the work of the request that this task began with.
        let (mut next, mut cause) = (Some(claim), Scope::current());
        while let Some(claim) = next {
            let claim = Arc::new(claim);
            let _in_hand = self.workers.take_in_hand(&claim.turn_id, claim.fence);
            let cancellation = self.store.hub.subscribe(Topic::Turn(claim.turn_id.clone()));
            let span = Box::pin(self.turn_span(&claim, std::mem::take(&mut cause))).await;
            // Boxed, since each wrapper on the way to its task would copy so large a future.
            next = span.around(Box::pin(self.take_turn(claim.clone(), &slot, cancellation))).await;
        }
    }

    async fn turn_span(&self, claim: &TurnClaim, cause: Scope) -> Span {
        let TurnClaim { agent, thread_id, turn_id, .. } = claim;
        let read = async { self.store.read().await?.trace_of_turn(turn_id).await };
        let parent = if self.telemetry.is_tracing() { read.await.unwrap_or_default() } else { None };
        let ids = [
            (Id::Turn, Some(turn_id.as_str())),
            (Id::Thread, Some(thread_id.as_str())),
            (Id::Request, cause.request_id()),
        ];
        let span = self.telemetry.span(
            SpanKind::Internal,
            format_args!("invoke_agent {agent}"),
            parent.as_deref(),
            &ids,
        );
        span.set("gen_ai.operation.name", "invoke_agent");
        span.set("gen_ai.agent.name", agent);
        span
    }

    async fn take_turn(
        self: &Arc<Self>,
        claim: Arc<TurnClaim>,
        slot: &Slot,
        mut cancellation: Subscription,
    ) -> Option<TurnClaim> {
        let ended_by_another = async {
            while !matches!(cancellation.next().await, Some(Change::TurnEnded(_) | Change::Elsewhere(..)))
                && Box::pin(self.stored_outcome(&claim.turn_id)).await.is_none()
            {}
        };
        let (mut ending, mut work) = tokio::select! {
            biased;
            () = ended_by_another => return None,
            () = self.halted.cancelled() => return None,
            executed = self.execute(&claim, slot) => executed?,
        };
        drop(cancellation);
        if let Ending::Done(reply) = &ending {
            Scope::current().set_output(reply.content(), "stop");
        }

        loop {
            let has_failed = matches!(ending, Ending::Failed(_));
            if let Ending::Failed(failure) = &ending
                && failure.kind != ErrorKind::Refused
            {
                Scope::current().fail(failure.kind, &failure.message);
                tracing::warn!(turn_id = claim.turn_id, kind = ?failure.kind, detail = failure.message, "a turn failed");
            }
            let billed = work.as_ref().map(|work: &Work| (work.tab.clone(), work.bill.clone()));
            let finish = Finish {
                runtime: self.clone(),
                claim: claim.clone(),
                ending,
                work,
                claims_next: !slot.is_wanted(),
            };
            match Box::pin(self.persist(end::finish, finish)).await {
                Ok(next) => {
                    billed.into_iter().for_each(|(tab, bill)| tab.mark_stored(&bill));
                    tracing::debug!(turn_id = claim.turn_id, agent = claim.agent, "a turn has ended");
                    return next;
                }
                Err(StoreError::Stale | StoreError::Closed) => return None,
                Err(error) if has_failed => {
                    tracing::error!(turn_id = claim.turn_id, %error, "a turn's failure cannot be stored");
                    return None;
                }
                Err(error) => (ending, work) = (Ending::Failed(self.failure(&storage_error(error))), None),
            }
        }
    }

    /// Gives the ending, and what the turn did if it got as far as its agent. `None` if the claim was lost.
    async fn execute(
        self: &Arc<Self>,
        claim: &Arc<TurnClaim>,
        slot: &Slot,
    ) -> Option<(Ending, Option<Work>)> {
        let loaded = async {
            check_attempts(claim.attempts)?;
            let unknown =
                || lasting(ErrorKind::Invalid, format!("the agent `{}` is not registered", claim.agent));
            let agent = self.registry.agents.get(&claim.agent).ok_or_else(unknown)?;
            Ok((
                agent,
                Arc::new(Box::pin(ActiveTurn::load(self.clone(), claim.clone(), Lender::of(slot))).await?),
            ))
        };
        let failed = |error| Ending::Failed(self.failure(&error));
        let (agent, turn) = match loaded.await {
            Ok(loaded) => loaded,
            Err(error) => return Some((failed(error), None)),
        };
        Scope::current().set_input(turn.history.input.text());
        let channel = turn.contact.as_ref().and_then(|contact| self.channels.get(&contact.channel));
        let provider_id = turn.history.origin.as_ref().map(|origin| origin.provider_id.as_str());
        let ending = tokio::select! {
            biased;
            () = turn.lost.cancelled() => return None,
            never = self.show_typing(channel, provider_id) => never,
            ending = self.answer(&turn, agent) => ending,
        };
        (!turn.lost.is_cancelled()).then(|| (ending.unwrap_or_else(failed), Some(turn.take_work())))
    }

    async fn answer(&self, turn: &Arc<ActiveTurn>, agent: &Agent) -> Result<Ending> {
        let (clock, limit) = (&self.clock, self.limits.turn_time);
        if let Some(run_id) = &turn.history.answers {
            // The answer has been delivered, so what fails here only keeps it from the model, or costs the better reply.
            let _ = guard("the turn", clock, limit, Box::pin(told::tell(turn))).await;
            let _ =
                Box::pin(self.run_when(run_id, WAIT_FOR_RUN, |run| run.status != RunStatus::Running)).await;
            return Ok(Ending::Answered(run_id.clone()));
        }
        let input = &turn.history.input;
        if input.kind() == InputKind::Message
            && turn.history.provenance.hops == 0
            && agent.definition.input.is_none()
            && self.is_call_for_person(input.text())
        {
            return Ok(Ending::AskedForPerson);
        }
        let reply = match turn.claim.named_input {
            Some(_) => guard("the turn", clock, limit, handle(turn, agent)).await,
            None => guard("the turn", clock, limit, pin!(converse(turn, agent))).await,
        };
        let reply = turn.check_replay(reply)?;
        if is_silence(&reply) {
            let cause = "the reply is silence, and a user's message needs an answer";
            let is_awaited = turn.history.input.kind() == InputKind::Message;
            return if is_awaited {
                Err(lasting(ErrorKind::Invalid, cause))
            } else {
                Ok(Ending::Done(Reply::silent()))
            };
        }
        self.check_words("the reply", reply.content())?;
        self.check_files(internal::files(&reply))?;
        Ok(Ending::Done(reply))
    }
}

/// A model may add a full stop, or capitals.
fn is_silence(reply: &Reply) -> bool {
    reply.content().trim().trim_end_matches('.').eq_ignore_ascii_case(internal::SILENCE)
}

async fn handle(turn: &Arc<ActiveTurn>, agent: &Agent) -> Result<Reply> {
    let name = turn.history.input.text();
    let gone = || lasting(ErrorKind::Invalid, format!("the agent no longer takes messages named `{name}`"));
    (agent.handler(name).ok_or_else(gone)?.execute)(turn.clone()).await
}

async fn converse(turn: &Arc<ActiveTurn>, agent: &Agent) -> Result<Reply> {
    Box::pin(told::tell(turn)).await?;
    Box::pin(approved::make_approved_call(turn, &agent.definition.tools)).await?;
    let mut reply = (agent.definition.execute)(turn.clone()).await?;
    if is_silence(&reply) {
        return Ok(reply);
    }
    if let Some(AfterTurn { text, .. }) =
        turn.pass("turn", |point: &mut AfterTurn| point.text = reply.content().into()).await?
    {
        reply = internal::reworded(reply, text);
    }
    agent
        .definition
        .output
        .iter()
        .try_for_each(|of_type| check_type(of_type, reply.content(), "the agent's output"))?;
    Ok(reply)
}
