//! Runs: waiting, failing, and meeting new code.

use deskbell_sdk::*;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::FuturesOrdered;
use serde_json::json;

use crate::support::*;

fn reminder(name: &str) -> Workflow<()> {
    workflow(name, async |run: Run, (): ()| {
        run.step("note", async |step| {
            step.resource::<Probe>()?.mark("note");
            Ok(7)
        })
        .await?;
        run.sleep("wait", HOUR * 10).await?;
        run.say("remind", "It is time.").await
    })
}

#[tokio::test]
async fn a_sleep_keeps_its_time_across_a_restart_and_a_crash() -> Result<()> {
    let mut rig = Rig::start(starter(reminder("reminder"))).await?;
    rig.ask("t", "Go.").await?;
    let parked = rig.run_of("t").await?;
    let wake_at: jiff::Timestamp = text(&parked["wake_at"]).parse()?;
    assert_eq!(parked["status"], "parked");
    assert_eq!(wake_at.duration_since(text(&parked["created_at"]).parse()?).as_mins(), 600);

    rig.advance(HOUR * 4).await?;
    rig.restart().await?;
    rig.advance(HOUR * 5).await?;
    rig.crash_and_restart().await?;
    assert_eq!(rig.run_of("t").await?, parked);
    rig.advance(HOUR).await?;

    assert_eq!(rig.transcript("t").await?[2..], ["assistant: It is time."]);
    assert_eq!(rig.run_of("t").await?["status"], "done");
    assert_eq!(rig.probe.count("note"), 1);
    Ok(())
}

#[tokio::test]
async fn sleeps_that_passed_while_the_server_was_down_end_in_their_order() -> Result<()> {
    let alarms = workflow("alarms", async |run: Run, (): ()| {
        let alarm = async |hours: u32| {
            run.sleep(format!("wait {hours}"), HOUR * hours).await?;
            run.say(format!("ring {hours}"), hours.to_string()).await
        };
        tokio::try_join!(alarm(3), alarm(1), alarm(9), alarm(2))
    });
    let mut rig = Rig::start(starter(alarms)).await?;
    rig.ask("t", "Go.").await?;
    rig.settle().await?;

    rig.crash().await?;
    rig.set_time(rig.now() + HOUR * 5);
    rig.restart().await?;

    assert_eq!(rig.transcript("t").await?[2..], ["assistant: 1", "assistant: 2", "assistant: 3"]);
    rig.advance(HOUR * 4).await?;
    assert_eq!(rig.transcript("t").await?[5..], ["assistant: 9"]);
    Ok(())
}

#[tokio::test]
async fn steps_overlap_and_a_sleep_ends_while_they_are_in_flight() -> Result<()> {
    let busy = workflow("busy", async |run: Run, (): ()| {
        let steps = (0..40).map(|number| {
            run.step(format!("step {number}"), async move |step| {
                step.resource::<Probe>()?.hold("step").await;
                Ok(number)
            })
            .timeout(HOUR * 2)
        });
        let nudge = async {
            let now = run.step("now", async |step| Ok(step.now())).await?;
            run.say("patience", "One moment.").await?;
            run.sleep_until("wait", now + HOUR).await?;
            run.say("nudge", "Still working.").await
        };
        let (numbers, ()) = tokio::try_join!(try_join_all(steps), nudge)?;
        Ok(numbers)
    });
    let rig = Rig::start(starter(busy)).await?;
    rig.ask("t", "Go.").await?;
    let mut events = rig.follow("t").await?;
    events.until("turn.done").await?;
    events.until("message").await?;
    rig.probe.reached("step", 40).await;

    rig.set_time(rig.now() + HOUR);
    assert_eq!(events.until("message").await?[0]["data"]["content"], "Still working.");
    rig.probe.release("step");

    assert_eq!(rig.run_of("t").await?["output"], json!(Vec::from_iter(0..40)));
    assert_eq!(rig.probe.count("step"), 40);
    Ok(())
}

#[tokio::test]
async fn what_is_said_at_once_reaches_the_log_in_the_order_of_saying() -> Result<()> {
    let count = workflow("count", async |run: Run, (): ()| {
        try_join_all((0..20).map(|number| run.say(format!("say {number}"), number.to_string()))).await
    });
    let rig = Rig::start(starter(count)).await?;

    rig.ask("t", "Go.").await?;

    assert_eq!(
        rig.transcript("t").await?[2..],
        Vec::from_iter((0..20).map(|number| format!("assistant: {number}")))
    );
    Ok(())
}

#[tokio::test]
async fn a_step_that_is_not_being_polled_holds_up_no_other_operation() -> Result<()> {
    let report = workflow("report", async |run: Run, (): ()| {
        let mut steps: FuturesOrdered<_> =
            (0..3).map(|number| run.step(format!("step {number}"), async move |_| Ok(number))).collect();
        while let Some(number) = steps.try_next().await? {
            run.say(format!("say {number}"), number.to_string()).await?;
        }
        Ok(())
    });
    let rig = Rig::start(starter(report)).await?;

    rig.ask("t", "Go.").await?;

    assert_eq!(rig.transcript("t").await?[2..], ["assistant: 0", "assistant: 1", "assistant: 2"]);
    Ok(())
}

#[tokio::test]
async fn one_slot_still_advances_every_run() -> Result<()> {
    let rig = Rig::with_config(starter(reminder("reminder")), "limits.concurrent_runs = 1").await?;

    try_join_all((0..10).map(|_| rig.ask("t", "Go."))).await?;
    rig.advance(HOUR * 11).await?;

    assert_eq!(rig.transcript("t").await?[20..], ["assistant: It is time."; 10]);
    Ok(())
}

#[tokio::test]
async fn a_run_that_fails_tells_the_user_and_the_staff() -> Result<()> {
    let fails = workflow("doomed", async |_: Run, (): ()| Err("no diary".into()));
    let panics = workflow("doomed", async |_: Run, (): ()| panic!("out of tea"));
    let hangs = workflow("doomed", async |_: Run, (): ()| std::future::pending().await);
    let mumbles = workflow("doomed", async |run: Run, (): ()| run.say("hush", " ").await);
    let stray_wait =
        "the workflow waits for something that is not one of its run's operations; do that in a step";
    for (workflow, kind, message) in [
        (fails, "other", "no diary"),
        (panics, "panic", "the workflow panicked: out of tea"),
        (hangs, "timeout", stray_wait),
        (mumbles, "invalid", "what `hush` says is empty"),
    ] {
        let config = "phrases.run_failed = 'Falhou.'\nlimits.step_time = '1ms'";
        let rig = Rig::with_config(starter::<()>(workflow), config).await?;

        rig.ask("t", "Go.").await?;

        let (run, error) = (rig.run_of("t").await?, json!({ "kind": kind, "message": message }));
        assert_eq!((text(&run["status"]), &run["error"]), ("failed", &error));
        assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Started.", "assistant: Falhou."]);
        let notices = rig.list("/v1/notices").await?;
        assert_eq!(column(&notices, "name"), json!(["run.failed"]));
        assert_eq!((&notices[0]["run_id"], &notices[0]["data"]["error"]), (&run["id"], &error));
    }
    Ok(())
}

#[tokio::test]
async fn a_run_of_an_unknown_workflow_is_left_alone_and_carries_on_when_it_is_back() -> Result<()> {
    let mut rig = Rig::start(starter(reminder("old"))).await?;
    rig.ask("old", "Go.").await?;
    let parked = rig.run_of("old").await?;
    rig.deploy(starter(reminder("new"))).await?;
    rig.ask("new", "Go.").await?;

    rig.advance(HOUR * 11).await?;

    assert_eq!(rig.run_of("new").await?["status"], "done");
    assert_eq!(rig.run_of("old").await?, parked);
    rig.deploy(starter(reminder("old"))).await?;
    assert_eq!(rig.transcript("old").await?[2..], ["assistant: It is time."]);
    Ok(())
}

/// Parks a run of `reminder`, deploys `changed` in its place, and lets the run wake.
async fn after_deploying(changed: Workflow<()>) -> Result<Rig> {
    let mut rig = Rig::start(starter(reminder("reminder"))).await?;
    rig.ask("t", "Go.").await?;
    rig.settle().await?;
    rig.deploy(starter(changed)).await?;
    rig.advance(HOUR * 11).await?;
    Ok(rig)
}

#[tokio::test]
async fn a_deploy_that_adds_and_moves_operations_strands_no_sleeping_run() -> Result<()> {
    let rig = after_deploying(workflow("reminder", async |run: Run, (): ()| {
        let added = run.step("added", async |_| Ok(1)).await?;
        run.sleep("wait", HOUR * 100).await?;
        let noted = run.step("note", async |_| Ok(0)).await?;
        run.say("remind", format!("{added} and {noted}")).await
    }))
    .await?;

    assert_eq!(rig.transcript("t").await?[2..], ["assistant: 1 and 7"]);
    Ok(())
}

#[tokio::test]
async fn a_run_that_no_longer_fits_fails_even_if_its_workflow_swallows_the_error() -> Result<()> {
    let other_kind = workflow("reminder", async |run: Run, (): ()| {
        let _ = run.say("note", "Noted.").await;
        run.say("remind", "It is time.").await.or(Ok(()))
    });
    let other_type = workflow("reminder", async |run: Run, (): ()| {
        run.step("note", async |_| Ok(true)).await.map(drop).or(Ok(()))
    });
    for (changed, cause) in [
        (other_kind, "`note` was recorded as a step, and is now a say"),
        (
            other_type,
            "the recorded result of the step `note` does not fit: invalid type: integer `7`, expected a boolean",
        ),
    ] {
        let rig = after_deploying(changed).await?;

        let message = format!("the run no longer fits its workflow: {cause}");
        assert_eq!(rig.run_of("t").await?["error"], json!({ "kind": "replay", "message": message }));
        assert_eq!(rig.transcript("t").await?[2..], [RUN_FAILED]);
    }
    Ok(())
}
