//! A turn and a thread as server-sent events.

use deskbell_sdk::*;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::support::answers::{finish, piped, streamed, words};
use crate::support::*;

/// Each event's name, with its text if it has any.
fn outline(events: &[Value]) -> Vec<String> {
    let line = |event: &Value| match event["data"]["text"].as_str().or(event["data"]["content"].as_str()) {
        Some(words) => format!("{} {words}", text(&event["name"])),
        None => text(&event["name"]).to_owned(),
    };
    events.iter().map(line).collect()
}

#[tokio::test]
async fn text_arrives_before_the_models_answer_ends() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    let (model, answer) = piped();
    rig.model().responds(answer);
    let mut stream = Events::open(rig.message("t", "Hi.")).await?;

    model.send(Ok(words("Good")))?;
    assert_eq!(
        outline(&stream.until("text").await?),
        ["turn.accepted", "turn.started", "message Hi.", "text Good"]
    );
    model.send(Ok(words(" day.") + &finish("stop")))?;

    assert_eq!(outline(&stream.rest().await?), ["text  day.", "turn.told", "message Good day.", "turn.done"]);
    let stored = rig.list("/v1/threads/t/events").await?;
    assert_eq!(
        outline(&stored),
        ["turn.started", "message Hi.", "turn.told", "message Good day.", "turn.done"]
    );
    Ok(())
}

#[tokio::test]
async fn text_is_taken_back_when_the_model_is_asked_again() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.model().responds(streamed(words("Goo"))).says("Hello.");

    let events = Events::open(rig.message("t", "Hi.")).await?.rest().await?;

    assert_eq!(
        outline(&events[3..]),
        ["text Goo", "text.reset", "text Hello.", "turn.told", "message Hello.", "turn.done"]
    );
    Ok(())
}

#[tokio::test]
async fn a_stream_shows_tool_calls_and_ends_with_a_failure() -> Result<()> {
    let rig = Rig::start(assistant([quick_tool("look")])).await?;
    rig.model_calls(&["look"]).fails();

    let events = Events::open(rig.message("t", "Hi.")).await?.rest().await?;

    assert_eq!(
        column(&events[3..], "name"),
        json!(["tool.started", "tool.done", "turn.told", "message", "turn.failed"])
    );
    let call = "submit/1/round/1/call/0";
    assert_eq!(events[3]["data"], json!({ "call": call, "tool": "look", "arguments": "{}" }));
    assert_eq!(events[4]["data"], json!({ "call": call, "result": "look done", "is_error": false }));
    Ok(())
}

#[tokio::test]
async fn a_queued_turns_stream_shows_nothing_of_its_neighbours() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    let (model, answer) = piped();
    rig.model().responds(answer).says("Second.").says("Third.");
    rig.enqueue("t", "One.").await?;
    let stream = Events::open(rig.message("t", "Two.")).await?;
    rig.enqueue("t", "Three.").await?;

    model.send(Ok(words("First.") + &finish("stop")))?;

    assert_eq!(
        outline(&stream.rest().await?),
        [
            "turn.accepted",
            "turn.started",
            "message Two.",
            "text Second.",
            "turn.told",
            "message Second.",
            "turn.done"
        ]
    );
    Ok(())
}

#[tokio::test]
async fn resuming_from_the_last_event_id_leaves_no_gap_and_repeats_nothing() -> Result<()> {
    const TURNS: usize = 30;
    let rig = Rig::start(echo()).await?;
    rig.ask("t", "first").await?;

    let write = try_join_all((1..TURNS).map(|_| rig.ask("t", "more")));
    let read = async {
        let mut seen: Vec<Value> = Vec::new();
        while seen.len() < TURNS * 5 {
            let last = seen.last().map_or("0".into(), |last| last["id"].to_string());
            let mut stream =
                Events::open(rig.get("/v1/threads/t/events").header("last-event-id", last)).await?;
            seen.extend(stream.until("turn.done").await?);
        }
        Ok(seen)
    };
    let (_, seen) = tokio::try_join!(write, read)?;

    assert_eq!(column(&seen, "id"), Value::from_iter(1..=TURNS * 5));
    assert_eq!(seen, rig.list("/v1/threads/t/events").await?);
    Ok(())
}

#[tokio::test]
async fn a_follower_gets_a_long_log_and_then_what_happens_live() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    try_join_all((0..60).map(|_| rig.ask("t", "old"))).await?;

    let mut stream = rig.follow("t").await?;
    try_join_all((0..10).map(|_| rig.enqueue("t", "new"))).await?;

    let mut seen = Vec::new();
    for _ in 0..70 {
        seen.extend(stream.until("turn.done").await?);
    }

    assert_eq!(column(&seen, "id"), Value::from_iter(1..=350));
    Ok(())
}

#[tokio::test]
async fn a_cursor_from_the_future_hides_nothing_that_is_yet_to_come() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.ask("t", "old").await?;
    let mut stream = Events::open(rig.get("/v1/threads/t/events").header("last-event-id", "999")).await?;

    rig.ask("t", "new").await?;

    assert_eq!(column(&stream.until("turn.done").await?, "id"), json!([6, 7, 8, 9, 10]));
    Ok(())
}
