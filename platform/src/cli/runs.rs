//! `deskbell runs`

use deskbell_sdk::{App, Result};
use serde_json::{Value, json};

use super::reach::Reach;
use super::screen::{Screen, print};
use super::table::{cell, print_table, rows};
use crate::client::Client;
use crate::server::Duty;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: Filter,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    reach: Reach,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List runs, oldest first (the default)
    #[command(after_help = "Example:\n  deskbell runs list --status failed --json")]
    List(Filter),
    /// Show a run and what it has recorded
    #[command(after_help = "Example:\n  deskbell runs show run_019b...")]
    Show(RunId),
    /// Carry a failed run, or a failed clean-up, on from the operation that failed
    #[command(after_help = "Example:\n  deskbell runs retry run_019b...")]
    Retry(RunId),
    /// Cancel a run, also one that has failed, and run its clean-up
    #[command(after_help = "Example:\n  deskbell runs cancel run_019b...")]
    Cancel(RunId),
}

#[derive(clap::Args, Default, PartialEq, serde::Serialize)]
struct Filter {
    /// Only runs with this status
    #[arg(long, value_parser = ["running", "parked", "done", "failed", "cancelled"])]
    status: Option<String>,
    /// Only runs of this workflow
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only runs in this thread
    #[arg(long = "thread", value_name = "ID")]
    thread_id: Option<String>,
}

#[derive(clap::Args)]
struct RunId {
    /// The run's id, from the list
    #[arg(value_parser = |id: &str| crate::runtime::check_thread_id(id).map(|()| id.to_owned()).map_err(|_| "not a run's id"))]
    id: String,
}

pub(super) async fn runs(app: App, arguments: Arguments) -> Result<()> {
    // Not left to clap, which would also refuse `--config` and `--json` before a command.
    let command = match arguments.command {
        None => Command::List(arguments.filter),
        Some(command) if arguments.filter == Filter::default() => command,
        Some(_) => {
            return Err("--status, --workflow and --thread go with `runs` alone, or after `runs list`".into());
        }
    };
    let makes_work = matches!(command, Command::Retry(_) | Command::Cancel(_));
    let (client, own_server) = arguments.reach.client(app, Duty::Answer).await?;
    let result = execute(&client, command, arguments.json).await;
    if let Some(server) = own_server {
        if makes_work && result.is_ok() {
            Screen::note(match server.runtime.store.is_shared() {
                true => {
                    "What is left of this run is done by any server that is running, or else by the next."
                }
                false => "No server is running. What is left of this run is done when one starts.",
            });
        }
        server.stop(std::future::pending()).await;
    }
    result
}

async fn execute(client: &Client, command: Command, as_json: bool) -> Result<()> {
    let request = match command {
        Command::List(filter) => return list(client, &filter, as_json).await,
        Command::Show(RunId { id }) => client.get(&format!("/v1/runs/{id}")),
        Command::Retry(RunId { id }) => client.post(&format!("/v1/runs/{id}/retry"), &json!({})),
        Command::Cancel(RunId { id }) => client.post(&format!("/v1/runs/{id}/cancel"), &json!({})),
    };
    let mut run: Value = client.send(request).await?.json().await?;
    let operations: Vec<Value> =
        client.list(&format!("/v1/runs/{}/operations", cell(&run["id"])), "").await?;
    if as_json {
        run["operations"] = operations.into();
        print(&format!("{run:#}\n"));
        return Ok(());
    }
    let fields = run.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    print_table(fields.map(|(name, value)| vec![name.clone(), cell(value)]).collect());
    if !operations.is_empty() {
        print("\n");
        print_table(rows(&operations, &["id", "kind", "status", "until", "error", "output"]));
    }
    Ok(())
}

async fn list(client: &Client, filter: &Filter, as_json: bool) -> Result<()> {
    let request = client.get("/v1/runs").query(filter).build()?;
    let runs: Vec<Value> =
        client.list(&format!("/v1/runs?{}", request.url().query().unwrap_or_default()), "").await?;
    match (as_json, runs.is_empty()) {
        (true, _) => print(&format!("{:#}\n", Value::from(runs))),
        (false, true) => Screen::note("There are no such runs."),
        (false, false) => {
            print_table(rows(&runs, &["id", "workflow", "status", "thread_id", "wake_at", "error"]))
        }
    }
    Ok(())
}
