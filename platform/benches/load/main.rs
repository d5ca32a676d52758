//! Benchmarks, end to end: `cargo bench --bench load`, or one of them with `-- chat`, `-- runs` or `-- webhooks`.
//!
//! The server is this same program, started again with `serve`, on SQLite with every default.

mod chat;
mod model;
mod runs;
mod server;
mod webhooks;

use std::process::ExitCode;

use deskbell_sdk::Result;

fn main() -> Result<ExitCode> {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    match wanted.as_deref() {
        Some("serve") => return Ok(deskbell_platform::run(runs::app())),
        Some("chat") => runtime()?.block_on(chat::measure())?,
        Some("runs") => runtime()?.block_on(runs::measure())?,
        Some("webhooks") => runtime()?.block_on(webhooks::measure())?,
        Some(other) => {
            return Err(format!("there is no benchmark `{other}`; try `chat`, `runs` or `webhooks`").into());
        }
        None => runtime()?.block_on(async {
            chat::measure().await.and(runs::measure().await).and(webhooks::measure().await)
        })?,
    }
    Ok(ExitCode::SUCCESS)
}
