//! Which of a provider's faults are tried again, and what is said of the rest.

use std::io;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use serde_json::json;

use crate::support::answers::{DONE, finish, piped, refused, streamed, words};
use crate::support::*;

/// Sends a message that must fail, and gives the cause. Its thread is new, so an overflow finds nothing to sum up.
async fn cause(rig: &Rig) -> Result<String> {
    let (status, error) = rig.failure(&rig.model().requests().len().to_string(), "Hi.").await?;
    assert_eq!(status, 502);
    Ok(text(&error["message"]).replace("the model `scripted/model` failed: ", ""))
}

fn throttled(header: &'static str, wait: &'static str) -> Response {
    let error = json!({ "error": { "message": "Quota exceeded for this minute." } });
    ([(header, wait)], refused(StatusCode::TOO_MANY_REQUESTS, error)).into_response()
}

#[tokio::test]
async fn a_passing_fault_is_tried_again_and_leaves_nothing_in_the_reply() -> Result<()> {
    let overloaded =
        json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let routed = json!({ "choices": [], "error": { "code": 502, "message": "Upstream failed" } });
    let faults = [
        throttled("retry-after", "0"),
        (StatusCode::BAD_GATEWAY, "<html>Bad gateway</html>").into_response(),
        streamed(format!("{}event: error\ndata: {overloaded}\n\n{DONE}", words("Par"))),
        streamed(format!("{}data: {routed}\n\n{DONE}", words("Par"))),
        streamed(words("Par") + &finish("error")),
        streamed(words("Par") + "data: {\"choices\":[{\"del"),
        streamed(finish("stop")),
    ];
    let rig = Rig::start(assistant([])).await?;
    for (number, fault) in faults.into_iter().enumerate() {
        rig.model().responds(fault).says("Whole.");

        assert_eq!(rig.ask("t", "Hi.").await?, "Whole.", "fault {number}");
    }
    Ok(())
}

#[tokio::test]
async fn a_connection_that_breaks_mid_answer_is_tried_again() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    let (model, answer) = piped();
    rig.model().responds(answer).says("Whole.");
    model.send(Ok(words("Par")))?;
    Events::open(rig.message("t", "Hi.")).await?.until("text").await?;

    model.send(Err(io::ErrorKind::ConnectionReset.into()))?;

    assert_eq!(rig.transcript("t").await?, ["user: Hi.", "assistant: Whole."]);
    Ok(())
}

#[tokio::test]
async fn a_lasting_fault_gets_one_request_and_a_plain_cause() -> Result<()> {
    let no_credit =
        json!({ "type": "insufficient_quota", "code": "insufficient_quota", "message": "no credit" });
    let wrapped =
        json!([{ "error": { "code": 400, "status": "INVALID_ARGUMENT", "message": "missing signature" } }]);
    let too_long = json!({ "error": { "code": "context_length_exceeded", "message": "too long" } });
    let faults = [
        (
            refused(StatusCode::TOO_MANY_REQUESTS, json!({ "error": no_credit })),
            "it answered 429 (no credit); check the account's credit and limits",
        ),
        (refused(StatusCode::BAD_REQUEST, wrapped), "it answered 400 (missing signature)"),
        (
            refused(StatusCode::UNAUTHORIZED, json!({ "error": { "message": "sk-swordfish is wrong" } })),
            "it answered 401 ([redacted] is wrong); check the provider's key, `api_key` in [providers.scripted]",
        ),
        (streamed(format!("data: {too_long}\n\n")), "it reported an error (too long)"),
        (refused(StatusCode::OK, too_long), "it reported an error (too long)"),
        (streamed(words("Par") + &finish("content_filter")), "its content filter stopped the answer"),
        // A wait past the limit on the model's time is not begun.
        (throttled("retry-after", "3600"), "it answered 429 (Quota exceeded for this minute.)"),
    ];
    let config = r#"providers.scripted = { base_url = "${MODEL_URL}", api_key = "sk-swordfish" }"#;
    let rig = Rig::with_config(assistant([]), config).await?;
    for (earlier, (fault, expected)) in faults.into_iter().enumerate() {
        rig.model().responds(fault);

        assert_eq!(cause(&rig).await?, expected);
        assert_eq!(rig.model().requests().len(), earlier + 1);
    }
    Ok(())
}

#[tokio::test]
async fn cutting_a_long_error_leaves_no_part_of_a_key() -> Result<()> {
    let config = r#"providers.scripted = { base_url = "${MODEL_URL}", api_key = "sk-swordfish-0123456789" }"#;
    let rig = Rig::with_config(assistant([]), config).await?;
    // The cut, at 300 characters, falls inside the key.
    let padding = ".".repeat(285);
    let message = format!("{padding}sk-swordfish-0123456789{padding}");
    let error = json!({ "error": { "type": "authentication_error", "message": message } });
    let quote = format!("({padding}[redacted].....)");
    let advice = "check the provider's key, `api_key` in [providers.scripted]";
    for (fault, expected) in [
        (streamed(format!("data: {error}\n\n")), format!("it reported an error {quote}; {advice}")),
        (refused(StatusCode::UNAUTHORIZED, error), format!("it answered 401 {quote}; {advice}")),
        ((StatusCode::BAD_REQUEST, message).into_response(), format!("it answered 400 {quote}")),
    ] {
        rig.model().responds(fault);

        assert_eq!(cause(&rig).await?, expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_fault_that_does_not_pass_is_given_up_on_after_the_configured_tries() -> Result<()> {
    let rig = Rig::with_config(assistant([]), "limits.model_tries = 3").await?;
    rig.model().otherwise(async |_, _| throttled("retry-after-ms", "1"));

    assert_eq!(cause(&rig).await?, "it answered 429 (Quota exceeded for this minute.)");
    assert_eq!(rig.model().requests().len(), 3);
    Ok(())
}

#[tokio::test]
async fn retry_after_is_waited_out() -> Result<()> {
    let config = "limits = { turn_time = '24h', model_time = '24h', model_silence = '24h' }";
    let rig = Rig::with_config(assistant([]), config).await?;
    rig.model().responds(throttled("retry-after", "600"));
    rig.hold_model("At last.");
    let began = rig.now();
    rig.enqueue("t", "Hi.").await?;

    // Nothing shows when the wait begins, so the clock moves in steps, with a request's time between them.
    while rig.probe.count("model") == 0 {
        assert!(rig.now() < began + Duration::from_hours(12), "the model was not asked again");
        rig.set_time(rig.now() + Duration::from_secs(5));
        ok(rig.get("/readyz")).await?;
    }

    assert!(rig.now() >= began + Duration::from_secs(600));
    rig.probe.release("model");
    assert_eq!(rig.transcript("t").await?, ["user: Hi.", "assistant: At last."]);
    Ok(())
}

#[tokio::test]
async fn a_model_that_stalls_is_tried_again_and_then_given_up_on() -> Result<()> {
    let rig = Rig::with_config(assistant([]), "limits = { model_silence = '1s', model_tries = 2 }").await?;
    let (model, answer) = piped();
    model.send(Ok(words("Par")))?;
    rig.model().responds(answer);
    rig.hold_model("Too late.");

    assert_eq!(cause(&rig).await?, "it sent nothing for 1s");
    rig.probe.reached("model", 1).await;
    Ok(())
}

#[tokio::test]
async fn a_model_that_is_too_slow_overall_is_given_up_on() -> Result<()> {
    let rig = Rig::with_config(assistant([]), "limits.model_time = '20ms'").await?;
    rig.hold_model("Too late.");

    assert_eq!(cause(&rig).await?, "it did not finish within 20ms");
    Ok(())
}

#[tokio::test]
async fn a_redirect_is_not_followed() -> Result<()> {
    let (rig, elsewhere) = (Rig::start(assistant([])).await?, ScriptedModel::start().await?);
    let location = format!("{}/chat/completions", elsewhere.url());
    rig.model().responds((StatusCode::TEMPORARY_REDIRECT, [("location", location)], "Moved").into_response());

    assert_eq!(cause(&rig).await?, "it answered 307 (Moved)");
    assert_eq!(elsewhere.requests().len(), 0);
    Ok(())
}

/// Gives its model, and the tool `slow`, half a minute between them.
fn impatient() -> App {
    App::new().agent(chat_agent("desk", async |turn: Turn| {
        turn.submit(turn.messages()).tools([held_tool("slow")]).timeout(Duration::from_secs(30)).await
    }))
}

#[tokio::test]
async fn a_time_out_lets_a_tool_finish_and_asks_the_model_no_more() -> Result<()> {
    let rig = Rig::start(impatient()).await?;
    rig.model_calls(&["slow"]).says("Never asked for.");
    let turn = rig.enqueue("t", "Go.").await?;
    rig.probe.reached("slow", 1).await;

    rig.set_time(rig.now() + Duration::from_secs(31));
    rig.probe.release("slow");

    assert_eq!(rig.transcript("t").await?, ["user: Go.", TURN_FAILED]);
    assert_eq!(rig.turn(&turn).await?["error"]["kind"], "timeout");
    assert_eq!([rig.probe.count("left slow"), rig.model().requests().len()], [0, 1]);
    Ok(())
}

#[tokio::test]
async fn a_time_out_takes_back_the_text_that_was_streamed() -> Result<()> {
    let rig = Rig::start(impatient()).await?;
    let (chunks, answer) = piped();
    rig.model().responds(answer);
    chunks.send(Ok(words("Par")))?;
    let mut events = Events::open(rig.message("t", "Go.")).await?;
    events.until("text").await?;

    rig.set_time(rig.now() + Duration::from_secs(31));

    assert_eq!(
        column(&events.rest().await?, "name"),
        json!(["text.reset", "turn.told", "message", "turn.failed"])
    );
    Ok(())
}

#[tokio::test]
async fn a_steps_submit_has_a_time_out_too() -> Result<()> {
    let rig = Rig::start(echo().workflow(workflow("main", async |run: Run, (): ()| {
        run.step("ask", async |step| {
            step.submit([Message::user("Well?")]).timeout(Duration::from_secs(30)).await.map(drop)
        })
        .await
    })))
    .await?;
    rig.hold_model("Too late.");
    let id = rig.launch("main", json!({})).await?;
    rig.probe.reached("model", 1).await;

    rig.set_time(rig.now() + Duration::from_secs(31));

    assert_eq!(rig.run(&id).await?["error"]["kind"], "timeout");
    Ok(())
}
