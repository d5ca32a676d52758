//! Each example, killed in the middle of its work.

use jiff::Timestamp;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::*;

async fn body(request: RequestBuilder) -> Value {
    request.send().await.expect("an answer").json().await.expect("JSON")
}

/// Gives the path of the turn, as soon as the request is accepted.
async fn begin(request: RequestBuilder) -> String {
    let accepted = body(request.header("prefer", "respond-async")).await;
    format!("/v1/turns/{}", accepted["turn_id"].as_str().unwrap_or_else(|| panic!("{accepted}")))
}

/// The turn or the run at `path`, once it is done.
async fn finished(server: &Server, path: &str) -> Value {
    wait_for(path, async || {
        let work = body(server.get(path)).await;
        assert_ne!(work["status"], "failed", "{work}");
        Some(work).filter(|work| work["status"] == "done")
    })
    .await
}

#[tokio::test]
async fn the_monitor_counts_and_reports_each_reading_once() {
    let site = Site::new("");
    let mut server = site.serve().await;
    body(server.post("/v1/agents/monitor/threads", &json!({ "thread_id": "fridge" }))).await;
    let send =
        |name, data| server.post("/v1/threads/fridge/messages", &json!({ "name": name, "data": data }));
    assert_eq!(body(send("configure", json!({ "lowest": 9, "highest": 0 }))).await["code"], "turn_refused");
    body(send("configure", json!({ "lowest": 0, "highest": 8 }))).await;
    let turn = begin(send("check", (0..1000).map(|number| number % 10).collect())).await;
    let (progress, alarms) =
        ("/v1/threads/fridge/events?name=progress", "/v1/threads/fridge/events?name=alarm");
    wait_until("progress", async || !server.list(progress).await.is_empty()).await;

    server.process.kill();
    let killed_at = Timestamp::now();
    let server = site.serve().await;

    assert_eq!(finished(&server, &turn).await["output"], json!({ "readings": 1000, "alarms": 100 }));
    let events = server.list(progress).await;
    assert!(events.iter().map(|event| &event["data"]["done"]).cloned().eq((1..=1000).map(Value::from)));
    let ended_at: Timestamp = events[999]["timestamp"].as_str().unwrap().parse().unwrap();
    assert!(ended_at > killed_at, "it had finished before it was killed");
    assert_eq!(server.list(alarms).await.len(), 100);
    let question = json!({ "thread_id": "fridge", "message": "How is it?" });
    let answer = body(server.post("/v1/agents/monitor/chat", &question)).await;
    assert_eq!(answer["reply"]["content"], "Readings: 1000. Out of range: 100.");
}

#[tokio::test]
async fn triage_takes_up_with_the_child_that_it_had_called() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let mut server = site.serve().await;
    model.hold(Hold::Everything);
    model.script.calls("translator", json!({ "task": "Paguei duas vezes." }));
    let ticket = json!({ "input": { "id": "T-7", "text": "Paguei duas vezes." } });
    let turn = begin(server.post("/v1/agents/triage/calls", &ticket)).await;
    model.has_been_asked(2).await;

    server.process.kill();
    let verdict = json!({ "team": "billing", "urgency": 3, "summary": "They paid twice." });
    model.script.says("I paid twice.").says(&verdict.to_string());
    let server = site.serve().await;

    let turn = finished(&server, &turn).await;
    assert_eq!((&turn["output"], &turn["thread_id"]), (&verdict, &json!("triage:T-7")));
    assert_eq!(server.list("/v1/threads?agent=translator").await.len(), 1);
    let requests = model.script.requests();
    assert_eq!(requests.len(), 4);
    assert_contains(&requests[3].to_string(), "I paid twice.");
}

#[tokio::test]
async fn the_article_is_not_researched_again() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let mut server = site.serve().await;
    model.hold(Hold::Everything);
    model.script.says(r#"{"facts": ["Bees dance."]}"#);
    let run = body(server.post("/v1/workflows/article/runs", &json!({ "input": "Bees" }))).await;
    model.has_been_asked(2).await;

    server.process.kill();
    model.script.says("Bees talk by dancing.");
    let server = site.serve().await;

    let run = finished(&server, &format!("/v1/runs/{}", run["id"].as_str().unwrap())).await;
    assert_eq!(run["output"], "Bees talk by dancing.");
    let requests = model.script.requests();
    assert_eq!(requests.len(), 3);
    assert_contains(&requests[2].to_string(), "Bees dance.");
    assert_eq!(server.list("/v1/threads").await.len(), 2);
}
