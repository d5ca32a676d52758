//! Advancing a run: its function runs from the top, with recorded operations answered from the journal,
//! until it is done or has nothing left to do but wait.

pub(super) mod approval;
mod bindings;
mod check;
pub(super) mod control;
mod driver;
mod effects;
mod host;
mod journal;
pub(super) mod lifecycle;
mod messages;
mod operations;
mod race;
mod speech;
pub(super) mod stage;
mod step;
mod wait;

use std::sync::Arc;

use deskbell_sdk::internal::{BoxFuture, ERASURE_WORKFLOW};
use deskbell_sdk::{ErrorKind, Result};
use serde_json::value::RawValue;

pub(crate) use journal::Operation;

use super::dispatch::check_attempts;
use super::slots::Slot;
use super::{Runtime, lasting};
use crate::clock::Timestamp;
use crate::store::{self, APPROVAL_WORKFLOW, Connection, RunClaim, RunEnding, StoreError, Topic};
use crate::telemetry::{Id, Scope, SpanKind};
use host::ActiveRun;
use stage::Stage;

/// Where an advance stopped.
enum Stop {
    /// With the output as JSON.
    Ended(Result<String>),
    Parked {
        until: Timestamp,
        last_seen_signal: i64,
    },
    /// The run was cancelled, another worker has it now, or the server is stopping.
    Lost,
}

impl Runtime {
    pub(super) async fn advance(self: Arc<Self>, claim: RunClaim, _slot: Slot) {
        let store::Run { id, workflow, thread_id, trace, .. } = &claim.run;
        let ids = [(Id::Run, Some(id.as_str())), (Id::Thread, thread_id.as_deref())];
        let span =
            self.telemetry.span(SpanKind::Internal, format_args!("run {workflow}"), trace.as_deref(), &ids);
        span.around(self.advance_claimed(Arc::new(claim))).await;
    }

    async fn advance_claimed(self: Arc<Self>, claim: Arc<RunClaim>) {
        let _in_hand = self.workers.take_in_hand(&claim.run.id, claim.fence);
        let stop = self.halted.run_until_cancelled(self.drive(&claim)).await;
        let stored = match stop.unwrap_or(Ok(Stop::Lost)).unwrap_or_else(|error| Stop::Ended(Err(error))) {
            Stop::Lost => return,
            Stop::Parked { until, last_seen_signal } => {
                self.persist(park, (claim.clone(), until, last_seen_signal)).await
            }
            Stop::Ended(output) => {
                self.persist(end, (self.clone(), claim.clone(), self.ending(&claim, output))).await
            }
        };
        match stored {
            Ok(()) | Err(StoreError::Stale | StoreError::Closed) => {}
            Err(error) => tracing::error!(run_id = claim.run.id, %error, "a run's state cannot be stored"),
        }
        if claim.run.workflow == ERASURE_WORKFLOW {
            let runtime = self.clone();
            self.workers.spawn(async move { _ = runtime.scrub().await });
        }
    }

    async fn drive(self: &Arc<Self>, claim: &Arc<RunClaim>) -> Result<Stop> {
        check_attempts(claim.attempts)?;
        let changes = self.store.hub.subscribe(Topic::Run(claim.run.id.clone()));
        let run = Arc::new(ActiveRun::load(self.clone(), claim.clone(), false).await?);
        driver::drive(&run, self.function_of(&run)?, changes).await
    }

    /// The run's workflow or, once it is cancelled, that workflow's clean-up.
    fn function_of(&self, active: &Arc<ActiveRun>) -> Result<BoxFuture<'static, Result<String>>> {
        let run = &active.claim.run;
        if run.workflow == APPROVAL_WORKFLOW {
            return Ok(Box::pin(approval::wait_and_report(active.clone())));
        }
        let unknown =
            || lasting(ErrorKind::Invalid, format!("the workflow `{}` is not registered", run.workflow));
        let workflow = self.registry.workflow(&run.workflow).ok_or_else(unknown)?;
        let function =
            if run.cancelled_at.is_some() { workflow.clean_up.as_ref() } else { Some(&workflow.call) };
        Ok(match function {
            Some(function) => function(active.clone(), run.input.get().to_owned()),
            None => Box::pin(async { Ok("null".to_owned()) }),
        })
    }

    fn ending(&self, claim: &RunClaim, output: Result<String>) -> RunEnding {
        let output = output
            .and_then(|output| self.storable("the run's output", output))
            .map_err(|error| self.failure(&error));
        if let Err(failure) = &output {
            Scope::current().fail(failure.kind, &failure.message);
            tracing::warn!(run_id = claim.run.id, kind = ?failure.kind, detail = failure.message, "a run failed");
        }
        match claim.run.cancelled_at {
            Some(_) => RunEnding::Cancelled(output.err()),
            None => output.map_or_else(RunEnding::Failed, RunEnding::Done),
        }
    }

    fn storable(&self, what: &str, json: String) -> Result<Box<RawValue>> {
        self.check_size(what, &json)?;
        Ok(RawValue::from_string(json)?)
    }
}

async fn park(
    connection: &mut Connection,
    (claim, until, last_seen_signal): &(Arc<RunClaim>, Timestamp, i64),
) -> store::Result<()> {
    connection.park_run(claim, *until, *last_seen_signal).await
}

async fn end(
    connection: &mut Connection,
    (runtime, claim, ending): &(Arc<Runtime>, Arc<RunClaim>, RunEnding),
) -> store::Result<()> {
    let stage = Stage::lock(connection, claim.run.thread_id.as_deref()).await?;
    let run = connection.lock_claimed_run(claim).await?;
    lifecycle::end(connection, runtime, stage, &run, ending).await
}
