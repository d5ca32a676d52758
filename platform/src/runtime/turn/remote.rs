//! What `execute` and tool calls do to runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use deskbell_sdk::internal::{BoxFuture, RunLookup, RunRemote, StartRequest};
use deskbell_sdk::{ErrorKind, Result};

use super::host::ActiveTurn;
use super::journal::{Action, Entry};
use crate::runtime::names::check_key;
use crate::runtime::run::lifecycle::{NewSignal, is_within_reach};
use crate::runtime::{Runtime, failure_of, lasting, lock, storage_error};
use crate::store::{self, Connection, NewRun, Payer, Receipt, Run, RunStatus};

/// Names what `execute` or one call does, the same way each time that it runs.
pub(super) struct Actor {
    /// The call's name in the journal. `execute` has none.
    call: Option<String>,
    counts: Mutex<HashMap<String, usize>>,
}

impl Actor {
    pub(super) fn new(call: Option<String>) -> Self {
        Self { call, counts: Mutex::default() }
    }

    /// `{what}/1` the first time, and so on.
    pub(super) fn name(&self, what: String) -> String {
        let mut counts = lock(&self.counts);
        let count = counts.entry(what.clone()).and_modify(|count| *count += 1).or_insert(1);
        self.call.iter().fold(format!("{what}/{count}"), |name, call| format!("{call}/{name}"))
    }
}

/// `execute` or a call, within its turn.
pub(super) trait Acting: Send + Sync {
    fn turn(&self) -> &ActiveTurn;
    fn actor(&self) -> &Actor;

    /// Reads what others may change. `execute` runs again after a crash, so it is given what it read before.
    /// A call either has its recorded result or starts afresh.
    fn observe<T>(
        &self,
        what: String,
        read: impl Future<Output = Result<T>> + Send,
    ) -> impl Future<Output = Result<T>> + Send
    where
        T: serde::Serialize + serde::de::DeserializeOwned + Send,
    {
        async move {
            let (turn, actor) = (self.turn(), self.actor());
            if actor.call.is_some() {
                return read.await;
            }
            let name = actor.name(what);
            let replayed = lock(&turn.journal).replay(&name);
            if let Some(Entry::Read(seen)) = replayed.map(|recorded| recorded.entry) {
                return Ok(serde_json::from_str(seen.get())?);
            }
            let seen = read.await?;
            lock(&turn.journal).note(name, Entry::Read(serde_json::value::to_raw_value(&seen)?));
            Ok(seen)
        }
    }

    /// Commits the action that `make` builds for a key which is the same on every replay. Gives the run's id.
    fn act(
        &self,
        name: String,
        make: impl FnOnce(String) -> Result<Action> + Send,
    ) -> impl Future<Output = Result<String>> + Send {
        async move {
            let turn = self.turn();
            let action = make(format!("{}/{name}", turn.claim.turn_id))?;
            if self.actor().call.is_none() {
                let mut journal = lock(&turn.journal);
                if journal.replay(&name).is_none() {
                    journal.note(name, Entry::Acted);
                }
            }
            turn.record(action).await
        }
    }

    fn start_run(&self, name: String, request: StartRequest) -> impl Future<Output = Result<String>> + Send {
        self.act(name, |origin| {
            let turn = self.turn();
            let run = turn.runtime.new_run(request, turn.history.provenance.hops)?;
            Ok(Action::Start(NewRun {
                origin: Some(origin),
                turn_id: Some(turn.claim.turn_id.clone()),
                ..run
            }))
        })
    }
}

macro_rules! remote_for {
    ($actor:ty) => {
        impl RunRemote for $actor {
            fn find_run(&self, lookup: RunLookup) -> BoxFuture<'_, Result<Option<String>>> {
                Box::pin(find_run(self, lookup))
            }

            fn run_output(&self, id: String, timeout: Duration) -> BoxFuture<'_, Result<Option<String>>> {
                Box::pin(run_output(self, id, timeout))
            }

            fn signal_run(&self, id: String, name: String, value: String) -> BoxFuture<'_, Result<()>> {
                Box::pin(signal_run(self, id, name, value))
            }

            fn cancel_run(&self, id: String) -> BoxFuture<'_, Result<()>> {
                Box::pin(async move {
                    self.act(format!("cancel/{id}"), |_| Ok(Action::Cancel(id))).await.map(drop)
                })
            }
        }
    };
}

remote_for!(ActiveTurn);
remote_for!(super::call::ActiveCall);

async fn find_run(acting: &impl Acting, RunLookup { workflow, key }: RunLookup) -> Result<Option<String>> {
    check_key("a run's key", &key)?;
    let ActiveTurn { runtime, claim, .. } = acting.turn();
    let fits =
        |run: &Run| run.workflow == workflow && !run.is_approval() && is_within_reach(run, &claim.user_id);
    let read = || async {
        let mut connection = runtime.store.read().await?;
        match connection.run_by_key(&workflow, &key).await?.filter(fits) {
            Some(run) => Ok(Some(run)),
            None => Ok(connection.run(&key).await?.filter(fits)),
        }
    };
    let find = async { Ok(runtime.outlast_outage(read).await.map_err(storage_error)?.map(|run| run.id)) };
    acting.observe(format!("find/{workflow}/{key}"), find).await
}

async fn run_output(acting: &impl Acting, id: String, timeout: Duration) -> Result<Option<String>> {
    let (turn, runtime) = (acting.turn(), &acting.turn().runtime);
    let wait = async {
        let _loan = turn.wait_for_child();
        let run =
            runtime.outlast_outage(|| runtime.run_when(&id, timeout, |run| run.status.has_ended())).await;
        let run = run.map_err(storage_error)?;
        if run
            .as_ref()
            .is_some_and(|run| run.status.has_ended() && run.turn_id.as_ref() == Some(&turn.claim.turn_id))
        {
            runtime
                .persist(add_usage, (runtime.clone(), turn.claim.turn_id.clone(), id.clone()))
                .await
                .map_err(storage_error)?;
        }
        Ok(run.map(|run| (run.status, run.output, run.error)))
    };
    match acting.observe(format!("output/{id}"), wait).await? {
        Some((RunStatus::Done, output, _)) => Ok(Some(output.unwrap_or_default().get().to_owned())),
        Some((RunStatus::Failed, _, Some(failure))) => {
            Err(failure_of("the run", failure.kind, failure.message))
        }
        Some((RunStatus::Running | RunStatus::Parked, ..)) => Ok(None),
        _ => Err(lasting(ErrorKind::Cancelled, "the run was cancelled")),
    }
}

/// What a run has used counts for the turn that started it and saw it end.
async fn add_usage(
    connection: &mut Connection,
    (runtime, turn_id, run_id): &(Arc<Runtime>, String, String),
) -> store::Result<()> {
    runtime
        .add_run_usage(connection, run_id, &Payer { turn_id: Some(turn_id.clone()), ..Payer::default() })
        .await
}

async fn signal_run(acting: &impl Acting, id: String, name: String, value: String) -> Result<()> {
    let what = acting.actor().name(format!("signal/{id}/{name}"));
    let signal = acting.turn().runtime.new_signal(id, name, value)?;
    let with_receipt = |key| {
        Ok(Action::Signal(NewSignal { receipt: Some(Receipt { key, fingerprint: String::new() }), ..signal }))
    };
    acting.act(what, with_receipt).await.map(drop)
}
