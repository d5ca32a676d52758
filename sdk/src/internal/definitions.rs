//! What an author registered, with its types erased.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::Duration;

use super::{BlockDefinition, BoxFuture, CallHost, RunHost, TurnHost};
use crate::{Approver, Capability, Env, Reply, Result, json};

pub type Resource = Box<dyn Any + Send + Sync>;

type Check = Arc<dyn Fn(&str) -> Result<()> + Send + Sync>;
pub type Function<Context, Output> = Arc<dyn Fn(Context) -> BoxFuture<'static, Result<Output>> + Send + Sync>;
pub type JsonFunction<Host> =
    Arc<dyn Fn(Arc<Host>, String) -> BoxFuture<'static, Result<String>> + Send + Sync>;

pub type Execute = Function<Arc<dyn TurnHost>, Reply>;
pub type HookFunction<P> = Function<(Arc<dyn TurnHost>, P), P>;
/// A [`HookFunction`] of any point.
pub type Hook = Arc<dyn Any + Send + Sync>;

pub trait Point: Send + 'static {
    const IS_AFTER: bool;
}

/// Even a panic before its first await comes out of the future.
pub fn function<Context, Output, F, Fut>(function: F) -> Function<Context, Output>
where
    Context: Send + 'static,
    F: FnOnce(Context) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<Output>> + Send + 'static,
{
    Arc::new(move |context| {
        let function = function.clone();
        Box::pin(async move { function(context).await })
    })
}

#[derive(Clone)]
pub struct JsonType {
    pub schema: serde_json::Value,
    /// What the Rust type asks beyond its schema. It is given a value, and what to call that in an error.
    pub check: fn(&str, &str) -> Result<()>,
}

impl JsonType {
    pub(crate) fn of<T: serde::de::DeserializeOwned + schemars::JsonSchema>() -> Self {
        Self { schema: json::schema::<T>(), check: |text, what| json::decode::<T>(text, what).map(drop) }
    }

    pub fn of_schema(schema: serde_json::Value) -> Self {
        Self { schema, check: |_, _| Ok(()) }
    }

    pub(crate) fn unless_text(self) -> Option<Self> {
        (self.schema != serde_json::json!({ "type": "string" })).then_some(self)
    }
}

#[derive(Clone, Default)]
pub struct AppDefinition {
    pub tools: Vec<ToolDefinition>,
    pub hooks: Vec<Hook>,
    pub agents: Vec<AgentDefinition>,
    pub workflows: Vec<WorkflowDefinition>,
    pub erasure: Option<WorkflowDefinition>,
    pub resources: Vec<ResourceDefinition>,
}

#[derive(Clone)]
pub struct AgentDefinition {
    pub id: String,
    pub model: Option<String>,
    pub needs: Vec<Need>,
    pub tools: Vec<ToolDefinition>,
    pub description: Option<String>,
    /// Its children's ids.
    pub agents: Vec<String>,
    pub skills: Vec<SkillSource>,
    pub without_tools: Vec<String>,
    pub blocks: Vec<BlockDefinition>,
    pub without_blocks: Vec<String>,
    pub is_staff_only: bool,
    /// With none, it is plain text.
    pub input: Option<JsonType>,
    pub output: Option<JsonType>,
    pub thread_key: Option<String>,
    pub handlers: Vec<Handler>,
    pub idle_time: Duration,
    pub hooks: Vec<Hook>,
    /// The one that it wraps, to register.
    pub workflow: Option<WorkflowDefinition>,
    pub execute: Execute,
}

impl AgentDefinition {
    pub(crate) fn new<F, Fut>(id: String, execute: F) -> Self
    where
        F: FnOnce(Arc<dyn TurnHost>) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Reply>> + Send + 'static,
    {
        Self {
            id,
            model: None,
            needs: Vec::new(),
            tools: Vec::new(),
            description: None,
            agents: Vec::new(),
            skills: Vec::new(),
            without_tools: Vec::new(),
            blocks: Vec::new(),
            without_blocks: Vec::new(),
            is_staff_only: false,
            input: None,
            output: None,
            thread_key: None,
            handlers: Vec::new(),
            idle_time: Duration::from_mins(15),
            hooks: Vec::new(),
            workflow: None,
            execute: function(execute),
        }
    }
}

/// Its reply is the answer, as JSON.
#[derive(Clone)]
pub struct Handler {
    pub name: String,
    /// A lifecycle callback has none.
    pub data: Option<JsonType>,
    pub execute: Execute,
}

#[derive(Clone, Debug)]
pub enum SkillSource {
    Folder(std::path::PathBuf),
    Files(Vec<(String, String)>),
}

#[derive(Clone)]
pub struct Need {
    pub alias: String,
    pub capabilities: Vec<Capability>,
    pub is_optional: bool,
}

#[derive(Clone)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub parameters: serde_json::Value,
    pub timeout: Option<Duration>,
    /// Who must approve each call, and within what time.
    pub approval: Option<(Approver, Duration)>,
    pub check_arguments: Check,
    /// Takes the arguments as JSON, and gives the text for the model.
    pub call: JsonFunction<dyn CallHost>,
}

#[derive(Clone)]
pub struct WorkflowDefinition {
    pub name: String,
    pub description: Option<String>,
    pub input: JsonType,
    pub call: JsonFunction<dyn RunHost>,
    pub clean_up: Option<JsonFunction<dyn RunHost>>,
    /// Each cron line, with its input or why that cannot be written.
    pub schedules: Vec<(String, Result<String, String>)>,
}

#[derive(Clone)]
pub struct ResourceDefinition {
    pub type_id: TypeId,
    pub type_name: &'static str,
    pub build: Function<Env, Resource>,
}
