//! `Idempotency-Key` on the chat route.

use deskbell_sdk::*;
use futures_util::future::try_join_all;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

fn keyed(rig: &Rig, body: Value) -> RequestBuilder {
    rig.chat_request(body).header("idempotency-key", "key")
}

#[tokio::test]
async fn a_duplicate_gets_the_first_answer_even_after_a_restart() -> Result<()> {
    let mut rig = Rig::start(assistant([])).await?;
    rig.model().says("Once.");
    let first = ok(keyed(&rig, json!({ "message": "hi", "view": { "a": 1, "b": 2 } }))).await?;
    rig.restart().await?;

    let respelt = r#"{ "view": {"b": 2, "a": 1}, "message": "\u0068i" }"#;
    let again = ok(rig.post("/v1/agents/desk/chat").header("idempotency-key", "key").body(respelt)).await?;

    assert_eq!(again, first);
    assert_eq!(rig.transcript(text(&first["thread_id"])).await?, ["user: hi", "assistant: Once."]);
    assert_eq!(rig.list("/v1/threads").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn duplicates_sent_at_once_make_one_turn() -> Result<()> {
    for body in [json!({ "message": "hold" }), json!({ "message": "hold", "thread_id": "t", "user": "ana" })]
    {
        let rig = Rig::start(echo()).await?;
        let answers = tokio::spawn(try_join_all((0..20).map(|_| ok(keyed(&rig, body.clone())))));
        rig.probe.reached("hold", 1).await;
        let (status, early) = send(keyed(&rig, body).header("prefer", "respond-async")).await?;
        rig.probe.release("hold");

        let answers = answers.await??;
        assert_eq!(answers, vec![answers[0].clone(); 20]);
        assert_eq!((status, &early["turn_id"]), (202, &answers[0]["turn_id"]));
        assert_eq!(column(&rig.list("/v1/threads").await?, "id"), json!([early["thread_id"]]));
        assert_eq!(rig.transcript(text(&early["thread_id"])).await?, ["user: hold", "assistant: re: hold"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_duplicate_of_a_stream_gets_the_same_events_during_the_turn_and_after() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let stream = || Events::open(keyed(&rig, json!({ "message": "hold" })));
    let (first, during) = (stream().await?, stream().await?);
    rig.probe.release("hold");
    let first = first.rest().await?;
    rig.ask(text(&first[0]["thread_id"]), "A later turn.").await?;

    assert_eq!(
        column(&first, "name"),
        json!(["turn.accepted", "turn.started", "message", "turn.told", "message", "turn.done"])
    );
    assert_eq!(during.rest().await?, first);
    assert_eq!(stream().await?.rest().await?, first);
    Ok(())
}

#[tokio::test]
async fn a_key_reused_with_another_request_is_refused() -> Result<()> {
    let rig = Rig::with_config(echo(), "agents.other.instructions = 'Be brief.'").await?;
    let body = json!({ "thread_id": "t", "message": "hi" });
    ok(keyed(&rig, body.clone())).await?;
    let before = rig.list("/v1/threads").await?;

    for request in [
        keyed(&rig, json!({ "thread_id": "t", "message": "bye" })),
        keyed(&rig, json!({ "thread_id": "u", "message": "hi" })),
        keyed(&rig, json!({ "thread_id": "t", "message": "hi", "view": "a page" })),
        rig.post("/v1/agents/other/chat").header("idempotency-key", "key").json(&body),
    ] {
        assert_eq!(refusal(request).await?, "422 idempotency_key_reused");
    }
    assert_eq!(rig.list("/v1/threads").await?, before);
    Ok(())
}

#[tokio::test]
async fn a_key_counts_only_for_its_caller_and_user() -> Result<()> {
    let rig = Rig::with_config(echo(), "api_keys = ['second-api-key']").await?;
    let from = |user: &str| json!({ "user": user, "message": "hi" });
    let other_caller = rig.keyless(Method::POST, "/v1/agents/desk/chat").bearer_auth("second-api-key");

    let answers = [
        ok(keyed(&rig, from("ana"))).await?,
        ok(keyed(&rig, from("rui"))).await?,
        ok(other_caller.header("idempotency-key", "key").json(&from("ana"))).await?,
    ];

    assert_eq!(column(&rig.list("/v1/threads").await?, "id"), column(&answers, "thread_id"));
    Ok(())
}

#[tokio::test]
async fn a_refused_message_does_not_use_up_its_key() -> Result<()> {
    let rig = Rig::with_config(echo(), "limits.queued_messages = 1").await?;
    rig.enqueue("t", "hold").await?;
    rig.enqueue("t", "second").await?;
    let third = || keyed(&rig, json!({ "thread_id": "t", "message": "third" }));
    assert_eq!(refusal(third()).await?, "429 queue_full");

    rig.probe.release("hold");
    rig.settle().await?;

    assert_eq!(ok(third()).await?["reply"]["content"], "re: third");
    Ok(())
}
