//! Agents and tools that the configuration declares. The agent is called `desk`.

mod arguments;
mod http_tools;
mod mcp;
mod secrets;
mod services;
mod wiring;

use axum::Router;
use deskbell_sdk::*;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::support::*;

/// Somebody else's server, which a tool calls.
struct Outside {
    url: String,
    stop: CancellationToken,
    serving: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl Outside {
    async fn start(router: Router) -> Result<Self> {
        let (listener, stop) = (TcpListener::bind("127.0.0.1:0").await?, CancellationToken::new());
        let url = format!("http://{}", listener.local_addr()?);
        let serving = axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned());
        Ok(Self { url, stop, serving: tokio::spawn(serving.into_future()) })
    }

    async fn stop(self) -> Result<()> {
        self.stop.cancel();
        Ok(tokio::time::timeout(PATIENCE, self.serving).await???)
    }
}

fn desk_with(keys: &str) -> String {
    format!("[agents.desk]\ninstructions = 'Help.'\n{keys}\n")
}

/// Has the model make one call, and gives the result that it is told.
async fn result_of(rig: &Rig, tool: &str, arguments: Value) -> Result<String> {
    rig.model().calls(tool, arguments).says("Done.");
    assert_eq!(rig.ask("t", "Please.").await?, "Done.");
    Ok(rig.last_results().pop().ok_or("there is no result")?)
}

fn offered(rig: &Rig) -> Vec<String> {
    let request = rig.last_request();
    request["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|tool| text(&tool["function"]["name"]).into())
        .collect()
}

async fn approve(rig: &Rig, is_approved: bool) -> Result<()> {
    let approval = rig.list("/v1/approvals").await?.remove(0);
    rig.model().says("Decided.");
    let decision = rig
        .post(&format!("/v1/approvals/{}", text(&approval["id"])))
        .json(&json!({ "approve": is_approved }));
    assert!(decision.send().await?.status().is_success());
    rig.settle().await
}

async fn start_error(app: App, config: &str) -> String {
    Rig::with_config(app, config).await.err().unwrap_or_else(|| panic!("it starts with {config}")).to_string()
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
