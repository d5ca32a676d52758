//! The one Temporal workflow, which advances a run and waits, and its one activity.
//!
//! Open executions are replayed against this code, so the order of its commands must never change.

// The SDK's macros make public items.
#![allow(unreachable_pub, missing_docs)]

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_client::RetryPolicy;
use temporalio_sdk::activities::{ActivityContext, ActivityError, activities};
use temporalio_sdk::workflows::{select, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, CancellableFuture, ContinueAsNewOptions, SyncWorkflowContext,
    WorkflowContext, WorkflowResult,
};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::runtime::{Next, Runtime};

/// Each task replays the whole history, so it is kept short.
const LONGEST_HISTORY: u32 = 100;
/// For a timer and for an advance, since Temporal wants a limit on each.
const YEAR: Duration = Duration::from_hours(365 * 24);
/// The SDK sends no more of them than Temporal needs.
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(250);

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub(super) run_id: String,
    pub(super) task_queue: String,
    pub(super) patience_millis: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advanced {
    SleepsForMillis(u64),
    Waits,
    Ended,
}

#[workflow]
#[derive(Default)]
pub struct RunWorkflow {
    is_woken: bool,
}

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "deskbell-run")]
    pub async fn run(context: &mut WorkflowContext<Self>, assignment: Assignment) -> WorkflowResult<()> {
        while context.history_length() < LONGEST_HISTORY {
            context.state_mut(|state| state.is_woken = false);
            let advance = context.execute_activity(
                Activities::advance,
                assignment.run_id.clone(),
                assignment.options(),
            );
            let advanced = advance.await?;
            if context.state(|state| state.is_woken) {
                continue;
            }
            let mut woken = std::pin::pin!(context.wait_condition(|state| state.is_woken));
            match advanced {
                Advanced::Ended => return Ok(()),
                Advanced::Waits => woken.await?,
                Advanced::SleepsForMillis(millis) => {
                    let mut timer = std::pin::pin!(context.timer(Duration::from_millis(millis)));
                    select! {
                        woken = woken => {
                            timer.cancel();
                            woken?;
                        }
                        _ = timer => {}
                    }
                }
            }
        }
        // The new execution begins with an advance, so no wake is lost.
        context.continue_as_new(assignment, ContinueAsNewOptions::default()).map(|never| match never {})
    }

    #[signal(name = "wake")]
    pub fn wake(&mut self, _context: &mut SyncWorkflowContext<Self>, _nothing: ()) {
        self.is_woken = true;
    }
}

impl Assignment {
    fn options(&self) -> ActivityOptions {
        let patience = Duration::from_millis(self.patience_millis);
        let retries = RetryPolicy::builder().initial_interval(patience / 10).maximum_interval(patience);
        ActivityOptions::with_start_to_close_timeout(YEAR)
            .task_queue(self.task_queue.clone())
            .heartbeat_timeout(patience)
            .retry_policy(retries.build())
            .build()
    }
}

#[derive(Clone)]
pub struct Activities {
    pub(super) runtime: Arc<Runtime>,
    /// The server's, where runs are advanced.
    pub(super) home: Handle,
}

#[activities]
impl Activities {
    #[activity(name = "advance")]
    pub async fn advance(
        self: Arc<Self>,
        context: ActivityContext,
        run_id: String,
    ) -> Result<Advanced, ActivityError> {
        let mut advance = AbortOnDropHandle::new(self.home.spawn(self.runtime.clone().advance_by_id(run_id)));
        let next = loop {
            tokio::select! {
                next = &mut advance => break next,
                () = context.cancelled() => return Err(ActivityError::cancelled()),
                () = tokio::time::sleep(HEARTBEAT_PERIOD) => context.record_heartbeat(()).await?,
            }
        };
        match next {
            Ok(Ok(Next::After(time))) => {
                Ok(Advanced::SleepsForMillis(crate::clock::millis(time.min(YEAR)).unsigned_abs()))
            }
            Ok(Ok(Next::WhenWoken)) => Ok(Advanced::Waits),
            Ok(Ok(Next::Never)) => Ok(Advanced::Ended),
            failed => {
                if let Ok(Err(error)) = failed
                    && !self.runtime.is_draining()
                {
                    tracing::error!(%error, "a run cannot be advanced");
                }
                // The cause stays here, since it might quote what is stored.
                Err(ApplicationFailure::new("this node cannot advance the run").into())
            }
        }
    }
}
