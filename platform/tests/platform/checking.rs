//! Checking unfinished runs against new code.

use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

fn original() -> Workflow<()> {
    workflow("main", async |run: Run, (): ()| {
        run.step("count", async |_| Ok(7)).await?;
        run.sleep("wait", DAY).await
    })
}

async fn everything(rig: &Rig, id: &str) -> Result<Value> {
    let operations = rig.list(&format!("/v1/runs/{id}/operations")).await?;
    Ok(json!([rig.list("/v1/runs").await?, operations, rig.list("/v1/threads/t/events").await?]))
}

#[tokio::test]
async fn each_kind_of_misfit_is_named_with_its_cause() -> Result<()> {
    let (rig, _) = Rig::with_run(original()).await?;
    rig.settle().await?;
    let changed = |workflow: Workflow<()>| echo().workflow(workflow);

    for (app, cause) in [
        (echo(), "the workflow `main` is not registered"),
        (echo().workflow(workflow("main", async |_: Run, _: u32| Ok(()))), "the run's input does not fit"),
        (
            changed(workflow("main", async |run: Run, (): ()| run.sleep("count", DAY).await)),
            "`count` was recorded as a step, and is now a sleep",
        ),
        (
            changed(workflow("main", async |run: Run, (): ()| quick_step(&run, "count").await)),
            "the recorded result of the step `count` does not fit",
        ),
        (
            changed(workflow("main", async |run: Run, (): ()| quick_step(&run, "renamed").await)),
            "the step `count`, but the code now comes to `renamed` first",
        ),
        (
            changed(workflow("main", async |run: Run, (): ()| run.sleep("wait", DAY).await)),
            "the step `count`, which the code no longer comes to",
        ),
        (changed(workflow("main", async |_: Run, (): ()| panic!("on purpose"))), "on purpose"),
    ] {
        let misfits = rig.check(app).await?;
        assert!(matches!(&misfits[..], [only] if only.contains(cause)), "{cause}: {misfits:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_check_has_no_effect_and_passes_over_finished_runs() -> Result<()> {
    let (rig, id) = Rig::with_run(original()).await?;
    rig.settle().await?;
    let (before, probe) = (everything(&rig, &id).await?, rig.probe.clone());
    let busier = workflow("main", async move |run: Run, (): ()| {
        run.say("say", "Hello.").await?;
        run.wake("wake", &1).await?;
        run.start("start", original(), ()).await?;
        let step = run.step("new", async move |_| {
            probe.mark("new");
            Ok(())
        });
        tokio::try_join!(step, run.ask("ask", "Well?", DAY), run.call("call", original(), ()))
    });

    assert_eq!(rig.check(echo().workflow(busier)).await?.len(), 1);

    assert_eq!(everything(&rig, &id).await?, before);
    assert_eq!(rig.probe.count("new"), 0);
    rig.advance(DAY).await?;
    assert_eq!(rig.check(echo()).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn unchanged_code_fits_wherever_its_runs_wait() -> Result<()> {
    let child = workflow("child", async |run: Run, (): ()| run.sleep("nap", HOUR).await);
    let app = echo().workflow(child.clone());
    let busy = workflow("main", async |run: Run, (): ()| {
        let question = async { run.ask("ask", "Well?", DAY).await.map(drop) };
        run.race("race").or(question).or(run.call("call", child, ())).await?;
        let _ = run.step("fail", async |_| Err::<(), _>("no luck".into())).retries(1).backoff(HOUR).await;
        tokio::try_join!(run.signal::<()>("go", HOUR), run.sleep("long", DAY))
    })
    .on_cancel(async |run: Run, (): ()| run.sleep("race", HOUR).await);
    let app = app.workflow(busy);
    let (rig, id) = Rig::with_run_in(app.clone()).await?;

    for hours in 0..4 {
        assert_eq!(rig.run(&id).await?["status"], "parked");
        assert_eq!(rig.check(app.clone()).await?, [""; 0], "after {hours} hours");
        rig.advance(HOUR).await?;
    }
    assert_eq!(ok(rig.run_request(&id, "cancel")).await?["status"], "parked");
    assert_eq!(rig.check(app).await?, [""; 0], "in its clean-up");
    Ok(())
}

#[tokio::test]
async fn a_run_that_failed_for_not_fitting_is_checked_as_its_retry_would_find_it() -> Result<()> {
    let child =
        |is_bad: bool| {
            workflow("child", async move |run: Run, (): ()| {
                if is_bad { quick_step(&run, "nap").await } else { run.sleep("nap", HOUR).await }
            })
        };
    let app = |is_bad: bool| {
        let main = workflow("main", async move |run: Run, (): ()| run.call("child", child(is_bad), ()).await);
        let broken = workflow("broken", async |_: Run, (): ()| Err::<(), _>("no luck".into()));
        echo().workflow(child(is_bad)).workflow(main).workflow(broken)
    };
    let (mut rig, id) = Rig::with_run_in(app(false)).await?;
    rig.launch("broken", json!({})).await?;
    rig.settle().await?;
    rig.deploy(app(true)).await?;
    rig.advance(HOUR).await?;
    assert_eq!(rig.run(&id).await?["error"]["kind"], "replay");

    let misfit = "the run no longer fits its workflow: `nap` was recorded as a sleep, and is now a step";
    assert_eq!(rig.check(app(true)).await?, [misfit]);
    assert_eq!(rig.check(app(false)).await?, [""; 0]);

    rig.deploy(app(false)).await?;
    ok(rig.run_request(&id, "retry")).await?;
    assert_eq!(rig.run(&id).await?["status"], "done");
    Ok(())
}

#[tokio::test]
async fn a_clean_up_that_failed_for_not_fitting_is_checked_too() -> Result<()> {
    let good = echo().workflow(original().on_cancel(async |run: Run, (): ()| run.sleep("nap", HOUR).await));
    let bad = echo().workflow(original().on_cancel(async |run: Run, (): ()| quick_step(&run, "nap").await));
    let (mut rig, id) = Rig::with_run_in(good.clone()).await?;
    ok(rig.run_request(&id, "cancel")).await?;
    rig.settle().await?;
    rig.deploy(bad.clone()).await?;
    rig.advance(HOUR).await?;
    assert_eq!(rig.run(&id).await?["status"], "cancelled");

    assert_eq!([rig.check(bad).await?.len(), rig.check(good).await?.len()], [1, 0]);
    Ok(())
}
