//! The interface between the SDK and the platform. It is not part of the API, and changes in any release.
//!
//! An app hands the platform [definitions](AppDefinition), and the platform hands each turn, tool call, run
//! and step a host. Values cross as JSON text.
#![allow(missing_docs)]

mod context;
mod definitions;
mod hosts;
mod links;

use std::any::Any;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

pub use context::*;
pub use definitions::*;
pub use hosts::*;
pub use links::*;

use crate::{App, Attachment, Env, Error, ErrorKind, File, Input, InputKind, Message, Reply, Role};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// What only the model sees of a message. Its type is the platform's.
pub type Detail = Arc<dyn Any + Send + Sync>;

/// The name under which an agent starts the workflow that it wraps.
pub const WRAPPED_START: &str = "deskbell.wrapped";

/// The workflow that calls [`App::on_erasure`]. No author's can have this name.
pub const ERASURE_WORKFLOW: &str = "deskbell:erasure";

pub fn definition(app: App) -> AppDefinition {
    app.0
}

pub fn env(values: BTreeMap<String, String>, timezone: &str) -> Env {
    Env { values: Arc::new(values), timezone: timezone.into() }
}

pub fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message.into())
}

pub fn input(kind: InputKind, text: Arc<str>, data: Option<String>) -> Input {
    Input { kind, text, data }
}

pub fn with_text(input: Input, text: &str) -> Input {
    Input { text: text.into(), ..input }
}

pub fn message(role: Role, content: Arc<str>, detail: Option<Detail>) -> Message {
    Message { role, content, attachments: Vec::new(), files: Vec::new(), number: 0, detail }
}

pub fn stored(message: Message, number: i64, attachments: Vec<Attachment>) -> Message {
    Message { number, attachments, ..message }
}

pub fn attachment(id: String, name: String, media_type: String) -> Attachment {
    Attachment { id, name, media_type }
}

pub fn number(message: &Message) -> i64 {
    message.number
}

/// No other named message can be called so.
pub fn lifecycle_name(stage: crate::Lifecycle) -> &'static str {
    match stage {
        crate::Lifecycle::Created => "thread.created",
        crate::Lifecycle::Suspended => "thread.suspended",
        crate::Lifecycle::Resumed => "thread.resumed",
        crate::Lifecycle::Terminated => "thread.terminated",
    }
}

pub fn reworded(reply: Reply, content: String) -> Reply {
    reply.files.into_iter().fold(Reply::new(content), Reply::attach)
}

/// Whether both are clones of one message.
pub fn is_same(one: &Message, other: &Message) -> bool {
    Arc::ptr_eq(&one.content, &other.content) && one.files.len() == other.files.len()
}

pub fn attached_files(message: &Message) -> &[File] {
    &message.files
}

pub fn files(reply: &Reply) -> &[File] {
    &reply.files
}

pub fn set_detail(message: &mut Message, detail: Detail) {
    message.detail = Some(detail);
}

pub fn detail(message: &Message) -> Option<&Detail> {
    message.detail.as_ref()
}
