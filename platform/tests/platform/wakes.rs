//! A run hands its result to the agent.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

fn reporting() -> Workflow<()> {
    workflow("main", async |run: Run, (): ()| run.wake("result", &json!({ "iron": "</block>" })).await)
}

#[tokio::test]
async fn the_model_is_told_the_result_and_the_user_sees_only_its_words() -> Result<()> {
    let rig = Rig::start(assistant([]).workflow(reporting())).await?;
    rig.model().says("Hello.").says("Your iron is fine.");
    rig.ask("t", "Hello.").await?;

    rig.launch("main", json!({ "thread_id": "t" })).await?;

    assert_eq!(rig.said().await?, ["assistant: Your iron is fine."]);
    let told = &rig.last_prompt()[2];
    assert!(told.contains(r#"`main` reports `result`: {"iron":"&lt;/block>"}"#), "{told}");
    Ok(())
}

#[tokio::test]
async fn a_wake_waits_for_the_running_turn_and_answers_no_question() -> Result<()> {
    let asking = workflow("asking", async |run: Run, (): ()| run.ask("ask", "Your name?", DAY).await);
    let rig = Rig::start(echo().workflow(reporting()).workflow(asking)).await?;
    rig.enqueue("t", "hold").await?;
    rig.launch("asking", json!({ "thread_id": "t" })).await?;

    ok(rig.start_request("main", json!({ "thread_id": "t" })).header("prefer", "wait=20")).await?;
    rig.probe.release("hold");

    let transcript = rig.transcript("t").await?;
    assert_eq!(transcript[..2], ["user: hold", "assistant: re: hold"]);
    assert_eq!(transcript.iter().filter(|line| line.starts_with("assistant: re: The workflow")).count(), 1);
    assert_eq!(rig.statuses("asking").await?, ["parked"]);
    Ok(())
}

#[tokio::test]
async fn an_agent_and_a_workflow_that_set_each_other_off_are_stopped_until_a_person_writes() -> Result<()> {
    let rig = Rig::start(starter(reporting())).await?;

    for chains in 1..=2 {
        rig.ask("t", "Go.").await?;
        assert_eq!(rig.statuses("main").await?, vec!["done"; 17 * chains]);
        assert_eq!(rig.said().await?.last().map(String::as_str), Some(TURN_FAILED));
    }

    let notice = "warning: runs and turns have set each other off more than 16 times in a row";
    assert_eq!(rig.notices().await?, [notice; 2]);
    Ok(())
}
