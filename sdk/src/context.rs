use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::internal::{self, Addition, Bindings, BoxFuture, Recipient, Scope};
use crate::{Records, Result, Severity, Tool, ToolCall, define_tool, json};

/// What a thread's agent is told besides its instructions and messages. See [`Turn::context`](crate::Turn::context).
///
/// What is added is told from the next turn on. A turn or a tool adds it once and at once; a step, when it has succeeded.
///
/// ```
/// # use deskbell_sdk::*;
/// async fn dispatch(step: Step, order: &str) -> Result<()> {
///     step.context().hold(Subject::Record(format!("order/{order}")), "it is on its way").await?;
///     step.context().activity(format!("Order {order} has left the warehouse.")).wake().await
/// }
/// ```
#[derive(Clone)]
pub struct Context(pub(crate) Arc<dyn Bindings>);

/// Something that a thread can [hold](Context::hold). It displays as HTTP and the model name it, such as `record:order/7`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// A run within the user's reach, by its id. A thread holds its own until they end.
    Run(String),
    /// One of the app's records, by its key.
    Record(String),
    /// Something in the user's memory, by its key.
    Memory(String),
    /// Anything else, by the app's own name for it.
    Reference(String),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(id) => write!(f, "run:{id}"),
            Self::Record(key) => write!(f, "record:{key}"),
            Self::Memory(key) => write!(f, "memory:{key}"),
            Self::Reference(name) => write!(f, "reference:{name}"),
        }
    }
}

/// The state of a [`Block`](crate::Block), from [`Context::block`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockState<T> {
    /// What was stored.
    pub value: T,
    /// Who stored it: `tool ` and a tool's name, or `agent ` and the agent's id.
    pub author: String,
}

impl Context {
    /// Adds a line to the `activity` block.
    pub fn activity(&self, line: impl Into<String>) -> Adding {
        Adding { context: self.clone(), line: line.into(), is_notification: false, wakes: false }
    }

    /// Adds a line to the `notifications` block. Unlike activity, it waits until there is room to tell it.
    pub fn notify(&self, line: impl Into<String>) -> Adding {
        Adding { is_notification: true, ..self.activity(line) }
    }

    /// Sends the user a message of which no model is told.
    pub async fn notify_user(&self, line: impl Into<String>) -> Result<()> {
        self.0.add(Addition::Notification { line: line.into(), to: Recipient::User, wakes: false }).await
    }

    /// Gives staff a notice of which no model is told.
    pub async fn notify_staff(&self, severity: Severity, message: impl Into<String>) -> Result<()> {
        self.0.add(Addition::Notice { severity, message: message.into() }).await
    }

    /// Adds a private note, for staff and the agent. One that has `@agent`, or `@` and the agent's id, wakes it.
    pub async fn note(&self, text: impl Into<String>) -> Result<()> {
        self.0.add(Addition::Note { text: text.into() }).await
    }

    /// Alerts staff that the thread needs a person. The agent goes on answering until one takes it over. Outside opening
    /// hours, or if nobody comes, the user is told.
    pub async fn ask_for_person(&self, reason: impl Into<String>) -> Result<()> {
        self.0.add(Addition::Person { reason: reason.into(), is_users_wish: false }).await
    }

    /// Lists `subject` in the `holding` block, where it is marked when somebody else changes it or comments. A thread
    /// holds at most 100.
    pub async fn hold(&self, subject: Subject, why: impl Into<String>) -> Result<()> {
        self.0.add(Addition::Holding { subject: subject.to_string(), why: Some(why.into()) }).await
    }

    /// Ends that.
    pub async fn release(&self, subject: Subject) -> Result<()> {
        self.0.add(Addition::Holding { subject: subject.to_string(), why: None }).await
    }

    /// Keeps `text` in the `pinned` block, in the place of any under this `name`. A thread has at most 20.
    pub async fn pin(&self, name: impl Into<String>, text: impl Into<String>) -> Result<()> {
        self.0.add(Addition::Pin { name: name.into(), text: Some(text.into()) }).await
    }

    /// Ends that.
    pub async fn unpin(&self, name: impl Into<String>) -> Result<()> {
        self.0.add(Addition::Pin { name: name.into(), text: None }).await
    }

    /// The state of the [block](crate::block) called `name`. It is part of the thread's state, so a step cannot reach it.
    pub async fn block<T: DeserializeOwned>(&self, name: &str) -> Result<Option<BlockState<T>>> {
        self.state().get(&internal::block_key(name)).await
    }

    /// Replaces that, and starts the block's [lifetime](crate::Block::lifetime) again.
    pub async fn set_block<T: Serialize + Sync + ?Sized>(&self, name: &str, value: &T) -> Result<()> {
        let state = json::encode(&BlockState { value, author: self.0.author() })?;
        self.0.write(Scope::Thread, internal::block_key(name), Some(state)).await
    }

    fn state(&self) -> Records {
        Records::new(self.0.clone(), Scope::Thread)
    }
}

/// The tool `ask_for_person`, by which a model [asks for one](Context::ask_for_person).
pub fn person_tool() -> Tool {
    #[derive(Deserialize, schemars::JsonSchema)]
    struct Request {
        /// For staff, in one line.
        reason: String,
    }
    let description = "Ask a member of staff to join, if the user wants a person or you cannot help.";
    define_tool("ask_for_person", description, async |call: ToolCall, Request { reason }| {
        call.context().ask_for_person(reason).await?;
        Ok("Staff have been asked. Promise no time: if they are away, a separate message says so.")
    })
}

/// A line about to be added, from [`Context::activity`] or [`Context::notify`].
#[must_use = "nothing is added until this is awaited"]
pub struct Adding {
    context: Context,
    line: String,
    is_notification: bool,
    wakes: bool,
}

impl Adding {
    /// Has it start [a turn](crate::InputKind::Notification) of its own.
    pub fn wake(self) -> Self {
        Self { wakes: true, ..self }
    }
}

impl IntoFuture for Adding {
    type Output = Result<()>;
    type IntoFuture = BoxFuture<'static, Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { context, line, is_notification, wakes } = self;
        let addition = match is_notification {
            true => Addition::Notification { line, to: Recipient::Agent, wakes },
            false => Addition::Activity { line, about: None, wakes },
        };
        Box::pin(async move { context.0.add(addition).await })
    }
}
