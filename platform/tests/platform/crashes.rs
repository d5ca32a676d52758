//! What a crash interrupts is taken up again, unless it keeps causing crashes.

use std::time::Duration;

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_crash_during_a_model_call_loses_no_accepted_message() -> Result<()> {
    let mut rig = Rig::start(assistant([])).await?;
    rig.hold_model("Here.");
    rig.enqueue("t", "One.").await?;
    rig.enqueue("t", "Two.").await?;
    rig.probe.reached("model", 1).await;

    rig.crash().await?;
    rig.probe.release("model");
    rig.restart().await?;

    assert_eq!(
        rig.transcript("t").await?,
        ["user: One.", "assistant: Here.", "user: Two.", "assistant: Here."]
    );
    let requests = rig.model().requests();
    assert_eq!((requests.len(), &requests[0]), (3, &requests[1]));
    Ok(())
}

#[tokio::test]
async fn a_crash_between_two_parallel_tools_repeats_only_the_unfinished_one() -> Result<()> {
    let mut rig = Rig::start(assistant([quick_tool("quick"), held_tool("slow")])).await?;
    rig.model_calls(&["quick", "slow"]).says("Both done.");
    let turn = rig.enqueue("t", "Go.").await?;
    rig.follow("t").await?.until("tool.done").await?;

    rig.crash_and_restart().await?;
    rig.probe.release("slow");

    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Both done."]);
    assert_eq!(rig.probe.count("quick"), 1);
    assert_eq!(rig.probe.marks("key "), [format!("{turn}/submit/1/round/1/call/1").as_str(); 2]);
    assert_eq!(rig.last_results(), ["quick done", "slow done"]);
    assert_eq!(rig.turn(&turn).await?["usage"], json!({ "input_tokens": 20, "output_tokens": 10 }));
    assert_eq!(
        column(&rig.list("/v1/threads/t/events").await?[2..], "name"),
        json!([
            "tool.started",
            "tool.started",
            "tool.done",
            "tool.done",
            "turn.told",
            "message",
            "turn.done"
        ])
    );
    Ok(())
}

fn two_steps() -> Workflow<(), u32> {
    async fn add_one(step: &Step) -> Result<u32> {
        let count = step.records().get::<u32>("count").await?.unwrap_or(0) + 1;
        step.records().set("count", &count).await.map(|()| count)
    }
    workflow("two-steps", async |run: Run, (): ()| {
        run.step("first", async |step| {
            step.resource::<Probe>()?.mark("first");
            add_one(&step).await
        })
        .await?;
        run.say("half", "Half way.").await?;
        run.step("second", async |step| {
            let count = add_one(&step).await?;
            step.resource::<Probe>()?.mark(format!("key {}", step.idempotency_key()));
            step.resource::<Probe>()?.hold("second").await;
            Ok(count)
        })
        .await
    })
}

#[tokio::test]
async fn a_crash_in_a_step_repeats_only_that_step_with_the_same_key() -> Result<()> {
    let mut rig = Rig::start(starter(two_steps())).await?;
    rig.ask("t", "Go.").await?;
    rig.probe.reached("second", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("second");

    let run = rig.run_of("t").await?;
    assert_eq!((text(&run["status"]), &run["output"]), ("done", &json!(2)));
    assert_eq!(rig.probe.count("first"), 1);
    assert_eq!(rig.probe.marks("key "), [format!("{}/second", text(&run["id"])).as_str(); 2]);
    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Started.", "assistant: Half way."]);
    Ok(())
}

#[tokio::test]
async fn a_poison_turn_is_given_up_on_and_spends_no_neighbours_tries() -> Result<()> {
    let mut rig = Rig::start(echo()).await?;
    let poison = rig.enqueue("poison", "hold poison").await?;
    rig.enqueue("poison", "after").await?;
    // Of two suspects, the older goes first.
    rig.set_time(rig.now() + Duration::from_secs(1));
    rig.enqueue("neighbour", "hold neighbour").await?;

    for tries in 1..=5 {
        rig.probe.reached("hold poison", tries).await;
        rig.probe.reached("hold neighbour", tries.min(2)).await;
        rig.crash().await?;
        if tries == 3 {
            rig.probe.release("hold neighbour");
        }
        rig.restart().await?;
    }

    assert_eq!(rig.transcript("neighbour").await?, ["user: hold neighbour", "assistant: re: hold neighbour"]);
    assert_eq!(
        rig.transcript("poison").await?,
        ["user: hold poison", TURN_FAILED, "user: after", "assistant: re: after"]
    );
    assert_eq!((rig.probe.count("hold poison"), rig.probe.count("hold neighbour")), (5, 3));
    let message = "the server died 5 times in a row while at this work";
    assert_eq!(rig.turn(&poison).await?["error"], json!({ "kind": "crash", "message": message }));
    assert_eq!(column(&rig.list("/v1/notices").await?, "turn_id"), json!([poison]));
    Ok(())
}

#[tokio::test]
async fn a_poison_run_is_given_up_on() -> Result<()> {
    let mut rig = Rig::start(starter(two_steps())).await?;
    rig.ask("t", "Go.").await?;

    for tries in 1..=5 {
        rig.probe.reached("second", tries).await;
        rig.crash_and_restart().await?;
    }

    assert_eq!(rig.run_of("t").await?["error"]["kind"], "crash");
    assert_eq!(rig.transcript("t").await?[2..], ["assistant: Half way.", RUN_FAILED]);
    Ok(())
}

const PLACES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Crashes once at each place, and lets the next try pass it.
async fn crash_at_each_place(rig: &mut Rig) -> Result<()> {
    for place in PLACES {
        rig.probe.reached(place, 1).await;
        rig.crash().await?;
        rig.probe.release(place);
        rig.restart().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_turn_that_gets_further_after_each_crash_is_not_given_up_on() -> Result<()> {
    let mut rig = Rig::start(assistant(PLACES.map(held_tool))).await?;
    for tool in PLACES {
        rig.model_calls(&[tool]);
    }
    rig.model().says("Through.");
    rig.enqueue("t", "Go.").await?;

    crash_at_each_place(&mut rig).await?;

    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Through."]);
    assert_eq!(PLACES.map(|tool| rig.probe.count(tool)), [2; 6]);
    Ok(())
}

#[tokio::test]
async fn a_run_that_gets_further_after_each_crash_is_not_given_up_on() -> Result<()> {
    let long = workflow("long", async |run: Run, (): ()| {
        for place in PLACES {
            run.step(place, async move |step| {
                step.resource::<Probe>()?.hold(place).await;
                Ok(())
            })
            .await?;
        }
        Ok(())
    });
    let mut rig = Rig::start(starter(long)).await?;
    rig.ask("t", "Go.").await?;

    crash_at_each_place(&mut rig).await?;

    assert_eq!(rig.run_of("t").await?["status"], "done");
    assert_eq!(PLACES.map(|step| rig.probe.count(step)), [2; 6]);
    Ok(())
}
