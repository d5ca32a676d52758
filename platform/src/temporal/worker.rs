//! Polling Temporal. Its workers cannot move between threads, so they have a thread and a runtime of their own.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use temporalio_client::Client;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{PollerBehavior, RuntimeOptions};
use temporalio_sdk::{Worker, WorkerOptions};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::Link;
use super::connection::{Settings, cause_of};
use super::workflow::{Activities, RunWorkflow};
use crate::runtime::Runtime;

const POLLERS: PollerBehavior = PollerBehavior::SimpleMaximum(4);
const WORKFLOW_TASKS_AT_ONCE: usize = 64;
const RECONNECTING_PAUSE: Duration = Duration::from_secs(1);

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Ends once the server has begun to stop, and what was in hand has been reported.
pub(super) async fn keep_working(settings: Arc<Settings>, runtime: Arc<Runtime>, link: watch::Sender<Link>) {
    let mut last_cause = None;
    while !runtime.is_draining() {
        let Err(error) = work_on_own_thread(&settings, &runtime, &link).await else { return };
        let cause = runtime.showable(&cause_of(&*error));
        let was_connected = link.send_replace(Err(cause.clone())).is_ok();
        if last_cause.replace(cause.clone()).as_ref() != Some(&cause) || was_connected {
            tracing::warn!(cause, "{} cannot be used, and runs wait until it can", settings.name);
        }
        let _ = tokio::time::timeout(RECONNECTING_PAUSE, runtime.until_draining()).await;
    }
}

/// The thread ends when this is dropped.
async fn work_on_own_thread(
    settings: &Arc<Settings>,
    runtime: &Arc<Runtime>,
    link: &watch::Sender<Link>,
) -> Outcome {
    let (dropped, (report, outcome)) = (CancellationToken::new(), oneshot::channel());
    let (_guard, home) = (dropped.clone().drop_guard(), Handle::current());
    let (settings, runtime, link) = (settings.clone(), runtime.clone(), link.clone());
    let work = move || -> Outcome {
        let work = async {
            let client = tokio::select! {
                client = settings.connect() => client?,
                () = runtime.until_draining() => return Ok(()),
            };
            drop(link.send_replace(Ok(client.clone())));
            poll(&settings, client, Activities { runtime, home }).await
        };
        let own = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        own.block_on(dropped.run_until_cancelled(work)).unwrap_or(Ok(()))
    };
    std::thread::Builder::new().name("temporal".into()).spawn(move || report.send(work()))?;
    outcome.await?
}

async fn poll(settings: &Settings, client: Client, activities: Activities) -> Outcome {
    let runtime = activities.runtime.clone();
    let core = RuntimeOptions::builder().heartbeat_interval(None).disable_environment_info(true).build()?;
    let core = temporalio_sdk::Runtime::from_current_tokio(core)?;
    let (at_once, workflows) = runtime.capacity_for_runs();
    let options = |queue: String| {
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(WORKFLOW_TASKS_AT_ONCE))
            .activity_task_slot_supplier(slots(at_once))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        WorkerOptions::new(queue)
            // By default the SDK reads the whole program to make up a version.
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into()))
            // A parked run costs no memory, and none waits for the node that had it last.
            .max_cached_workflows(0)
            .workflow_task_poller_behavior(POLLERS)
            .activity_task_poller_behavior(POLLERS)
            .tuner(tuner.build())
    };
    let of_runs = options(settings.task_queue.clone()).register_workflow::<RunWorkflow>()?.build();
    let mut workers = vec![Worker::new(&core, client.clone(), of_runs)?];
    for workflow in workflows {
        let options = options(settings.queue_of(&workflow)).register_activities(activities.clone()).build();
        workers.push(Worker::new(&core, client.clone(), options)?);
    }
    let stops: Vec<_> = workers.iter().map(Worker::shutdown_handle).collect();
    let mut working = std::pin::pin!(try_join_all(workers.iter_mut().map(Worker::run)));
    tokio::select! {
        ended = &mut working => return Err(ended.err().map_or_else(|| "its workers have stopped".into(), Into::into)),
        () = runtime.until_draining() => stops.iter().for_each(|stop| stop()),
    }
    Ok(working.await.map(drop)?)
}
