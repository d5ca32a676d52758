//! Running the tool calls of one answer.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use deskbell_sdk::internal::{
    Ambient, Bindings, BoxFuture, CallHost, Lookup, Scope, StartRequest, ToolDefinition,
};
use deskbell_sdk::{Approver, Attachment, Capability, File, Result, Role, Usage, UsageOf};
use futures_util::future::try_join_all;
use serde_json::value::RawValue;
use tokio::sync::{OnceCell, OwnedMutexGuard};

use super::host::ActiveTurn;
use super::journal::{Action, Entry, call_name};
use super::remote::{Acting, Actor};
use crate::models::{Answer, CallResult};
use crate::runtime::changes::overlay;
use crate::runtime::guard::{catch_panic, guard};
use crate::runtime::lock;
use crate::store::{Changes, Found, FrozenCall};

/// Runs, all at once, the calls that have no recorded result, and gives every result in the calls' order.
pub(super) async fn run_calls(
    turn: &Arc<ActiveTurn>,
    round: &str,
    answer: &Answer,
    tools: &[ToolDefinition],
) -> Result<Vec<CallResult>> {
    let names = (0..answer.calls.len()).map(|index| call_name(round, index));
    let replayed: Vec<_> = names.map(|name| lock(&turn.journal).replay(&name)).collect();
    let mut in_recorded_order: Vec<_> = replayed.iter().flatten().collect();
    in_recorded_order.sort_by_key(|recorded| recorded.position);
    for recorded in in_recorded_order {
        if let Entry::Result { changes, .. } = &recorded.entry {
            lock(&turn.changes).extend(changes.clone());
        }
    }
    let calls = replayed.into_iter().enumerate().map(|(index, replayed)| async move {
        match replayed.map(|recorded| recorded.entry) {
            Some(Entry::Result { result, .. }) => Ok(result),
            _ => run_call(turn, call_name(round, index), runnable(turn, answer, index, tools)).await,
        }
    });
    try_join_all(calls).await
}

/// The tool and its arguments, or what to tell the model instead of running it.
fn runnable<'a>(
    turn: &ActiveTurn,
    answer: &'a Answer,
    index: usize,
    tools: &'a [ToolDefinition],
) -> Result<(&'a ToolDefinition, &'a str), String> {
    let (call, most_calls) = (&answer.calls[index], turn.runtime.limits.calls_per_round);
    if answer.is_cut_off {
        return Err("Your answer was cut off, so this call was not run. Make it again, more briefly.".into());
    }
    if index >= most_calls {
        return Err(format!("This call was not run: at most {most_calls} calls run at once."));
    }
    let Some(tool) = tools.iter().find(|tool| tool.name == call.name) else {
        let known = tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>();
        return Err(format!("Unknown tool {:?}. The tools are: [{}].", call.name, known.join(", ")));
    };
    let arguments = call.object_arguments();
    Ok((
        tool,
        arguments
            .ok_or("This call was not run: its arguments are invalid or cut off. Give one JSON object.")?,
    ))
}

async fn run_call(
    turn: &Arc<ActiveTurn>,
    name: String,
    runnable: Result<(&ToolDefinition, &str), String>,
) -> Result<CallResult> {
    let call = Arc::new(ActiveCall {
        turn: turn.clone(),
        actor: Actor::new(Some(name.clone())),
        key: format!("{}/{name}", turn.claim.turn_id),
        changes: Mutex::default(),
        state_turn: OnceCell::new(),
        started: Mutex::default(),
    });
    let (result, changes) = match runnable {
        Ok((tool, arguments)) => call.run(tool, arguments).await,
        Err(refusal) => (CallResult::error(refusal), Changes::new()),
    };
    lock(&turn.changes).extend(changes.clone());
    lock(&turn.journal).note(name, Entry::Result { result: result.clone(), changes });
    // The journal's order is now fixed, so the next call may have the state.
    if let Some(state_turn) = call.state_turn.get() {
        lock(state_turn).take();
    }
    turn.record(Action::None).await?;
    Ok(result)
}

pub(super) struct ActiveCall {
    turn: Arc<ActiveTurn>,
    actor: Actor,
    key: String,
    changes: Mutex<Changes>,
    state_turn: OnceCell<Mutex<Option<OwnedMutexGuard<()>>>>,
    /// The workflow of each run that it has started.
    started: Mutex<Vec<String>>,
}

impl ActiveCall {
    /// A call that fails changes nothing of the state.
    async fn run(self: &Arc<Self>, tool: &ToolDefinition, arguments: &str) -> (CallResult, Changes) {
        let runtime = &self.turn.runtime;
        let limit = tool.timeout.unwrap_or(runtime.limits.tool_time);
        let content = match tool.approval {
            Some(terms) => catch_panic("the tool", self.ask_approval(tool, arguments, terms)).await,
            None => {
                guard("the tool", &runtime.clock, limit, (tool.call)(self.clone(), arguments.to_owned()))
                    .await
            }
        };
        match content.and_then(|content| runtime.check_size("the tool's result", &content).map(|()| content))
        {
            Ok(content) => {
                (CallResult { content, is_error: false }, std::mem::take(&mut lock(&self.changes)))
            }
            Err(error) => {
                let mut content = runtime.failure(&error).message;
                // Or the model would call again, and start a second one.
                for workflow in lock(&self.started).iter() {
                    content.push_str(&format!(
                        "\nIt had already started the workflow `{workflow}`, and this error does not undo that."
                    ));
                }
                (CallResult::error(content), Changes::new())
            }
        }
    }

    /// Nobody is asked about arguments that the tool would refuse.
    async fn ask_approval(
        &self,
        tool: &ToolDefinition,
        arguments: &str,
        terms: (Approver, Duration),
    ) -> Result<String> {
        (tool.check_arguments)(arguments)?;
        let ActiveTurn { runtime, claim, history, .. } = &*self.turn;
        let call =
            FrozenCall { tool: tool.name.clone(), arguments: RawValue::from_string(arguments.to_owned())? };
        let mut approval =
            runtime.new_approval(call, &tool.description, terms, &claim.thread_id, history.hops)?;
        (approval.run.origin, approval.run.turn_id) = (Some(self.key.clone()), Some(claim.turn_id.clone()));
        let id = self.turn.record(Action::AskApproval(Box::new(approval))).await?;
        let approver =
            if terms.0 == Approver::User { "the user, who is asked in a separate message" } else { "staff" };
        Ok(format!(
            "This call has not been made yet. It waits ({id}) for approval by {approver}. You will be told the outcome; do not call again."
        ))
    }

    async fn wait_for_state(&self) {
        let wait = async || Mutex::new(Some(self.turn.state_turn.clone().lock_owned().await));
        self.state_turn.get_or_init(wait).await;
    }
}

impl Bindings for ActiveCall {
    fn model_can(&self, alias: &str, capability: Capability) -> bool {
        self.turn.model_can(alias, capability)
    }

    fn open(&self, id: String) -> BoxFuture<'_, Result<File>> {
        self.turn.open(id)
    }

    fn usage(&self, of: UsageOf, day: Option<Option<String>>) -> BoxFuture<'_, Result<Usage>> {
        Box::pin(self.turn.tab.usage(of, day))
    }

    fn ambient(&self) -> &Ambient {
        self.turn.ambient()
    }

    fn now(&self) -> SystemTime {
        self.turn.runtime.clock.now().into()
    }

    fn read(&self, scope: Scope, lookup: Lookup) -> BoxFuture<'_, Result<Found>> {
        Box::pin(async move {
            if scope != Scope::Thread {
                return self.turn.read_current(scope, &lookup).await;
            }
            self.wait_for_state().await;
            let found = self.turn.read_current(scope, &lookup).await?;
            Ok(overlay(found, &lookup, &lock(&self.changes)))
        })
    }

    fn write(&self, _: Scope, key: String, value: Option<String>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.wait_for_state().await;
            self.turn.runtime.add_change(&mut lock(&self.changes), key, value)
        })
    }
}

impl Acting for ActiveCall {
    fn turn(&self) -> &ActiveTurn {
        &self.turn
    }

    fn actor(&self) -> &Actor {
        &self.actor
    }
}

impl CallHost for ActiveCall {
    fn turn_id(&self) -> &str {
        &self.turn.claim.turn_id
    }

    fn idempotency_key(&self) -> &str {
        &self.key
    }

    fn thread_id(&self) -> &str {
        &self.turn.claim.thread_id
    }

    fn user_id(&self) -> &str {
        &self.turn.claim.user_id
    }

    fn attachments(&self) -> Vec<Attachment> {
        let from_user = self.turn.history.messages.iter().filter(|message| message.role() == Role::User);
        from_user.flat_map(|message| message.attachments()).cloned().collect()
    }

    fn address(&self) -> Option<&str> {
        self.turn.contact.as_ref()?.address.as_deref()
    }

    fn start(self: Arc<Self>, request: StartRequest) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move {
            let workflow = request.workflow.clone();
            // Before the commit, which goes on even if the call times out meanwhile.
            lock(&self.started).push(workflow.clone());
            let started = self.start_run(self.actor.name(format!("start/{workflow}")), request).await;
            let mut workflows = lock(&self.started);
            if let (Err(_), Some(index)) = (&started, workflows.iter().position(|other| *other == workflow)) {
                workflows.remove(index);
            }
            started
        })
    }
}
