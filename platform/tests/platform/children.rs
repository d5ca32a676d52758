//! Runs that call and start other runs.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

fn double() -> Workflow<u32, u32> {
    workflow("double", async |run: Run, number: u32| {
        run.sleep("think", HOUR * number).await?;
        run.say("tell", format!("Doubled {number}.")).await?;
        Ok(number * 2)
    })
}

fn broken() -> Workflow<()> {
    workflow("broken", async |run: Run, (): ()| fragile_step(&run, "work").await)
}

async fn with_children<O>(parent: Workflow<(), O>) -> Result<(Rig, String)> {
    Rig::with_run_in(echo().workflow(double()).workflow(broken()).workflow(parent)).await
}

#[tokio::test]
async fn children_speak_in_the_thread_and_each_output_reaches_its_own_call() -> Result<()> {
    let (mut rig, id) = with_children(workflow("main", async |run: Run, (): ()| {
        tokio::try_join!(run.call("slow", double(), 2), run.call("quick", double(), 1))
    }))
    .await?;
    rig.advance(HOUR * 3 / 2).await?;
    rig.go_down_for(HOUR).await?;

    assert_eq!(rig.run(&id).await?["output"], json!([4, 2]));
    assert_eq!(rig.said().await?, ["assistant: Doubled 1.", "assistant: Doubled 2."]);
    assert_eq!(column(&rig.list("/v1/runs?workflow=double").await?, "parent_id"), json!([id, id]));
    Ok(())
}

#[tokio::test]
async fn a_childs_failure_fails_its_parent_and_the_user_is_told_once() -> Result<()> {
    let (rig, id) = with_children(workflow("main", async |run: Run, (): ()| {
        tokio::try_join!(run.call("sibling", double(), 5), run.call("child", broken(), ()))
    }))
    .await?;

    let message = "the child `child` failed: the step `work` failed: it is broken";
    assert_eq!(rig.run(&id).await?["error"]["message"], message);
    assert_eq!(rig.statuses("double").await?, ["cancelled"]);
    assert_eq!(rig.said().await?, [RUN_FAILED]);
    Ok(())
}

#[tokio::test]
async fn a_parent_can_handle_a_child_that_fails_or_is_cancelled() -> Result<()> {
    let (rig, id) = with_children(workflow("main", async |run: Run, (): ()| {
        let errors = [run.call("a", broken(), ()).await.err(), run.call("b", double(), 5).await.err()];
        Ok(errors.map(|error| error.map(|error| error.kind())))
    }))
    .await?;
    rig.settle().await?;

    let child = rig.list("/v1/runs?workflow=double").await?.remove(0);
    ok(rig.run_request(text(&child["id"]), "cancel")).await?;

    assert_eq!(rig.run(&id).await?["output"], json!(["other", "cancelled"]));
    assert_eq!(rig.said().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn cancelling_a_parent_cancels_what_it_called_but_not_what_it_started() -> Result<()> {
    let (rig, id) = with_children(workflow("main", async |run: Run, (): ()| {
        run.start("free", double(), 1).await?;
        run.call("bound", double(), 2).await
    }))
    .await?;
    rig.settle().await?;

    ok(rig.run_request(&id, "cancel")).await?;
    rig.advance(DAY).await?;

    assert_eq!(rig.statuses("double").await?, ["done", "cancelled"]);
    assert_eq!(rig.said().await?, ["assistant: Doubled 1."]);
    Ok(())
}

#[tokio::test]
async fn a_workflow_that_calls_itself_for_ever_is_stopped() -> Result<()> {
    let itself = workflow("main", async |_: Run, (): ()| Ok(()));
    let (rig, id) =
        Rig::with_run(workflow("main", async |run: Run, (): ()| run.call("deeper", itself, ()).await))
            .await?;

    assert_eq!(rig.run(&id).await?["error"]["kind"], "limit");
    assert_eq!(rig.statuses("main").await?, ["failed"; 17]);
    assert_eq!(rig.said().await?, [RUN_FAILED]);
    Ok(())
}
