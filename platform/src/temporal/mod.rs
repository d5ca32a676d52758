//! Temporal as the driver of runs. It is told ids, workflows' names and lengths of time, and nothing else.

mod connection;
mod worker;
mod workflow;

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::internal::BoxFuture;
use temporalio_client::{Client, WorkflowStartOptions};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::config::{Limits, TemporalConfig};
use crate::runtime::{Driver, Runtime};
use connection::{Settings, cause_of};
use workflow::{Assignment, RunWorkflow};

const STOPPING_TIME: Duration = Duration::from_secs(1);
/// For the first connection, so that the runs which a start finds need no second try.
const CONNECTING_TIME: Duration = Duration::from_secs(5);

/// The client or, while there is none, why.
type Link = Result<Client, String>;

pub(crate) struct Temporal {
    settings: Arc<Settings>,
    link: watch::Sender<Link>,
    workers: TaskTracker,
}

impl Temporal {
    pub(crate) fn new(table: &TemporalConfig, limits: &Limits) -> Result<Self, String> {
        Ok(Self {
            settings: Arc::new(Settings::new(table, limits)?),
            link: watch::Sender::new(Err("it has not answered yet".into())),
            workers: TaskTracker::new(),
        })
    }
}

impl Driver for Temporal {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn examine(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { self.settings.connect().await.map(drop) })
    }

    fn start(&self, runtime: Arc<Runtime>) {
        self.workers.spawn(worker::keep_working(self.settings.clone(), runtime, self.link.clone()));
    }

    fn wake<'a>(&'a self, run_id: &'a str, workflow: &'a str) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let mut link = self.link.subscribe();
            let _ = tokio::time::timeout(CONNECTING_TIME, link.wait_for(Result::is_ok)).await.map(drop);
            let (client, settings) = (link.borrow().clone()?, &self.settings);
            let assignment = Assignment {
                run_id: run_id.to_owned(),
                task_queue: settings.queue_of(workflow),
                patience_millis: crate::clock::millis(settings.patience).unsigned_abs(),
            };
            let options = WorkflowStartOptions::new(&settings.task_queue, run_id)
                .task_timeout(settings.patience)
                .build();
            let woken = client.signal_with_start_workflow(
                RunWorkflow::run,
                assignment,
                RunWorkflow::wake,
                (),
                options,
            );
            woken.await.map(drop).map_err(|error| cause_of(&error))
        })
    }

    fn stop(&self) -> BoxFuture<'_, ()> {
        self.workers.close();
        Box::pin(async { tokio::time::timeout(STOPPING_TIME, self.workers.wait()).await.unwrap_or_default() })
    }
}
