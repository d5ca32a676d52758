//! The loop between a model and its tools.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use deskbell_sdk::hooks::{AfterModel, BeforeModel};
use deskbell_sdk::internal::{SubmitRequest, ToolDefinition};
use deskbell_sdk::{ErrorKind, Reply, Result};

use super::call::run_calls;
use super::host::ActiveTurn;
use super::journal::{Action, Entry};
use super::remote::Acting;
use crate::models::{Answer, Listener, Round, ToolSpec, Unheard};
use crate::runtime::dialogue::Dialogue;
use crate::runtime::registry::check_tools;
use crate::runtime::{lasting, lock};
use crate::store::{Change, TextChunk};

pub(super) async fn submit(turn: Arc<ActiveTurn>, request: SubmitRequest) -> Result<Reply> {
    let submit_name = turn.actor().name("submit".into());
    let runtime = &turn.runtime;
    let model = turn.model(request.model.as_deref())?;
    let declared = turn.agent().map(|agent| agent.definition.tools.as_slice()).unwrap_or_default();
    let tools = match &request.tools {
        Some(tools) => check_offered(tools, declared)
            .map(|()| tools)
            .map_err(|cause| lasting(ErrorKind::Invalid, cause))?,
        None => declared,
    };
    let specs: Vec<_> = (tools.iter())
        .map(|tool| ToolSpec {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
        })
        .collect();

    let (mut dialogue, mut rounds) =
        (Dialogue::new(runtime, &turn.tab, model, &request, &turn.history.messages)?, 0);
    let screen = |summary| async {
        Ok(turn.screen_context("summary", summary).await?.unwrap_or_else(|| "It is withheld.".into()))
    };
    dialogue.screen = Some(Box::new(move |summary| Box::pin(screen(summary))));
    let mut number = 0;
    loop {
        number += 1;
        let name = format!("{submit_name}/round/{number}");
        let answer = match replay_answer(&turn, &name, tools)? {
            Some(answer) => answer,
            None => {
                ask(&turn, &name, &request, &mut dialogue, &specs, rounds < runtime.limits.tool_rounds)
                    .await?
            }
        };
        if !answer.calls.is_empty() {
            let results = Box::pin(run_calls(&turn, &name, &answer, tools)).await?;
            dialogue.add_round(Round { answer, results });
            rounds += 1;
        } else if let Some(text) = dialogue.conclude(answer)? {
            return Ok(Reply::new(text));
        }
    }
}

/// An approved call is made in a later turn, which has only the agent's declared tools to find it among.
fn check_offered(tools: &[ToolDefinition], declared: &[ToolDefinition]) -> Result<(), String> {
    check_tools(tools)?;
    let is_declared = |tool: &ToolDefinition| declared.iter().any(|other| other.name == tool.name);
    match tools.iter().find(|tool| tool.approval.is_some() && !is_declared(tool)) {
        Some(tool) => Err(format!(
            "the tool `{}` needs approval, so the agent must declare it with `.tools(..)`",
            tool.name
        )),
        None => Ok(()),
    }
}

fn replay_answer(turn: &ActiveTurn, name: &str, offered: &[ToolDefinition]) -> Result<Option<Answer>> {
    turn.check_fit()?;
    let (answer, tools) = match lock(&turn.journal).replay(name).map(|recorded| recorded.entry) {
        Some(Entry::Answer { answer, tools }) => (answer, tools),
        Some(Entry::NoAnswer { error, .. }) => return Err(lasting(error.kind, error.message)),
        _ => return Ok(None),
    };
    match tools.iter().find(|called| !offered.iter().any(|tool| tool.name == **called)) {
        Some(gone) => {
            Err(turn.misfit(format!("`{name}` called the tool `{gone}`, which is no longer offered")))
        }
        None => Ok(Some(answer)),
    }
}

/// Asks the model. An answer that calls tools is recorded before any of them runs.
async fn ask(
    turn: &Arc<ActiveTurn>,
    name: &str,
    request: &SubmitRequest,
    dialogue: &mut Dialogue<'_>,
    specs: &[ToolSpec<'_>],
    may_call: bool,
) -> Result<Answer> {
    let runtime = &turn.runtime;
    let fail = |error: deskbell_sdk::Error, is_rejection| {
        let error = runtime.failure(&error);
        lock(&turn.journal).note(name.to_owned(), Entry::NoAnswer { error: error.clone(), is_rejection });
        lasting(error.kind, error.message)
    };
    let between_hooks = async {
        let fill = |point: &mut BeforeModel| {
            (point.instructions, point.messages) = (request.instructions.clone(), request.messages.clone())
        };
        if let Some(BeforeModel { instructions, messages, .. }) = turn.pass(name, fill).await? {
            dialogue.revise(instructions, messages);
        }
        let mut answer =
            dialogue.ask(specs, may_call, if turn.may_stream() { &**turn } else { &Unheard }).await?;
        let fill = |point: &mut AfterModel| {
            (point.text, point.tools) =
                (answer.text.clone(), answer.calls.iter().map(|call| call.name.clone()).collect())
        };
        if let Some(point) = turn.pass(name, fill).await?.filter(|point| point.text != answer.text) {
            answer.reword(point.text);
        }
        Ok(answer)
    };
    let answer = between_hooks.await;
    if let Some(summary) = dialogue.summary.take() {
        *lock(&turn.summary) = Some(summary);
    }
    turn.is_told_in_full.fetch_or(dialogue.is_told_in_full, Ordering::Relaxed);
    let answer = answer.map_err(|error| fail(error, dialogue.is_rejected))?;
    if !may_call && !answer.calls.is_empty() {
        let cause = format!("the model was still calling tools after {} rounds", runtime.limits.tool_rounds);
        return Err(fail(lasting(ErrorKind::Limit, cause), false));
    }
    let is_offered = |name: &String| specs.iter().any(|tool| tool.name == name);
    let tools = answer.calls.iter().map(|call| call.name.clone()).filter(is_offered).collect();
    lock(&turn.journal).note(name.to_owned(), Entry::Answer { answer: answer.clone(), tools });
    if !answer.calls.is_empty() {
        Box::pin(turn.record(Action::None)).await?;
    }
    Ok(answer)
}

impl ActiveTurn {
    fn stream(&self, text: Option<&str>) {
        self.runtime.store.hub.publish(Change::Text(Arc::new(TextChunk {
            thread_id: self.claim.thread_id.clone(),
            turn_id: self.claim.turn_id.clone(),
            turn_began: self.history.input_event,
            fence: self.claim.fence,
            is_local: true,
            text: text.map(str::to_owned),
        })));
    }
}

impl Listener for ActiveTurn {
    fn text(&self, text: &str) {
        self.stream(Some(text));
    }

    fn reset(&self) {
        self.stream(None);
    }
}
