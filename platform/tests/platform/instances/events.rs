use super::*;

#[tokio::test]
async fn a_turns_events_come_live_and_none_is_repeated_after_a_crash() -> Result<()> {
    let work = define_tool("work", "Works.", async |call: ToolCall, (): ()| {
        call.publish("progress", &2).await?;
        call.resource::<Probe>()?.hold("work").await;
        call.publish("progress", &3).await
    });
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.publish("progress", &1).await?;
        turn.submit(turn.messages()).await
    });
    let mut rig = Rig::start(App::new().agent(agent.tools([work]))).await?;
    rig.model_calls(&["work"]).says("Done.");

    let mut stream = Events::open(rig.message("t", "Go.")).await?;
    let first = stream.until("progress").await?.pop().expect("it came");
    assert!(first["timestamp"].is_string() && first["turn_id"].is_string(), "{first}");
    assert_eq!(column(&stream.until("progress").await?, "name"), json!(["tool.started", "progress"]));
    rig.crash_and_restart().await?;
    rig.probe.release("work");

    assert_eq!(rig.published("t", "progress").await?, json!([1, 2, 3]));
    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Done."]);
    Ok(())
}

#[tokio::test]
async fn a_steps_events_come_live_and_once_with_or_without_a_thread() -> Result<()> {
    for body in [json!({ "thread_id": "t" }), json!({})] {
        let main = workflow("main", async |run: Run, (): ()| {
            run.step("work", async |step| {
                step.resource::<Probe>()?.hold("begin").await;
                step.publish("progress", &1).await?;
                step.resource::<Probe>()?.hold("end").await;
                step.publish("progress", &2).await
            })
            .await
        });
        let mut rig = Rig::start(echo().workflow(main)).await?;
        rig.ask("t", "Hello.").await?;
        let path = format!("/v1/runs/{}/events", rig.launch("main", body.clone()).await?);
        let mut stream = Events::open(rig.get(&path)).await?;
        rig.probe.release("begin");
        assert_eq!(stream.until("progress").await?.pop().expect("it came")["data"], 1);

        rig.crash_and_restart().await?;
        rig.probe.release("end");
        let in_thread = rig.published("t", "progress").await?;

        assert_eq!(column(&rig.list(&format!("{path}?name=progress")).await?, "data"), json!([1, 2]));
        assert_eq!(in_thread, if body == json!({}) { json!([]) } else { json!([1, 2]) });
    }
    Ok(())
}

#[tokio::test]
async fn an_event_cannot_pass_for_one_of_the_platforms() -> Result<()> {
    let publish = async |turn: Turn, name: String| turn.publish(&name, &()).await;
    let rig = Rig::start(App::new().agent(plain_agent("desk").on("publish", publish))).await?;
    rig.open_thread("desk", "t").await?;

    for name in ["message", "summary", "text", "turn.done", "", "a\nb"] {
        assert_eq!(refusal(rig.named("t", "publish", json!(name))).await?, "500 turn_failed", "{name}");
    }
    assert_eq!(rig.ask("t", "Hello.").await?, "re: Hello.");
    Ok(())
}
