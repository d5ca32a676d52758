//! The log as JSON.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::Value;

use crate::support::{KEY, Model, Site, assert_contains};

/// The log's line about a turn that failed with a user's words and a secret, and the whole log.
async fn failed_turn(settings: &str) -> (Value, String) {
    let model = Model::start().await;
    model.script.responds((StatusCode::UNAUTHORIZED, format!("No \"rash\" with {KEY}.")).into_response());
    let site =
        Site::new(&format!("{}log = 'debug'\ntelemetry.log_format = 'json'\n{settings}", model.settings()));
    let mut server = site.serve().await;
    let response = server
        .message("ana", "a rash")
        .header("x-request-id", "from-proxy.1")
        .send()
        .await
        .expect("an answer");
    assert_eq!(response.headers()["x-request-id"], "from-proxy.1");
    let problem: Value = response.json().await.expect("JSON");
    server.process.prints("a request was answered").await;

    let log = server.process.stderr();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect();
    let find = |message: &str| lines.iter().find(|line| line["message"] == message).expect(message).clone();
    let (failure, request) = (find("a turn failed"), find("a request was answered"));
    assert_eq!(
        [&failure["level"], &failure["request_id"], &failure["thread_id"]],
        ["warn", "from-proxy.1", "ana"]
    );
    assert_eq!(failure["turn_id"].as_str().expect("an id"), problem["turn_id"]);
    assert_eq!([&request["request_id"], &request["route"]], ["from-proxy.1", "/v1/agents/{agent}/chat"]);
    (failure, log)
}

#[tokio::test]
async fn lines_have_their_ids_and_no_users_words() {
    let (failure, log) = failed_turn("").await;
    assert_eq!(failure["kind"], "Model");
    assert!(!log.contains("rash"), "{log}");
}

#[tokio::test]
async fn content_is_logged_if_asked_for_but_no_secret() {
    let (failure, log) = failed_turn("telemetry.content = true").await;
    assert_contains(failure["detail"].as_str().unwrap(), "No \"rash\" with [redacted].");
    assert!(!log.contains(KEY), "{log}");
}

#[tokio::test]
async fn an_odd_request_id_is_replaced() {
    let site = Site::new("telemetry.log_format = 'json'");
    let server = site.serve().await;
    for odd in [String::new(), "a \"b\"".into(), "ana@example.org".into(), "x".repeat(129)] {
        let response = server.get("/no-such-route").header("x-request-id", odd).send().await.unwrap();
        assert!(response.headers()["x-request-id"].as_bytes().starts_with(b"request_"));
    }
}
