//! What an author registered, with its types erased.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::Duration;

use super::{BoxFuture, CallHost, RunHost, TurnHost};
use crate::{Approver, Capability, Env, Reply, Result};

pub type Resource = Box<dyn Any + Send + Sync>;

type Check = Arc<dyn Fn(&str) -> Result<()> + Send + Sync>;
type Function<Context, Output> = Arc<dyn Fn(Context) -> BoxFuture<'static, Result<Output>> + Send + Sync>;
pub type JsonFunction<Host> =
    Arc<dyn Fn(Arc<Host>, String) -> BoxFuture<'static, Result<String>> + Send + Sync>;

#[derive(Clone, Default)]
pub struct AppDefinition {
    pub agents: Vec<AgentDefinition>,
    pub workflows: Vec<WorkflowDefinition>,
    pub resources: Vec<ResourceDefinition>,
}

#[derive(Clone)]
pub struct AgentDefinition {
    pub id: String,
    pub model: Option<String>,
    pub needs: Vec<Need>,
    pub tools: Vec<ToolDefinition>,
    pub execute: Function<Arc<dyn TurnHost>, Reply>,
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
    pub check_input: fn(&str) -> Result<()>,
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
