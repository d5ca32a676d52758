//! A turn that fails for good frees its thread, tells the user, and shows up for staff.

use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

fn fragile() -> App {
    App::new().agent(chat_agent("desk", async |turn: Turn| match turn.input().text() {
        "next" => Ok(Reply::new("Fine.")),
        "ask" => turn.submit(turn.messages()).await,
        "panic" => panic!("lost in {}", turn.thread_id()),
        "empty" => Ok(Reply::new(" \n")),
        "long" => Ok(Reply::new("a".repeat(101))),
        "hang" => std::future::pending().await,
        other => Err(other.into()),
    }))
}

async fn assert_fails(message: &str, limits: &str, status: u16, error: Value) -> Result<()> {
    let rig = Rig::with_config(fragile(), &format!("phrases.turn_failed = 'Desculpe.'\n{limits}")).await?;
    rig.model().fails();

    let (answered, problem) = send(rig.message("t", message)).await?;

    assert_eq!((answered, text(&problem["code"])), (status, "turn_failed"));
    assert_eq!((text(&problem["thread_id"]), text(&problem["reply"]["content"])), ("t", "Desculpe."));
    let turn = rig.turn(text(&problem["turn_id"])).await?;
    assert_eq!((text(&turn["status"]), &turn["error"]), ("failed", &error));

    rig.ask("t", "next").await?;
    let expected = [&format!("user: {message}"), "assistant: Desculpe.", "user: next", "assistant: Fine."];
    assert_eq!(rig.transcript("t").await?, expected);

    let notices = rig.list("/v1/notices").await?;
    assert_eq!(column(&notices, "name"), json!(["turn.failed"]));
    assert_eq!((&notices[0]["turn_id"], &notices[0]["data"]["error"]), (&turn["id"], &error));
    Ok(())
}

#[tokio::test]
async fn a_model_that_fails_for_good_is_reported_to_user_and_staff() -> Result<()> {
    let message = "the model `scripted/model` failed: it answered 400 (the scripted model was told to fail)";
    assert_fails("ask", "", 502, json!({ "kind": "model", "message": message })).await
}

#[tokio::test]
async fn an_error_is_reported_to_user_and_staff() -> Result<()> {
    assert_fails("no diary", "", 500, json!({ "kind": "other", "message": "no diary" })).await
}

#[tokio::test]
async fn a_panic_is_reported_to_user_and_staff() -> Result<()> {
    assert_fails("panic", "", 500, json!({ "kind": "panic", "message": "the turn panicked: lost in t" }))
        .await
}

#[tokio::test]
async fn an_empty_reply_is_reported_to_user_and_staff() -> Result<()> {
    assert_fails("empty", "", 500, json!({ "kind": "invalid", "message": "the reply is empty" })).await
}

#[tokio::test]
async fn an_oversized_reply_is_reported_to_user_and_staff() -> Result<()> {
    let error = json!({ "kind": "limit", "message": "the reply is 101 bytes, and the limit is 100" });
    assert_fails("long", "limits.value_bytes = 100", 500, error).await
}

#[tokio::test]
async fn a_time_out_is_reported_to_user_and_staff() -> Result<()> {
    let error = json!({ "kind": "timeout", "message": "the turn timed out after 5ms" });
    assert_fails("hang", "limits.turn_time = '5ms'", 500, error).await
}
