use std::sync::Arc;

use crate::internal::{AgentDefinition, Need};
use crate::{Capability, Reply, Result, Tool, Turn};

/// An id and an `execute` function, made by [`chat_agent`] and registered with
/// [`App::agent`](crate::App::agent).
///
/// What it declares is checked at start, and is the default of [`Turn::submit`].
#[derive(Clone)]
#[must_use]
pub struct Agent(pub(crate) AgentDefinition);

/// An agent that runs `execute` once for each message. Its `id` is 1 to 64 letters, digits, `-` and `_`.
///
/// After a crash `execute` starts again from the top, and what it had recorded (model answers that called
/// tools, tool results, started runs) is not done again. Put any other effect in a tool or a workflow.
///
/// ```
/// # use deskbell_sdk::*;
/// let echo = chat_agent("echo", async |turn: Turn| Ok(Reply::new(turn.input().text())));
/// ```
pub fn chat_agent<F, Fut>(id: impl Into<String>, execute: F) -> Agent
where
    F: FnOnce(Turn) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply>> + Send + 'static,
{
    Agent(AgentDefinition {
        id: id.into(),
        model: None,
        needs: Vec::new(),
        tools: Vec::new(),
        execute: Arc::new(move |host| {
            let execute = execute.clone();
            Box::pin(async move { execute(Turn(host)).await })
        }),
    })
}

impl Agent {
    /// The model that the agent needs: an alias, `provider/model`, `@cf/...` or a bare id. The server does
    /// not start without it.
    ///
    /// An agent that declares none uses the alias `default` if there is one: see [`Turn::has_model`].
    pub fn model(mut self, id: impl Into<String>) -> Self {
        self.0.model = Some(id.into());
        self
    }

    /// An alias that the agent uses, and what it must be able to do. The server does not start without the alias, or if
    /// it lists its `capabilities` and one of these is not among them.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// let describe = async |turn: Turn| turn.submit(turn.messages()).model("vision").await;
    /// let agent = chat_agent("describer", describe).needs("vision", [Capability::Image]);
    /// ```
    pub fn needs(
        mut self,
        alias: impl Into<String>,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Self {
        self.0.needs.push(Need {
            alias: alias.into(),
            capabilities: capabilities.into_iter().collect(),
            is_optional: false,
        });
        self
    }

    /// As [`needs`](Self::needs), but the start only says what is missing. Ask [`Turn::model_can`] before you rely on it.
    pub fn wants(
        mut self,
        alias: impl Into<String>,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Self {
        self.0.needs.push(Need {
            alias: alias.into(),
            capabilities: capabilities.into_iter().collect(),
            is_optional: true,
        });
        self
    }

    /// Adds tools that the model may call.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.0.tools.extend(tools.into_iter().map(|tool| tool.0));
        self
    }
}
