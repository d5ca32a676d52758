//! What is added to a thread's context, and looked up beyond it.

use std::sync::Arc;

use super::{Function, ToolDefinition, TurnHost};
use crate::{Block, Severity, Subject, lookups};

/// The reply that says nothing.
pub const SILENCE: &str = "[silent]";

#[derive(Clone)]
pub struct BlockDefinition {
    pub name: String,
    pub render: Function<Arc<dyn TurnHost>, String>,
    pub tools: Vec<ToolDefinition>,
    pub lifetime: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Recipient {
    #[default]
    Agent,
    User,
    Staff,
}

#[derive(Clone, serde::Serialize)]
pub enum Addition {
    Activity {
        line: String,
        about: Option<String>,
        wakes: bool,
    },
    Notification {
        line: String,
        to: Recipient,
        wakes: bool,
    },
    Notice {
        severity: Severity,
        message: String,
    },
    Note {
        text: String,
    },
    /// With no `why`, it is released.
    Holding {
        subject: String,
        why: Option<String>,
    },
    Pin {
        name: String,
        text: Option<String>,
    },
    View(serde_json::Value),
    Person {
        reason: String,
        is_users_wish: bool,
    },
}

pub enum LookUp {
    View,
    Threads { user_id: Option<String> },
    Log { thread_id: String },
    Revisions { subject: String, user_id: Option<String> },
}

/// Of a block's state, in its thread's.
pub fn block_key(name: &str) -> String {
    format!("block/{name}")
}

/// The reverse of its `Display`.
pub fn subject(text: &str) -> Option<Subject> {
    let (kind, name) = text.split_once(':')?;
    let kind = match kind {
        "run" => Subject::Run,
        "record" => Subject::Record,
        "memory" => Subject::Memory,
        "reference" => Subject::Reference,
        _ => return None,
    };
    Some(kind(name.to_owned()))
}

/// Those that the configuration can name.
pub fn built_in_blocks() -> [BlockDefinition; 2] {
    [Block::notes().0, Block::tasks().0]
}

pub fn built_in_tools() -> [ToolDefinition; 5] {
    [
        crate::person_tool().0,
        lookups::current_view().0,
        lookups::list_threads().0,
        lookups::read_thread().0,
        lookups::record_history().0,
    ]
}
