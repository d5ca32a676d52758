//! The example clinic: a front desk that books visits.

mod health_chat;
mod menu;

use std::process::ExitCode;

use deskbell_sdk::App;
use deskbell_workflows::booking;

use crate::health_chat::health_chat;

fn main() -> ExitCode {
    let app = App::new().agent(health_chat()).workflow(booking());
    deskbell_platform::run(app)
}
