//! The Deskbell server. [`run`] turns an app, written with `deskbell_sdk`, into a program, and [`testing`]
//! tests one.

// Temporal's macros name `futures`, of which they need only this part.
#[cfg(feature = "temporal")]
extern crate futures_util as futures;

mod api;
mod auth;
mod channels;
mod cli;
mod client;
mod clock;
mod config;
mod console;
#[cfg(test)]
mod contract;
mod models;
mod outbound;
mod runtime;
mod server;
mod simulator;
mod store;
mod telemetry;
#[cfg(feature = "temporal")]
mod temporal;
pub mod testing;
mod tools;
mod usage;

/// Runs the command line for `app`, with `serve`, `chat` and all the other commands of `deskbell`.
///
/// ```no_run
/// use deskbell_sdk::*;
///
/// fn main() -> std::process::ExitCode {
///     let echo = chat_agent("echo", async |turn: Turn| Ok(Reply::new(turn.input().text())));
///     deskbell_platform::run(App::new().agent(echo))
/// }
/// ```
pub fn run(app: deskbell_sdk::App) -> std::process::ExitCode {
    cli::run(app)
}

/// The manual's examples are compiled and run with this crate's own.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/tutorial.md")]
#[doc = include_str!("../../docs/operating.md")]
#[doc = include_str!("../../docs/agents.md")]
#[doc = include_str!("../../docs/instances.md")]
#[doc = include_str!("../../docs/typed-agents.md")]
#[doc = include_str!("../../docs/context.md")]
#[doc = include_str!("../../docs/linking.md")]
#[doc = include_str!("../../docs/hooks.md")]
#[doc = include_str!("../../docs/without-rust.md")]
#[doc = include_str!("../../docs/skills.md")]
#[doc = include_str!("../../docs/snapshots.md")]
#[doc = include_str!("../../docs/workflows.md")]
#[doc = include_str!("../../docs/models.md")]
#[doc = include_str!("../../docs/whatsapp.md")]
#[doc = include_str!("../../docs/email.md")]
struct Manual;
