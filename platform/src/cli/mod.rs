//! The command line. Only here is the process's environment read.

mod authorize;
mod backup;
mod chat;
mod check;
mod conversation;
mod db;
mod doctor;
mod init;
mod new;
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

use clap::{CommandFactory, Parser, Subcommand};
use deskbell_sdk::{App, Result};

/// In order. Unless it is given another, a command reaches the first of them that is served.
fn registered_agents(app: &App) -> Vec<String> {
    deskbell_sdk::internal::definition(app.clone()).agents.into_iter().map(|agent| agent.id).collect()
}

/// What to tell whoever starts with no model.
const HOW_TO_ADD_A_MODEL: &str = "No model is configured. To add one, set a provider's key, such as OPENAI_API_KEY, \
                                  in the environment\nor in .env, or pass --model, such as --model ollama/llama3.2.";

const OVERVIEW: &str = "Examples:\n  deskbell init && deskbell chat    an agent with no Rust\n  \
                        deskbell new my-desk              a Rust project\n\n\
                        Exit codes: 0 if all went well, 1 if the command failed or found a fault, 2 if it was mistyped.";

/// Chat agents with durable workflows.
#[derive(Parser)]
#[command(name = "deskbell", version, after_help = OVERVIEW)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a Rust project with an agent, a tool, a workflow and a test
    #[command(after_help = "Example:\n  deskbell new my-desk && cd my-desk && cargo test")]
    New(new::Arguments),
    /// Write a deskbell.toml that declares an agent
    #[command(after_help = "Example:\n  deskbell init && deskbell chat --model ollama/llama3.2")]
    Init,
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
    Doctor(doctor::Arguments),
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
    Check(check::Arguments),
    /// Copy a SQLite installation into one file, also while it serves
    #[command(
        after_help = "Example:\n  deskbell backup /backups/desk-$(date +%F).db --config /etc/deskbell.toml"
    )]
    Backup(backup::Arguments),
    /// Check a backup, and unpack it into an unused data folder
    #[command(
        after_help = "Example:\n  mv .deskbell .deskbell.old && deskbell restore /backups/desk-2027-01-04.db"
    )]
    Restore(backup::Arguments),
    /// Move from SQLite to PostgreSQL
    #[command(subcommand, after_help = "Example:\n  deskbell db copy")]
    Db(db::Command),
    /// Print a shell's script for completing commands
    #[command(
        after_help = "Example:\n  deskbell completions bash > ~/.local/share/bash-completion/completions/deskbell"
    )]
    Completions { shell: clap_complete::Shell },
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
        Command::Doctor(arguments) => runtime.block_on(doctor::doctor(app, arguments)),
        Command::Authorize(arguments) => runtime.block_on(authorize::authorize(arguments)),
        Command::Runs(arguments) => runtime.block_on(runs::runs(app, arguments)),
        Command::Usage(arguments) => runtime.block_on(usage::usage(app, arguments)),
        Command::Staff(arguments) => runtime.block_on(staff::staff(app, arguments)),
        Command::Check(arguments) => runtime.block_on(check::check(app, arguments)),
        Command::Backup(arguments) => runtime.block_on(backup::back_up(arguments)),
        Command::Restore(arguments) => runtime.block_on(backup::restore(arguments)),
        Command::New(arguments) => new::new(arguments),
        Command::Init => init::init(),
        Command::Completions { shell } => print_completions(shell),
        Command::Db(command) => runtime.block_on(db::db(command)),
    };
    // An author's code may be blocking a thread, and its work has been handed back.
    runtime.shutdown_background();
    result
}

/// As it was started, which may be the name of an author's own.
fn program_name() -> String {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    program.file_stem().and_then(|name| name.to_str()).unwrap_or("deskbell").to_owned()
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), program_name(), &mut script);
    screen::print(&String::from_utf8(script)?);
    Ok(())
}
