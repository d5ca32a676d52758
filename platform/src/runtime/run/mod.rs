//! Advancing a run: its function runs from the top, with recorded operations answered from the journal,
//! until it is done or has nothing left to do but wait.

mod driver;
mod host;
mod journal;
mod step;

use std::sync::Arc;

use deskbell_sdk::{ErrorKind, Result, Role};
use serde_json::json;

use super::dispatch::check_attempts;
use super::workers::Slot;
use super::{Runtime, lasting};
use crate::clock::Timestamp;
use crate::store::{self, Addressee, Connection, Failure, LockedThread, NewEvent, RunClaim, StoreError};
use host::ActiveRun;

/// Where an advance stopped.
enum Stop {
    /// With the output as JSON.
    Ended(Result<String>),
    Parked(Timestamp),
    /// Another worker has the run now, or the server is stopping.
    Lost,
}

impl Runtime {
    pub(super) async fn advance(self: Arc<Self>, claim: RunClaim, _slot: Slot) {
        let claim = Arc::new(claim);
        let _in_hand = self.workers.take_in_hand(&claim.run.id, claim.fence);
        let stop = self.halted.run_until_cancelled(self.drive(&claim)).await;
        let stored = match stop.unwrap_or(Ok(Stop::Lost)).unwrap_or_else(|error| Stop::Ended(Err(error))) {
            Stop::Lost => return,
            Stop::Parked(until) => self.persist(park, (claim.clone(), until)).await,
            Stop::Ended(result) => {
                let result =
                    result.and_then(|output| self.check_size("the run's output", &output).map(|()| output));
                let result = result.map_err(|error| self.failure(&error));
                if let Err(failure) = &result {
                    tracing::warn!(run = claim.run.id, error = ?failure.message, "a run failed");
                }
                self.persist(end, End { runtime: self.clone(), claim: claim.clone(), result }).await
            }
        };
        match stored {
            Ok(()) | Err(StoreError::Stale | StoreError::Closed) => {}
            Err(error) => tracing::error!(run = claim.run.id, %error, "a run's state cannot be stored"),
        }
    }

    async fn drive(self: &Arc<Self>, claim: &Arc<RunClaim>) -> Result<Stop> {
        check_attempts(claim.attempts)?;
        let unknown = || {
            lasting(ErrorKind::Invalid, format!("the workflow `{}` is not registered", claim.run.workflow))
        };
        let workflow = self.registry.workflows.get(&claim.run.workflow).ok_or_else(unknown)?;
        let run = Arc::new(ActiveRun::load(self.clone(), claim.clone()).await?);
        Ok(driver::drive(&run, (workflow.call)(run.clone(), claim.run.input.get().to_owned())).await)
    }
}

async fn park(connection: &mut Connection, (claim, until): &(Arc<RunClaim>, Timestamp)) -> store::Result<()> {
    connection.park_run(claim, *until).await
}

struct End {
    runtime: Arc<Runtime>,
    claim: Arc<RunClaim>,
    result: Result<String, Failure>,
}

async fn end(connection: &mut Connection, End { runtime, claim, result }: &End) -> store::Result<()> {
    let run = &claim.run;
    let locked = lock_thread_of(connection, claim).await?;
    connection.end_run(claim, result).await?;
    let Some(mut locked) = locked else { return Ok(()) };
    let event = match result {
        Ok(_) => NewEvent::new("run.done", &json!({ "workflow": run.workflow }))?,
        Err(failure) => {
            say(connection, &mut locked, &run.id, &runtime.phrases.run_failed).await?;
            NewEvent::new("run.failed", &json!({ "workflow": run.workflow, "error": failure }))?
                .to(Addressee::Staff)
        }
    };
    locked.append(event.of_run(&run.id));
    connection.save_thread(locked).await
}

async fn lock_thread_of(
    connection: &mut Connection,
    claim: &RunClaim,
) -> store::Result<Option<LockedThread>> {
    match &claim.run.thread_id {
        Some(thread_id) => connection.lock_thread(thread_id).await,
        None => Ok(None),
    }
}

/// Puts a run's words in the log or, while a turn runs, in line behind its reply.
async fn say(
    connection: &mut Connection,
    locked: &mut LockedThread,
    run_id: &str,
    content: &str,
) -> store::Result<()> {
    if locked.thread.turn_id.is_some() {
        return connection.defer_message(locked, run_id, content).await;
    }
    locked.append(NewEvent::message(Role::Assistant, content)?.of_run(run_id));
    Ok(())
}
