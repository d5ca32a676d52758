//! The command line. Only here is the process's environment read.

mod authorize;
mod chat;
mod check;
mod conversation;
mod db;
mod doctor;
mod open_files;
mod reach;
mod runs;
mod screen;
mod serve;
mod settings;
mod signals;
mod simulate;
mod staff;
mod table;
mod usage;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use deskbell_sdk::{App, Result};

/// The agent that a command reaches unless it is given one: the first that was registered.
fn first_agent(app: &App) -> Option<String> {
    deskbell_sdk::internal::definition(app.clone()).agents.into_iter().next().map(|agent| agent.id)
}

/// What to tell whoever starts with no model.
const HOW_TO_ADD_A_MODEL: &str = "No model is configured. To add one, set a provider's key, such as OPENAI_API_KEY, \
                                  in the environment\nor in .env, or pass --model, such as --model ollama/llama3.2.";

/// Chat agents with durable workflows.
#[derive(Parser)]
#[command(name = "deskbell", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the agents over HTTP
    #[command(after_help = "Example:\n  deskbell serve --listen 0.0.0.0:8080 --model openai/gpt-4o-mini")]
    Serve(serve::Arguments),
    /// Talk to an agent in the terminal
    #[command(after_help = "Examples:\n  deskbell chat\n  deskbell chat --thread my-visit\n  \
                            DESKBELL_API_KEY=... deskbell chat --url https://desk.clinic.example")]
    Chat(chat::Arguments),
    /// Try an agent as if on WhatsApp or by email, with no account and no mail server
    #[command(
        after_help = "Examples:\n  deskbell simulate\n  deskbell simulate whatsapp.main --from +351912345678\n  deskbell simulate --from ana@example.org"
    )]
    Simulate(simulate::Arguments),
    /// Check each channel's credentials, mail servers and templates, and print its webhook's address
    #[command(after_help = "Example:\n  deskbell doctor --config /etc/deskbell.toml")]
    Doctor(settings::Settings),
    /// Obtain the OAuth refresh token of a Gmail or Microsoft 365 mailbox
    #[command(after_help = "Example:\n  deskbell authorize email.desk >> .env")]
    Authorize(authorize::Arguments),
    /// List, show, retry and cancel runs
    #[command(after_help = "Examples:\n  deskbell runs --status failed\n  deskbell runs retry run_019b...")]
    Runs(runs::Arguments),
    /// Show the tokens and the cost of model calls
    #[command(after_help = "Examples:\n  deskbell usage\n  deskbell usage --by user --from 2027-01-01")]
    Usage(usage::Arguments),
    /// List staff accounts, or let somebody who is locked out back in
    #[command(after_help = "Examples:\n  deskbell staff\n  deskbell staff link ana@clinic.example")]
    Staff(staff::Arguments),
    /// Replay every unfinished run against this code, with no effect, before a deploy
    #[command(
        after_help = "Example:\n  deskbell check --config /etc/deskbell.toml && systemctl restart deskbell"
    )]
    Check(settings::Settings),
    /// Move from SQLite to PostgreSQL
    #[command(subcommand)]
    Db(db::Command),
}

pub(crate) fn run(app: App) -> ExitCode {
    match execute(app, Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", screen::printable(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn execute(app: App, command: Command) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = match command {
        Command::Serve(arguments) => runtime.block_on(serve::serve(app, arguments)),
        Command::Chat(arguments) => runtime.block_on(chat::chat(app, arguments)),
        Command::Simulate(arguments) => runtime.block_on(simulate::simulate(app, arguments)),
        Command::Doctor(settings) => runtime.block_on(doctor::doctor(app, settings)),
        Command::Authorize(arguments) => runtime.block_on(authorize::authorize(arguments)),
        Command::Runs(arguments) => runtime.block_on(runs::runs(app, arguments)),
        Command::Usage(arguments) => runtime.block_on(usage::usage(app, arguments)),
        Command::Staff(arguments) => runtime.block_on(staff::staff(app, arguments)),
        Command::Check(settings) => runtime.block_on(check::check(app, settings)),
        Command::Db(command) => runtime.block_on(db::db(command)),
    };
    // An author's code may be blocking a thread, and its work has been handed back.
    runtime.shutdown_background();
    result
}
