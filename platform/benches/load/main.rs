//! Benchmarks, end to end. `cargo bench --bench load` prints the table of targets, and `-- NAME [SIZE]` runs another.
//!
//! The server is this same program, started again with `serve`, with every default. `docs/performance.md` has the methods.

mod chat;
mod cost;
mod inbox;
mod model;
mod nodes;
mod overload;
mod postgres;
mod runs;
mod server;
mod table;
mod thread;
mod webhooks;

use std::process::ExitCode;

use deskbell_sdk::Result;

/// As the `deskbell` binary has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NAMES: &str = "table [ROUNDS], runs, webhooks, thread [MESSAGES], inbox [THREADS], overload [SECONDS], nodes [SLOTS] or cost";

fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let name = arguments.next().unwrap_or_else(|| "table".into());
    if name == "serve" {
        return Ok(deskbell_platform::run(runs::app()));
    }
    let size = arguments.next().map(|size| size.parse()).transpose()?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    let measure = async {
        match name.as_str() {
            "table" => table::measure(size).await,
            "runs" => runs::measure().await,
            "webhooks" => webhooks::measure().await,
            "thread" => thread::measure(size).await,
            "inbox" => inbox::measure(size).await,
            "overload" => overload::measure(size).await,
            "nodes" => nodes::measure(size).await,
            "cost" => cost::measure().await,
            other => Err(format!("there is no benchmark `{other}`; try {NAMES}").into()),
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure)?;
    Ok(ExitCode::SUCCESS)
}

fn report(target: &str, is_met: bool) {
    println!("target {}: {target}", if is_met { "met" } else { "MISSED" });
}
