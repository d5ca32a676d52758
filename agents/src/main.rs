//! The example clinic: a front desk that books visits, reads documents and watches for emergencies.

mod examples;
mod health_chat;
mod menu;
mod run_key;
#[cfg(test)]
mod tests;
mod tools;

use std::process::ExitCode;

use deskbell_sdk::App;
use deskbell_workflows::{booking, red_flag, scan};

use crate::health_chat::health_chat;

/// With the system's, a busy server spends a sixth of its time allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    deskbell_platform::run(app())
}

fn app() -> App {
    // The first agent is the one that `chat` and `simulate` reach.
    let clinic = App::new().agent(health_chat()).workflow(booking()).workflow(red_flag()).workflow(scan());
    examples::add_to(clinic)
}
