//! What a turn records so that, resumed after a crash, it repeats no effect and takes the same path.
//!
//! A model's last answer, its failure and a read have no effect of their own. They are only noted, and are
//! written along with the next entry that has one, so a turn without tools never writes its journal.

use std::collections::HashMap;
use std::sync::Arc;

use deskbell_sdk::internal::Interest;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::links;
use super::told::Told;
use crate::models::{Answer, CallResult, Round};
use crate::runtime::Runtime;
use crate::runtime::calls::{self, NewCall};
use crate::runtime::context::{self, NewAddition};
use crate::runtime::linking::{self, NewLink, Unlinking};
use crate::runtime::published::{Published, deliver};
use crate::runtime::run::approval::{self, NewApproval};
use crate::runtime::run::lifecycle::{self, NewSignal};
use crate::runtime::run::stage::Stage;
use crate::runtime::spending::Bill;
use crate::store::{
    Changes, Connection, Failure, JournalEntry, NewEvent, NewRun, Result, Subscriber, TurnClaim,
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// Named `submit/{number}/round/{number}`. `tools` are those that it called and that were on offer.
    Answer {
        answer: Answer,
        tools: Vec<String>,
    },
    /// In place of an answer: why the submit failed, which `execute` may have got past.
    NoAnswer {
        error: Failure,
        /// The provider would not take the thread's messages.
        #[serde(default)]
        is_rejection: bool,
    },
    /// Named by [`call_name`]. `changes` are the call's changes to the thread's state.
    Result {
        result: CallResult,
        changes: Changes,
    },
    /// What `execute` read of records and runs, which others may change.
    Read(Box<RawValue>),
    /// Something that `execute` did to a run.
    Acted,
    Published(Published),
    Told(Told),
}

pub(super) type Recorded = JournalEntry<Entry>;

pub(super) fn call_name(round: &str, index: usize) -> String {
    format!("{round}/call/{index}")
}

#[derive(Default)]
pub(super) struct Journal {
    /// In order of position.
    entries: Vec<Recorded>,
    /// How many of the entries are known to be in the database.
    written: usize,
    /// Whether any may be, which a write that is still under way leaves open.
    pub(super) may_be_stored: bool,
    /// The entries from before a restart that this execution has not come to yet, by name.
    unvisited: HashMap<String, usize>,
}

impl Journal {
    pub(super) fn resume(entries: Vec<Recorded>) -> Self {
        let unvisited =
            entries.iter().enumerate().map(|(index, entry)| (entry.name.clone(), index)).collect();
        Self { written: entries.len(), may_be_stored: !entries.is_empty(), entries, unvisited }
    }

    /// What was recorded under `name` before a restart.
    pub(super) fn replay(&mut self, name: &str) -> Option<Recorded> {
        self.unvisited.remove(name).map(|index| self.entries[index].clone())
    }

    /// An entry with an effect that this execution has not come to.
    pub(super) fn unvisited(&self) -> Option<&str> {
        let unvisited = self.unvisited.values().map(|index| &self.entries[*index]);
        let with_effect =
            unvisited.filter(|recorded| !matches!(recorded.entry, Entry::Read(_) | Entry::Published(_)));
        with_effect.min_by_key(|recorded| recorded.position).map(|recorded| recorded.name.as_str())
    }

    pub(super) fn note(&mut self, name: String, entry: Entry) {
        let position = self.entries.last().map_or(1, |last| last.position + 1);
        self.entries.push(JournalEntry { name, position, entry });
    }

    /// The entries still to write, and the count to give `mark_written` afterwards.
    pub(super) fn unwritten(&mut self) -> (Vec<Recorded>, usize) {
        self.may_be_stored = true;
        (self.entries[self.written..].to_vec(), self.entries.len())
    }

    pub(super) fn mark_written(&mut self, count: usize) {
        self.written = self.written.max(count);
    }

    pub(super) fn entries(&self) -> &[Recorded] {
        &self.entries
    }
}

/// What the entries of a turn that has ended add up to.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) rounds: Vec<Round>,
    /// Those that called no tool, and have parts that their provider wants back.
    pub(super) last_answers: Vec<Answer>,
    /// What its tool calls changed.
    pub(super) changes: Changes,
    pub(super) told: Option<Told>,
}

pub(in crate::runtime) async fn recorded_changes(
    connection: &mut Connection,
    turn_id: Option<&str>,
) -> Result<Changes> {
    let Some(turn_id) = turn_id else { return Ok(Changes::new()) };
    Ok(Outcome::of(&connection.journal(turn_id).await?).changes)
}

impl Outcome {
    pub(super) fn of(entries: &[Recorded]) -> Self {
        let (mut outcome, mut results) = (Self::default(), HashMap::new());
        for JournalEntry { name, entry, .. } in entries {
            if let Entry::Result { result, changes } = entry {
                results.insert(name, result);
                outcome.changes.extend(changes.clone());
            } else if let Entry::Told(told) = entry {
                outcome.told = Some(told.clone());
            }
        }
        let unfinished =
            CallResult::error("The turn ended before this call did. It may or may not have had its effect.");
        for JournalEntry { name, entry, .. } in entries {
            let Entry::Answer { answer, .. } = entry else { continue };
            if answer.calls.is_empty() {
                outcome.last_answers.extend(answer.has_opaque_parts().then(|| answer.clone()));
            } else {
                let result =
                    |index| results.get(&call_name(name, index)).copied().unwrap_or(&unfinished).clone();
                outcome.rounds.push(Round {
                    answer: answer.clone(),
                    results: (0..answer.calls.len()).map(result).collect(),
                });
            }
        }
        outcome.withhold_rejected(entries);
        outcome
    }

    /// What a rejected prompt was the first to hold is kept from later ones, which it would fail too.
    fn withhold_rejected(&mut self, entries: &[Recorded]) {
        let last = entries
            .iter()
            .rfind(|recorded| matches!(recorded.entry, Entry::Answer { .. } | Entry::NoAnswer { .. }));
        let Some(JournalEntry { name, entry: Entry::NoAnswer { is_rejection: true, .. }, .. }) = last else {
            return;
        };
        if name.ends_with("/round/1") {
            self.told.get_or_insert_default().is_withheld = true;
        } else {
            for result in self.rounds.last_mut().into_iter().flat_map(|round| &mut round.results) {
                result.content = "[This result was withheld.]".into();
            }
        }
    }
}

/// What is committed together with the journal's new entries. Each does no harm if it is done again.
pub(super) enum Action {
    None,
    Start(NewRun),
    AskApproval(Box<NewApproval>),
    Signal(NewSignal),
    Cancel(String),
    Call(Box<NewCall>),
    Link(Box<NewLink>),
    Unlink(Unlinking),
    Add(Box<NewAddition>),
    /// With whether it is on.
    Subscribe(Interest, bool),
}

/// One commit in the middle of a turn.
pub(super) struct Progress {
    pub(super) runtime: Arc<Runtime>,
    pub(super) claim: Arc<TurnClaim>,
    pub(super) entries: Vec<Recorded>,
    pub(super) bill: Arc<Bill>,
    pub(super) action: Action,
}

/// Gives the id of the run, the approval or the turn, if the action makes one, or why it was refused.
pub(super) async fn record(
    connection: &mut Connection,
    progress: &Progress,
) -> Result<Result<String, String>> {
    let Progress { runtime, claim, entries, bill, action } = progress;
    let mut locked = connection.lock_claimed_thread(claim).await?;
    let (mut published, mut refused) = (Vec::new(), None);
    for recorded in entries {
        if connection.record(&claim.turn_id, recorded).await? {
            locked.note_progress();
            if let Entry::Published(event) = &recorded.entry {
                published.push(event);
            }
            for event in events_of(recorded)? {
                locked.append(event.of_turn(&claim.turn_id));
            }
        }
    }
    bill.store_in(connection, &locked.thread).await?;
    if let Action::Add(addition) = action
        && let Err(refusal) = context::add(connection, runtime, &mut locked, addition).await?
    {
        refused = Some(refusal.to_string());
    }
    let mut stage = Stage(Some(locked));
    let made = match action {
        Action::Start(run) => lifecycle::start(connection, &mut stage, run).await?,
        Action::AskApproval(request) => approval::open(connection, &mut stage, request).await?,
        _ => Ok(String::new()),
    };
    stage.save(connection).await?;
    for event in published {
        deliver(connection, runtime, [Some(&claim.thread_id), None], event).await?;
    }
    let done = match action {
        Action::Call(call) => {
            return Ok(calls::place(connection, runtime, call).await?.map_err(|refusal| refusal.to_string()));
        }
        Action::Link(link) => return Ok(links::outcome(linking::ask(connection, runtime, link).await?)),
        Action::Unlink(link) => return Ok(links::outcome(linking::unlink(connection, runtime, link).await?)),
        Action::Subscribe(interest, is_on) => Ok(connection
            .subscribe(interest, &Subscriber { id: claim.thread_id.clone(), is_run: false }, *is_on)
            .await?),
        Action::Signal(signal) => lifecycle::signal(connection, signal).await?,
        Action::Cancel(id) => lifecycle::cancel(connection, runtime, id).await?,
        _ => Ok(()),
    };
    Ok(refused.map_or_else(|| done.and(made).map_err(|refusal| refusal.to_string()), Err))
}

fn events_of(JournalEntry { name, entry, .. }: &Recorded) -> Result<Vec<NewEvent>> {
    use serde_json::json;
    match entry {
        Entry::Answer { answer, .. } => (answer.calls.iter().enumerate())
            .map(|(index, call)| json!({ "call": call_name(name, index), "tool": call.name, "arguments": call.arguments }))
            .map(|data| NewEvent::new("tool.started", &data))
            .collect(),
        Entry::Result { result, .. } => {
            let data = json!({ "call": name, "result": result.content, "is_error": result.is_error });
            Ok(vec![NewEvent::new("tool.done", &data)?])
        }
        Entry::Published(event) => Ok(vec![event.event()?]),
        Entry::NoAnswer { .. } | Entry::Read(_) | Entry::Acted | Entry::Told(_) => Ok(Vec::new()),
    }
}
