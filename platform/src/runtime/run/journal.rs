//! What a run records of each named operation, and the commit that records it.

use std::collections::BTreeMap;
use std::sync::Arc;

use deskbell_sdk::internal::Lookup;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{lock_thread_of, say};
use crate::runtime::changes::MOST_RECORDS;
use crate::store::{
    Changes, Connection, Failure, Found, JournalEntry, RecordScope, Result, RunClaim, StoreError,
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    StepDone(Box<RawValue>),
    /// It has failed `tries` times, and is tried again at `at`.
    StepRetrying {
        tries: u32,
        at: i64,
        error: Failure,
    },
    StepFailed(Failure),
    Said,
    Sleep {
        until: i64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Step,
    Say,
    Sleep,
}

impl Kind {
    pub(super) fn of(entry: &Entry) -> Self {
        match entry {
            Entry::StepDone(_) | Entry::StepRetrying { .. } | Entry::StepFailed(_) => Self::Step,
            Entry::Said => Self::Say,
            Entry::Sleep { .. } => Self::Sleep,
        }
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Say => "say",
            Self::Sleep => "sleep",
        }
    }
}

/// What one try of a step read and changed in one scope.
#[derive(Default)]
pub(super) struct Touched {
    pub(super) reads: Vec<(Lookup, Found)>,
    pub(super) changes: Changes,
}

/// What is committed together with an entry.
pub(super) enum Effect {
    None,
    Say(String),
    Records(BTreeMap<RecordScope, Touched>),
}

pub(super) struct Progress {
    pub(super) claim: Arc<RunClaim>,
    pub(super) entry: JournalEntry<Entry>,
    pub(super) effect: Effect,
}

/// `false`, with nothing recorded, if a step read something that has changed since.
pub(super) async fn record(
    connection: &mut Connection,
    Progress { claim, entry, effect }: &Progress,
) -> Result<bool> {
    let run_id = &claim.run.id;
    match effect {
        Effect::None => {
            connection.note_run_progress(claim).await?;
            connection.record(run_id, entry).await?;
        }
        Effect::Say(content) => {
            let mut locked = lock_thread_of(connection, claim).await?.ok_or(StoreError::Stale)?;
            connection.note_run_progress(claim).await?;
            if connection.record(run_id, entry).await? {
                say(connection, &mut locked, run_id, content).await?;
                connection.save_thread(locked).await?;
            }
        }
        Effect::Records(scopes) => {
            connection.note_run_progress(claim).await?;
            if !is_unchanged(connection, scopes).await? {
                // If this commit is being sent again, what changed them was the step itself.
                return connection.has_recorded(run_id, &entry.name, entry.position).await;
            }
            if connection.record(run_id, entry).await? {
                for (scope, touched) in scopes {
                    connection.change_records(scope, &touched.changes).await?;
                }
            }
        }
    }
    Ok(true)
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
