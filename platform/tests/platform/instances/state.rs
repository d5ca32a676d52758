use super::*;

/// Sets `own` itself, and its tool `note` sets `noted` and removes `old`.
fn app() -> App {
    let note = define_tool("note", "Notes.", async |call: ToolCall, (): ()| {
        call.state().remove("old").await?;
        call.state().set("noted", &true).await
    });
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.state().set("own", &1).await?;
        turn.submit(turn.messages()).await
    });
    App::new().agent(agent.tools([note, held_tool("slow")]).on("add", add).on(
        "put",
        async |turn: Turn, (key, value): (String, Value)| {
            turn.state().set(&key, &value).await?;
            if value.is_null() { Err("it is null".into()) } else { Ok(()) }
        },
    ))
}

#[tokio::test]
async fn what_tools_have_recorded_is_polled_while_the_turn_runs() -> Result<()> {
    let rig = Rig::start(app()).await?;
    rig.open_thread("desk", "t").await?;
    ok(rig.named("t", "put", json!(["old", 1]))).await?;
    rig.model_calls(&["note"]);
    rig.model_calls(&["slow"]).says("Done.");
    rig.enqueue("t", "Go.").await?;
    rig.probe.reached("slow", 1).await;

    assert_eq!(rig.state("t").await?, json!({ "noted": true }));
    let latest = ok(rig.get("/v1/threads/t/events?latest=true&limit=2")).await?;
    assert_eq!([&latest["data"][0]["name"], &latest["data"][1]["name"]], ["tool.done", "tool.started"]);
    assert_eq!((latest["data"][2].is_null(), latest["next"].is_null()), (true, true));

    rig.probe.release("slow");
    rig.settle().await?;
    assert_eq!(rig.state("t").await?, json!({ "noted": true, "own": 1 }));
    assert_eq!(refusal(rig.get("/v1/threads/none/state")).await?, "404 thread_not_found");
    Ok(())
}

#[tokio::test]
async fn a_turn_that_fails_or_is_cancelled_keeps_only_what_its_tools_recorded() -> Result<()> {
    let rig = Rig::start(app()).await?;
    rig.model_calls(&["note"]).fails();
    rig.failure("failed", "Go.").await?;
    rig.model_calls(&["note"]);
    rig.model_calls(&["slow"]);
    let turn = rig.enqueue("cancelled", "Go.").await?;
    rig.probe.reached("slow", 1).await;
    rig.cancel_turn(&turn).await?;
    assert_eq!(refusal(rig.named("failed", "put", json!(["x", null]))).await?, "500 turn_failed");

    for thread in ["failed", "cancelled"] {
        assert_eq!(rig.state(thread).await?, json!({ "noted": true }));
    }
    Ok(())
}

#[tokio::test]
async fn a_stored_value_that_no_longer_fits_is_an_error_and_is_not_overwritten() -> Result<()> {
    let rig = Rig::start(app()).await?;
    rig.open_thread("desk", "t").await?;
    ok(rig.named("t", "put", json!(["count", "many"]))).await?;

    assert_has(
        &detail(500, rig.named("t", "add", json!(1))).await?,
        "the value stored under `count` does not fit",
    );
    assert_eq!(rig.state("t").await?, json!({ "count": "many" }));
    Ok(())
}
