//! Agents that do other things than chat. They share nothing with the clinic.

mod article;
mod monitor;
mod triage;

use deskbell_sdk::App;

pub(crate) fn add_to(app: App) -> App {
    app.agent(monitor::monitor())
        .agent(triage::triage())
        .agent(triage::translator())
        .agent(article::researcher())
        .agent(article::writer())
        .workflow(article::article())
}
