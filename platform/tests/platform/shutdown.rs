//! Stopping in good order.

use deskbell_sdk::*;
use reqwest::Method;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn shutdown_refuses_new_messages_and_lets_a_running_turn_finish() -> Result<()> {
    let mut rig = Rig::with_config(echo(), "limits.drain_time = '1m'").await?;
    let caller = tokio::spawn(ok(rig.message("t", "hold")));
    rig.probe.reached("hold", 1).await;
    let (probe, late, follower) = (rig.probe.clone(), rig.message("late", "hi"), rig.follow("t").await?);
    let (ready, alive) = (rig.keyless(Method::GET, "/readyz"), rig.keyless(Method::GET, "/healthz"));

    let while_draining = async {
        while send(ready.try_clone().ok_or("the request has a stream")?).await?.0 == 200 {}
        assert_eq!(refusal(ready).await?, "503 shutting_down");
        assert_eq!(refusal(late).await?, "503 shutting_down");
        ok(alive).await?;
        probe.release("hold");
        Ok(())
    };
    tokio::try_join!(rig.restart(), while_draining)?;

    assert_eq!(caller.await??["reply"]["content"], "re: hold");
    assert_eq!(
        column(&follower.rest().await?, "name"),
        json!(["turn.started", "message", "turn.told", "message", "turn.done"])
    );
    assert_eq!(rig.probe.marks(""), ["hold"]);
    assert_eq!(column(&rig.list("/v1/threads").await?, "id"), json!(["t"]));
    Ok(())
}

#[tokio::test]
async fn a_turn_that_does_not_finish_in_time_is_handed_back_and_its_caller_gets_202() -> Result<()> {
    let mut rig = Rig::with_config(echo(), "limits.drain_time = '1ms'").await?;
    let caller = tokio::spawn(send(rig.message("t", "hold")));
    rig.probe.reached("hold", 1).await;
    rig.enqueue("t", "next").await?;

    rig.restart().await?;
    rig.probe.release("hold");

    let (status, accepted) = caller.await??;
    assert_eq!(status, 202);
    assert_eq!(
        rig.transcript("t").await?,
        ["user: hold", "assistant: re: hold", "user: next", "assistant: re: next"]
    );
    assert_eq!(rig.turn(text(&accepted["turn_id"])).await?["status"], "done");
    Ok(())
}

#[tokio::test]
async fn being_handed_back_is_not_held_against_a_turn_or_a_run() -> Result<()> {
    fn slow() -> Workflow<()> {
        workflow("slow", async |run: Run, (): ()| {
            run.step("work", async |step| {
                step.resource::<Probe>()?.hold("step").await;
                Ok(())
            })
            .await
        })
    }
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.start("run", slow(), ()).await?;
        turn.resource::<Probe>()?.hold("turn").await;
        Ok(Reply::new("Done."))
    });
    let mut rig =
        Rig::with_config(App::new().agent(agent).workflow(slow()), "limits.drain_time = '1ms'").await?;
    rig.enqueue("t", "Go.").await?;

    for tries in 1..=6 {
        rig.probe.reached("turn", tries).await;
        rig.probe.reached("step", tries).await;
        rig.restart().await?;
    }
    rig.probe.release("turn");
    rig.probe.release("step");

    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Done."]);
    assert_eq!(rig.run_of("t").await?["status"], "done");
    Ok(())
}
