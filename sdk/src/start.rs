use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use serde::Serialize;

use crate::internal::{BoxFuture, StartRequest};
use crate::operation::Operation;
use crate::{Result, Workflow, json};

/// A run about to start, from [`ToolCall::start`](crate::ToolCall::start) or
/// [`Turn::start`](crate::Turn::start). Once awaited, the run is stored, whatever becomes of the turn.
#[must_use = "the run does not start until this is awaited"]
pub struct Start<O>(Operation<'static, (), Result<String>>, PhantomData<fn() -> O>);

impl<O> Start<O> {
    pub(crate) fn new<I: Serialize>(
        workflow: &Workflow<I, O>,
        input: &I,
        start: impl FnOnce(StartRequest) -> BoxFuture<'static, Result<String>> + Send + 'static,
    ) -> Self {
        let (workflow, input) = (workflow.definition.name.clone(), json::encode(input));
        let launch = async |()| start(StartRequest { workflow, input: input? }).await;
        Self(Operation::new((), launch), PhantomData)
    }
}

impl<O> Future for Start<O> {
    type Output = Result<RunHandle<O>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map_ok(|id| RunHandle { id, output: PhantomData })
    }
}

/// A run that was started.
pub struct RunHandle<O> {
    id: String,
    output: PhantomData<fn() -> O>,
}

impl<O> RunHandle<O> {
    /// The run's id, as `/v1/runs/{id}` takes it.
    pub fn id(&self) -> &str {
        &self.id
    }
}
