//! The commit that records an operation together with its effect, so that neither exists without the other.

use std::collections::BTreeMap;
use std::sync::Arc;

use deskbell_sdk::Severity;
use deskbell_sdk::internal::{Interest, Lookup};

use super::journal::Entry;
use super::lifecycle;
use super::speech::Words;
use super::stage::Stage;
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::runtime::calls::{self, NewCall};
use crate::runtime::changes::MOST_RECORDS;
use crate::runtime::channel::open_thread;
use crate::runtime::context::{self, NewAddition};
use crate::runtime::turn::{TurnInput, cancel_in, enqueue};
use crate::store::{
    Changes, Connection, Found, JournalEntry, NewRun, RecordScope, Result, Run, RunClaim, RunEnding,
    RunStatus, Subscriber, new_id,
};

/// What one try of a step read and changed in one scope.
#[derive(Default)]
pub(super) struct Touched {
    pub(super) reads: Vec<(Lookup, Found)>,
    pub(super) changes: Changes,
    /// By key, whom a record names from now on. Others keep their user.
    pub(super) owners: BTreeMap<String, Option<String>>,
}

pub(super) enum Effect {
    None,
    /// Refused if anything that the step read has changed.
    Step {
        records: BTreeMap<RecordScope, Touched>,
        notices: Vec<(Severity, String)>,
        additions: Vec<NewAddition>,
    },
    Speak(Box<Words>),
    Wake(Box<TurnInput>),
    Start(NewRun),
    Call(Box<NewCall>),
    Subscribe(Interest),
    /// Refused if the signal is gone.
    Take {
        number: i64,
        signal: String,
    },
    /// Sets aside a signal that does not fit, and tells staff why.
    PassOver {
        number: i64,
        notice: String,
    },
    /// Refused if the signal has come after all.
    TimeOut {
        signal: String,
        until: Timestamp,
    },
    /// Ends what a race's losers had begun.
    Withdraw {
        /// By their keys.
        waits: Vec<String>,
        /// By their names.
        last_operations: Vec<String>,
    },
}

impl Effect {
    fn is_empty(&self) -> bool {
        matches!(self, Self::None)
            || matches!(self, Self::Step { records, .. } if records.is_empty() && !self.needs_thread())
    }

    fn needs_thread(&self) -> bool {
        match self {
            Self::None | Self::Call(_) | Self::Subscribe(_) | Self::Take { .. } | Self::TimeOut { .. } => {
                false
            }
            Self::Step { notices, additions, .. } => !notices.is_empty() || !additions.is_empty(),
            _ => true,
        }
    }
}

pub(super) struct Progress {
    pub(super) runtime: Arc<Runtime>,
    pub(super) claim: Arc<RunClaim>,
    pub(super) owner: String,
    pub(super) entry: JournalEntry<Entry>,
    pub(super) effect: Effect,
}

/// `false`, with nothing recorded, if the effect is refused.
pub(super) async fn record(connection: &mut Connection, progress: &Progress) -> Result<bool> {
    let Progress { claim, owner, entry, effect, .. } = progress;
    if effect.is_empty() && connection.record_progress(claim, owner, entry).await? {
        return Ok(true);
    }
    let stage = match effect {
        Effect::Speak(words) if let Some(recipient) = &words.to => {
            Stage(Some(open_thread(connection, &progress.runtime, recipient, &claim.run.id).await?))
        }
        Effect::Speak(_) => Stage::lock(connection, claim.run.speaks_in()).await?,
        _ => {
            Stage::lock(connection, claim.run.thread_id.as_deref().filter(|_| effect.needs_thread())).await?
        }
    };
    connection.note_run_progress(claim).await?;
    if !is_admitted(connection, progress).await? {
        // If this commit is being sent again, what stands in its way is its own first time.
        return connection.has_recorded(owner, &entry.name, entry.position).await;
    }
    if connection.record(owner, entry).await? {
        apply(connection, stage, progress).await?;
    }
    Ok(true)
}

async fn is_admitted(connection: &mut Connection, progress: &Progress) -> Result<bool> {
    let Progress { claim, owner, entry, effect, .. } = progress;
    match effect {
        Effect::Step { records, .. } => is_unchanged(connection, records).await,
        Effect::Take { number, .. } => {
            connection.take_signal(&claim.run.id, *number, &format!("{owner}/{}", entry.name)).await
        }
        Effect::PassOver { number, .. } => connection.take_signal(&claim.run.id, *number, "").await,
        Effect::TimeOut { signal, until } => {
            Ok(!connection.has_signal(&claim.run.id, signal, *until).await?)
        }
        _ => Ok(true),
    }
}

/// Locks the scopes, and repeats every read.
async fn is_unchanged(connection: &mut Connection, scopes: &BTreeMap<RecordScope, Touched>) -> Result<bool> {
    for (scope, touched) in scopes {
        connection.lock_records(scope).await?;
        for (lookup, found) in &touched.reads {
            if connection.records(scope, lookup, MOST_RECORDS + 1).await? != *found {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

async fn apply(connection: &mut Connection, mut stage: Stage, progress: &Progress) -> Result<()> {
    let run_id = &progress.claim.run.id;
    match &progress.effect {
        Effect::None => {}
        Effect::Step { records, notices, additions } => {
            let Progress { runtime, claim, entry, .. } = progress;
            for (scope, touched) in records {
                context::revise_by_step(
                    connection,
                    runtime,
                    (&claim.run, &entry.name),
                    scope,
                    (&touched.changes, &touched.owners),
                )
                .await?;
            }
            for addition in additions {
                if let Some(locked) = &mut stage.0
                    && let Err(refusal) = context::add(connection, runtime, locked, addition).await?
                {
                    let notice = format!(
                        "The step `{}` could not add to its thread's context: {refusal}.",
                        entry.name
                    );
                    stage.notify(connection, run_id, Severity::Warning, &notice).await?;
                }
            }
            for (severity, message) in notices {
                stage.notify(connection, run_id, *severity, message).await?;
            }
        }
        Effect::Speak(words) => {
            let mut outgoing = words.outgoing.clone();
            if let Some(thread) = stage.thread() {
                outgoing.message.files = connection.insert_files(&thread.id, &words.files).await?;
            }
            match &words.question {
                Some(question) => stage.ask(connection, question, outgoing).await?,
                None => stage.say(connection, &outgoing).await?,
            }
        }
        Effect::Wake(input) => {
            if let Some(locked) = &mut stage.0 {
                let input = input.clone().with_root(progress.claim.run.root_id.clone());
                enqueue(connection, &progress.runtime, locked, &new_id("turn"), &input, None).await?;
            }
        }
        Effect::Start(run) => return start(connection, stage, run).await,
        Effect::Call(call) => {
            calls::place_for_run(connection, &progress.runtime, &progress.claim.run, call).await?
        }
        Effect::Subscribe(interest) => {
            connection.subscribe(interest, &Subscriber { id: run_id.clone(), is_run: true }, true).await?
        }
        Effect::Take { signal, .. } | Effect::TimeOut { signal, .. } => {
            connection.close_question(run_id, signal).await?;
        }
        Effect::PassOver { notice, .. } => {
            stage.notify(connection, run_id, Severity::Warning, notice).await?
        }
        Effect::Withdraw { waits, last_operations } => {
            for name in last_operations {
                if connection.put_signal_back(run_id, &format!("{}/{name}", progress.owner)).await? {
                    // Or a retry of the race would find the value both here and among the signals.
                    connection.forget(&progress.owner, name).await?;
                }
            }
            for key in waits {
                connection.close_question(run_id, key).await?;
                if let Some(child) = connection.run_from(key).await? {
                    lifecycle::withdraw_child(connection, &progress.runtime, &child.id).await?;
                }
                if let Some(turn_id) = connection.turn_from(key).await? {
                    cancel_in(connection, &progress.runtime, &turn_id).await?;
                }
            }
            // Each child has saved the thread itself.
            return Ok(());
        }
    }
    stage.save(connection).await
}

/// A parent that is retried finds the child that failed it, and takes up with that one.
async fn start(connection: &mut Connection, mut stage: Stage, run: &NewRun) -> Result<()> {
    let id = lifecycle::start(connection, &mut stage, run).await?.ok().filter(|id| *id != run.id);
    stage.save(connection).await?;
    let (Some(id), Some(parent_id), Some(origin)) = (id, &run.parent_id, &run.origin) else { return Ok(()) };
    // An ending that the parent had not come to before it failed is out of date.
    connection.discard_signals(parent_id, origin).await?;
    // One whose clean-up is still at work will give no output either.
    let status = |earlier: &Run| earlier.cancelled_at.map_or(earlier.status, |_| RunStatus::Cancelled);
    match connection.run(&id).await?.map(|earlier| (status(&earlier), earlier.output)) {
        Some((RunStatus::Failed, _)) => lifecycle::retry(connection, &id).await.map(drop),
        Some((RunStatus::Done, output)) => {
            let ending = RunEnding::Done(output.unwrap_or_default());
            connection.insert_signal(parent_id, origin, &serde_json::to_string(&ending)?).await
        }
        Some((RunStatus::Cancelled, _)) => {
            connection.disown_run(&id).await?;
            let thread_id = connection.run(parent_id).await?.and_then(|parent| parent.thread_id);
            let mut stage = Stage::lock(connection, thread_id.as_deref()).await?;
            lifecycle::start(connection, &mut stage, run).await.map(drop)?;
            stage.save(connection).await
        }
        _ => Ok(()),
    }
}
