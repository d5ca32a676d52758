//! What the platform does for a turn, a tool call, a run and a step.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{BoxFuture, Resource, ToolDefinition};
use crate::{Env, Error, Input, Message, Reply, Result};

/// What is the same for all of an app's code.
pub struct Ambient {
    pub env: Env,
    pub resources: HashMap<TypeId, Resource>,
}

impl Ambient {
    pub(crate) fn resource<T: 'static>(&self) -> Result<&T> {
        self.resources.get(&TypeId::of::<T>()).and_then(|resource| resource.downcast_ref()).ok_or_else(|| {
            Error::invalid(format!(
                "no resource of type `{}` is registered: see App::resource",
                type_name::<T>()
            ))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Thread,
    App,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    Key(String),
    Prefix(String),
}

/// What turns, tool calls and steps have in common.
pub trait Bindings: Send + Sync {
    fn ambient(&self) -> &Ambient;
    fn now(&self) -> SystemTime;
    /// Gives keys and their values, in order of key.
    fn read(&self, scope: Scope, lookup: Lookup) -> BoxFuture<'_, Result<Vec<(String, String)>>>;
    /// No value removes the key.
    fn write(&self, scope: Scope, key: String, value: Option<String>) -> BoxFuture<'_, Result<()>>;
}

pub struct SubmitRequest {
    pub messages: Vec<Message>,
    pub instructions: Option<String>,
    pub model: Option<String>,
    pub tools: Option<Vec<ToolDefinition>>,
}

pub struct StartRequest {
    pub workflow: String,
    pub input: String,
}

pub trait TurnHost: Bindings {
    fn turn_id(&self) -> &str;
    fn thread_id(&self) -> &str;
    fn user_id(&self) -> &str;
    fn input(&self) -> &Input;
    fn messages(&self) -> &[Message];
    fn has_model(&self) -> bool;
    fn submit(self: Arc<Self>, request: SubmitRequest) -> BoxFuture<'static, Result<Reply>>;
    /// Gives the run's id.
    fn start(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>>;
}

pub trait CallHost: Bindings {
    fn idempotency_key(&self) -> &str;
    fn thread_id(&self) -> &str;
    fn user_id(&self) -> &str;
    /// Gives the run's id.
    fn start(self: Arc<Self>, request: StartRequest) -> BoxFuture<'static, Result<String>>;
}

pub struct StepOptions {
    pub retries: u32,
    pub backoff: Duration,
    pub timeout: Option<Duration>,
}

/// Makes one try of a step.
pub type StepBody<'a> = Box<dyn FnMut(Arc<dyn StepHost>) -> BoxFuture<'a, Result<String>> + Send + 'a>;

pub enum Until {
    After(Duration),
    At(SystemTime),
}

pub trait RunHost: Send + Sync {
    fn run_id(&self) -> &str;
    fn step<'a>(
        self: Arc<Self>,
        name: String,
        options: StepOptions,
        body: StepBody<'a>,
    ) -> BoxFuture<'a, Result<String>>;
    fn say(self: Arc<Self>, name: String, content: String) -> BoxFuture<'static, Result<()>>;
    fn sleep(self: Arc<Self>, name: String, until: Until) -> BoxFuture<'static, Result<()>>;
    /// Fails the run, even if its code catches the error that this gives back.
    fn misfit(&self, cause: Error) -> Error;
}

pub trait StepHost: Bindings {
    fn idempotency_key(&self) -> &str;
    fn user_id(&self) -> Result<&str>;
}
