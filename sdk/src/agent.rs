use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::hooks::{self, HookPoint};
use crate::internal::{self, AgentDefinition, Handler, JsonType, Need};
use crate::{Block, Capability, Lifecycle, Reply, Result, Skill, Tool, Turn, json};

/// An id and an `execute` function, made by [`chat_agent`] or [its typed kin](crate::typed_agent), and registered with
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
    Agent(AgentDefinition::new(id.into(), move |host| execute(Turn(host))))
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

    /// Adds child agents, by id. Each is offered to the model as a tool of that name, and [`Turn::call_agent`] reaches only these.
    pub fn agents(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.agents.extend(ids.into_iter().map(Into::into));
        self
    }

    /// What it does, as a parent's model is told.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.0.description = Some(description.into());
        self
    }

    /// Makes the calls whose input has the same string or number at `path`, such as `/order/id`, share a thread. Otherwise each
    /// call gets a fresh one. Calls for different users never share one.
    pub fn thread_key(mut self, path: impl Into<String>) -> Self {
        self.0.thread_key = Some(path.into());
        self
    }

    /// Adds skills. The model is told their names and descriptions, and loads the rest with the built-in tools `load_skill` and
    /// `read_skill_file`.
    pub fn skills(mut self, skills: impl IntoIterator<Item = Skill>) -> Self {
        self.0.skills.extend(skills.into_iter().map(|skill| skill.0));
        self
    }

    /// Switches off built-in tools, by name.
    pub fn without_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.without_tools.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds blocks of your own, or [`Block::notes`] and [`Block::tasks`].
    pub fn blocks(mut self, blocks: impl IntoIterator<Item = Block>) -> Self {
        self.0.blocks.extend(blocks.into_iter().map(|block| block.0));
        self
    }

    /// Switches off any of the blocks `where`, `view`, `activity`, `holding`, `notifications` and `pinned`.
    pub fn without_blocks(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.without_blocks.extend(names.into_iter().map(Into::into));
        self
    }

    /// Lets its [look-ups](crate::lookups) reach every user's data. No channel can then lead to it, and no agent that is
    /// not for staff only.
    pub fn staff_only(mut self) -> Self {
        self.0.is_staff_only = true;
        self
    }

    /// Handles the named messages called `name`: 1 to 64 letters, digits, `-` and `_`.
    ///
    /// Each is a turn in the thread's queue, which the user and the model never see. What the handler returns is the answer. It
    /// works on the thread's state: its [`messages`](Turn::messages) are empty.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// let counter = chat_agent("counter", async |_: Turn| Ok(Reply::new("I only count."))).on("add", async |turn: Turn, more: u64| {
    ///     let count = turn.state().get::<u64>("count").await?.unwrap_or(0) + more;
    ///     turn.state().set("count", &count).await?;
    ///     Ok(count)
    /// });
    /// ```
    pub fn on<D, R, F, Fut>(mut self, name: impl Into<String>, handler: F) -> Self
    where
        D: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize,
        F: FnOnce(Turn, D) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<R>> + Send + 'static,
    {
        let execute = internal::function(async move |host| {
            let turn = Turn(host);
            let data = turn.input().data()?;
            Ok(Reply::new(json::encode(&handler(turn, data).await?)?))
        });
        self.0.handlers.push(Handler { name: name.into(), data: Some(JsonType::of::<D>()), execute });
        self
    }

    /// Calls back, in a turn that the user never sees, when one of the agent's threads comes to `stage`.
    pub fn on_lifecycle<F, Fut>(mut self, stage: Lifecycle, callback: F) -> Self
    where
        F: FnOnce(Turn) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<()>> + Send + 'static,
    {
        let execute =
            internal::function(async move |host| callback(Turn(host)).await.map(|()| Reply::new("null")));
        self.0.handlers.push(Handler { name: internal::lifecycle_name(stage).into(), data: None, execute });
        self
    }

    /// How long a thread is idle before it is [suspended](Lifecycle::Suspended), after which every block is told again. The default is 15 minutes.
    pub fn idle_time(mut self, idle_time: Duration) -> Self {
        self.0.idle_time = idle_time;
        self
    }

    /// Adds a [hook](hooks). The type of its second argument says when it runs.
    pub fn hook<P: HookPoint, F, Fut>(mut self, hook: F) -> Self
    where
        F: FnOnce(Turn, P) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<P>> + Send + 'static,
    {
        self.0.hooks.push(hooks::erase(hook));
        self
    }
}
