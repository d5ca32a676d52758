//! Cancelling a run, and its clean-up.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

/// Its clean-up uses the same names, and is held at the probe under `release`.
fn holding() -> Workflow<()> {
    workflow("main", async |run: Run, (): ()| {
        run.ask("tell", "Keep it?", DAY).await?;
        held_step(&run, "work").await
    })
    .on_cancel(async |run: Run, (): ()| {
        quick_step(&run, "work").await?;
        held_step(&run, "release").await?;
        run.say("tell", "Released.").await
    })
}

#[tokio::test]
async fn cancelling_closes_the_question_and_cleans_up_once_however_often_it_is_asked() -> Result<()> {
    let (rig, id) = Rig::with_run(holding()).await?;
    rig.probe.release("release");
    rig.settle().await?;

    let cancel = || ok(rig.run_request(&id, "cancel"));
    let (first, second) = tokio::try_join!(cancel(), cancel())?;
    assert_eq!(column(&[first, second, cancel().await?], "status"), json!(vec!["cancelled"; 3]));

    rig.ask("t", "Yes").await?;
    rig.advance(DAY * 2).await?;
    let said = ["assistant: Keep it?", "assistant: Released.", "user: Yes", "assistant: re: Yes"];
    assert_eq!(rig.said().await?, said);
    assert_eq!([rig.probe.count("work"), rig.probe.count("release")], [1, 1]);
    Ok(())
}

#[tokio::test]
async fn cancelling_stops_a_step_and_the_clean_up_carries_on_after_a_crash() -> Result<()> {
    let (mut rig, id) = Rig::with_run(holding()).await?;
    rig.advance(DAY / 2).await?;
    rig.set_time(rig.now() + DAY);
    rig.probe.reached("work", 1).await;

    let cancel = tokio::spawn(rig.run_request(&id, "cancel").send());
    rig.probe.reached("left work", 1).await;
    rig.probe.reached("release", 1).await;
    assert_eq!(refusal(rig.run_request(&id, "signals/late")).await?, "409 run_ended");
    cancel.abort();
    rig.crash().await?;
    rig.probe.release("release");
    rig.restart().await?;

    assert_eq!(rig.run(&id).await?["status"], "cancelled");
    assert_eq!(rig.said().await?, ["assistant: Keep it?", "assistant: Released."]);
    assert_eq!(rig.probe.count("work"), 2, "once in the run, and once in its clean-up");
    let operations = rig.list(&format!("/v1/runs/{id}/operations")).await?;
    assert_eq!(
        column(&operations, "id"),
        json!(["tell", "clean-up/work", "clean-up/release", "clean-up/tell"])
    );
    Ok(())
}

#[tokio::test]
async fn a_childs_clean_up_runs_when_its_parent_is_cancelled() -> Result<()> {
    let child = workflow("child", async |run: Run, (): ()| run.sleep("long", DAY).await)
        .on_cancel(async |run: Run, (): ()| quick_step(&run, "child's").await);
    let app = echo().workflow(child.clone()).workflow(
        workflow("main", async |run: Run, (): ()| run.call("child", child, ()).await)
            .on_cancel(async |run: Run, (): ()| quick_step(&run, "parent's").await),
    );
    let (rig, id) = Rig::with_run_in(app).await?;
    rig.settle().await?;

    ok(rig.run_request(&id, "cancel")).await?;

    assert_eq!(rig.statuses("child").await?, ["cancelled"]);
    assert_eq!([rig.probe.count("child's"), rig.probe.count("parent's")], [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_clean_up_that_fails_is_reported_to_staff_only() -> Result<()> {
    let sleeper = workflow("main", async |run: Run, (): ()| run.sleep("long", DAY).await);
    let (rig, id) =
        Rig::with_run(sleeper.on_cancel(async |run: Run, (): ()| fragile_step(&run, "undo").await)).await?;

    assert_eq!(ok(rig.run_request(&id, "cancel")).await?["status"], "cancelled");

    assert_eq!(rig.notices().await?, ["warning: the step `undo` failed: it is broken"]);
    assert_eq!(rig.said().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_clean_up_that_failed_is_retried_from_where_it_failed() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| run.sleep("long", DAY).await).on_cancel(
        async |run: Run, (): ()| {
            quick_step(&run, "finished").await?;
            fragile_step(&run, "undo").await?;
            run.say("tell", "Released.").await
        },
    );
    let (rig, id) = Rig::with_run(main).await?;
    ok(rig.run_request(&id, "cancel")).await?;
    assert_eq!(rig.run(&id).await?["error"]["message"], "the step `undo` failed: it is broken");

    rig.probe.mark("mended");
    ok(rig.run_request(&id, "retry")).await?;

    let run = rig.run(&id).await?;
    assert_eq!(json!([run["status"], run["error"]]), json!(["cancelled", null]));
    assert_eq!([rig.probe.count("finished"), rig.probe.count("undo")], [1, 2]);
    assert_eq!(rig.said().await?, ["assistant: Released."]);
    assert_eq!(refusal(rig.run_request(&id, "retry")).await?, "409 run_not_failed");
    Ok(())
}

#[tokio::test]
async fn cancelling_a_failed_run_cleans_up_after_it_and_after_the_child_that_failed_it() -> Result<()> {
    let child = workflow("child", async |run: Run, (): ()| fragile_step(&run, "work").await)
        .on_cancel(async |run: Run, (): ()| quick_step(&run, "child's").await);
    let app = echo().workflow(child.clone());
    let plain = workflow("main", async |run: Run, (): ()| run.call("child", child, ()).await);
    let tidy = plain.clone().on_cancel(async |run: Run, (): ()| quick_step(&run, "parent's").await);
    for (parent, clean_ups) in [(plain, 0), (tidy, 1)] {
        let (rig, id) = Rig::with_run_in(app.clone().workflow(parent)).await?;
        assert_eq!(rig.run(&id).await?["status"], "failed");
        assert_eq!(rig.probe.count("child's"), 0);

        ok(rig.run_request(&id, "cancel")).await?;

        let run = rig.run(&id).await?;
        assert_eq!(json!([run["status"], run["error"]]), json!(["cancelled", null]));
        assert_eq!(rig.statuses("child").await?, ["cancelled"]);
        assert_eq!([rig.probe.count("child's"), rig.probe.count("parent's")], [1, clean_ups]);
        assert_eq!(refusal(rig.run_request(&id, "retry")).await?, "409 run_not_failed");
    }
    Ok(())
}

#[tokio::test]
async fn a_server_without_the_workflow_leaves_the_clean_up_to_one_that_has_it() -> Result<()> {
    let (mut rig, id) = Rig::with_run(holding()).await?;
    rig.probe.release("release");
    rig.settle().await?;
    rig.deploy(echo()).await?;

    assert!(ok(rig.run_request(&id, "cancel")).await?["cancelled_at"].is_string());
    assert_eq!(rig.ask("t", "Yes").await?, "re: Yes");
    rig.deploy(echo().workflow(holding())).await?;

    assert_eq!(rig.run(&id).await?["status"], "cancelled");
    assert_eq!(rig.said().await?[3..], ["assistant: Released."]);
    Ok(())
}
