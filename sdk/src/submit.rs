use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::internal::{JsonType, SubmitRequest, Submitter};
use crate::operation::{Operation, awaitable};
use crate::{Message, Reply, Result, Tool, json};

/// A request to the model, from [`Turn::submit`](crate::Turn::submit) or
/// [`Step::submit`](crate::Step::submit). Await it for the reply.
#[must_use = "the model is not asked until this is awaited"]
pub struct Submit(Operation<'static, SubmitRequest, Result<Reply>>);

impl Submit {
    pub(crate) fn new(host: Arc<dyn Submitter>, messages: Vec<Message>) -> Self {
        let request = SubmitRequest { messages, ..SubmitRequest::default() };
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

    /// Overrides the alias's `temperature`.
    pub fn temperature(self, temperature: f64) -> Self {
        Self(self.0.with(|request| request.parameters.temperature = Some(temperature)))
    }

    /// Overrides the alias's `top_p`.
    pub fn top_p(self, top_p: f64) -> Self {
        Self(self.0.with(|request| request.parameters.top_p = Some(top_p)))
    }

    /// Overrides the alias's `max_tokens`, for each answer.
    pub fn max_tokens(self, max_tokens: u32) -> Self {
        Self(self.0.with(|request| request.parameters.max_tokens = Some(max_tokens)))
    }

    /// Overrides the alias's `frequency_penalty`.
    pub fn frequency_penalty(self, frequency_penalty: f64) -> Self {
        Self(self.0.with(|request| request.parameters.frequency_penalty = Some(frequency_penalty)))
    }

    /// Overrides the alias's `presence_penalty`.
    pub fn presence_penalty(self, presence_penalty: f64) -> Self {
        Self(self.0.with(|request| request.parameters.presence_penalty = Some(presence_penalty)))
    }

    /// Overrides the alias's `reasoning_effort`, with one of the provider's words, such as `low`.
    pub fn reasoning_effort(self, effort: impl Into<String>) -> Self {
        Self(self.0.with(|request| request.parameters.reasoning_effort = Some(effort.into())))
    }

    /// Gives a `T` instead of a reply. An answer that does not fit `T`'s schema goes back to the model, up to
    /// `limits.output_tries` answers in all, and is otherwise an error. None is streamed to the user.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Mood {
    ///     #[schemars(range(min = 1, max = 5))]
    ///     anger: u8,
    /// }
    ///
    /// async fn anger(turn: &Turn) -> Result<u8> {
    ///     let mood: Mood = turn.submit(turn.messages()).instructions("Judge the mood.").tools([]).typed().await?;
    ///     Ok(mood.anger)
    /// }
    /// ```
    pub fn typed<T: DeserializeOwned + JsonSchema>(self) -> impl Future<Output = Result<T>> + Send {
        let output = JsonType::of::<T>();
        let reply = self.0.with(|request| request.output = Some(output));
        async { json::decode(reply.await?.content(), "the model's output") }
    }

    /// Fails with [`ErrorKind::Timeout`](crate::ErrorKind::Timeout) unless the reply has come within `timeout`,
    /// counted over all its tool rounds. Tool calls that are under way finish first, within their own time-outs.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self(self.0.with(|request| request.timeout = Some(timeout)))
    }
}

awaitable!(impl for Submit => Result<Reply>);
