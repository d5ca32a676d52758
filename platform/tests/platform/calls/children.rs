use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_typed_child_is_a_tool_with_its_schema_and_one_off_the_list_is_none() -> Result<()> {
    let desk = model_agent("desk").agents(["triage"]);
    let rig = Rig::start(app_of([desk, triage().description("Sorts tickets."), tally()])).await?;
    let model = rig.model().calls("triage", json!({ "size": 2 })).calls("triage", json!({ "size": 20 }));
    model
        .calls("triage", json!({ "size": 7 }))
        .calls("tally", json!({ "order": "a", "size": 1 }))
        .says("Done.");

    assert_eq!(rig.ask("t", "Go.").await?, "Done.");

    let (tool, results) = (rig.last_request()["tools"][0]["function"].take(), rig.last_results());
    assert_eq!([&tool["name"], &tool["description"]], ["triage", "Sorts tickets."]);
    assert_eq!(tool["parameters"]["properties"]["size"]["maximum"], 9);
    assert_eq!(results[0], r#"{"level":2}"#);
    for (result, part) in results[1..].iter().zip(["at /size", "the agent `triage` failed", "Unknown tool"]) {
        assert_has(result, part);
    }
    assert_eq!(rig.thread_ids("").await?.len(), 3);
    Ok(())
}

#[tokio::test]
async fn an_untyped_child_takes_a_task_and_sees_nothing_else() -> Result<()> {
    let child = chat_agent("helper", async |turn: Turn| {
        assert_eq!(turn.state().get::<u64>("count").await?, None);
        turn.submit(turn.messages()).await
    });
    let rig = Rig::start(app_of([model_agent("desk").agents(["helper"]).on("add", add), child])).await?;
    rig.open_thread("desk", "t").await?;
    ok(rig.named("t", "add", json!(1))).await?;
    rig.model().calls("helper", json!({ "task": "Look it up." })).says("Found it.").says("Done.");

    let events = Events::open(rig.message("t", "Private words.")).await?.rest().await?;

    let childs: Vec<_> = told(&rig.model().requests()[1]).into_iter().map(|told| told.words).collect();
    assert_eq!(childs, ["Look it up."]);
    assert_eq!(rig.last_results(), ["Found it."]);
    assert_eq!(events.iter().filter(|event| event["name"] == "text").count(), 1);
    assert_eq!(rig.transcript("t").await?, ["user: Private words.", "assistant: Done."]);
    Ok(())
}

#[tokio::test]
async fn an_input_that_is_no_object_is_the_tools_one_field_even_if_it_is_recursive() -> Result<()> {
    #[derive(Deserialize, JsonSchema)]
    struct Tree(Vec<Tree>);
    let child = typed_agent("branches", async |_: Turn, tree: Tree| Ok(tree.0.len()));
    let rig = Rig::start(app_of([model_agent("desk").agents(["branches"]), child])).await?;
    rig.model().calls("branches", json!({ "input": [[], [[]]] })).says("Done.");

    rig.ask("t", "Go.").await?;

    assert_eq!(rig.last_results(), ["2"]);
    Ok(())
}

#[tokio::test]
async fn code_cannot_call_an_agent_off_the_list() -> Result<()> {
    let desk =
        chat_agent("desk", async |turn: Turn| turn.call_agent::<String>("other", "Hi").await.map(Reply::new));
    let rig = Rig::start(app_of([desk, plain_agent("other")])).await?;

    assert_has(text(&rig.failure("t", "Go.").await?.1["message"]), "not among the children");
    Ok(())
}

#[tokio::test]
async fn a_cycle_fails_at_once_also_through_a_wrapped_workflow() -> Result<()> {
    let inner = handing_to("inner", "desk");
    let outer = workflow("outer", {
        let inner = inner.clone();
        async move |run: Run, task: String| run.call("inner", inner, task).await
    });
    for other in
        [parent("other", "desk"), workflow_agent("other", inner.clone()), workflow_agent("other", outer)]
    {
        let rig = Rig::start(app_of([parent("desk", "other"), other]).workflow(inner.clone())).await?;

        assert_has(text(&rig.failure("t", "Go.").await?.1["message"]), "each other: desk -> other -> desk");
        assert_eq!(rig.thread_ids("").await?.len(), 2);
    }
    Ok(())
}

#[tokio::test]
async fn a_child_that_misses_its_deadline_is_cancelled() -> Result<()> {
    let rig = Rig::with_config(app_of([parent("desk", "slow"), slow()]), "limits.call_time = '10s'").await?;
    let turn = rig.enqueue("t", "work").await?;
    rig.probe.reached("work", 1).await;

    // The parent may begin its wait after the child has begun.
    while rig.turn(&turn).await?["status"] == "running" {
        rig.set_time(rig.now() + Duration::from_secs(1));
    }

    rig.probe.reached("left work", 1).await;
    let message = "the agent `slow` did not answer within 10s";
    assert_eq!(rig.turn(&turn).await?["error"], json!({ "kind": "timeout", "message": message }));
    Ok(())
}

#[tokio::test]
async fn cancelling_a_parent_cancels_its_descendants() -> Result<()> {
    let rig = Rig::start(app_of([parent("desk", "middle"), parent("middle", "slow"), slow()])).await?;
    let turn = rig.enqueue("t", "work").await?;
    rig.probe.reached("work", 1).await;

    rig.cancel_turn(&turn).await?;

    rig.probe.reached("left work", 1).await;
    for thread in rig.thread_ids("").await? {
        assert_eq!(rig.list(&format!("/v1/threads/{thread}/events?name=turn.cancelled")).await?.len(), 1);
    }
    assert_eq!(rig.notices().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_childs_refusal_is_the_parents_if_it_lets_it_pass() -> Result<()> {
    let child = chat_agent("strict", async |_: Turn| Err(Error::refusal("Not that.")));
    let rig = Rig::start(app_of([parent("desk", "strict"), child])).await?;

    assert_eq!(rig.ask("t", "Go.").await?, "Not that.");
    assert_eq!(rig.notices().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn children_use_their_parents_slot_and_give_it_back() -> Result<()> {
    let middle = workflow_agent("middle", handing_to("flow", "slow"));
    let app = app_of([parent("desk", "middle"), middle, slow()]);
    let rig = Rig::with_config(app, "limits.concurrent_turns = 1").await?;
    rig.probe.release("quick");
    let threads = ["a", "b", "c", "d"].map(|thread| rig.ask(thread, "quick"));
    assert_eq!(futures_util::future::try_join_all(threads).await?, ["re: quick"; 4]);

    accepted(rig.call("slow", json!("first"))).await?;
    rig.probe.reached("first", 1).await;
    accepted(rig.call("slow", json!("second"))).await?;
    // A run is claimed by the same pass that would claim the second turn.
    let run = rig.launch("flow", json!({ "input": "quick" })).await?;
    while ok(rig.get(&format!("/v1/runs/{run}"))).await?["status"] != "parked" {}

    assert_eq!(rig.probe.count("second"), 0);
    rig.probe.release("first");
    rig.probe.reached("second", 1).await;
    Ok(())
}
