//! Turns and tools that wait for runs, and find them by key or id.

use std::time::Duration;

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

/// Gives the sum of two signals, and fails on a zero.
fn order() -> Workflow<(), u32> {
    workflow("order", async |run: Run, (): ()| {
        let first =
            run.signal::<u32>("add", DAY).await?.filter(|number| *number > 0).ok_or("nothing to add")?;
        Ok(first + run.signal::<u32>("add", DAY).named("second").await?.unwrap_or(0))
    })
}

/// Takes `start`, `cancel`, `output` or a number to signal, for the run with the key `k`.
fn clerk() -> App {
    async fn obey(turn: &Turn) -> Result<String> {
        let command = turn.input().text();
        if command == "start" {
            return Ok(turn.start("start", order(), ()).key("k").await?.id().to_owned());
        }
        let run = turn.find_run(order(), "k").await?.ok_or("not found")?;
        match command {
            "output" => return Ok(format!("{:?}", run.output(Duration::ZERO).await?)),
            "cancel" => run.cancel().await?,
            number => run.signal("add", &number.trim_start_matches("hold ").parse::<u32>()?).await?,
        }
        if command.starts_with("hold") {
            turn.resource::<Probe>()?.hold("sent").await;
        }
        Ok("done".into())
    }
    App::new().workflow(order()).agent(chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new(obey(&turn).await.unwrap_or_else(|error| error.to_string())))
    }))
}

/// Each message is in a new thread.
async fn tell(rig: &Rig, user: &str, command: &str) -> Result<String> {
    rig.settle().await?;
    let answer = ok(rig.chat_request(json!({ "user": user, "message": command }))).await?;
    Ok(text(&answer["reply"]["content"]).to_owned())
}

#[tokio::test]
async fn a_key_finds_one_run_from_any_of_its_users_threads() -> Result<()> {
    let rig = Rig::start(clerk()).await?;
    assert_eq!(tell(&rig, "ana", "output").await?, "not found");
    let id = tell(&rig, "ana", "start").await?;

    let ended = "the run has already ended: it is done";
    for (command, reply) in [
        ("start", id.as_str()),
        ("1", "done"),
        ("output", "None"),
        ("2", "done"),
        ("output", "Some(3)"),
        ("3", ended),
        ("cancel", ended),
        ("start", id.as_str()),
    ] {
        assert_eq!(tell(&rig, "ana", command).await?, reply, "{command}");
    }
    Ok(())
}

#[tokio::test]
async fn another_users_run_is_out_of_reach() -> Result<()> {
    let rig = Rig::start(clerk()).await?;
    let id = tell(&rig, "ana", "start").await?;

    assert_eq!(tell(&rig, "rui", "start").await?, "this key belongs to a run of another user");
    for command in ["output", "0", "cancel"] {
        assert_eq!(tell(&rig, "rui", command).await?, "not found");
    }
    assert_eq!(rig.statuses("order").await?, ["parked"]);

    assert_eq!(tell(&rig, "ana", "cancel").await?, "done");
    assert_eq!(rig.run(&id).await?["status"], "cancelled");
    assert_eq!(tell(&rig, "ana", "output").await?, "the run was cancelled");
    Ok(())
}

#[tokio::test]
async fn a_handle_cancels_a_run_that_has_failed() -> Result<()> {
    let rig = Rig::start(clerk()).await?;
    tell(&rig, "ana", "start").await?;
    tell(&rig, "ana", "0").await?;
    assert_eq!(rig.statuses("order").await?, ["failed"]);

    assert_eq!(tell(&rig, "ana", "cancel").await?, "done");

    assert_eq!(rig.statuses("order").await?, ["cancelled"]);
    Ok(())
}

#[tokio::test]
async fn an_id_finds_a_run_of_that_workflow_within_the_users_reach() -> Result<()> {
    let finder = chat_agent("desk", async |turn: Turn| {
        let run = turn.find_run(order(), turn.input().text()).await?;
        Ok(Reply::new(run.as_ref().map_or("not found", RunHandle::id)))
    });
    let other = workflow("other", async |_: Run, (): ()| Ok(()));
    let rig = Rig::start(App::new().agent(finder).workflow(order()).workflow(other)).await?;
    for user in ["ana", "rui"] {
        ok(rig.chat_request(json!({ "user": user, "thread_id": user, "message": "Hello." }))).await?;
    }
    let anas = rig.launch("order", json!({ "thread_id": "ana" })).await?;
    let nobodys = rig.launch("order", json!({})).await?;
    let of_other = rig.launch("other", json!({ "thread_id": "ana" })).await?;

    assert_eq!(tell(&rig, "rui", &anas).await?, "not found");
    assert_eq!(tell(&rig, "rui", &nobodys).await?, nobodys);
    assert_eq!(tell(&rig, "ana", &of_other).await?, "not found");
    // Another user's key cannot hide it.
    rig.launch("order", json!({ "thread_id": "rui", "key": anas })).await?;
    assert_eq!(tell(&rig, "ana", &anas).await?, anas);
    Ok(())
}

#[tokio::test]
async fn a_turn_that_is_resumed_signals_once() -> Result<()> {
    let mut rig = Rig::start(clerk()).await?;
    let id = rig.ask("t", "start").await?;
    rig.enqueue("t", "hold 1").await?;
    rig.probe.reached("sent", 1).await;

    rig.crash().await?;
    rig.probe.release("sent");
    rig.restart().await?;
    rig.ask("t", "10").await?;

    assert_eq!(rig.run(&id).await?["output"], 11);
    Ok(())
}

/// Has a tool start an order and wait half a minute for it. Gives the run's id.
async fn wait_in_a_tool() -> Result<(Rig, String)> {
    let tool = define_tool("order", "Orders.", async |call: ToolCall, (): ()| {
        let run = call.start(order(), ()).await?;
        let probe = call.resource::<Probe>()?;
        // Joined, so that the wait has begun when the test sees the marks.
        let (output, ()) = futures_util::future::join(run.output(Duration::from_secs(30)), async {
            probe.mark(format!("run {}", run.id()));
            probe.mark("waiting");
        })
        .await;
        output
    });
    let rig = Rig::start(assistant([tool]).workflow(order())).await?;
    rig.model_calls(&["order"]).says("Noted.");
    rig.enqueue("t", "Order.").await?;
    rig.probe.reached("waiting", 1).await;
    let id = rig.probe.marks("run ").remove(0);
    Ok((rig, id))
}

#[tokio::test]
async fn a_tool_gets_its_runs_output_even_across_a_crash() -> Result<()> {
    let (mut rig, id) = wait_in_a_tool().await?;
    rig.signal(&id, "add", json!(1)).await?;
    rig.crash_and_restart().await?;
    rig.signal(&id, "add", json!(2)).await?;

    assert_eq!(rig.statuses("order").await?, ["done"]);
    assert_eq!(rig.last_results(), ["3"]);
    Ok(())
}

#[tokio::test]
async fn a_tool_stops_waiting_in_time_and_its_run_goes_on() -> Result<()> {
    let (rig, _) = wait_in_a_tool().await?;

    rig.set_time(rig.now() + Duration::from_secs(31));

    assert_eq!(rig.statuses("order").await?, ["parked"]);
    assert_eq!(rig.last_results(), ["null"]);
    Ok(())
}

#[tokio::test]
async fn a_tool_gets_its_runs_failure_and_does_not_say_that_the_run_goes_on() -> Result<()> {
    let (rig, id) = wait_in_a_tool().await?;

    rig.signal(&id, "add", json!(0)).await?;

    assert_eq!(rig.statuses("order").await?, ["failed"]);
    let result = rig.last_results().remove(0);
    assert!(result.contains("the run failed: nothing to add") && !result.contains("goes on"), "{result}");
    Ok(())
}
