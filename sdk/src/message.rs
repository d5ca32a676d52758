use std::any::Any;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Attachment, File, Result, json};

/// Who wrote a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The person who writes in.
    User,
    /// The agent, or a run that speaks in its thread.
    Assistant,
}

/// One message of a thread. An [`Input`] that the user did not write is among them too, in the user's role.
///
/// A stored message also carries what only the model sees, such as the tool calls that led to it. So
/// messages can be filtered or trimmed before [`submit`](crate::Turn::submit) without parting a call from
/// its result.
#[derive(Clone)]
pub struct Message {
    pub(crate) role: Role,
    pub(crate) content: Arc<str>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) files: Vec<File>,
    /// In its thread's log. Zero if it is not from there.
    pub(crate) number: i64,
    pub(crate) detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl Message {
    /// A message from the user, to show to a model.
    pub fn user(content: impl Into<String>) -> Self {
        crate::internal::message(Role::User, content.into().into(), None)
    }

    /// A message from the assistant, to show to a model.
    pub fn assistant(content: impl Into<String>) -> Self {
        crate::internal::message(Role::Assistant, content.into().into(), None)
    }

    /// Adds a file to a user's message. A model that cannot take it is told that it came.
    #[must_use]
    pub fn attach(mut self, file: File) -> Self {
        self.files.push(file);
        self
    }

    /// The files that it came with, but for any that were refused.
    pub fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }

    /// Who wrote it.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Its text, with the transcript of a voice note.
    pub fn content(&self) -> &str {
        &self.content
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").field("role", &self.role).field("content", &self.content).finish()
    }
}

/// What a turn was started by.
#[derive(Clone, Debug)]
pub struct Input {
    pub(crate) kind: InputKind,
    pub(crate) text: Arc<str>,
    pub(crate) data: Option<String>,
}

/// Where an [`Input`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InputKind {
    /// The user wrote.
    Message,
    /// A run [woke](crate::Run::wake) the agent. The data is what it handed over.
    Wake,
    /// An [approval](crate::Tool::approval) is over. The data has its `id`, `tool`, `arguments` and `outcome`
    /// (`approved`, `denied` or `expired`) and, if the call has run, its `result` and `is_error`.
    Approval,
    /// Nobody wrote: a notification, activity, a note or a comment [wakes](crate::Adding::wake) the agent, which may
    /// stay [silent](Reply::silent). The data is the line, as a string.
    Notification,
    /// A [named message](crate::Agent::on), an event that the thread [subscribes](crate::Turn::subscribe) to, or a stage of its
    /// [lifecycle](crate::Lifecycle). The text is its name.
    Named,
}

impl Input {
    /// Where it came from.
    pub fn kind(&self) -> InputKind {
        self.kind
    }

    /// What the user wrote or, of a wake or an approval, what the model is told.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The data that its [kind](InputKind) describes. A message has the `view` that came with it, or `null`.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T> {
        json::decode(self.data.as_deref().unwrap_or("null"), "the input's data")
    }
}

/// An agent's answer. Returned from `execute`, it is saved on the thread and sent to the user.
#[derive(Clone, Debug)]
pub struct Reply {
    content: String,
    pub(crate) files: Vec<File>,
}

impl Reply {
    /// An answer in your own words, with no model.
    pub fn new(content: impl Into<String>) -> Self {
        Self { content: content.into(), files: Vec::new() }
    }

    /// No answer at all, which only a turn that no message of the user's started may give. A model gives it as `[silent]`.
    pub fn silent() -> Self {
        Self::new(crate::internal::SILENCE)
    }

    /// Adds a file. A reply has at most 10.
    #[must_use]
    pub fn attach(mut self, file: File) -> Self {
        self.files.push(file);
        self
    }

    /// Its text.
    pub fn content(&self) -> &str {
        &self.content
    }
}
