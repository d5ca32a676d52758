//! A run while its workflow's function runs.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use deskbell_sdk::internal::{BoxFuture, RunHost, StepBody, StepOptions, Until};
use deskbell_sdk::{Error, ErrorKind, Result};
use tokio::sync::oneshot;

use super::driver::Activity;
use super::journal::{self, Effect, Entry, Kind, Progress};
use super::{Stop, step};
use crate::clock::Timestamp;
use crate::runtime::names::check_key;
use crate::runtime::{Runtime, lasting, lock, storage_error};
use crate::store::{JournalEntry, RunClaim, StoreError};

/// Every advance reads the whole journal.
const MOST_OPERATIONS: usize = 10_000;

pub(super) struct ActiveRun {
    pub(super) runtime: Arc<Runtime>,
    pub(super) claim: Arc<RunClaim>,
    journal: Mutex<Journal>,
    pub(super) activity: Mutex<Activity>,
    /// Ends the advance, whatever the function makes of the error that it was given.
    pub(super) forced_stop: Mutex<Option<Stop>>,
}

struct Journal {
    /// From earlier advances, until this one comes to them.
    recorded: HashMap<String, Entry>,
    used_names: HashSet<String>,
    last_position: i64,
    /// Each write waits for the one before, so that what is said reaches the log in the order of saying.
    last_write: Option<oneshot::Receiver<()>>,
}

impl ActiveRun {
    pub(super) async fn load(runtime: Arc<Runtime>, claim: Arc<RunClaim>) -> Result<Self> {
        let read = || async { runtime.store.read().await?.journal::<Entry>(&claim.run.id).await };
        let entries = runtime.outlast_outage(read).await.map_err(storage_error)?;
        let journal = Journal {
            last_position: entries.last().map_or(0, |last| last.position),
            recorded: entries.into_iter().map(|recorded| (recorded.name, recorded.entry)).collect(),
            used_names: HashSet::new(),
            last_write: None,
        };
        Ok(Self {
            runtime,
            claim,
            journal: journal.into(),
            activity: Mutex::default(),
            forced_stop: Mutex::default(),
        })
    }

    /// Takes `name` for an operation, and gives what an earlier advance recorded under it.
    pub(super) fn begin(&self, name: &str, kind: Kind) -> Result<Option<Entry>> {
        check_key("an operation's name", name)?;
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
        if !journal.used_names.insert(name.to_owned()) {
            return invalid(format!("the name `{name}` is used twice in this run; in a loop, number it"));
        }
        match journal.recorded.remove(name) {
            Some(entry) if Kind::of(&entry) != kind => {
                let (was, is) = (Kind::of(&entry).as_str(), kind.as_str());
                Err(self.misfit(format!("`{name}` was recorded as a {was}, and is now a {is}").into()))
            }
            recorded => Ok(recorded),
        }
    }

    /// `false`, with nothing recorded, if a step read something that has changed since.
    pub(super) async fn record(&self, name: &str, entry: Entry, effect: Effect) -> Result<bool> {
        let (written, this_write) = oneshot::channel();
        let (position, write_before) = {
            let mut journal = lock(&self.journal);
            journal.last_position += 1;
            (journal.last_position, journal.last_write.replace(this_write))
        };
        let entry = JournalEntry { name: name.to_owned(), position, entry };
        let (runtime, progress) =
            (self.runtime.clone(), Progress { claim: self.claim.clone(), entry, effect });
        // In a task, so that an operation which the workflow is not polling holds up no other.
        let write = tokio::spawn(async move {
            if let Some(write_before) = write_before {
                let _ = write_before.await;
            }
            let recorded = runtime.persist(journal::record, progress).await;
            let _ = written.send(());
            recorded
        });
        self.in_flight(write).await.unwrap_or(Err(StoreError::Closed)).map_err(|error| {
            // Going on without the entry would send a replay down another path.
            let is_lost = matches!(error, StoreError::Stale | StoreError::Closed);
            let stop = if is_lost { Stop::Lost } else { Stop::Ended(Err(storage_error(error.clone()))) };
            lock(&self.forced_stop).get_or_insert(stop);
            storage_error(error)
        })
    }
}

impl RunHost for ActiveRun {
    fn run_id(&self) -> &str {
        &self.claim.run.id
    }

    fn step<'a>(
        self: Arc<Self>,
        name: String,
        options: StepOptions,
        body: StepBody<'a>,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(step::run(self, name, options, body))
    }

    fn say(self: Arc<Self>, name: String, content: String) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            if self.begin(&name, Kind::Say)?.is_some() {
                return Ok(());
            }
            if self.claim.run.thread_id.is_none() {
                return Err(lasting(
                    ErrorKind::Invalid,
                    format!("`{name}` cannot be said: the run has no thread"),
                ));
            }
            self.runtime.check_words(&format!("what `{name}` says"), &content)?;
            self.record(&name, Entry::Said, Effect::Say(content)).await.map(drop)
        })
    }

    fn sleep(self: Arc<Self>, name: String, until: Until) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let until = match (self.begin(&name, Kind::Sleep)?, until) {
                (Some(Entry::Sleep { until }), _) => Timestamp(until),
                (_, until) => {
                    let until = match until {
                        Until::After(duration) => self.runtime.clock.now().after(duration),
                        Until::At(time) => time.into(),
                    };
                    self.record(&name, Entry::Sleep { until: until.0 }, Effect::None).await?;
                    until
                }
            };
            self.wait_until(until).await;
            Ok(())
        })
    }

    fn misfit(&self, cause: Error) -> Error {
        let error = || lasting(ErrorKind::Replay, format!("the run no longer fits its workflow: {cause}"));
        lock(&self.forced_stop).get_or_insert(Stop::Ended(Err(error())));
        error()
    }
}
