use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::internal::{SubmitRequest, TurnHost};
use crate::operation::Operation;
use crate::{Message, Reply, Result, Tool};

/// A request to the model, from [`Turn::submit`](crate::Turn::submit). Await it for the reply.
#[must_use = "the model is not asked until this is awaited"]
pub struct Submit(Operation<'static, SubmitRequest, Result<Reply>>);

impl Submit {
    pub(crate) fn new(host: Arc<dyn TurnHost>, messages: Vec<Message>) -> Self {
        let request = SubmitRequest { messages, instructions: None, model: None, tools: None };
        Self(Operation::new(request, |request| host.submit(request)))
    }

    /// What the model is told before the messages.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        Self(self.0.with(|request| request.instructions = Some(instructions.into())))
    }

    /// Uses this model instead of the agent's.
    pub fn model(self, id: impl Into<String>) -> Self {
        Self(self.0.with(|request| request.model = Some(id.into())))
    }

    /// Offers these tools instead of the agent's.
    pub fn tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        Self(self.0.with(|request| request.tools = Some(tools.into_iter().map(|tool| tool.0).collect())))
    }
}

impl Future for Submit {
    type Output = Result<Reply>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context)
    }
}
