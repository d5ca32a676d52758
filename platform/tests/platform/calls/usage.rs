//! What children use adds up to their parents, and counts once in wider sums. Each answer takes 10 tokens in.

use super::*;

async fn start(app: App) -> Result<Rig> {
    let rig = Rig::start(app).await?;
    rig.hold_model("Fine.");
    rig.probe.release("model");
    Ok(rig)
}

/// The input tokens of each group.
async fn sums(rig: &Rig, query: &str) -> Result<Value> {
    rig.settle().await?;
    let totals = rig.list(&format!("/v1/usage?{query}")).await?;
    Ok(totals.iter().map(|total| (text(&total["id"]), total["input_tokens"].clone())).collect())
}

#[tokio::test]
async fn grandchildren_add_up_to_the_parent() -> Result<()> {
    let agents = [model_agent("desk").agents(["middle"]), parent("middle", "leaf"), model_agent("leaf")];
    let rig = start(app_of(agents)).await?;
    rig.model().calls("middle", json!({ "task": "Look." }));

    let answer = ok(rig.message("t", "Go.")).await?;

    assert_eq!(answer["usage"]["input_tokens"], 30);
    assert_eq!(rig.turn(text(&answer["turn_id"])).await?["usage"], answer["usage"]);
    assert_eq!(sums(&rig, "by=thread&thread_id=t").await?, json!({ "t": 30 }));
    assert_eq!(sums(&rig, "by=agent").await?, json!({ "desk": 20, "leaf": 10 }));
    assert_eq!(column(&rig.list("/v1/usage?by=user").await?, "input_tokens"), json!([30]));
    assert_eq!(column(&rig.list("/v1/usage?by=model").await?, "calls"), json!([3]));
    Ok(())
}

#[tokio::test]
async fn a_wrapped_workflow_adds_up_its_steps_agents_and_child_runs() -> Result<()> {
    let outer = workflow("outer", async |run: Run, task: String| {
        run.step("think", async |step| step.submit([Message::user("Hm?")]).await.map(drop)).await?;
        run.call_agent::<String>("ask", "leaf", &task).await?;
        run.call("inner", handing_to("inner", "leaf"), task).await
    });
    let app =
        app_of([workflow_agent("wrapped", outer), model_agent("leaf")]).workflow(handing_to("inner", "leaf"));
    let rig = start(app).await?;

    let answer = ok(rig.call("wrapped", json!("Go."))).await?;

    assert_eq!(answer["usage"]["input_tokens"], 30);
    let by_thread = sums(&rig, "by=thread").await?;
    assert_eq!((&by_thread[text(&answer["thread_id"])], &by_thread["-"]), (&json!(30), &Value::Null));
    assert_eq!(sums(&rig, "by=turn").await?["-"], 10);
    assert_eq!(sums(&rig, "by=agent").await?, json!({ "wrapped": 10, "leaf": 20 }));
    Ok(())
}

#[tokio::test]
async fn a_step_that_waits_on_its_own_thread_counts_once_there() -> Result<()> {
    let think = async |turn: Turn, (): ()| turn.submit([Message::user("Hm?")]).await.map(drop);
    let main = workflow("main", async |run: Run, (): ()| {
        run.step("ask", async |step| step.send("desk", "t", "think", &()).answer::<()>().await).await
    });
    let rig = start(app_of([plain_agent("desk").on("think", think)]).workflow(main)).await?;
    rig.open_thread("desk", "t").await?;

    let id = rig.launch("main", json!({ "thread_id": "t" })).await?;

    assert_eq!(sums(&rig, "by=thread").await?, json!({ "t": 10 }));
    assert_eq!(sums(&rig, &format!("by=model&run_id={id}")).await?, json!({ "children": 10 }));
    Ok(())
}
