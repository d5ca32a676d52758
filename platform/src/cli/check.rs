//! `deskbell check`

use deskbell_sdk::{App, Result};
use tracing::level_filters::LevelFilter;

use super::screen::print;
use super::settings::Settings;
use crate::{server, telemetry};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print the runs that do not fit as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

/// Only reads, so it is safe beside the server that the new code is to replace.
pub(super) async fn check(app: App, Arguments { json, settings }: Arguments) -> Result<()> {
    let environment = settings.environment()?;
    let config = settings.config(&environment)?;
    // A panic in a workflow is reported with its run.
    telemetry::init(LevelFilter::OFF, server::redactor(&config, &environment));
    let runtime = server::inspector(app, &config, &environment).await?;
    let (mut misfits, spinner) =
        (Vec::new(), indicatif::ProgressBar::new_spinner().with_message("Replaying runs"));
    spinner.enable_steady_tick(std::time::Duration::from_millis(200));
    let checked = runtime.check_runs(|run, why| {
        if !json {
            spinner.suspend(|| print(&format!("{} ({}): {why}\n", run.id, run.workflow)));
        }
        misfits.push(serde_json::json!({ "id": run.id, "workflow": run.workflow, "message": why }));
    });
    let checked = checked.await;
    spinner.finish_and_clear();
    let count = checked.map_err(|error| format!("cannot read the runs: {error}"))?;
    if json {
        print(&format!("{:#}\n", serde_json::json!(misfits)));
    } else if misfits.is_empty() {
        print(&format!("All unfinished runs ({count}) fit this code.\n"));
    }
    match misfits.len() {
        0 => Ok(()),
        misfits => Err(format!("{misfits} of {count} unfinished runs no longer fit this code").into()),
    }
}
