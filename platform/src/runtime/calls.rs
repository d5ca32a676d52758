//! Calling an agent, or sending it a named message: a turn in another thread's queue, and perhaps a wait for its end.

use std::sync::Arc;

use deskbell_sdk::internal::{AgentRequest, Target};
use deskbell_sdk::{ErrorKind, Result};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::accept::{Destination, Owner, Refusal, admit};
use super::names::check_thread_id;
use super::run::control::check_hops;
use super::schema::check_type;
use super::turn::{Provenance, TurnInput, cancel_in, enqueue};
use super::{Agent, Runtime, lasting, storage_error};
use crate::store::{
    self, Caller, Connection, Failure, ModelCall, Payer, RunEnding, TurnOutcome, TurnStatus, new_id,
};

pub(super) struct NewCall {
    /// The same on every replay of what makes the call.
    origin: String,
    turn_id: String,
    to: Destination,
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

    /// Gives the id of the thread that the agent's policy chooses, and the input. A key counts within one `user_id`, since a
    /// model may have chosen it.
    pub(crate) fn call_input(
        &self,
        agent: &Agent,
        json: String,
        user_id: Option<&str>,
        provenance: Provenance,
    ) -> Result<(String, TurnInput)> {
        let definition = &agent.definition;
        self.check_size("the input", &json)?;
        let Some(of_type) = &definition.input else {
            let text: String = serde_json::from_str(&json)
                .map_err(|_| invalid(format!("the agent `{}` takes a string", definition.id)))?;
            self.check_words("the input", &text)?;
            return Ok((new_id("thread"), TurnInput::call(text, provenance)));
        };
        check_type(of_type, &json, "the input")?;
        let Some(path) = &definition.thread_key else {
            return Ok((new_id("thread"), TurnInput::call(json, provenance)));
        };
        let key = match serde_json::from_str::<Value>(&json)?.pointer(path) {
            Some(Value::String(key)) if !key.trim().is_empty() => key.clone(),
            Some(Value::Number(key)) => key.to_string(),
            _ => {
                return Err(invalid(format!(
                    "the input needs a string or a number at {path}, which is the key of its thread"
                )));
            }
        };
        let plain = Some(format!("{}:{key}", definition.id))
            .filter(|id| user_id.is_none() && !key.contains(':') && check_thread_id(id).is_ok());
        let hashed = || {
            format!(
                "{}::{}",
                definition.id,
                hex::encode(&Sha256::digest(serde_json::json!([user_id, key]).to_string())[..20])
            )
        };
        Ok((plain.unwrap_or_else(hashed), TurnInput::call(json, provenance)))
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
        let closes_cycle = |(agent, thread): &(String, String)| match &target {
            Target::Call => *agent == id,
            Target::Named { thread_id, .. } => thread == thread_id,
        };
        if provenance.chain.iter().any(closes_cycle) {
            let agents: Vec<_> =
                provenance.chain.iter().map(|(agent, _)| agent.as_str()).chain([id.as_str()]).collect();
            return Err(invalid(format!(
                "this call would close a cycle of agents that wait for each other: {}",
                agents.join(" -> ")
            )));
        }
        let user_id = caller.payer.user_id.as_deref();
        let ((thread_id, input), owner) = match target {
            Target::Call => (
                self.call_input(agent, data, user_id, provenance)?,
                user_id.map_or(Owner::Anyone, |id| Owner::User(id.to_owned())),
            ),
            Target::Named { thread_id, name } => {
                check_thread_id(&thread_id).map_err(|cause| invalid(format!("a thread's id {cause}")))?;
                ((thread_id, self.named_input(agent, &name, data, provenance)?), Owner::Anyone)
            }
        };
        Ok(NewCall {
            origin,
            turn_id: new_id("turn"),
            to: Destination { agent: id, thread_id, owner },
            input,
            caller: waits.then_some(caller),
        })
    }

    /// Gives the turn's output, or cancels it at the deadline.
    pub(super) async fn await_call(self: &Arc<Self>, agent: &str, turn_id: &str) -> Result<String> {
        let limit = self.limits.call_time;
        let ending = match self.clock.timeout(limit, self.outcome(turn_id, None)).await {
            Some(Some(outcome)) => ending(&outcome),
            // The server is stopping, and nothing must be recorded of this wait.
            Some(None) => std::future::pending().await,
            None => {
                self.cancel_turn(turn_id).await.map_err(storage_error)?;
                return Err(lasting(
                    ErrorKind::Timeout,
                    format!("the agent `{agent}` did not answer within {limit:?}"),
                ));
            }
        };
        match ending {
            RunEnding::Done(output) => Ok(output.get().to_owned()),
            RunEnding::Failed(failure) if failure.kind == ErrorKind::Refused => {
                Err(lasting(failure.kind, failure.message))
            }
            RunEnding::Failed(failure) => {
                Err(lasting(failure.kind, format!("the agent `{agent}` failed: {}", failure.message)))
            }
            RunEnding::Cancelled(_) => {
                Err(lasting(ErrorKind::Cancelled, format!("the turn of the agent `{agent}` was cancelled")))
            }
        }
    }

    /// A row that adds what `child` has used to its caller's sums.
    pub(super) fn total_of(&self, child_id: &str, usage: crate::usage::Usage) -> ModelCall {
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

/// Gives the turn's id, which is an earlier turn's if that has the same origin. No thread that is locked may be unsaved.
pub(super) async fn place(
    connection: &mut Connection,
    runtime: &Runtime,
    call: &NewCall,
) -> store::Result<Result<String, Refusal>> {
    let NewCall { origin, turn_id, to, input, caller } = call;
    if let Some(earlier) = connection.turn_from(origin).await? {
        return Ok(Ok(earlier));
    }
    let found = connection.lock_thread(&to.thread_id).await?;
    let mut locked = match admit(connection, runtime, found, to, input.is_named()).await? {
        Ok(locked) => locked,
        Err(refusal) => return Ok(Err(refusal)),
    };
    enqueue(connection, runtime, &mut locked, turn_id, input, None).await?;
    connection.set_origin(turn_id, Some(origin), caller.as_ref()).await?;
    connection.save_thread(locked).await.map(|()| Ok(turn_id.clone()))
}

/// For a run, which hears of the end by a signal. If it is being retried, it takes up with a turn that had not failed.
pub(super) async fn place_for_run(
    connection: &mut Connection,
    runtime: &Runtime,
    run_id: &str,
    call: &NewCall,
) -> store::Result<()> {
    if let Some(id) = connection.turn_from(&call.origin).await? {
        connection.discard_signals(run_id, &call.origin).await?;
        match connection
            .turn(&id)
            .await?
            .map(|earlier| earlier.outcome)
            .filter(|earlier| earlier.status.has_ended())
            .as_ref()
            .map(ending)
        {
            Some(done @ RunEnding::Done(_)) => {
                return connection.insert_signal(run_id, &call.origin, &serde_json::to_string(&done)?).await;
            }
            Some(_) => connection.set_origin(&id, None, None).await?,
            None => {}
        }
    }
    let Err(refusal) = place(connection, runtime, call).await? else { return Ok(()) };
    let failed = RunEnding::Failed(Failure { kind: ErrorKind::Invalid, message: refusal.to_string() });
    connection.insert_signal(run_id, &call.origin, &serde_json::to_string(&failed)?).await
}

/// In the commit that ends the turn.
pub(super) async fn report(
    connection: &mut Connection,
    runtime: &Runtime,
    caller: &Caller,
    outcome: &TurnOutcome,
) -> store::Result<()> {
    if let (Payer { run_id: Some(run_id), .. }, Some(signal)) = (&caller.payer, &caller.signal) {
        connection.insert_signal(run_id, signal, &serde_json::to_string(&ending(outcome))?).await?;
    }
    connection.insert_total(&caller.payer, &runtime.total_of(&outcome.id, outcome.usage)).await
}

/// Cancels the turns that a turn or a run will no longer wait for.
pub(super) async fn withdraw(
    connection: &mut Connection,
    runtime: &Runtime,
    caller_id: &str,
) -> store::Result<()> {
    for id in connection.awaited_turns(caller_id).await? {
        cancel_in(connection, runtime, &id).await?;
    }
    Ok(())
}
