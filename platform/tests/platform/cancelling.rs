//! Cancelling a turn.

use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde_json::json;

use crate::support::answers::{piped, words};
use crate::support::*;

fn cancel(rig: &Rig, turn: &str) -> RequestBuilder {
    rig.post(&format!("/v1/turns/{turn}/cancel")).json(&json!({}))
}

#[tokio::test]
async fn cancelling_a_running_turn_stops_its_code_and_starts_the_next() -> Result<()> {
    let rig = Rig::with_config(echo(), "phrases.turn_cancelled = 'Parado.'").await?;
    let caller = tokio::spawn(refusal(rig.message("t", "hold")));
    rig.probe.reached("hold", 1).await;
    rig.enqueue("t", "next").await?;
    let thread = ok(rig.get("/v1/threads/t")).await?;

    let cancelled = ok(cancel(&rig, text(&thread["turn_id"]))).await?;

    assert_eq!(cancelled["status"], "cancelled");
    assert_eq!(caller.await??, "409 turn_cancelled");
    rig.probe.reached("left hold", 1).await;
    assert_eq!(ok(cancel(&rig, text(&thread["turn_id"]))).await?, cancelled);
    assert_eq!(
        rig.transcript("t").await?,
        ["user: hold", "assistant: Parado.", "user: next", "assistant: re: next"]
    );
    Ok(())
}

#[tokio::test]
async fn stop_stops_the_models_answer() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    let (model, answer) = piped();
    rig.model().responds(answer);
    model.send(Ok(words("Once upon")))?;
    let mut stream = Events::open(rig.message("t", "Tell a story.")).await?;
    let begun = stream.until("text").await?;

    ok(cancel(&rig, text(&begun[0]["turn_id"]))).await?;

    tokio::time::timeout(PATIENCE, model.closed()).await?;
    assert_eq!(column(&stream.rest().await?, "name"), json!(["message", "turn.cancelled"]));
    assert_eq!(rig.transcript("t").await?, ["user: Tell a story.", "assistant: Stopped."]);
    Ok(())
}

#[tokio::test]
async fn a_queued_turn_that_is_cancelled_never_runs_and_the_rest_keep_their_order() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.enqueue("t", "hold").await?;
    rig.enqueue("t", "a").await?;
    let unwanted = rig.enqueue("t", "b").await?;
    rig.enqueue("t", "c").await?;

    let cancelled = ok(cancel(&rig, &unwanted)).await?;
    rig.probe.release("hold");

    assert_eq!((&cancelled["status"], &cancelled["reply"]), (&json!("cancelled"), &json!(null)));
    assert_eq!(
        rig.transcript("t").await?,
        ["user: hold", "assistant: re: hold", "user: a", "assistant: re: a", "user: c", "assistant: re: c"]
    );
    Ok(())
}

#[tokio::test]
async fn a_finished_turn_cannot_be_cancelled() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let turn = rig.enqueue("t", "hi").await?;
    rig.enqueue("t", "hold").await?;
    rig.probe.reached("hold", 1).await;

    assert_eq!(refusal(cancel(&rig, &turn)).await?, "409 turn_ended");

    rig.probe.release("hold");
    assert_eq!(
        rig.transcript("t").await?,
        ["user: hi", "assistant: re: hi", "user: hold", "assistant: re: hold"]
    );
    Ok(())
}

#[tokio::test]
async fn a_tool_call_without_a_result_does_not_fail_later_turns() -> Result<()> {
    let rig = Rig::start(assistant([held_tool("slow"), quick_tool("quick")])).await?;
    rig.model_calls(&["slow", "quick"]).says("Still here.");
    let turn = rig.enqueue("t", "Do both.").await?;
    rig.follow("t").await?.until("tool.done").await?;

    let cancelled = ok(cancel(&rig, &turn)).await?;

    rig.probe.reached("left slow", 1).await;
    assert_eq!(cancelled["usage"], json!({ "input_tokens": 10, "output_tokens": 5 }));
    assert_eq!(rig.ask("t", "Hello?").await?, "Still here.");
    assert_eq!(
        rig.last_results(),
        ["Error: The turn ended before this call did. It may or may not have had its effect.", "quick done"]
    );
    Ok(())
}

#[tokio::test]
async fn code_that_outlives_its_cancelled_turn_writes_nothing() -> Result<()> {
    fn late() -> Workflow<()> {
        workflow("late", async |_: Run, (): ()| Ok(()))
    }
    let agent = chat_agent("desk", async |turn: Turn| {
        let detached = tokio::spawn(async move {
            let probe = turn.resource::<Probe>()?;
            probe.hold(turn.input().text()).await;
            let started = turn.start("run", late(), ()).await.map(drop);
            probe.mark(format!("start {:?}", started.map_err(|error| error.kind())));
            Ok(Reply::new("Done."))
        });
        detached.await?
    });
    let rig = Rig::start(App::new().agent(agent).workflow(late())).await?;
    let turn = rig.enqueue("t", "first").await?;
    rig.enqueue("t", "second").await?;
    rig.probe.reached("first", 1).await;
    ok(cancel(&rig, &turn)).await?;
    rig.probe.reached("second", 1).await;

    rig.probe.release("first");

    rig.probe.reached("start Err(Storage)", 1).await;
    assert_eq!(json!(rig.list("/v1/runs").await?), json!([]));
    Ok(())
}
