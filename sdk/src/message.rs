use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// Who wrote a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The person who writes in.
    User,
    /// The agent, or a run that speaks in its thread.
    Assistant,
}

/// One message of a thread, as the user saw it.
///
/// A stored message also carries what only the model sees, such as the tool calls that led to it. So
/// messages can be filtered or trimmed before [`submit`](crate::Turn::submit) without parting a call from
/// its result.
#[derive(Clone)]
pub struct Message {
    pub(crate) role: Role,
    pub(crate) content: Arc<str>,
    pub(crate) detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl Message {
    /// A message from the user, to show to a model.
    pub fn user(content: impl Into<String>) -> Self {
        Self { role: Role::User, content: content.into().into(), detail: None }
    }

    /// A message from the assistant, to show to a model.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self { role: Role::Assistant, content: content.into().into(), detail: None }
    }

    /// Who wrote it.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Its text.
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
    pub(crate) text: Arc<str>,
}

impl Input {
    /// What the user wrote.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// An agent's answer. Returned from `execute`, it is saved on the thread and sent to the user.
#[derive(Clone, Debug)]
pub struct Reply {
    content: String,
}

impl Reply {
    /// An answer in your own words, with no model.
    pub fn new(content: impl Into<String>) -> Self {
        Self { content: content.into() }
    }

    /// Its text.
    pub fn content(&self) -> &str {
        &self.content
    }
}
