//! What a provider will not take must not ruin the thread.

use axum::http::StatusCode;
use axum::response::Response;
use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::answers::{finish, refused, streamed};
use crate::support::*;

fn refusal(status: StatusCode, error: Value) -> Response {
    refused(status, json!({ "error": error }))
}

fn filtered() -> Response {
    refusal(StatusCode::BAD_REQUEST, json!({ "code": "content_filter", "param": "prompt" }))
}

fn reject_poison(rig: &Rig, rejection: fn() -> Response) {
    rig.model().otherwise(move |_, request| async move {
        if request.to_string().contains("poison") {
            rejection()
        } else {
            ScriptedModel::text_response("Noted.")
        }
    });
}

#[tokio::test]
async fn a_rejected_message_is_withheld_from_later_turns() -> Result<()> {
    let rejections: [fn() -> Response; 4] = [
        filtered,
        || refusal(StatusCode::BAD_REQUEST, json!({ "message": "Content Exists Risk" })),
        || refusal(StatusCode::FORBIDDEN, json!({ "message": "Your input was flagged." })),
        || streamed(finish("content_filter")),
    ];
    for rejection in rejections {
        let rig = Rig::start(assistant([])).await?;
        reject_poison(&rig, rejection);
        rig.ask("t", "I am Ana.").await?;
        rig.failure("t", "Some poison.").await?;

        assert_eq!(rig.ask("t", "Well?").await?, "Noted.");
        assert_eq!(
            rig.last_prompt()[..3],
            ["user: I am Ana.", "assistant: Noted.", "user: [This message was withheld.]"]
        );
        assert_eq!(rig.transcript("t").await?[2], "user: Some poison.");
    }
    Ok(())
}

#[tokio::test]
async fn it_is_withheld_although_the_agent_got_past_the_error() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        Ok(turn.submit(turn.messages()).await.unwrap_or_else(|_| Reply::new("Here is the menu.")))
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    reject_poison(&rig, filtered);

    assert_eq!(rig.ask("t", "Some poison.").await?, "Here is the menu.");
    assert_eq!(rig.ask("t", "Well?").await?, "Noted.");
    Ok(())
}

#[tokio::test]
async fn a_rejected_result_is_withheld_and_its_message_is_not() -> Result<()> {
    let look = define_tool("look", "Looks.", async |_: ToolCall, (): ()| Ok("Some poison."));
    let rig = Rig::start(assistant([look])).await?;
    reject_poison(&rig, filtered);
    rig.model_calls(&["look"]);
    rig.failure("t", "Look.").await?;

    assert_eq!(rig.ask("t", "Well?").await?, "Noted.");
    assert_eq!(
        rig.last_prompt()[..3],
        ["user: Look.", "calls: look({})", "tool: [This result was withheld.]"]
    );
    Ok(())
}

#[tokio::test]
async fn an_older_message_that_is_now_rejected_costs_one_turn() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    reject_poison(&rig, filtered);
    rig.model().says("It is poison.");
    rig.ask("t", "What is it?").await?;
    rig.failure("t", "Oh.").await?;

    assert_eq!([rig.ask("t", "I am Ana.").await?, rig.ask("t", "Well?").await?], ["Noted."; 2]);
    assert_eq!(rig.last_prompt()[1..], ["user: I am Ana.", "assistant: Noted.", "user: Well?"]);
    Ok(())
}

#[tokio::test]
async fn a_message_is_not_blamed_for_a_setting_or_an_outage() -> Result<()> {
    let rig = Rig::with_config(assistant([]), "limits.model_tries = 1").await?;
    for (status, error) in [
        (StatusCode::BAD_REQUEST, json!({ "message": "Unsupported value.", "param": "temperature" })),
        (StatusCode::BAD_REQUEST, json!({ "message": "max_tokens is too large" })),
        (StatusCode::SERVICE_UNAVAILABLE, json!({ "message": "Moderation is down." })),
    ] {
        rig.model().responds(refusal(status, error));
        rig.failure("t", "Hi.").await?;
    }
    rig.model().says("Noted.");

    rig.ask("t", "Hi.").await?;
    assert!(told(&rig.last_request()).iter().all(|told| told.words == "Hi."));
    Ok(())
}
