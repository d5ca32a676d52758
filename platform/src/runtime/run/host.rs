//! A run while its workflow's function runs: its journal, and beginning and recording an operation.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use deskbell_sdk::{Error, ErrorKind, Result};
use tokio::sync::{RwLock, oneshot};

use super::driver::Activity;
use super::effects::{self, Effect, Progress};
use super::journal::{self, Branch, Entry, Kind, State};
use super::{Stop, race, step};
use crate::runtime::names::check_key;
use crate::runtime::{Runtime, lasting, lock, storage_error};
use crate::store::{JournalEntry, RunClaim, StoreError};
use crate::telemetry::Scope;

/// Every advance reads the whole journal.
const MOST_OPERATIONS: usize = 10_000;

pub(super) struct ActiveRun {
    pub(super) runtime: Arc<Runtime>,
    pub(super) claim: Arc<RunClaim>,
    /// Whose journal this is: the run's, or its clean-up's.
    owner: String,
    /// Only replays: it stops before anything that has not been recorded.
    pub(super) is_dry: bool,
    pub(super) journal: Mutex<Journal>,
    pub(super) activity: Mutex<Activity>,
    /// Shared by the writes that begin or end a wait, each until its operation has been woken.
    pub(super) recording_waits: Arc<RwLock<()>>,
    /// Ends the advance, whatever the function makes of the error that it was given.
    pub(super) forced_stop: Mutex<Option<Stop>>,
}

pub(super) struct Journal {
    /// With the writes that are still under way.
    pub(super) entries: HashMap<String, JournalEntry<Entry>>,
    pub(super) used_names: HashSet<String>,
    /// In a dry run, the first operation that it came to and that was never recorded.
    pub(super) frontier: Option<String>,
    last_position: i64,
    /// Each write waits for the one before, so that what is said reaches the log in the order of saying.
    last_write: Option<oneshot::Receiver<()>>,
}

/// An operation that has taken its name.
pub(super) struct Begun {
    pub(super) name: String,
    /// Unique across runs. It is a step's idempotency key, a child's origin, and the signal that brings an
    /// answer or a child's output.
    pub(super) key: String,
    kind: Kind,
    within: Vec<Branch>,
    /// The signal that it waits for, if it is not named after it.
    pub(super) signal: Option<String>,
    /// What an earlier advance recorded.
    pub(super) recorded: Option<State>,
}

impl ActiveRun {
    pub(super) async fn load(runtime: Arc<Runtime>, claim: Arc<RunClaim>, is_dry: bool) -> Result<Self> {
        let run = &claim.run;
        let owner = journal::owner(run);
        let read = || async { runtime.store.read().await?.journal::<Entry>(&owner).await };
        let mut entries = if claim.is_fresh {
            Vec::new()
        } else {
            runtime.outlast_outage(read).await.map_err(storage_error)?
        };
        // Only a dry run loads one that has failed, and must find it as a retry would.
        if let Some(error) = &run.error {
            let redone: HashSet<_> =
                journal::to_redo(&entries, error).into_iter().map(str::to_owned).collect();
            entries.retain(|recorded| !redone.contains(&recorded.name));
        }
        let journal = Journal {
            last_position: entries.last().map_or(0, |last| last.position),
            entries: entries.into_iter().map(|recorded| (recorded.name.clone(), recorded)).collect(),
            used_names: HashSet::new(),
            frontier: None,
            last_write: None,
        };
        let activity = Mutex::new(Activity::new(run.last_signal));
        Ok(Self {
            runtime,
            claim,
            owner,
            is_dry,
            journal: journal.into(),
            activity,
            recording_waits: Arc::default(),
            forced_stop: Mutex::default(),
        })
    }

    pub(super) fn key_of(&self, name: &str) -> String {
        format!("{}/{name}", self.owner)
    }

    pub(super) fn begin(&self, name: String, kind: Kind) -> Result<Begun> {
        check_key("an operation's name", &name)?;
        let invalid = |cause: String| Err(lasting(ErrorKind::Invalid, cause));
        if step::is_inside_step() {
            return invalid(format!("`{name}` is inside a step, where a replay would skip it; move it out"));
        }
        if lock(&self.forced_stop).is_some() {
            return invalid(format!("the run has stopped before `{name}`"));
        }
        let mut journal = lock(&self.journal);
        if journal.used_names.len() >= MOST_OPERATIONS {
            return Err(lasting(ErrorKind::Limit, format!("a run has at most {MOST_OPERATIONS} operations")));
        }
        if !journal.used_names.insert(name.clone()) {
            return invalid(format!("the name `{name}` is used twice in this run; in a loop, number it"));
        }
        let recorded = journal.entries.get(&name).map(|recorded| &recorded.entry);
        if let Some(was) = recorded.map(|entry| entry.kind).filter(|was| *was != kind) {
            return Err(
                self.fail_as_misfit(&format!("`{name}` was recorded as a {was}, and is now a {kind}"))
            );
        }
        let recorded = recorded.map(|entry| entry.state.clone());
        Ok(Begun {
            key: self.key_of(&name),
            name,
            kind,
            within: race::current_branches(),
            signal: None,
            recorded,
        })
    }

    /// Never returns in a dry run.
    pub(super) async fn stop_if_dry(&self, operation: &Begun) {
        if self.is_dry {
            if operation.recorded.is_none() {
                lock(&self.journal).frontier.get_or_insert_with(|| operation.name.clone());
            }
            std::future::pending::<()>().await;
        }
    }

    /// `false`, with nothing recorded, if the effect is refused.
    pub(super) async fn record(&self, operation: &Begun, state: State, effect: Effect) -> Result<bool> {
        self.stop_if_dry(operation).await;
        let (written, this_write) = oneshot::channel();
        let entry = Entry {
            kind: operation.kind,
            within: operation.within.clone(),
            signal: operation.signal.clone(),
            state,
        };
        let (entry, write_before) = {
            let mut journal = lock(&self.journal);
            journal.last_position += 1;
            let entry = JournalEntry { name: operation.name.clone(), position: journal.last_position, entry };
            journal.entries.insert(entry.name.clone(), entry.clone());
            (entry, journal.last_write.replace(this_write))
        };
        let runtime = self.runtime.clone();
        let progress = Progress {
            runtime: runtime.clone(),
            claim: self.claim.clone(),
            owner: self.owner.clone(),
            entry,
            effect,
        };
        let is_wait = matches!(operation.kind, Kind::Sleep | Kind::Signal | Kind::Ask | Kind::Call);
        let recording_wait = is_wait.then(|| self.recording_waits.clone().try_read_owned());
        let (answer, write) = oneshot::channel();
        // In a task, so that an operation which the workflow is not polling holds up no other.
        tokio::spawn(Scope::current().around(async move {
            if let Some(write_before) = write_before {
                let _ = write_before.await;
            }
            let recorded = runtime.persist(effects::record, progress).await;
            let _ = written.send(());
            let _ = answer.send(recorded);
            drop(recording_wait);
        }));
        self.in_flight(write).await.unwrap_or(Err(StoreError::Closed)).map_err(|error| {
            // Going on without the entry would send a replay down another path.
            let is_lost = matches!(error, StoreError::Stale | StoreError::Closed);
            let stop = if is_lost { Stop::Lost } else { Stop::Ended(Err(storage_error(error.clone()))) };
            lock(&self.forced_stop).get_or_insert(stop);
            storage_error(error)
        })
    }

    pub(super) fn fail_as_misfit(&self, cause: &str) -> Error {
        let error = || lasting(ErrorKind::Replay, format!("the run no longer fits its workflow: {cause}"));
        lock(&self.forced_stop).get_or_insert(Stop::Ended(Err(error())));
        error()
    }
}
