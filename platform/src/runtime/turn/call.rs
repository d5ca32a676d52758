//! Running the tool calls of one answer.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use deskbell_sdk::hooks::{AfterTool, BeforeTool};
use deskbell_sdk::internal::ToolDefinition;
use deskbell_sdk::{Approver, Result};
use futures_util::future::try_join_all;
use serde_json::value::RawValue;
use tokio::sync::{OnceCell, OwnedMutexGuard};

use super::approved;
use super::host::ActiveTurn;
use super::journal::{Action, Entry, call_name};
use super::remote::Actor;
use crate::models::{Answer, CallResult};
use crate::runtime::guard::{catch_panic, guard};
use crate::runtime::lock;
use crate::runtime::schema::check_schema;
use crate::store::{Changes, FrozenCall};
use crate::telemetry::{Scope, SpanKind};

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
    let call = Arc::new(ActiveCall::new(turn.clone(), name.clone(), false));
    let (result, changes) = match runnable {
        Ok((tool, arguments)) => {
            let span = Scope::current().child(SpanKind::Internal, format_args!("execute_tool {}", tool.name));
            span.set("gen_ai.operation.name", "execute_tool");
            span.set("gen_ai.tool.name", &tool.name);
            span.set_content("gen_ai.tool.call.arguments", arguments);
            let (result, changes) = span.around(call.run_between_hooks(tool, arguments)).await;
            match result.is_error {
                true => span.fail("tool_error", &result.content),
                false => span.set_content("gen_ai.tool.call.result", &result.content),
            }
            (result, changes)
        }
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

/// One tool call, or the hooks of one point.
pub(super) struct ActiveCall {
    pub(super) turn: Arc<ActiveTurn>,
    pub(super) name: String,
    pub(super) actor: Actor,
    pub(super) key: String,
    /// Its name, once it runs.
    pub(super) tool: OnceLock<String>,
    /// A hook leaves no entry in the journal, from which a replay could take its changes.
    pub(super) is_hook: bool,
    pub(super) changes: Mutex<Changes>,
    state_turn: OnceCell<Mutex<Option<OwnedMutexGuard<()>>>>,
    /// The workflow of each run that it has started.
    pub(super) started: Mutex<Vec<String>>,
}

impl ActiveCall {
    pub(super) fn new(turn: Arc<ActiveTurn>, name: String, is_hook: bool) -> Self {
        let (actor, key) = (Actor::new(Some(name.clone())), format!("{}/{name}", turn.claim.turn_id));
        Self {
            turn,
            name,
            actor,
            key,
            tool: OnceLock::new(),
            is_hook,
            changes: Mutex::default(),
            state_turn: OnceCell::new(),
            started: Mutex::default(),
        }
    }

    async fn run_between_hooks(
        self: &Arc<Self>,
        tool: &ToolDefinition,
        arguments: &str,
    ) -> (CallResult, Changes) {
        let (turn, name) = (&self.turn, &self.name);
        let failed = |error| CallResult::error(turn.runtime.failure(&error).message);
        let (result, changes) = match turn
            .pass(name, |point: &mut BeforeTool| {
                (point.tool, point.arguments) = (tool.name.clone(), arguments.into())
            })
            .await
        {
            // What was approved stays as it was frozen.
            Ok(Some(point)) if !name.starts_with(approved::ROUND) => self.run(tool, &point.arguments).await,
            Ok(_) => self.run(tool, arguments).await,
            Err(error) => return (failed(error), Changes::new()),
        };
        let fill = |point: &mut AfterTool| {
            (point.tool, point.result, point.is_error) =
                (tool.name.clone(), result.content.clone(), result.is_error)
        };
        let result = match turn.pass(name, fill).await {
            Ok(Some(AfterTool { result, is_error, .. })) => turn
                .runtime
                .check_size("the tool's result", &result)
                .map(|()| CallResult { content: result, is_error }),
            other => other.map(|_| result),
        };
        (result.unwrap_or_else(failed), changes)
    }

    /// A call that fails changes nothing of the state.
    async fn run(self: &Arc<Self>, tool: &ToolDefinition, arguments: &str) -> (CallResult, Changes) {
        let runtime = &self.turn.runtime;
        self.tool.get_or_init(|| tool.name.clone());
        let limit = tool.timeout.unwrap_or(runtime.limits.tool_time);
        let call = async {
            (tool.check_arguments)(arguments)?;
            check_schema(&tool.parameters, arguments, "an argument")?;
            match tool.approval {
                Some(terms) => self.ask_approval(tool, arguments, terms).await,
                None => {
                    guard("the tool", &runtime.clock, limit, (tool.call)(self.clone(), arguments.to_owned()))
                        .await
                }
            }
        };
        let content = catch_panic("the tool", call).await;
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

    async fn ask_approval(
        &self,
        tool: &ToolDefinition,
        arguments: &str,
        terms: (Approver, Duration),
    ) -> Result<String> {
        let ActiveTurn { runtime, claim, history, .. } = &*self.turn;
        let call =
            FrozenCall { tool: tool.name.clone(), arguments: RawValue::from_string(arguments.to_owned())? };
        let mut approval = runtime.new_approval(
            call,
            &tool.description,
            terms,
            &claim.thread_id,
            history.provenance.hops,
        )?;
        (approval.run.origin, approval.run.turn_id) = (Some(self.key.clone()), Some(claim.turn_id.clone()));
        let id = self.turn.record(Action::AskApproval(Box::new(approval))).await?;
        let approver =
            if terms.0 == Approver::User { "the user, who is asked in a separate message" } else { "staff" };
        Ok(format!(
            "This call has not been made yet. It waits ({id}) for approval by {approver}. You will be told the outcome; do not call again."
        ))
    }

    pub(super) async fn wait_for_state(&self) {
        let wait = async || Mutex::new(Some(self.turn.state_turn.clone().lock_owned().await));
        self.state_turn.get_or_init(wait).await;
    }
}
