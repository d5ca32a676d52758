use super::*;

/// Marks `at ` and each stage or message. It is idle after an hour.
fn app() -> App {
    let agent = chat_agent("desk", async |turn: Turn| {
        let (probe, message) = (turn.resource::<Probe>()?, turn.input().text());
        probe.hold(&format!("at {message}")).await;
        Ok(Reply::new("Fine."))
    });
    let stages = [Lifecycle::Created, Lifecycle::Suspended, Lifecycle::Resumed, Lifecycle::Terminated];
    let agent = stages.into_iter().fold(agent, |agent, stage| {
        agent.on_lifecycle(stage, async move |turn: Turn| {
            turn.resource::<Probe>()?.mark(format!("at {stage:?}"));
            turn.state().set(&format!("{stage:?}"), &turn.messages().len()).await
        })
    });
    App::new().agent(agent.idle_time(HOUR).on("add", add)).agent(plain_agent("plain"))
}

async fn start(config: &str) -> Result<Rig> {
    let rig = Rig::with_config(app(), config).await?;
    rig.probe.release("at Hi");
    Ok(rig)
}

#[tokio::test]
async fn each_stage_calls_back_once_and_threads_are_listed_by_status() -> Result<()> {
    let rig = start("").await?;
    rig.ask("t", "Hi").await?;
    rig.advance(HOUR / 2).await?;
    ok(rig.named("t", "add", json!(1))).await?;
    rig.advance(HOUR * 3 / 4).await?;
    assert_eq!(rig.thread_ids("status=active").await?, ["t"]);

    rig.advance(DAY).await?;
    assert_eq!(rig.thread_ids("status=suspended").await?, ["t"]);
    assert_eq!(rig.thread_ids("status=active").await?, [""; 0]);

    rig.ask("t", "Hi").await?;
    rig.terminate("t").await?;
    rig.terminate("t").await?;
    rig.advance(DAY).await?;

    assert_eq!(rig.probe.marks("at "), ["Created", "Hi", "Suspended", "Resumed", "Hi", "Terminated"]);
    assert_eq!(rig.thread_ids("status=terminated").await?, ["t"]);
    assert_eq!(
        rig.state("t").await?,
        json!({ "Created": 0, "Suspended": 2, "Resumed": 2, "Terminated": 4, "count": 1 })
    );
    assert_eq!(rig.transcript("t").await?.len(), 4);
    assert_eq!(refusal(rig.get("/v1/threads?status=asleep")).await?, "400 invalid_request");
    Ok(())
}

#[tokio::test]
async fn an_instance_is_created_once_and_suspended_across_a_restart() -> Result<()> {
    let mut rig = start("").await?;
    rig.open_thread("desk", "t").await?;
    rig.open_thread("desk", "t").await?;
    rig.settle().await?;

    rig.go_down_for(DAY).await?;
    rig.settle().await?;
    rig.crash_and_restart().await?;
    ok(rig.named("t", "add", json!(1))).await?;

    assert_eq!(rig.probe.marks("at "), ["Created", "Suspended", "Resumed"]);
    Ok(())
}

#[tokio::test]
async fn a_terminated_thread_finishes_its_queue_refuses_more_and_keeps_its_history() -> Result<()> {
    let rig = start("").await?;
    rig.enqueue("t", "slow").await?;
    rig.enqueue("t", "Hi").await?;
    rig.terminate("t").await?;

    assert_eq!(refusal(rig.message("t", "Hi")).await?, "409 thread_terminated");
    assert_eq!(refusal(rig.named("t", "add", json!(1))).await?, "409 thread_terminated");
    rig.probe.release("at slow");

    assert_eq!(rig.transcript("t").await?.len(), 4);
    assert_eq!(rig.probe.marks("at "), ["Created", "slow", "Hi", "Terminated"]);
    assert_eq!(
        refusal(rig.post("/v1/threads/none/terminate").json(&json!({}))).await?,
        "404 thread_not_found"
    );
    Ok(())
}

#[tokio::test]
async fn on_a_channel_callbacks_send_nothing_and_a_new_thread_follows_a_terminated_one() -> Result<()> {
    let rig = start(WHATSAPP).await?;
    for _ in 0..2 {
        rig.whatsapp("main")?.write(PHONE, "Hi").await?;
        rig.advance(2 * HOUR).await?;
    }
    rig.terminate(&rig.thread_ids("").await?[0]).await?;
    rig.settle().await?;
    rig.whatsapp("main")?.write(PHONE, "Hi").await?;
    rig.settle().await?;

    assert_eq!(
        rig.probe.marks("at "),
        ["Created", "Hi", "Suspended", "Resumed", "Hi", "Suspended", "Terminated", "Created", "Hi"]
    );
    assert_eq!(rig.whatsapp("main")?.received(PHONE).len(), 3);
    Ok(())
}

#[tokio::test]
async fn an_agent_without_callbacks_has_no_extra_turn_or_event() -> Result<()> {
    let rig = start("").await?;
    rig.chat("plain", "t", "Hi").await?;
    rig.advance(DAY).await?;

    let events = rig.list("/v1/threads/t/events").await?;
    assert_eq!(
        column(&events, "name"),
        json!(["turn.started", "message", "turn.told", "message", "turn.done"])
    );
    assert_eq!(rig.thread_ids("status=active").await?, ["t"]);
    Ok(())
}

#[tokio::test]
async fn terminating_closes_approvals_and_lets_no_more_open_while_runs_go_on() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| run.sleep("rest", HOUR).await);
    let tools = [quick_tool("pay").approval(Approver::Staff, DAY), held_tool("wait")];
    let rig = Rig::start(assistant(tools).workflow(main)).await?;
    for thread in ["t", "other"] {
        rig.model_calls(&["pay"]).says("It waits.");
        rig.ask(thread, "Pay.").await?;
    }
    let id = rig.list("/v1/approvals?thread_id=t").await?[0]["id"].take();
    rig.launch("main", json!({ "thread_id": "t" })).await?;
    rig.model_calls(&["wait"]);
    rig.model_calls(&["pay"]).says("It cannot be done.");
    rig.enqueue("t", "Again.").await?;
    rig.probe.reached("wait", 1).await;

    rig.terminate("t").await?;
    rig.probe.release("wait");
    rig.advance(HOUR).await?;

    assert_has(&rig.last_results()[2], "terminated");
    assert_eq!(column(&rig.list("/v1/approvals").await?, "thread_id"), json!(["other"]));
    let decision = rig.post(&format!("/v1/approvals/{}", text(&id))).json(&json!({ "approve": true }));
    assert_eq!(refusal(decision).await?, "409 approval_closed");
    assert_eq!(rig.statuses("main").await?, ["done"]);
    Ok(())
}
