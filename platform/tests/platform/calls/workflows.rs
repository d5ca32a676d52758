//! Agents as a workflow's operations.

use futures_util::future::try_join;

use super::*;

async fn start<O>(main: Workflow<(), O>) -> Result<(Rig, String)> {
    let fragile = chat_agent("fragile", async |turn: Turn| {
        let probe = turn.resource::<Probe>()?;
        probe.hold("fragile").await;
        if probe.count("mended") == 0 { Err("it is broken".into()) } else { Ok(Reply::new("Whole.")) }
    });
    Rig::with_run_in(app_of([plain_agent("desk"), slow(), triage(), fragile]).workflow(main)).await
}

#[tokio::test]
async fn they_run_in_sequence_and_in_parallel_and_once_across_a_crash() -> Result<()> {
    let (mut rig, id) = start(workflow("main", async |run: Run, (): ()| {
        let verdict: Verdict = run.call_agent("sort", "triage", &Ticket { order: None, size: 4 }).await?;
        let first: String = run.call_agent("first", "desk", &verdict.level.to_string()).await?;
        let both =
            try_join(run.call_agent::<String>("a", "slow", "a"), run.call_agent::<String>("b", "slow", "b"));
        Ok((first, both.await?))
    }))
    .await?;
    rig.probe.reached("a", 1).await;
    rig.probe.reached("b", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("b");
    rig.probe.release("a");

    assert_eq!(rig.run(&id).await?["output"], json!(["re: 4", ["re: a", "re: b"]]));
    assert_eq!(rig.thread_ids("").await?.len(), 5);
    assert_eq!(rig.said().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_races_loser_is_cancelled() -> Result<()> {
    let (rig, id) = start(workflow("main", async |run: Run, (): ()| {
        let race = run.race("first").or(run.call_agent::<String>("a", "slow", "a"));
        let winner = race.or(run.call_agent("b", "slow", "b")).await?;
        run.sleep("rest", HOUR).await.map(|()| winner)
    }))
    .await?;
    rig.probe.reached("a", 1).await;

    rig.probe.release("b");

    rig.probe.reached("left a", 1).await;
    rig.advance(DAY).await?;
    assert_eq!(rig.run(&id).await?["output"], "re: b");
    Ok(())
}

#[tokio::test]
async fn a_retry_calls_again_what_failed_or_was_withdrawn_and_nothing_else() -> Result<()> {
    let (rig, id) = start(workflow("main", async |run: Run, (): ()| {
        run.call_agent::<String>("first", "desk", "Hi").await?;
        try_join(run.call_agent::<String>("a", "slow", "a"), run.call_agent::<String>("b", "fragile", "b"))
            .await
    }))
    .await?;
    rig.probe.reached("a", 1).await;
    rig.probe.release("fragile");
    assert_eq!(rig.run(&id).await?["error"]["message"], "the child `b` failed: it is broken");
    rig.probe.reached("left a", 1).await;

    rig.probe.mark("mended");
    rig.probe.release("a");
    send(rig.run_request(&id, "retry").json(&json!({}))).await?;

    assert_eq!(rig.run(&id).await?["output"], json!(["re: a", "Whole."]));
    assert_eq!(rig.thread_ids("agent=desk").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn cancelling_the_run_cancels_the_turn_and_cancelling_the_turn_fails_the_run() -> Result<()> {
    for cancels_run in [true, false] {
        let main =
            workflow("main", async |run: Run, (): ()| run.call_agent::<String>("a", "slow", "a").await);
        let (rig, id) = start(main).await?;
        rig.probe.reached("a", 1).await;

        if cancels_run {
            send(rig.run_request(&id, "cancel").json(&json!({}))).await?;
        } else {
            rig.cancel_turn(text(&rig.list("/v1/threads?agent=slow").await?[0]["turn_id"])).await?;
        }

        rig.probe.reached("left a", 1).await;
        assert_eq!(rig.run(&id).await?["status"], if cancels_run { "cancelled" } else { "failed" });
    }
    Ok(())
}

#[tokio::test]
async fn a_call_that_does_not_fit_fails_the_run() -> Result<()> {
    for (agent, cause) in
        [("nobody", "there is no agent"), ("triage", "the input does not fit"), ("desk", "the output of `a`")]
    {
        let main =
            workflow("main", async move |run: Run, (): ()| run.call_agent::<u8>("a", agent, "Hi").await);
        let (rig, id) = start(main).await?;

        assert_has(text(&rig.run(&id).await?["error"]["message"]), cause);
    }
    Ok(())
}
