//! What a run records of each named operation.

use deskbell_sdk::ErrorKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::clock::Timestamp;
use crate::store::{Failure, JournalEntry, Run};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) kind: Kind,
    /// The races that it is inside, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) within: Vec<Branch>,
    /// Only for staff to read: the signal that it waits for, if it is not named after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) signal: Option<String>,
    pub(super) state: State,
}

/// A race's name, and the index of one of its branches.
pub(super) type Branch = (String, usize);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "OperationKind")]
pub(super) enum Kind {
    Step,
    Say,
    Sleep,
    Signal,
    Ask,
    Wake,
    Race,
    Call,
    Start,
    Subscribe,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Waiting {
        until: i64,
    },
    /// A step has failed `tries` times, and is tried again at `at`.
    Retrying {
        tries: u32,
        at: i64,
        error: Failure,
    },
    Done(Box<RawValue>),
    Failed(Failure),
    TimedOut,
}

/// A clean-up has a journal, and so names, of its own.
pub(super) fn clean_up_owner(run_id: &str) -> String {
    format!("{run_id}:clean-up")
}

/// Whose journal is in use: the run's or, once it is cancelled, its clean-up's.
pub(super) fn owner(run: &Run) -> String {
    if run.cancelled_at.is_some() { clean_up_owner(&run.id) } else { run.id.clone() }
}

/// The entries to forget so that a run which failed with `error` does those operations again.
///
/// A failure that the workflow had handled stays, or the replay would take another path. Questions and
/// children were withdrawn when the run failed, so they begin anew.
pub(super) fn to_redo<'a>(entries: &'a [JournalEntry<Entry>], error: &Failure) -> Vec<&'a str> {
    let failures = || {
        entries.iter().filter_map(|recorded| match &recorded.entry.state {
            State::Failed(failure) => Some((recorded.name.as_str(), failure)),
            _ => None,
        })
    };
    let mut causes: Vec<_> = failures()
        .filter(|(_, failure)| error.message.contains(&failure.message))
        .map(|(name, _)| name)
        .collect();
    if causes.is_empty() && error.kind == ErrorKind::Other {
        // The workflow has put the error in words of its own.
        causes.extend(failures().next_back().map(|(name, _)| name));
    }
    let was_withdrawn =
        |entry: &Entry| matches!((entry.kind, &entry.state), (Kind::Ask | Kind::Call, State::Waiting { .. }));
    causes.extend(
        entries
            .iter()
            .filter(|recorded| was_withdrawn(&recorded.entry))
            .map(|recorded| recorded.name.as_str()),
    );
    causes
}

/// An entry as staff see it.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Operation {
    /// Its name, after `clean-up/` if it belongs to the clean-up.
    pub(crate) id: String,
    kind: Kind,
    /// The name to send it under, if it waits for a signal.
    signal: Option<String>,
    status: &'static str,
    output: Option<Box<RawValue>>,
    error: Option<Failure>,
    until: Option<Timestamp>,
}

impl Operation {
    pub(super) fn new(JournalEntry { name, entry, .. }: JournalEntry<Entry>, is_clean_up: bool) -> Self {
        let (status, output, error, until) = match entry.state {
            State::Waiting { until } => ("waiting", None, None, Some(until)),
            State::Retrying { at, error, .. } => ("retrying", None, Some(error), Some(at)),
            State::Done(output) => ("done", Some(output), None, None),
            State::Failed(error) => ("failed", None, Some(error), None),
            State::TimedOut => ("timed_out", None, None, None),
        };
        let until = until.map(Timestamp).filter(|until| *until < Timestamp::NEVER);
        Self {
            signal: (entry.kind == Kind::Signal).then(|| entry.signal.unwrap_or_else(|| name.clone())),
            id: if is_clean_up { format!("clean-up/{name}") } else { name },
            kind: entry.kind,
            status,
            output,
            error,
            until,
        }
    }
}
