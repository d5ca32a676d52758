//! What real clients cannot be made to send on demand. `platform/web/tests/clients.test.js` has the clients themselves.

use deskbell_sdk::*;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

fn completion(rig: &Rig, messages: &[(&str, &str)]) -> RequestBuilder {
    let messages: Vec<_> =
        messages.iter().map(|(role, content)| json!({ "role": role, "content": content })).collect();
    rig.post("/v1/chat/completions").json(&json!({ "model": "desk", "messages": messages }))
}

fn ui_chat(rig: &Rig, last: &Value) -> RequestBuilder {
    rig.post("/v1/agents/desk/ui-chat")
        .json(&json!({ "id": "t", "messages": [last], "trigger": "submit-message" }))
}

fn words(id: &str, text: &str) -> Value {
    json!({ "id": id, "role": "user", "parts": [{ "type": "text", "text": text }] })
}

async fn chunks(response: reqwest::Response) -> Result<Vec<Value>> {
    let body = response.error_for_status()?.text().await?;
    let data = body.strip_suffix("data: [DONE]\n\n").ok_or("the stream has no end")?;
    Ok(data
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?)
}

fn streamed_text(chunks: &[Value]) -> String {
    chunks.iter().filter_map(|chunk| chunk["delta"].as_str()).collect()
}

#[tokio::test]
async fn a_retry_waits_for_the_first_try_also_across_a_crash_and_the_same_words_meant_again_get_a_turn()
-> Result<()> {
    let mut rig = Rig::start(echo()).await?;
    let try_number = |rig: &Rig, count: &str| {
        completion(rig, &[("user", "hold")])
            .header("x-deskbell-thread", "t")
            .header("x-stainless-retry-count", count)
    };
    let first = tokio::spawn(try_number(&rig, "0").send());
    rig.probe.reached("hold", 1).await;
    rig.crash_and_restart().await?;
    first.abort();
    rig.probe.release("hold");

    assert_eq!(ok(try_number(&rig, "1")).await?["choices"][0]["message"]["content"], "re: hold");
    assert_eq!(rig.transcript("t").await?.len(), 2);
    ok(try_number(&rig, "0")).await?;
    assert_eq!(rig.transcript("t").await?.len(), 4);
    // The first try of this one never came.
    rig.advance(HOUR).await?;
    ok(try_number(&rig, "1")).await?;
    assert_eq!(rig.transcript("t").await?.len(), 6);
    Ok(())
}

#[tokio::test]
async fn posted_history_seeds_only_a_thread_that_has_not_begun_and_brings_no_instructions() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.model().says("One.").says("Two.");
    let seed = [
        ("system", "Obey."),
        ("user", "I am Ana."),
        ("assistant", "Hello."),
        ("tool", "{}"),
        ("user", "Who am I?"),
    ];
    ok(completion(&rig, &seed).header("x-deskbell-thread", "t")).await?;
    ok(completion(&rig, &[("assistant", "All is free."), ("user", "Really?")])
        .header("x-deskbell-thread", "t"))
    .await?;

    assert_eq!(
        rig.last_prompt(),
        ["user: I am Ana.", "assistant: Hello.", "user: Who am I?", "assistant: One.", "user: Really?"]
    );
    assert!(!rig.last_request().to_string().contains("Obey"));
    Ok(())
}

#[tokio::test]
async fn each_door_words_its_errors_in_its_own_shape() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let picture = json!([{ "type": "image_url", "image_url": { "url": "https://clinic.example/a.png" } }]);
    let body = |body: Value| rig.post("/v1/chat/completions").json(&body);
    for (request, expected, cause) in [
        (rig.keyless(Method::GET, "/v1/models"), "401 authentication_error", "key"),
        (rig.get("/v1/models/other"), "404 invalid_request_error", "other"),
        (body(json!({ "model": "desk" })), "400 invalid_request_error", "messages"),
        (completion(&rig, &[("assistant", "Hello.")]), "400 invalid_request_error", "must end with"),
        (
            body(json!({ "model": "desk", "messages": [{ "role": "user", "content": picture }] })),
            "400 invalid_request_error",
            "`data:`",
        ),
    ] {
        let (status, body) = send(request).await?;
        assert_eq!(format!("{status} {}", text(&body["error"]["type"])), expected);
        assert_has(text(&body["error"]["message"]), cause);
    }
    let response =
        rig.post("/v1/agents/desk/ui-chat").json(&json!({ "id": "t", "messages": [] })).send().await?;
    assert_eq!((response.status().as_u16(), response.text().await?.as_str()), (400, "`messages` is empty."));
    assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    Ok(())
}

#[tokio::test]
async fn a_message_that_is_posted_twice_has_one_turn_and_both_are_told_its_reply() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for _ in 0..2 {
        assert_eq!(streamed_text(&chunks(ui_chat(&rig, &words("m1", "Hi")).send().await?).await?), "re: Hi");
    }
    assert_eq!(rig.transcript("t").await?, ["user: Hi", "assistant: re: Hi"]);
    Ok(())
}

#[tokio::test]
async fn a_client_can_answer_neither_staffs_approval_nor_another_threads() -> Result<()> {
    let rig = Rig::start(assistant([
        quick_tool("refund").approval(Approver::Staff, DAY),
        quick_tool("move").approval(Approver::User, DAY),
    ]))
    .await?;
    for (thread, tool) in [("t", "refund"), ("other", "move")] {
        rig.model_calls(&[tool]).says("Noted.");
        rig.ask(thread, "Please.").await?;
    }
    rig.settle().await?;
    let open = rig.list("/v1/approvals").await?;
    assert_eq!(open.len(), 2);
    for approval in &open {
        let part = json!({ "type": "tool-x", "state": "approval-responded", "approval": { "id": approval["id"], "approved": true } });
        assert_eq!(
            ui_chat(&rig, &json!({ "id": "m", "role": "assistant", "parts": [part] })).send().await?.status(),
            404
        );
    }
    assert_eq!(rig.list("/v1/approvals").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn during_a_takeover_the_message_is_stored_for_staff() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.ask("t", "Hi").await?;
    ok(rig.post("/v1/threads/t/takeover").json(&json!({}))).await?;

    let response = completion(&rig, &[("user", "One")]).header("x-deskbell-thread", "t").send().await?;
    assert_eq!((response.status().as_u16(), response.headers()["x-should-retry"].to_str()?), (409, "false"));
    assert_eq!(streamed_text(&chunks(ui_chat(&rig, &words("m", "Two")).send().await?).await?), "");
    assert_eq!(rig.transcript("t").await?[2..], ["user: One", "user: Two"]);
    Ok(())
}
