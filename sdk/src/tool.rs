use std::sync::Arc;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{CallHost, Scope, ToolDefinition};
use crate::{
    Attachment, Capability, Env, File, ReadRecords, Records, Result, RunHandle, Start, UsageOf, UsageTotal,
    Workflow, json,
};
use crate::{Sending, named};

/// A typed function that the model may call, made by [`define_tool`].
#[derive(Clone)]
#[must_use]
pub struct Tool(pub(crate) ToolDefinition);

/// A tool whose arguments are the struct `A`, or `()` for none. The doc comments of `A`'s fields reach the
/// model. The `name` is 1 to 64 letters, digits, `-` and `_`.
///
/// A string result goes to the model as it is, and anything else as JSON. Invalid arguments, an error, a
/// panic or a time-out go back to the model as an error result.
///
/// ```
/// # use deskbell_sdk::*;
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Order {
///     /// The number on the receipt.
///     number: u32,
/// }
///
/// let tool = define_tool("order_status", "Look up an order.", async |_: ToolCall, order: Order| {
///     Ok(format!("Order {} has shipped.", order.number))
/// });
/// ```
pub fn define_tool<A, R, F, Fut>(name: impl Into<String>, description: impl Into<String>, function: F) -> Tool
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
    R: Serialize,
    F: FnOnce(ToolCall, A) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<R>> + Send + 'static,
{
    let mut parameters = json::schema::<A>();
    // Providers take only objects that list their properties, so `()` is offered as an empty one.
    let takes_nothing = parameters["type"] == "null";
    if takes_nothing {
        parameters["type"] = "object".into();
    }
    if parameters["properties"].is_null() {
        parameters["properties"] = serde_json::json!({});
    }
    let decode = move |arguments: &str| {
        json::decode::<A>(if takes_nothing { "null" } else { arguments }, "an argument")
    };
    Tool(ToolDefinition {
        name: name.into(),
        description: description.into(),
        parameters,
        timeout: None,
        approval: None,
        check_arguments: Arc::new(move |arguments| decode(arguments).map(drop)),
        call: Arc::new(move |host, arguments| {
            let function = function.clone();
            Box::pin(async move {
                let arguments = decode(&arguments)?;
                let result = json::encode(&function(ToolCall(host), arguments).await?)?;
                Ok(serde_json::from_str::<String>(&result).unwrap_or(result))
            })
        }),
    })
}

impl Tool {
    /// How long one call may take, instead of the configuration's `limits.tool_time`.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = Some(timeout);
        self
    }

    /// Holds each call, with its arguments frozen, until `approver` decides or `expiry` has passed.
    ///
    /// The model is told that the call waits, and the thread goes on. The outcome, with the call's result if
    /// it was approved, comes back to the agent as [a turn](crate::InputKind::Approval).
    pub fn approval(mut self, approver: Approver, expiry: Duration) -> Self {
        self.0.approval = Some((approver, expiry));
        self
    }
}

/// Who decides whether a tool call may run. See [`Tool::approval`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Approver {
    /// The thread's user, who is asked in the thread.
    User,
    /// Staff, who get a notice.
    Staff,
}

/// One call of a tool. See [`define_tool`].
#[derive(Clone)]
pub struct ToolCall(pub(crate) Arc<dyn CallHost>);

impl ToolCall {
    /// A key for outside services. A call that a crash interrupted runs again with the same key.
    pub fn idempotency_key(&self) -> &str {
        self.0.idempotency_key()
    }

    /// The id of the turn that made the call.
    pub fn turn_id(&self) -> &str {
        self.0.turn_id()
    }

    /// The thread's id.
    pub fn thread_id(&self) -> &str {
        self.0.thread_id()
    }

    /// The id of the thread's user.
    pub fn user_id(&self) -> &str {
        self.0.user_id()
    }

    /// The user's [address](crate::Turn::address) on the thread's channel.
    pub fn address(&self) -> Option<&str> {
        self.0.address()
    }

    /// The time, by the clock that tests can set.
    pub fn now(&self) -> SystemTime {
        self.0.now()
    }

    /// The configuration's variables and secrets.
    pub fn env(&self) -> &Env {
        &self.0.ambient().env
    }

    /// The resource of this type, from [`App::resource`](crate::App::resource).
    pub fn resource<T: 'static>(&self) -> Result<&T> {
        self.0.ambient().resource()
    }

    /// The thread's state. Changes are stored with the call's result.
    ///
    /// Parallel calls take turns at it: from its first use until the call ends, the others wait for it.
    pub fn state(&self) -> Records {
        Records::new(self.0.clone(), Scope::Thread)
    }

    /// What the agent is told besides instructions and messages.
    pub fn context(&self) -> crate::Context {
        crate::Context(self.0.clone())
    }

    /// The app's records, which steps write.
    pub fn records(&self) -> ReadRecords {
        ReadRecords::new(self.0.clone(), Scope::App)
    }

    /// The memory of the thread's user, which spans their threads. Steps write it.
    pub fn user(&self) -> ReadRecords {
        ReadRecords::new(self.0.clone(), Scope::User)
    }

    /// Whether the configuration has this alias, and it lists this capability or lists none.
    pub fn model_can(&self, alias: &str, capability: Capability) -> bool {
        self.0.model_can(alias, capability)
    }

    /// Reads a file of one of this user's threads.
    pub async fn open(&self, attachment: &Attachment) -> Result<File> {
        self.0.open(attachment.id.clone()).await
    }

    /// Adds up what model calls have used.
    pub fn usage(&self, of: UsageOf) -> UsageTotal {
        UsageTotal::new(self.0.clone(), of)
    }

    /// The files that the user has sent, among the turn's [messages](crate::Turn::messages), oldest first.
    pub fn attachments(&self) -> Vec<Attachment> {
        self.0.attachments()
    }

    /// Adds an event to the log, at once, for whoever follows it. Its `name` is 1 to 64 letters, digits, `-` and `_`. A call that runs again does not publish it again.
    pub async fn publish<T: Serialize + Sync + ?Sized>(&self, name: &str, data: &T) -> Result<()> {
        self.0.publish(name.to_owned(), json::encode(data)?).await
    }

    /// Sends a [named message](crate::Agent::on), once, to a thread of `agent`. An unknown `thread_id` starts one.
    pub fn send<T: Serialize + ?Sized>(&self, agent: &str, thread_id: &str, name: &str, data: &T) -> Sending {
        Sending::new(self.0.clone(), agent, thread_id, name, data)
    }

    /// Calls one of the agent's [children](crate::Agent::agents), once, and waits up to `limits.call_time` for its output, within
    /// the tool's own [time-out](Tool::timeout). An untyped agent takes and gives a string.
    pub fn call_agent<O: DeserializeOwned>(
        &self,
        agent: &str,
        input: &(impl Serialize + ?Sized),
    ) -> impl Future<Output = Result<O>> + Send {
        let request = named::call(agent, input);
        async { json::decode(&self.0.call_agent(request?).await?, "the agent's output") }
    }

    /// Starts a run of `workflow` in this thread, once, even if a crash makes the call run again. What the
    /// run says follows this turn's reply.
    pub fn start<I: Serialize, O: 'static>(&self, workflow: Workflow<I, O>, input: I) -> Start<O> {
        let host = self.0.clone();
        Start::new(self.0.clone(), &workflow, &input, move |request| host.start_unnamed(request))
    }

    /// The run of `workflow` that has this [key](Start::key) or else this id, unless it is another user's.
    pub fn find_run<I, O>(
        &self,
        workflow: Workflow<I, O>,
        key: impl Into<String>,
    ) -> impl Future<Output = Result<Option<RunHandle<O>>>> + Send {
        RunHandle::find(self.0.clone(), workflow.definition.name, key.into())
    }
}
