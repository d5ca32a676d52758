//! Carrying a failed run on from what failed it.

use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

/// Mends the fragile steps of a failed run, and gives the run after its retry.
async fn mend_and_retry(rig: &Rig, id: &str) -> Result<Value> {
    assert_eq!(rig.run(id).await?["status"], "failed");
    rig.probe.mark("mended");
    ok(rig.run_request(id, "retry")).await?;
    rig.run(id).await
}

#[tokio::test]
async fn a_retry_repeats_only_the_step_that_failed_the_run_and_keeps_its_signals() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        quick_step(&run, "finished").await?;
        let is_handled = fragile_step(&run, "handled").await.is_err();
        run.say("half", "Half way.").await?;
        run.signal::<()>("go", DAY).await?;
        fragile_step(&run, "fatal").await?;
        Ok((is_handled, run.signal::<u8>("early", DAY).await?))
    }))
    .await?;
    rig.signal(&id, "early", json!(7)).await?;
    rig.signal(&id, "go", json!(null)).await?;
    assert_eq!(rig.notices().await?, ["warning: the step `fatal` failed: it is broken"]);

    let run = mend_and_retry(&rig, &id).await?;

    assert_eq!((&run["output"], &run["error"]), (&json!([true, 7]), &Value::Null));
    assert_eq!(["finished", "handled", "fatal"].map(|step| rig.probe.count(step)), [1, 1, 2]);
    assert_eq!(rig.said().await?, ["assistant: Half way.", RUN_FAILED]);
    Ok(())
}

#[tokio::test]
async fn a_retry_finds_the_step_inside_a_race_or_behind_the_workflows_own_words() -> Result<()> {
    let in_race = workflow("main", async |run: Run, (): ()| {
        run.race("race").or(run.sleep("long", DAY)).or(fragile_step(&run, "work")).await
    });
    let reworded = workflow("main", async |run: Run, (): ()| {
        fragile_step(&run, "work").await.map_err(|_| "no luck".into())
    });
    for failing in [in_race, reworded] {
        let (rig, id) = Rig::with_run(failing).await?;
        assert_eq!(mend_and_retry(&rig, &id).await?["status"], "done");
    }
    Ok(())
}

#[tokio::test]
async fn a_retry_after_a_bad_deploy_leaves_a_handled_failure_alone() -> Result<()> {
    let version = |is_bad: bool| {
        echo().workflow(workflow("main", async move |run: Run, (): ()| {
            let is_handled = fragile_step(&run, "handled").await.is_err();
            if is_bad {
                quick_step(&run, "nap").await?
            } else {
                run.sleep("nap", HOUR).await?
            }
            Ok(is_handled)
        }))
    };
    let (mut rig, id) = Rig::with_run_in(version(false)).await?;
    rig.settle().await?;
    rig.deploy(version(true)).await?;
    rig.advance(HOUR).await?;
    rig.deploy(version(false)).await?;

    assert_eq!(mend_and_retry(&rig, &id).await?["output"], true);
    assert_eq!(rig.probe.count("handled"), 1);
    Ok(())
}

#[tokio::test]
async fn a_retry_asks_again_what_the_failure_had_withdrawn() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let work = async {
            run.signal::<()>("go", DAY).await?;
            fragile_step(&run, "work").await
        };
        Ok(tokio::try_join!(run.ask("ask", "Which day?", DAY), work)?.0)
    }))
    .await?;
    rig.signal(&id, "go", json!(null)).await?;
    rig.settle().await?;
    assert_eq!(rig.ask("t", "Monday").await?, "re: Monday");

    mend_and_retry(&rig, &id).await?;
    rig.ask("t", "Friday").await?;

    assert_eq!(rig.run(&id).await?["output"], "Friday");
    assert_eq!(rig.question_ids().await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn retrying_a_parent_carries_on_each_child_that_failed() -> Result<()> {
    let child = workflow("child", async |run: Run, (): ()| {
        run.sleep("nap", HOUR).await?;
        quick_step(&run, "finished").await?;
        fragile_step(&run, "work").await
    });
    let children_only = echo().workflow(child.clone());
    let app = children_only.clone().workflow(workflow("main", async |run: Run, (): ()| {
        tokio::try_join!(run.call("a", child.clone(), ()), run.call("b", child, ()))
    }));
    let (mut rig, id) = Rig::with_run_in(app.clone()).await?;
    rig.settle().await?;
    // So that both have failed before the parent hears of either.
    rig.deploy(children_only).await?;
    rig.advance(HOUR).await?;
    rig.deploy(app).await?;

    assert_eq!(mend_and_retry(&rig, &id).await?["status"], "done");
    assert_eq!(rig.statuses("child").await?, ["done"; 2]);
    assert_eq!([rig.probe.count("finished"), rig.probe.count("work")], [2, 4]);
    Ok(())
}

#[tokio::test]
async fn a_retried_parent_does_not_wait_for_a_child_that_was_cancelled_meanwhile() -> Result<()> {
    let child = workflow("child", async |run: Run, (): ()| fragile_step(&run, "work").await)
        .on_cancel(async |run: Run, (): ()| run.sleep("slow", DAY).await);
    let app = echo().workflow(child.clone());
    let main = workflow("main", async |run: Run, (): ()| run.call("child", child, ()).await);
    let (rig, id) = Rig::with_run_in(app.workflow(main)).await?;
    rig.settle().await?;
    let failed = rig.list("/v1/runs?workflow=child").await?.remove(0);
    ok(rig.run_request(text(&failed["id"]), "cancel")).await?;

    assert_eq!(mend_and_retry(&rig, &id).await?["status"], "done");
    assert_eq!(rig.statuses("child").await?, ["parked", "done"]);
    Ok(())
}

#[tokio::test]
async fn a_signal_that_a_failed_race_put_back_is_delivered_once_after_the_retry() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let slow = async {
            let first = run.signal::<u8>("a", DAY).await?;
            held_step(&run, "slow").await.map(|()| first)
        };
        let failing = async {
            run.signal::<()>("go", DAY).await?;
            fragile_step(&run, "work").await?;
            run.sleep("long", DAY).await.map(|()| None)
        };
        let first = run.race("race").or(slow).or(failing).await?;
        Ok((first, run.signal::<u8>("a", DAY).named("again").await?))
    }))
    .await?;
    rig.signal(&id, "a", json!(1)).await?;
    rig.probe.reached("slow", 1).await;
    rig.signal(&id, "go", json!(null)).await?;
    rig.settle().await?;
    rig.probe.release("slow");

    assert_eq!(mend_and_retry(&rig, &id).await?["status"], "parked");
    rig.signal(&id, "a", json!(2)).await?;

    assert_eq!(rig.run(&id).await?["output"], json!([1, 2]));
    Ok(())
}
