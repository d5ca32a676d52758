//! Benchmarks, end to end: `cargo bench --bench load`, or one of them with `-- chat`, `-- runs`, `-- webhooks`,
//! `-- thread [MESSAGES]` or `-- inbox [THREADS]`. `-- overload [SECONDS]`, `-- nodes [SLOTS]` and `-- cost` run only when they are named.
//!
//! The server is this same program, started again with `serve`, on SQLite with every default. The last two need the
//! PostgreSQL at `DESKBELL_TEST_DATABASE`, and `overload` uses it if it is set.

mod chat;
mod cost;
mod inbox;
mod model;
mod nodes;
mod overload;
mod postgres;
mod runs;
mod server;
mod thread;
mod webhooks;

use std::process::ExitCode;

use deskbell_sdk::Result;

const MODES: [&str; 5] = ["chat", "runs", "webhooks", "thread", "inbox"];

fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let modes = match arguments.next() {
        Some(mode) if mode == "serve" => return Ok(deskbell_platform::run(runs::app())),
        Some(mode) => vec![mode],
        None => MODES.map(String::from).into(),
    };
    let size = arguments.next().map(|size| size.parse()).transpose()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for mode in modes {
        match mode.as_str() {
            "chat" => runtime.block_on(chat::measure())?,
            "runs" => runtime.block_on(runs::measure())?,
            "webhooks" => runtime.block_on(webhooks::measure())?,
            "thread" => runtime.block_on(thread::measure(size))?,
            "inbox" => runtime.block_on(inbox::measure(size))?,
            "overload" => runtime.block_on(overload::measure(size))?,
            "nodes" => runtime.block_on(nodes::measure(size))?,
            "cost" => runtime.block_on(cost::measure())?,
            other => {
                return Err(format!(
                    "there is no benchmark `{other}`; try {}, overload, nodes or cost",
                    MODES.join(", ")
                )
                .into());
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn report(target: &str, is_met: bool) {
    println!("target {}: {target}", if is_met { "met" } else { "MISSED" });
}
