use std::sync::Arc;
use std::time::Duration;

use crate::internal::{SubmitRequest, Submitter};
use crate::operation::{Operation, awaitable};
use crate::{Message, Reply, Result, Tool};

/// A request to the model, from [`Turn::submit`](crate::Turn::submit) or
/// [`Step::submit`](crate::Step::submit). Await it for the reply.
#[must_use = "the model is not asked until this is awaited"]
pub struct Submit(Operation<'static, SubmitRequest, Result<Reply>>);

impl Submit {
    pub(crate) fn new(host: Arc<dyn Submitter>, messages: Vec<Message>) -> Self {
        let request = SubmitRequest { messages, instructions: None, model: None, tools: None, timeout: None };
        Self(Operation::new(request, |request| host.submit(request)))
    }

    /// What the model is told before the messages.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        Self(self.0.with(|request| request.instructions = Some(instructions.into())))
    }

    /// Uses this model instead of the agent's or, in a step, the alias `default`.
    pub fn model(self, id: impl Into<String>) -> Self {
        Self(self.0.with(|request| request.model = Some(id.into())))
    }

    /// Offers these tools instead of the agent's. One that needs approval must be among the agent's too.
    /// A step cannot offer any.
    pub fn tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        Self(self.0.with(|request| request.tools = Some(tools.into_iter().map(|tool| tool.0).collect())))
    }

    /// Fails with [`ErrorKind::Timeout`](crate::ErrorKind::Timeout) unless the reply has come within `timeout`,
    /// counted over all its tool rounds. Tool calls that are under way finish first, within their own time-outs.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self(self.0.with(|request| request.timeout = Some(timeout)))
    }
}

awaitable!(impl for Submit => Result<Reply>);
