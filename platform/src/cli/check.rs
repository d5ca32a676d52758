//! `deskbell check`

use deskbell_sdk::{App, Result};
use tracing::level_filters::LevelFilter;

use super::screen::print;
use super::settings::Settings;
use crate::{server, telemetry};

/// Only reads, so it is safe beside the server that the new code is to replace.
pub(super) async fn check(app: App, settings: Settings) -> Result<()> {
    let environment = settings.environment()?;
    let config = settings.config(&environment)?;
    // A panic in a workflow is reported with its run.
    telemetry::init(LevelFilter::OFF, server::redactor(&config, &environment));
    let runtime = server::inspector(app, &config, &environment).await?;
    let mut misfits = 0;
    let checked = runtime.check_runs(|run, why| {
        misfits += 1;
        print(&format!("{} ({}): {why}\n", run.id, run.workflow));
    });
    let count = checked.await.map_err(|error| format!("cannot read the runs: {error}"))?;
    if misfits > 0 {
        return Err(format!("{misfits} of {count} unfinished runs no longer fit this code").into());
    }
    print(&format!("All unfinished runs ({count}) fit this code.\n"));
    Ok(())
}
