use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{BoxFuture, RunLookup, RunRemote, StartRequest};
use crate::operation::{Operation, awaitable};
use crate::{Result, Workflow, json};

/// A run about to start, from [`ToolCall::start`](crate::ToolCall::start) or
/// [`Turn::start`](crate::Turn::start). Once awaited, the run is stored, whatever becomes of the turn.
#[must_use = "the run does not start until this is awaited"]
pub struct Start<O>(Operation<'static, Option<String>, Result<RunHandle<O>>>);

impl<O: 'static> Start<O> {
    pub(crate) fn new<I: Serialize>(
        remote: Arc<dyn RunRemote>,
        workflow: &Workflow<I, O>,
        input: &I,
        start: impl FnOnce(StartRequest) -> BoxFuture<'static, Result<String>> + Send + 'static,
    ) -> Self {
        let request = workflow.request(input);
        Self(Operation::new(None, async move |key| {
            let id = start(StartRequest { key, ..request? }).await?;
            Ok(RunHandle { remote, id, output: PhantomData })
        }))
    }

    /// Gives the run a key of 1 to 256 bytes, by which it can be [found](crate::ToolCall::find_run).
    ///
    /// One key is one run of a workflow, for good: starting it again gives that run, whatever the input, or
    /// an error if it is another user's.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self(self.0.with(|slot| *slot = Some(key.into())))
    }
}

awaitable!(impl<O> for Start<O> => Result<RunHandle<O>>);

/// A run, as a turn or a tool sees it. What is done through it is done once, even if a crash makes the turn
/// or the call run again.
pub struct RunHandle<O> {
    remote: Arc<dyn RunRemote>,
    id: String,
    output: PhantomData<fn() -> O>,
}

impl<O> RunHandle<O> {
    pub(crate) async fn find(
        remote: Arc<dyn RunRemote>,
        workflow: String,
        key: String,
    ) -> Result<Option<Self>> {
        let id = remote.find_run(RunLookup { workflow, key }).await?;
        Ok(id.map(|id| Self { remote, id, output: PhantomData }))
    }

    /// The run's id, as `/v1/runs/{id}` takes it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits up to `timeout` for the run's output. `None` if it is still going; an error if it failed or was
    /// cancelled.
    pub async fn output(&self, timeout: Duration) -> Result<Option<O>>
    where
        O: DeserializeOwned,
    {
        let output = self.remote.run_output(self.id.clone(), timeout).await?;
        output.map(|output| json::decode(&output, "the run's output")).transpose()
    }

    /// Sends a [signal](crate::Run::signal). It is an error if the run has ended.
    pub async fn signal<T: Serialize + Sync + ?Sized>(&self, name: &str, value: &T) -> Result<()> {
        self.remote.signal_run(self.id.clone(), name.to_owned(), json::encode(value)?).await
    }

    /// Stops the run and starts its [clean-up](Workflow::on_cancel). A failed run can be cancelled too; it is an
    /// error if the run is done.
    pub async fn cancel(&self) -> Result<()> {
        self.remote.cancel_run(self.id.clone()).await
    }
}
