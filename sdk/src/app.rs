use std::any::{TypeId, type_name};
use std::sync::Arc;

use crate::hooks::{self, HookPoint};
use crate::internal::{AppDefinition, ERASURE_WORKFLOW, Resource, ResourceDefinition};
use crate::{Agent, Env, ErasedUser, Result, Run, Step, Tool, Turn, Workflow, workflow};

/// Everything that one program serves: agents, workflows and resources. See the [crate's example](crate).
#[derive(Clone, Default)]
#[must_use]
pub struct App(pub(crate) AppDefinition);

impl App {
    /// An app with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers an agent. Two with one id stop the start.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.0.agents.push(agent.0);
        self
    }

    /// Registers a workflow, so that it can be started and its stored runs carry on.
    pub fn workflow<I, O>(mut self, workflow: Workflow<I, O>) -> Self {
        self.0.workflows.push(workflow.definition);
        self
    }

    /// Registers a tool that no Rust agent has, so that the configuration can give it to an agent by name.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.0.tools.push(tool.0);
        self
    }

    /// Adds a [hook](hooks) to every agent, those of the configuration too.
    pub fn hook<P: HookPoint, F, Fut>(mut self, hook: F) -> Self
    where
        F: FnOnce(Turn, P) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<P>> + Send + 'static,
    {
        self.0.hooks.push(hooks::erase(hook));
        self
    }

    /// Calls back when a user has been erased, to clear your own stores of them. A second call replaces the first.
    ///
    /// It is the one step of a run with no thread, so it survives a crash, and is tried again as any step is. If it fails for
    /// good, staff are told, and can retry the run.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// let app = App::new().on_erasure(async |step: Step, user: ErasedUser| {
    ///     step.http("DELETE", format!("https://crm.example/people/{}", user.id())).await?;
    ///     Ok(())
    /// });
    /// ```
    pub fn on_erasure<F, Fut>(mut self, callback: F) -> Self
    where
        F: FnOnce(Step, ErasedUser) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<()>> + Send + 'static,
    {
        let erasure = workflow(ERASURE_WORKFLOW, async move |run: Run, user: ErasedUser| {
            run.step("on-erasure", move |step| callback(step, user)).await
        });
        self.0.erasure = Some(erasure.definition);
        self
    }

    /// Registers a pool or a client of your own. It is built once, at start, and turns, tools and steps
    /// reach it by its type.
    ///
    /// Registering a type again replaces it, and the first is never built: that is how a test swaps one.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// struct Diary(String);
    ///
    /// let app = App::new().resource(async |env| Ok(Diary(env.get("DIARY_URL")?.to_owned())));
    /// ```
    pub fn resource<T, F, Fut>(mut self, build: F) -> Self
    where
        T: Send + Sync + 'static,
        F: FnOnce(Env) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<T>> + Send + 'static,
    {
        self.0.resources.retain(|resource| resource.type_id != TypeId::of::<T>());
        self.0.resources.push(ResourceDefinition {
            type_id: TypeId::of::<T>(),
            type_name: type_name::<T>(),
            build: Arc::new(move |env| {
                let build = build.clone();
                Box::pin(async move { Ok(Box::new(build(env).await?) as Resource) })
            }),
        });
        self
    }
}
