//! What the platform does for a turn, a tool call, a run and a step.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{Addition, BoxFuture, JsonType, LookUp, Resource, ToolDefinition};
use crate::{
    Attachment, Capability, Delivery, Env, Error, File, Input, Message, Reply, Result, Severity, Usage,
    UsageOf,
};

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
    User,
    App,
    /// The app's records, of which those that are set name the user.
    Personal,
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
    fn model_can(&self, alias: &str, capability: Capability) -> bool;
    fn open(&self, id: String) -> BoxFuture<'_, Result<File>>;
    /// `day` is none for all time, and holds none for today.
    fn usage(&self, of: UsageOf, day: Option<Option<String>>) -> BoxFuture<'_, Result<Usage>>;
    fn publish(&self, name: String, data: String) -> BoxFuture<'_, Result<()>>;
    fn add(&self, addition: Addition) -> BoxFuture<'_, Result<()>>;
    /// Whose name its changes bear.
    fn author(&self) -> String;
    /// Gives the output, or `null` if it does not wait.
    fn call_agent(&self, request: AgentRequest) -> BoxFuture<'_, Result<String>>;
}

pub struct AgentRequest {
    pub agent: String,
    pub target: Target,
    pub data: String,
    pub waits: bool,
}

impl AgentRequest {
    /// Tells it from others that run at the same time, whatever their order.
    pub fn label(&self) -> String {
        match &self.target {
            Target::Call => format!("agent/{}", self.agent),
            Target::Named { thread_id, name } => format!("send/{thread_id}/{name}"),
        }
    }
}

pub enum Target {
    /// The agent's `execute`, in the thread that its policy chooses.
    Call,
    Named {
        thread_id: String,
        name: String,
    },
}

/// The events of one name, of one thread or run.
#[derive(Clone)]
pub struct Interest {
    pub source: String,
    pub name: String,
}

#[derive(Clone, Default)]
pub struct Parameters {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
    pub frequency_penalty: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub reasoning_effort: Option<String>,
}

impl Parameters {
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            temperature: self.temperature.or(defaults.temperature),
            top_p: self.top_p.or(defaults.top_p),
            max_tokens: self.max_tokens.or(defaults.max_tokens),
            frequency_penalty: self.frequency_penalty.or(defaults.frequency_penalty),
            presence_penalty: self.presence_penalty.or(defaults.presence_penalty),
            reasoning_effort: self.reasoning_effort.or_else(|| defaults.reasoning_effort.clone()),
        }
    }
}

#[derive(Default)]
pub struct SubmitRequest {
    pub messages: Vec<Message>,
    pub instructions: Option<String>,
    pub model: Option<String>,
    pub tools: Option<Vec<ToolDefinition>>,
    pub parameters: Parameters,
    /// With one, the reply is JSON that fits it.
    pub output: Option<JsonType>,
    pub timeout: Option<Duration>,
}

pub struct StartRequest {
    pub workflow: String,
    pub input: String,
    pub key: Option<String>,
}

pub struct RunLookup {
    pub workflow: String,
    pub key: String,
}

pub trait Submitter: Send + Sync {
    fn has_model(&self) -> bool;
    fn submit(self: Arc<Self>, request: SubmitRequest) -> BoxFuture<'static, Result<Reply>>;
}

/// What turns and tool calls do to runs, which they name by id.
pub trait RunRemote: Send + Sync {
    fn find_run(&self, lookup: RunLookup) -> BoxFuture<'_, Result<Option<String>>>;
    fn run_output(&self, id: String, timeout: Duration) -> BoxFuture<'_, Result<Option<String>>>;
    fn signal_run(&self, id: String, name: String, value: String) -> BoxFuture<'_, Result<()>>;
    fn cancel_run(&self, id: String) -> BoxFuture<'_, Result<()>>;
}

pub trait TurnHost: Bindings + Submitter + RunRemote + super::Linker {
    fn turn_id(&self) -> &str;
    fn thread_id(&self) -> &str;
    fn user_id(&self) -> &str;
    fn channel(&self) -> Option<&str>;
    fn address(&self) -> Option<&str>;
    fn input(&self) -> &Input;
    fn messages(&self) -> &[Message];
    fn subscribe(&self, interest: Interest, is_on: bool) -> BoxFuture<'_, Result<()>>;
    /// Gives the run's id.
    fn start(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>>;
}

pub trait CallHost: TurnHost {
    fn idempotency_key(&self) -> &str;
    fn attachments(&self) -> Vec<Attachment>;
    fn look_up(&self, look_up: LookUp) -> BoxFuture<'_, Result<String>>;
    /// Gives the run's id.
    fn start_unnamed(self: Arc<Self>, request: StartRequest) -> BoxFuture<'static, Result<String>>;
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

pub struct SignalWait {
    /// The operation's.
    pub name: String,
    pub signal: String,
    pub timeout: Duration,
    pub check: fn(&str) -> Result<()>,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Template {
    pub name: String,
    pub parameters: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Speech {
    pub content: String,
    pub files: Vec<File>,
    pub to: Option<String>,
    pub via: Option<String>,
    pub fallback_address: Option<String>,
    pub subject: Option<String>,
    pub template: Option<Template>,
    pub deadline: Option<SystemTime>,
    pub is_marketing: bool,
}

pub struct Question {
    pub speech: Speech,
    pub choices: Vec<String>,
    pub timeout: Duration,
}

pub trait RunHost: Send + Sync {
    fn run_id(&self) -> &str;
    fn key(&self) -> Option<&str>;
    fn step<'a>(
        self: Arc<Self>,
        name: String,
        options: StepOptions,
        body: StepBody<'a>,
    ) -> BoxFuture<'a, Result<String>>;
    /// With no `wait`, the delivery is pending.
    fn say(
        self: Arc<Self>,
        name: String,
        speech: Speech,
        wait: Option<Duration>,
    ) -> BoxFuture<'static, Result<Delivery>>;
    fn sleep(self: Arc<Self>, name: String, until: Until) -> BoxFuture<'static, Result<()>>;
    fn signal(self: Arc<Self>, wait: SignalWait) -> BoxFuture<'static, Result<Option<String>>>;
    /// Gives the answer as plain text.
    fn ask(self: Arc<Self>, name: String, question: Question) -> BoxFuture<'static, Result<Option<String>>>;
    fn wake(self: Arc<Self>, name: String, data: String) -> BoxFuture<'static, Result<()>>;
    fn race<'a>(
        self: Arc<Self>,
        name: String,
        branches: Vec<BoxFuture<'a, Result<String>>>,
    ) -> BoxFuture<'a, Result<String>>;
    fn call(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>>;
    fn call_agent(self: Arc<Self>, name: String, request: AgentRequest)
    -> BoxFuture<'static, Result<String>>;
    fn subscribe(self: Arc<Self>, name: String, interest: Interest) -> BoxFuture<'static, Result<()>>;
    /// Gives the run's id.
    fn start(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>>;
    /// Fails the run, even if its code catches the error that this gives back.
    fn misfit(&self, cause: Error) -> Error;
}

pub struct HttpCall {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    pub takes_any_status: bool,
}

pub trait StepHost: Bindings + Submitter {
    fn idempotency_key(&self) -> &str;
    fn user_id(&self) -> Result<&str>;
    /// Gives the status and the body.
    fn http(&self, call: HttpCall) -> BoxFuture<'_, Result<(u16, Vec<u8>)>>;
    fn notify(&self, severity: Severity, message: String) -> Result<()>;
    fn signal_url(&self, signal: &str) -> Result<String>;
}
