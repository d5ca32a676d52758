//! Write chat agents, their tools, and the durable workflows that those tools start.
//!
//! An agent answers now: its `execute` function runs once for each message, over the stored thread.
//! A workflow can wait: it survives restarts, and can speak in the thread days later.
//!
//! ```
//! use std::time::Duration;
//! use deskbell_sdk::*;
//!
//! async fn execute(turn: Turn) -> Result<Reply> {
//!     turn.submit(turn.messages()).instructions("You set reminders.").await
//! }
//!
//! #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
//! struct Reminder {
//!     minutes: u32,
//!     text: String,
//! }
//!
//! fn remind_me() -> Tool {
//!     define_tool("remind_me", "Set a reminder.", async |call: ToolCall, what: Reminder| {
//!         call.start(reminder(), what).await?;
//!         Ok("The reminder is set.")
//!     })
//! }
//!
//! fn reminder() -> Workflow<Reminder> {
//!     workflow("reminder", async |run: Run, what: Reminder| {
//!         run.sleep("wait", Duration::from_secs(60) * what.minutes).await?;
//!         run.say("remind", what.text).await
//!     })
//! }
//!
//! let app = App::new().agent(chat_agent("reminders", execute).tools([remind_me()])).workflow(reminder());
//! ```
//!
//! `deskbell_platform::run(app)` turns the [`App`] into a program.

mod agent;
mod app;
mod block;
mod context;
mod env;
mod erasure;
mod error;
mod file;
pub mod hooks;
mod http;
#[doc(hidden)]
pub mod internal;
mod json;
mod linking;
pub mod lookups;
mod message;
mod model;
mod named;
mod operation;
mod race;
mod records;
mod run;
mod say;
mod signal;
mod skill;
mod start;
mod step;
mod submit;
mod tool;
mod turn;
mod typed;
mod workflow;

pub use agent::{Agent, chat_agent};
pub use app::App;
pub use block::{Block, block};
pub use context::{Adding, BlockState, Context, Subject, person_tool};
pub use env::Env;
pub use erasure::ErasedUser;
pub use error::{Error, ErrorKind, Permanent, Result};
pub use file::{Attachment, File};
pub use http::{HttpRequest, HttpResponse};
pub use linking::link_tools;
pub use message::{Input, InputKind, Message, Reply, Role};
pub use model::{Capability, Usage, UsageOf, UsageTotal};
pub use named::{Lifecycle, Sending};
pub use race::Race;
pub use records::{ReadRecords, Records};
pub use run::Run;
pub use say::{Ask, Delivery, Say};
pub use signal::Signal;
pub use skill::Skill;
pub use start::{RunHandle, Start};
pub use step::{RunStep, Severity, Step};
pub use submit::Submit;
pub use tool::{Approver, Tool, ToolCall, define_tool};
pub use turn::Turn;
pub use typed::{declared_agent, typed_agent, workflow_agent};
pub use workflow::{Workflow, workflow};
