//! Named messages from turns, tools and steps.

use super::*;

#[tokio::test]
async fn turns_tools_and_steps_send_them_and_may_wait() -> Result<()> {
    let tool = define_tool("count", "Counts.", async |call: ToolCall, (): ()| {
        call.send("counter", "c", "add", &10).await?;
        call.send("counter", "c", "add", &10).answer::<u64>().await
    });
    let desk = chat_agent("desk", async |turn: Turn| {
        turn.send("counter", "c", "add", &1).await?;
        let count: u64 = turn.send("counter", "c", "add", &1).answer().await?;
        turn.submit(turn.messages()).await.map(|_| Reply::new(count.to_string()))
    });
    let main = workflow("main", async |run: Run, (): ()| {
        run.step("count", async |step| {
            step.send("counter", "c", "add", &100).await?;
            step.send("counter", "c", "add", &100).answer::<u64>().await
        })
        .await
    });
    let rig =
        Rig::start(App::new().agent(desk.tools([tool])).agent(counter("counter")).workflow(main)).await?;
    rig.model_calls(&["count"]).says("Done.");

    assert_eq!(rig.ask("t", "Go.").await?, "2");
    assert_eq!(rig.last_results(), ["22"]);
    assert_eq!(rig.run(&rig.launch("main", json!({})).await?).await?["output"], 222);
    Ok(())
}

#[tokio::test]
async fn a_send_that_cannot_work_is_an_error_at_once() -> Result<()> {
    let relay = async |turn: Turn, (agent, thread, name, data): (String, String, String, Value)| {
        turn.send(&agent, &thread, &name, &data).answer::<Value>().await
    };
    let rig =
        Rig::start(App::new().agent(counter("desk").on("relay", relay)).agent(counter("other"))).await?;
    rig.open_thread("desk", "t").await?;
    rig.open_thread("desk", "ended").await?;
    rig.terminate("ended").await?;

    for (order, cause) in [
        (json!(["nobody", "c", "add", 1]), "there is no agent"),
        (json!(["desk", "c", "ad", 1]), "takes no message named"),
        (json!(["desk", "c", "add", "one"]), "does not fit"),
        (json!(["desk", "a b", "add", 1]), "a thread's id"),
        (json!(["other", "ended", "add", 1]), "another agent"),
        (json!(["desk", "ended", "add", 1]), "terminated"),
        (json!(["desk", "t", "add", 1]), "cycle"),
        (json!(["desk", "u", "relay", ["desk", "t", "add", 1]]), "desk -> desk -> desk"),
    ] {
        assert_has(&detail(500, rig.named("t", "relay", order)).await?, cause);
    }
    Ok(())
}

#[tokio::test]
async fn a_thread_that_keeps_sending_to_itself_is_stopped() -> Result<()> {
    let tick = async |turn: Turn, (): ()| turn.send("desk", turn.thread_id(), "tick", &()).await;
    let rig = Rig::start(App::new().agent(plain_agent("desk").on("tick", tick))).await?;
    rig.open_thread("desk", "t").await?;
    ok(rig.named("t", "tick", Value::Null)).await?;

    assert_eq!(rig.published("t", "turn.failed").await?[0]["error"]["kind"], "limit");
    assert_eq!(rig.list("/v1/threads/t/events?name=turn.done").await?.len(), 16);
    Ok(())
}

#[tokio::test]
async fn a_step_that_runs_again_resends_only_what_it_waited_for_in_vain() -> Result<()> {
    let fragile = async |turn: Turn, (): ()| match turn.resource::<Probe>()?.count("mended") {
        0 => Err("it is broken".into()),
        _ => add(turn, 10).await,
    };
    let main = workflow("main", async |run: Run, (): ()| {
        run.step("send", async |step| {
            step.send("desk", "c", "add", &1).await?;
            step.send("desk", "c", "add", &1).answer::<u64>().await?;
            step.send("desk", "c", "fragile", &()).answer::<u64>().await
        })
        .await
    });
    let rig = Rig::start(App::new().agent(counter("desk").on("fragile", fragile)).workflow(main)).await?;
    let id = rig.launch("main", json!({})).await?;
    assert_eq!(rig.run(&id).await?["status"], "failed");

    rig.probe.mark("mended");
    send(rig.run_request(&id, "retry").json(&json!({}))).await?;

    assert_eq!(rig.run(&id).await?["output"], 12);
    Ok(())
}

#[tokio::test]
async fn a_channels_thread_takes_them_and_sends_nothing() -> Result<()> {
    let main = workflow("main", async |run: Run, thread: String| {
        run.step("send", async move |step| step.send("desk", &thread, "add", &2).await).await
    });
    let rig = Rig::with_config(App::new().agent(plain_agent("desk").on("add", add)).workflow(main), WHATSAPP)
        .await?;
    rig.whatsapp("main")?.write(PHONE, "Hello.").await?;
    let thread = rig.thread_ids("").await?.remove(0);

    assert_eq!(output(rig.named(&thread, "add", json!(1))).await?, 1);
    rig.run(&rig.launch("main", json!({ "input": thread })).await?).await?;

    assert_eq!(rig.state(&thread).await?, json!({ "count": 3 }));
    assert_eq!(rig.whatsapp("main")?.received(PHONE).len(), 1);
    Ok(())
}
