//! Built-in tools by which a model looks beyond its thread. An agent has those that it [lists](crate::Agent::tools).
//!
//! They reach only the data of the thread's user, unless the agent is [for staff only](crate::Agent::staff_only).
//!
//! ```
//! # use deskbell_sdk::*;
//! let execute = async |turn: Turn| turn.submit(turn.messages()).await;
//! let desk = chat_agent("desk", execute).tools([lookups::list_threads(), lookups::read_thread()]);
//! ```

use schemars::JsonSchema;
use serde::Deserialize;

use crate::internal::LookUp;
use crate::{Tool, ToolCall, define_tool};

#[derive(Deserialize, JsonSchema)]
struct Whose {
    /// Leave it out, unless you work for staff.
    user_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct WhichThread {
    /// From list_threads.
    thread_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct WhichRecord {
    /// `record:` or `memory:`, and the key.
    subject: String,
    /// Leave it out, unless you work for staff.
    user_id: Option<String>,
}

/// The view as it is now, which a page may have changed since the turn began.
pub fn current_view() -> Tool {
    define_tool(
        "current_view",
        "See what the user is looking at right now.",
        async |call: ToolCall, (): ()| call.0.look_up(LookUp::View).await,
    )
}

/// The 20 newest other threads, with their status and state.
pub fn list_threads() -> Tool {
    let description = "List the user's other conversations, with their state.";
    define_tool("list_threads", description, async |call: ToolCall, Whose { user_id }| {
        call.0.look_up(LookUp::Threads { user_id }).await
    })
}

/// The last 20 messages of one thread.
pub fn read_thread() -> Tool {
    let description = "Read the end of another conversation.";
    define_tool("read_thread", description, async |call: ToolCall, WhichThread { thread_id }| {
        call.0.look_up(LookUp::Log { thread_id }).await
    })
}

/// The last 20 changes to and comments on something in the user's memory, or a record that the thread holds.
pub fn record_history() -> Tool {
    let description = "See who changed or commented on a record, and why.";
    define_tool("record_history", description, async |call: ToolCall, WhichRecord { subject, user_id }| {
        call.0.look_up(LookUp::Revisions { subject, user_id }).await
    })
}
