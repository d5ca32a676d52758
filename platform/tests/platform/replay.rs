//! A resumed turn takes the path that it took before, or fails.

use std::time::Duration;

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_resumed_turn_sees_the_inputs_that_it_began_with() -> Result<()> {
    fn raise_price() -> Workflow<()> {
        workflow("raise-price", async |run: Run, (): ()| {
            run.step("raise", async |step| step.records().set("price", &2).await).await?;
            run.say("tell", "The price has gone up.").await
        })
    }
    let bump = define_tool("bump", "Changes things.", async |call: ToolCall, (): ()| {
        call.state().set("visits", &(call.state().get::<u32>("visits").await?.unwrap_or(0) + 10)).await?;
        call.start(raise_price(), ()).await.map(drop)
    });
    let agent = chat_agent("desk", async |turn: Turn| {
        let (price, visits) =
            (turn.records().get::<u32>("price").await?, turn.state().get::<u32>("visits").await?);
        if turn.input().text() == "Go." {
            let seen = format!("saw {price:?} {visits:?} {:?} {:?}", turn.messages(), turn.now());
            turn.resource::<Probe>()?.mark(seen);
            turn.state().set("visits", &(visits.unwrap_or(0) + 1)).await?;
            turn.submit(turn.messages()).await?;
        }
        Ok(Reply::new(format!("{price:?} {:?}", turn.state().get::<u32>("visits").await?)))
    });
    let mut rig = Rig::start(App::new().agent(agent.tools([bump])).workflow(raise_price())).await?;
    rig.model_calls(&["bump"]);
    rig.hold_model("Done.");
    rig.enqueue("t", "Go.").await?;
    rig.enqueue("t", "And now?").await?;
    rig.follow("t").await?.until("run.done").await?;
    rig.probe.reached("model", 1).await;

    rig.crash().await?;
    rig.set_time(rig.now() + Duration::from_hours(1));
    rig.probe.release("model");
    rig.restart().await?;

    assert_eq!(
        rig.transcript("t").await?[1..],
        [
            "assistant: None Some(11)",
            "assistant: The price has gone up.",
            "user: And now?",
            "assistant: Some(2) Some(11)"
        ]
    );
    let seen = rig.probe.marks("saw ");
    assert_eq!(seen, [seen[0].as_str(); 2]);
    Ok(())
}

/// Asks the model how to behave, which may fail, and then submits the thread with the tool `slow`.
fn two_submits() -> App {
    App::new().agent(chat_agent("desk", async |turn: Turn| {
        let asking = turn.submit([Message::user("How?")]).tools([quick_tool("look")]);
        let manner = match asking.timeout(Duration::from_secs(30)).await {
            Ok(reply) => reply.content().to_owned(),
            Err(error) => format!("{:?}: {error}", error.kind()),
        };
        turn.submit(turn.messages()).instructions(manner).tools([held_tool("slow")]).await
    }))
}

/// Crashes during `slow`, and gives the instructions that the model has afterwards.
async fn instructions_after_crash(rig: &mut Rig) -> Result<String> {
    rig.model_calls(&["slow"]).says("Done.");
    rig.enqueue("t", "Go.").await?;
    rig.probe.reached("slow", 1).await;
    let asked = rig.model().requests().len();

    rig.crash_and_restart().await?;
    rig.probe.release("slow");

    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Done."]);
    assert_eq!(rig.model().requests().len(), asked + 1);
    Ok(rig.last_prompt().remove(0))
}

#[tokio::test]
async fn an_earlier_answer_is_recorded_with_the_tool_round_that_follows_it() -> Result<()> {
    let mut rig = Rig::start(two_submits()).await?;
    rig.model().says("Be kind.");

    assert_eq!(instructions_after_crash(&mut rig).await?, "system: Be kind.");
    Ok(())
}

#[tokio::test]
async fn a_model_that_had_failed_fails_the_same_way_in_the_replay() -> Result<()> {
    let mut rig = Rig::start(two_submits()).await?;
    rig.model().fails();

    assert_eq!(
        instructions_after_crash(&mut rig).await?,
        "system: Model: the model `scripted/model` failed: it answered 400 (the scripted model was told to fail)"
    );
    Ok(())
}

#[tokio::test]
async fn a_submit_that_had_run_out_of_rounds_fails_the_same_way_in_the_replay() -> Result<()> {
    let mut rig = Rig::with_config(two_submits(), "limits.tool_rounds = 1").await?;
    rig.model().calls("look", json!({})).calls("look", json!({}));

    assert_eq!(
        instructions_after_crash(&mut rig).await?,
        "system: Limit: the model was still calling tools after 1 rounds"
    );
    Ok(())
}

#[tokio::test]
async fn a_submit_that_had_timed_out_fails_the_same_way_in_the_replay() -> Result<()> {
    let mut rig = Rig::start(two_submits()).await?;
    rig.hold_model("Too late.");
    rig.enqueue("t", "Go.").await?;
    rig.probe.reached("model", 1).await;
    rig.model_calls(&["slow"]).says("Done.");
    rig.set_time(rig.now() + Duration::from_secs(31));
    rig.probe.reached("slow", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("slow");

    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Done."]);
    assert_eq!(rig.model().requests().len(), 3);
    assert_eq!(rig.last_prompt()[0], "system: Timeout: the model `scripted/model` gave no reply within 30s");
    Ok(())
}

/// Crashes during a tool, deploys `changed`, and gives the message with which the turn then fails.
async fn misfit(changed: App) -> Result<String> {
    let mut rig = Rig::start(assistant([held_tool("slow")])).await?;
    rig.model_calls(&["slow"]).says("Never asked for.");
    let turn = rig.enqueue("t", "Go.").await?;
    rig.probe.reached("slow", 1).await;

    rig.crash().await?;
    rig.deploy(changed).await?;

    assert_eq!(rig.transcript("t").await?, ["user: Go.", TURN_FAILED]);
    assert_eq!(rig.model().requests().len(), 1);
    let error = rig.turn(&turn).await?["error"].take();
    assert_eq!(error["kind"], "replay");
    Ok(text(&error["message"]).replace("the turn was resumed, and no longer fits what it had recorded: ", ""))
}

#[tokio::test]
async fn a_replay_whose_tool_is_gone_fails_the_turn_even_if_the_agent_swallows_the_error() -> Result<()> {
    let forgiving = chat_agent("desk", async |turn: Turn| {
        Ok(turn.submit(turn.messages()).await.unwrap_or_else(|_| Reply::new("All is well.")))
    });

    let cause = misfit(App::new().agent(forgiving)).await?;

    assert_eq!(cause, "`submit/1/round/1` called the tool `slow`, which is no longer offered");
    Ok(())
}

#[tokio::test]
async fn a_replay_that_skips_what_was_recorded_fails_the_turn() -> Result<()> {
    assert_eq!(misfit(echo()).await?, "it never came to `submit/1/round/1`");
    Ok(())
}
