//! An approval is a question that holds a tool call, and a run of the platform's own, with the same id, that
//! waits for the answer and then gives the agent a turn.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::{Approver, InputKind, Result, Severity};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::control::check_hops;
use super::effects::Effect;
use super::host::ActiveRun;
use super::journal::{Kind, State};
use super::lifecycle::{self, RunRefusal, Verdict};
use super::stage::Stage;
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::runtime::answers::deliver_answer;
use crate::runtime::turn::TurnInput;
use crate::store::{
    self, APPROVAL_WORKFLOW, Addressee, Connection, FrozenCall, NewEvent, NewRun, Outgoing, Question,
    ThreadStatus, new_id,
};

/// Its value is whether the call is approved. No door can send a signal of this name.
const DECISION: &str = "approval/decision";

/// The input of an approval's run.
#[derive(Serialize, Deserialize)]
struct Pending {
    call: FrozenCall,
    expires_at: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Approved,
    Denied,
    Expired,
}

/// The data of the turn that an approval ends with.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) arguments: Box<RawValue>,
    pub(crate) outcome: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) is_error: Option<bool>,
}

pub(crate) struct NewApproval {
    pub(crate) run: NewRun,
    question: Question,
    /// For the user, if they decide.
    words: String,
}

impl Runtime {
    pub(crate) fn new_approval(
        &self,
        call: FrozenCall,
        description: &str,
        (addressee, expiry): (Approver, Duration),
        thread_id: &str,
        hops: i64,
    ) -> Result<NewApproval> {
        check_hops(hops)?;
        self.check_size("the call's arguments", call.arguments.get())?;
        let (id, now, phrases) = (new_id("approval"), self.clock.now(), &self.phrases);
        let input = serde_json::to_string(&Pending { call: call.clone(), expires_at: now.after(expiry).0 })?;
        let words = phrases
            .approval_question
            .replace("{action}", description)
            .replace("{details}", &details(&call.arguments)?);
        let question = Question {
            id: id.clone(),
            run_id: id.clone(),
            signal: DECISION.into(),
            thread_id: thread_id.to_owned(),
            addressee,
            choices: vec![phrases.approval_yes.clone(), phrases.approval_no.clone()],
            call: Some(call),
            sent_at: None,
            expires_at: now.after(expiry),
            created_at: now,
        };
        let run = NewRun { id, workflow: APPROVAL_WORKFLOW.into(), input, hops, ..NewRun::default() };
        Ok(NewApproval { run, question, words: words.trim().to_owned() })
    }

    /// An `author` is named in the thread's log.
    pub(crate) async fn decide(&self, id: &str, approve: bool, author: Option<&str>) -> Verdict {
        self.store.write(decide, (id.to_owned(), approve, author.map(str::to_owned))).await
    }
}

/// A line for each argument. Names and values stay on their line, so that none can pose as another.
fn details(arguments: &RawValue) -> Result<String> {
    let arguments: serde_json::Map<String, Value> = serde_json::from_str(arguments.get())?;
    let line = |(name, value): (String, Value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("- {name}: {value}").replace(char::is_control, " ")
    };
    Ok(arguments.into_iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// Gives the approval's id, which is the earlier one's if the call has asked before. A child's is put in the thread
/// that the person is in.
pub(crate) async fn open(
    connection: &mut Connection,
    stage: &mut Stage,
    approval: &NewApproval,
) -> Verdict<String> {
    let run = &approval.run;
    let mut root =
        Stage::lock(connection, stage.thread().and_then(|thread| thread.root_id.as_deref())).await?;
    // The turns that were waiting at its termination still run.
    if stage.thread().into_iter().chain(root.thread()).any(|thread| thread.status == ThreadStatus::Terminated)
    {
        return Ok(Err(RunRefusal::Terminated));
    }
    let is_new = connection.run(&run.id).await?.is_none();
    let started = lifecycle::start(connection, stage, run).await?;
    if is_new && started.as_ref().is_ok_and(|id| *id == run.id) {
        match root.thread() {
            Some(_) => put(connection, &mut root, approval, None).await?,
            None => put(connection, stage, approval, run.turn_id.as_deref()).await?,
        }
    }
    root.save(connection).await.map(|()| started)
}

async fn put(
    connection: &mut Connection,
    stage: &mut Stage,
    NewApproval { question, words, .. }: &NewApproval,
    turn_id: Option<&str>,
) -> store::Result<()> {
    let Some(call) = &question.call else { return Ok(()) };
    stage.ask(connection, question, Outgoing::new(words)).await?;
    let data = serde_json::json!({
        "id": question.id, "tool": call.tool, "arguments": call.arguments, "approver": question.addressee,
        "severity": Severity::Info, "message": format!("A call of `{}` waits for approval.", call.tool),
    });
    let event = turn_id.into_iter().fold(NewEvent::new("approval.requested", &data)?, NewEvent::of_turn);
    let is_for_staff = question.addressee == Approver::Staff;
    stage.emit(connection, if is_for_staff { event.to(Addressee::Staff) } else { event }).await
}

/// For a thread that is terminated, once it is saved: their outcomes could get no turn, or reach nobody.
pub(crate) async fn close_all(
    connection: &mut Connection,
    runtime: &Runtime,
    thread_id: &str,
) -> store::Result<()> {
    for id in connection.approvals_involving(thread_id).await? {
        lifecycle::cancel(connection, runtime, &id).await.map(drop)?;
    }
    Ok(())
}

async fn decide(
    connection: &mut Connection,
    (id, approve, author): &(String, bool, Option<String>),
) -> Verdict {
    if let Some(question) = connection.approval(id).await? {
        let mut stage = Stage::lock(connection, author.as_ref().map(|_| question.thread_id.as_str())).await?;
        if deliver_answer(connection, &question, &approve.to_string()).await? {
            let outcome = if *approve { Decision::Approved } else { Decision::Denied };
            let data = serde_json::json!({ "id": id, "outcome": outcome, "author": author });
            stage.emit(connection, NewEvent::new("approval.decided", &data)?).await?;
            return stage.save(connection).await.map(Ok);
        }
    }
    let run = connection.run(id).await?.filter(|run| run.workflow == APPROVAL_WORKFLOW);
    Ok(Err(run.map_or(RunRefusal::NoSuchRun, |_| RunRefusal::Ended(store::RunStatus::Done))))
}

/// The function of an approval's run.
pub(super) async fn wait_and_report(run: Arc<ActiveRun>) -> Result<String> {
    let Pending { call: FrozenCall { tool, arguments }, expires_at } =
        serde_json::from_str(run.claim.run.input.get())?;
    let wait = run.begin("decision".into(), Kind::Signal)?;
    let decision = run.wait_for_signal(
        &wait,
        DECISION,
        Timestamp(expires_at),
        || Ok(Effect::None),
        |value| Ok(State::Done(value)),
    );
    let (outcome, words, hops) = match decision.await?.as_deref().map(RawValue::get) {
        Some("true") => (Decision::Approved, "was approved, and is being made now", 0),
        Some("null") => {
            (Decision::Expired, "could not be put to the user, and was not made", run.claim.run.hops + 1)
        }
        Some(_) => (Decision::Denied, "was denied, and was not made", 0),
        None => (Decision::Expired, "was not approved in time, and was not made", run.claim.run.hops + 1),
    };
    let id = run.claim.run.id.clone();
    let text = format!("The call of `{tool}` with {arguments} ({id}) {words}. Tell the user the outcome.");
    let data = to_raw_value(&Outcome { id, tool, arguments, outcome, result: None, is_error: None })?;
    let wake = Effect::Wake(Box::new(TurnInput::from_run(InputKind::Approval, text, data, hops)));
    run.once("outcome".into(), Kind::Wake, |_| Ok((Box::default(), wake))).await?;
    Ok(serde_json::to_string(&outcome)?)
}
