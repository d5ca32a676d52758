//! Points in a turn at which your code can observe, change or refuse.
//!
//! A hook takes one of this module's types and gives it back, changed or not. Add it to one agent with
//! [`Agent::hook`](crate::Agent::hook), or to all with [`App::hook`](crate::App::hook). The app's run first before, and last after.
//!
//! ```
//! use deskbell_sdk::hooks::AfterTurn;
//! use deskbell_sdk::*;
//!
//! let app = App::new().hook(async |_: Turn, reply: AfterTurn| match reply.text.contains("mg") {
//!     true => Err(Error::refusal("Please ask the doctor about doses.")),
//!     false => Ok(reply),
//! });
//! ```
//!
//! A hook's [`Turn`] reads the state and cannot change it. Its `submit` offers no tools, and passes no hooks. Any error other than a
//! [refusal](crate::Error::refusal) stops the same thing, as a failure.

use std::sync::Arc;

use crate::internal::{self, Hook, HookFunction};
use crate::{Message, Result, Turn};

/// One of this module's types.
pub trait HookPoint: internal::Point {}

/// What has arrived, before `execute` sees it. Named messages do not come here.
///
/// A refusal is the reply, and no model ever sees the message. Nor does one if the turn is cancelled before its first tool call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BeforeTurn {
    /// The agent and its model see this, in later turns too. The stored message stays as it was written.
    pub text: String,
}

/// The reply, before it is stored. A refusal takes its place. With such a hook, no text is streamed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AfterTurn {
    /// Of a typed agent, it is JSON.
    pub text: String,
}

/// What `submit` was given, before each request to the model. A refusal is `submit`'s error.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BeforeModel {
    /// Changes count for this request only.
    pub instructions: Option<String>,
    /// Without the tool rounds that this `submit` has had so far.
    pub messages: Vec<Message>,
}

/// Each answer of the model, before its calls run. A refusal is `submit`'s error. With such a hook, no text is streamed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AfterModel {
    /// It may be empty if there are calls.
    pub text: String,
    /// The tool of each call, to read.
    pub tools: Vec<String>,
}

/// A tool call, before it runs or waits for approval. A refusal is its error result.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BeforeTool {
    /// To read.
    pub tool: String,
    /// A JSON object. A call that has been approved comes here once more, and can then only be refused.
    pub arguments: String,
}

/// A call's result, before it is recorded. A refusal takes its place, and undoes nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AfterTool {
    /// To read.
    pub tool: String,
    /// What the model is told.
    pub result: String,
    /// Whether it is told so as an error.
    pub is_error: bool,
}

/// A change to what the model is told besides instructions and messages, before it is made. A refusal leaves it out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BeforeContext {
    /// To read: a block's name, or `summary` for the text that takes the place of older messages.
    pub name: String,
    /// What the model is to be told.
    pub text: String,
}

/// The same, as the hooks before it have left it. It is the last chance to change or refuse it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AfterContext {
    /// To read.
    pub name: String,
    /// What the model is told.
    pub text: String,
}

macro_rules! points {
    ($is_after:literal: $($point:ty),*) => {$(
        impl HookPoint for $point {}
        impl internal::Point for $point {
            const IS_AFTER: bool = $is_after;
        }
    )*};
}

points!(false: BeforeTurn, BeforeModel, BeforeTool, BeforeContext);
points!(true: AfterTurn, AfterModel, AfterTool, AfterContext);

pub(crate) fn erase<P: HookPoint, F, Fut>(hook: F) -> Hook
where
    F: FnOnce(Turn, P) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<P>> + Send + 'static,
{
    let function: HookFunction<P> = internal::function(move |(host, point)| hook(Turn(host), point));
    Arc::new(function)
}
