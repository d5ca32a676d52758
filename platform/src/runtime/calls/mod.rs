//! Calling an agent, or sending it a named message: a turn in another thread's queue, and perhaps a wait for its end.

mod commits;
mod cycles;
mod keys;

use std::sync::Arc;

use deskbell_sdk::internal::{AgentRequest, Target};
use deskbell_sdk::{ErrorKind, Result};
use serde_json::value::RawValue;

pub(super) use commits::{place, place_for_run, place_from_run, report, take_up, withdraw};
use keys::CallThread;

use super::accept::{Destination, Owner};
use super::names::check_thread_id;
use super::run::control::check_hops;
use super::schema::check_type;
use super::turn::{Cancelled, Provenance, TurnInput};
use super::{Agent, Runtime, failure_of, lasting, storage_error};
use crate::store::{
    self, Caller, Connection, Failure, ModelCall, Payer, RunEnding, TurnOutcome, TurnStatus, UsageFilter,
    new_id,
};

#[derive(Clone)]
pub(super) struct NewCall {
    /// The same on every replay of what makes the call.
    origin: String,
    turn_id: String,
    to: Destination,
    key_prefix: Option<String>,
    input: TurnInput,
    caller: Option<Caller>,
}

fn invalid(cause: String) -> deskbell_sdk::Error {
    lasting(ErrorKind::Invalid, cause)
}

impl Runtime {
    pub(crate) fn named_input(
        &self,
        agent: &Agent,
        name: &str,
        data: String,
        provenance: Provenance,
    ) -> Result<TurnInput> {
        let unknown = || {
            invalid(format!(
                "the agent `{}` takes no message named {name:?}; it takes: [{}]",
                agent.definition.id,
                agent.message_names().join(", ")
            ))
        };
        let of_type = agent.handler(name).and_then(|handler| handler.data.as_ref()).ok_or_else(unknown)?;
        self.check_size("the message's data", &data)?;
        check_type(of_type, &data, "the message's data")?;
        Ok(TurnInput::named(name, RawValue::from_string(data)?, provenance))
    }

    /// Gives the thread that the agent's policy chooses, and the input.
    pub(crate) fn call_input(
        &self,
        agent: &Agent,
        json: String,
        user_id: Option<&str>,
        provenance: Provenance,
    ) -> Result<(CallThread, TurnInput)> {
        let definition = &agent.definition;
        self.check_size("the input", &json)?;
        let Some(of_type) = &definition.input else {
            let text: String = serde_json::from_str(&json)
                .map_err(|_| invalid(format!("the agent `{}` takes a string", definition.id)))?;
            self.check_words("the input", &text)?;
            return Ok((CallThread::fresh(), TurnInput::call(text, provenance)));
        };
        check_type(of_type, &json, "the input")?;
        let thread = match &definition.thread_key {
            Some(path) => CallThread::keyed(&definition.id, path, &json, user_id)?,
            None => CallThread::fresh(),
        };
        Ok((thread, TurnInput::call(json, provenance)))
    }

    /// `provenance` is that of the new turn, if it is waited for.
    pub(super) fn new_call(
        &self,
        request: AgentRequest,
        origin: String,
        caller: Caller,
        mut provenance: Provenance,
    ) -> Result<NewCall> {
        let AgentRequest { agent: id, target, data, waits } = request;
        let agent =
            self.registry.agents.get(&id).ok_or_else(|| invalid(format!("there is no agent {id:?}")))?;
        check_hops(provenance.hops)?;
        provenance.chain.retain(|_| waits);
        let chain = provenance.chain.clone();
        let user_id = caller.payer.user_id.as_deref();
        let ((CallThread { id: thread_id, key_prefix }, input), owner) = match target {
            Target::Call => (
                self.call_input(agent, data, user_id, provenance)?,
                user_id.map_or(Owner::Anyone, |id| Owner::User(id.to_owned())),
            ),
            Target::Named { thread_id, name } => {
                check_thread_id(&thread_id).map_err(|cause| invalid(format!("a thread's id {cause}")))?;
                (
                    (
                        CallThread { id: thread_id, key_prefix: None },
                        self.named_input(agent, &name, data, provenance)?,
                    ),
                    Owner::Anyone,
                )
            }
        };
        let to = Destination { agent: id, thread_id, owner };
        let call = NewCall {
            origin,
            turn_id: new_id("turn"),
            to,
            key_prefix,
            input,
            caller: waits.then_some(caller),
        };
        call.check_cycle(&chain).map_err(|refusal| invalid(refusal.to_string())).map(|()| call)
    }

    /// Gives the turn's output, or cancels it at the deadline.
    pub(super) async fn await_call(self: &Arc<Self>, agent: &str, turn_id: &str) -> Result<String> {
        let limit = self.limits.call_time;
        let outcome = match self.clock.timeout(limit, self.outcome((turn_id, None), None)).await {
            Some(outcome) => outcome,
            None => match self.outlast_outage(|| self.cancel_turn(turn_id)).await.map_err(storage_error)? {
                Cancelled::TooLate => self.outcome((turn_id, None), None).await,
                Cancelled::Yes | Cancelled::NoSuchTurn => {
                    return Err(lasting(
                        ErrorKind::Timeout,
                        format!("the agent `{agent}` did not answer within {limit:?}"),
                    ));
                }
            },
        };
        // The server is stopping, and nothing must be recorded of this wait.
        let Some(outcome) = outcome else { return std::future::pending().await };
        match ending(&outcome) {
            RunEnding::Done(output) => Ok(output.get().to_owned()),
            RunEnding::Failed(Failure { kind, message }) => {
                Err(failure_of(&format!("the agent `{agent}`"), kind, message))
            }
            RunEnding::Cancelled(_) => {
                Err(lasting(ErrorKind::Cancelled, format!("the turn of the agent `{agent}` was cancelled")))
            }
        }
    }

    /// Adds what a run has used to the sums of the turn or the run that waited for it. Its thread has counted it already.
    pub(super) async fn add_run_usage(
        &self,
        connection: &mut Connection,
        run_id: &str,
        caller: &Payer,
    ) -> store::Result<()> {
        let payer = Payer { run_id: Some(run_id.to_owned()), ..Payer::default() };
        let usage = connection.usage(&UsageFilter { payer, ..UsageFilter::default() }).await?;
        connection.insert_total(caller, &self.total_of(run_id, usage)).await
    }

    /// A row that adds what `child` has used to its caller's sums.
    fn total_of(&self, child_id: &str, usage: crate::usage::Usage) -> ModelCall {
        let now = self.clock.now();
        ModelCall {
            id: format!("{child_id}/total"),
            day: self.day_of(now).to_string(),
            model: "children".into(),
            usage,
            created_at: now,
        }
    }
}

fn ending(outcome: &TurnOutcome) -> RunEnding {
    match (outcome.status, &outcome.error) {
        (TurnStatus::Done, _) => RunEnding::Done(outcome.value()),
        (_, Some(failure)) => RunEnding::Failed(failure.clone()),
        (_, None) => RunEnding::Cancelled(None),
    }
}
