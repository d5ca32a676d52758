//! Ending a turn, however it ends: one commit with the reply, the state, the usage and the events, which
//! also starts the next turn in the queue.

use std::sync::Arc;

use deskbell_sdk::{ErrorKind, InputKind, Reply, internal};
use serde_json::json;
use serde_json::value::RawValue;

use super::blocks::Marked;
use super::detail::Detail;
use super::history::SILENT_EVENT;
use super::input::{Notification, begin_turn};
use super::journal::{Outcome, Recorded};
use super::told::{TOLD_EVENT, Told, ToldBlock};
use crate::runtime::answers::drop_closed_questions;
use crate::runtime::dialogue::Summary;
use crate::runtime::spending::{Bill, Tab};
use crate::runtime::staff::ask_for_person;
use crate::runtime::{Refusal, Runtime, calls, instances};
use crate::store::{
    Addressee, Changes, Connection, Event, Failure, LockedThread, MessageData, NewEvent, Outgoing,
    RecordScope, Result, TurnClaim, TurnOutcome, TurnStatus,
};
use crate::usage::Usage;

/// How much of a run's input the model is reminded of. The whole reminder must fit in a block's line.
const LONGEST_QUOTE: usize = 100;

pub(super) enum Ending {
    Done(Reply),
    /// The message answered this run's question, so the agent was not asked.
    Answered(String),
    /// The message was nothing but a call for a person, so the agent was not asked.
    AskedForPerson,
    Failed(Failure),
    Cancelled,
    TakenOver,
}

/// What a turn did, as its worker knows it.
pub(super) struct Work {
    pub(super) entries: Vec<Recorded>,
    pub(super) has_stored_entries: bool,
    pub(super) changes: Changes,
    pub(super) tab: Arc<Tab>,
    pub(super) bill: Arc<Bill>,
    /// Unless an earlier process or a child has had a part in the turn.
    pub(super) usage: Option<Usage>,
    pub(super) summary: Option<Summary>,
    /// The blocks from before the turn, if it had to tell those too that were unchanged.
    pub(super) standing: Option<Vec<ToldBlock>>,
    pub(super) marked: Vec<Marked>,
}

pub(super) struct Finish {
    pub(super) runtime: Arc<Runtime>,
    pub(super) claim: Arc<TurnClaim>,
    pub(super) ending: Ending,
    /// With none, the stored journal stands in.
    pub(super) work: Option<Work>,
    pub(super) claims_next: bool,
}

/// Gives the claim on the next turn, if one was asked for and one was queued.
pub(super) async fn finish(connection: &mut Connection, finish: &Finish) -> Result<Option<TurnClaim>> {
    let Finish { runtime, claim, ending, work, claims_next } = finish;
    let mut locked = connection.lock_claimed_thread(claim).await?;
    end_turn(connection, runtime, &mut locked, &claim.turn_id, ending, work.as_ref()).await?;
    let next = begin_next_turn(connection, runtime, locked, claims_next.then_some(&runtime.node)).await?;
    if matches!(ending, Ending::Failed(_)) {
        super::wrapped::cancel_run(connection, runtime, &claim.thread_id, &claim.turn_id).await?;
    }
    Ok(next)
}

pub(super) async fn end_turn(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    turn_id: &str,
    ending: &Ending,
    work: Option<&Work>,
) -> Result<()> {
    let Outcome { rounds, mut last_answers, changes: tools_changes, told } = match work {
        Some(work) => Outcome::of(&work.entries),
        None => Outcome::of(&connection.journal(turn_id).await?),
    };
    if work.is_none_or(|work| work.has_stored_entries) {
        connection.delete_journal(turn_id).await?;
    }
    let changes = match (ending, work) {
        (Ending::Done(_), Some(work)) => &work.changes,
        _ => &tools_changes,
    };
    connection.change_records(&RecordScope::thread(&locked.thread.id), changes).await?;

    if let Some(Work { bill, summary, .. }) = work {
        bill.store_in(connection, &locked.thread).await?;
        if let Some(summary) = summary {
            locked.summary = (locked.append(NewEvent::new("summary", summary)?), summary.until);
        }
    }
    let usage = match work.and_then(|work| work.usage) {
        Some(usage) => usage,
        None => {
            calls::withdraw(connection, runtime, turn_id).await?;
            connection.usage_of_turn(turn_id).await?
        }
    };

    let mut deferred = connection.take_deferred_messages(locked).await?;
    drop_closed_questions(connection, &locked.thread.id, &mut deferred).await?;
    let said = match ending {
        Ending::Done(reply) if locked.is_quiet => {
            let output = RawValue::from_string(reply.content().to_owned())?;
            Said {
                event: Some(locked.append(NewEvent::new(Event::OUTPUT, &output)?.of_turn(turn_id))),
                reply: None,
                output: Some(output),
            }
        }
        _ if locked.is_quiet => Said::default(),
        _ => {
            let told =
                told.unwrap_or_else(|| Told::by_default(runtime.registry.agents.get(&locked.thread.agent)));
            record_told(connection, locked, turn_id, told, work).await?;
            if is_silent(connection, locked, ending).await? {
                let detail = Detail { rounds, ..Detail::default() }.stored()?;
                locked.append(
                    NewEvent::new(SILENT_EVENT, &json!({}))?
                        .of_turn(turn_id)
                        .to(Addressee::Agent)
                        .with_detail(detail),
                );
                Said::default()
            } else {
                let reply = reply_to(connection, runtime, locked, ending, &mut deferred).await?;
                last_answers.retain(|answer| answer.text == reply.message.content);
                let detail = Detail { rounds, answer: last_answers.pop(), ..Detail::default() }.stored()?;
                let event = locked.speak(&reply, |event| event.of_turn(turn_id).with_detail(detail))?;
                Said { event: Some(event), output: reply.message.output(), reply: Some(reply.message) }
            }
        }
    };
    close_turn(connection, runtime, locked, turn_id, ending, said, usage).await?;
    if !locked.is_quiet && matches!(ending, Ending::Failed(_) | Ending::Cancelled | Ending::TakenOver) {
        tell_of_surviving_runs(connection, locked, turn_id).await?;
    }
    if let Ending::AskedForPerson = ending {
        ask_for_person(connection, runtime, locked, ("the user has asked", true), true).await?;
    }
    for said in deferred {
        if locked.thread.taken_by.is_some() && said.message.question.is_some() {
            connection.say(locked, &said).await?;
        } else {
            locked.speak(&said, |event| event)?;
        }
    }
    Ok(())
}

/// Stores what the turn told, which thereby is seen.
async fn record_told(
    connection: &mut Connection,
    locked: &mut LockedThread,
    turn_id: &str,
    mut told: Told,
    work: Option<&Work>,
) -> Result<()> {
    if let Some(standing) = work.and_then(|work| work.standing.as_ref()) {
        told = told.in_full(standing);
    }
    if let Some(advance) = told.advance.take() {
        locked.cursors.seen += advance.seen;
        locked.cursors.notified += advance.notified;
    }
    for marked in work.iter().flat_map(|work| &work.marked).filter(|marked| marked.was_looked_at) {
        connection.clear_marks(&locked.thread.id, &marked.subject, marked.marks).await?;
    }
    if told != Told::default() {
        locked.append(NewEvent::new(TOLD_EVENT, &told)?.of_turn(turn_id).to(Addressee::Agent));
    }
    Ok(())
}

/// The user knows nothing of a turn that a notification started, so they get no apology for it either.
async fn is_silent(connection: &mut Connection, locked: &LockedThread, ending: &Ending) -> Result<bool> {
    match ending {
        Ending::Done(reply) => Ok(reply.content() == internal::SILENCE),
        Ending::Answered(_) | Ending::AskedForPerson => Ok(false),
        Ending::TakenOver => Ok(true),
        Ending::Failed(_) | Ending::Cancelled => {
            let input = connection.event(&locked.thread.id, locked.input_event).await?;
            Ok(input.data::<Notification>().is_ok_and(|input| input.kind == Some(InputKind::Notification)))
        }
    }
}

async fn reply_to(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &LockedThread,
    ending: &Ending,
    deferred: &mut Vec<Outgoing>,
) -> Result<Outgoing> {
    let phrases = &runtime.phrases;
    Ok(match ending {
        Ending::Done(reply) => {
            let mut outgoing = Outgoing::new(reply.content());
            outgoing.message.files =
                connection.insert_files(&locked.thread.id, internal::files(reply)).await?;
            outgoing.message.is_json = runtime
                .registry
                .agents
                .get(&locked.thread.agent)
                .is_some_and(|agent| agent.definition.output.is_some());
            outgoing
        }
        Ending::Answered(run_id) => {
            match deferred.iter().position(|said| said.run_id.as_ref() == Some(run_id)) {
                Some(index) => deferred.remove(index),
                None => Outgoing::new(&phrases.answer_taken),
            }
        }
        Ending::Failed(Failure { kind: ErrorKind::Refused, message }) if !message.trim().is_empty() => {
            Outgoing::new(message)
        }
        Ending::Failed(Failure { kind: ErrorKind::Budget, .. }) => Outgoing::new(&phrases.over_budget),
        Ending::Failed(_) => Outgoing::new(&phrases.turn_failed),
        Ending::AskedForPerson => Outgoing::of_platform(&runtime.words_for_asker()),
        Ending::Cancelled | Ending::TakenOver => Outgoing::new(&phrases.turn_cancelled),
    })
}

/// What a turn has answered, and that answer's number in the log.
#[derive(Default)]
pub(super) struct Said {
    event: Option<i64>,
    reply: Option<MessageData>,
    output: Option<Box<RawValue>>,
}

/// Stores the turn's status and its last event, and tells whoever waits for it.
pub(super) async fn close_turn(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    turn_id: &str,
    ending: &Ending,
    said: Said,
    usage: Usage,
) -> Result<()> {
    let (status, error, event) = match ending {
        Ending::TakenOver => {
            let error = Failure { kind: ErrorKind::Cancelled, message: Refusal::TakenOver.to_string() };
            (TurnStatus::Cancelled, Some(error), NewEvent::new("turn.cancelled", &json!({ "usage": usage }))?)
        }
        Ending::Done(_) | Ending::Answered(_) | Ending::AskedForPerson => {
            (TurnStatus::Done, None, NewEvent::new("turn.done", &json!({ "usage": usage }))?)
        }
        Ending::Cancelled => {
            (TurnStatus::Cancelled, None, NewEvent::new("turn.cancelled", &json!({ "usage": usage }))?)
        }
        Ending::Failed(failure) if failure.kind == ErrorKind::Refused => (
            TurnStatus::Refused,
            Some(failure.clone()),
            NewEvent::new("turn.refused", &json!({ "usage": usage, "error": failure }))?,
        ),
        Ending::Failed(failure) => {
            let event = NewEvent::new("turn.failed", &json!({ "usage": usage, "error": failure }))?;
            // A spent budget has one notice of its own.
            let event = if failure.kind == ErrorKind::Budget { event } else { event.to(Addressee::Staff) };
            (TurnStatus::Failed, Some(failure.clone()), event)
        }
    };
    locked.append(event.of_turn(turn_id));
    let Said { event, reply, output } = said;
    let outcome = Arc::new(TurnOutcome {
        id: turn_id.to_owned(),
        thread_id: locked.thread.id.clone(),
        status,
        reply,
        output,
        error,
        usage,
    });
    match connection.end_turn(locked, &outcome, event).await? {
        Some(caller) => calls::report(connection, runtime, &caller, &outcome).await,
        None => super::late::pass_on(connection, runtime, locked, &outcome).await,
    }
}

async fn tell_of_surviving_runs(
    connection: &mut Connection,
    locked: &mut LockedThread,
    turn_id: &str,
) -> Result<()> {
    for run in connection.runs_of_turn(&locked.thread.id, turn_id).await? {
        let input: String = run.input.get().chars().take(LONGEST_QUOTE).collect();
        let line = format!(
            "Your last turn did not finish, but it had started the workflow `{}` ({}) with {input}. Do not start it again.",
            run.workflow, run.id
        );
        locked.append(
            NewEvent::new("notification", &Notification { line, kind: None, data: None })?
                .of_run(&run.id)
                .to(Addressee::Agent),
        );
    }
    Ok(())
}

pub(super) async fn begin_next_turn(
    connection: &mut Connection,
    runtime: &Runtime,
    mut locked: LockedThread,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    let claim = match connection.dequeue_turn(&mut locked).await? {
        Some((turn_id, input)) => begin_turn(&mut locked, &turn_id, &serde_json::from_str(&input)?, node)?,
        None => locked.set_turn(None, None),
    };
    instances::rest(connection, runtime, &mut locked);
    connection.save_thread(locked).await?;
    Ok(claim)
}
