use super::*;

/// `emit` publishes its data as `add`. `follow` subscribes to a source's, and `leave` ends that.
fn member(agent: Agent) -> Agent {
    agent
        .on("emit", async |turn: Turn, data: Value| turn.publish("add", &data).await)
        .on("follow", async |turn: Turn, source: String| turn.subscribe(&source, "add").await)
        .on("leave", async |turn: Turn, source: String| turn.unsubscribe(&source, "add").await)
}

async fn start(app: App) -> Result<Rig> {
    let rig = Rig::start(app).await?;
    rig.open_thread("desk", "source").await?;
    rig.open_thread("desk", "t").await?;
    ok(rig.named("t", "follow", json!("source"))).await?;
    Ok(rig)
}

#[tokio::test]
async fn a_thread_gets_anothers_events_until_it_unsubscribes_or_is_terminated() -> Result<()> {
    let mut rig = start(App::new().agent(member(counter("desk")))).await?;
    rig.open_thread("desk", "u").await?;
    ok(rig.named("u", "follow", json!("source"))).await?;
    ok(rig.named("t", "follow", json!("source"))).await?;
    rig.crash_and_restart().await?;

    ok(rig.named("source", "emit", json!(1))).await?;
    ok(rig.named("t", "leave", json!("source"))).await?;
    rig.terminate("u").await?;
    ok(rig.named("source", "emit", json!(10))).await?;

    assert_eq!(rig.notices().await?, [""; 0]);
    for thread in ["t", "u"] {
        assert_eq!(rig.state(thread).await?, json!({ "count": 1 }));
    }
    Ok(())
}

#[tokio::test]
async fn an_event_that_does_not_fit_its_subscriber_gets_no_turn_and_staff_hear_once() -> Result<()> {
    let rig = start(App::new().agent(member(counter("desk")))).await?;
    for data in [json!("one"), json!("two"), json!(3)] {
        ok(rig.named("source", "emit", data)).await?;
    }

    let notices = rig.notices().await?;
    assert_eq!(notices.len(), 1);
    assert_has(&notices[0], "did not reach the subscriber t: the message's data does not fit");
    assert_eq!(rig.state("t").await?, json!({ "count": 3 }));
    Ok(())
}

#[tokio::test]
async fn subscribing_needs_a_handler() -> Result<()> {
    let rig = Rig::start(App::new().agent(member(plain_agent("desk")))).await?;
    rig.open_thread("desk", "t").await?;

    assert_has(&detail(500, rig.named("t", "follow", json!("source"))).await?, "no handler for `add`");
    Ok(())
}

#[tokio::test]
async fn a_run_follows_a_thread_and_a_thread_follows_the_run() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| {
        run.subscribe("follow", "source", "add").await?;
        let heard = run.signal::<u64>("add", DAY).await?.unwrap_or(0);
        run.step("tell", async move |step| step.publish("add", &(heard * 10)).await).await
    });
    let rig = start(App::new().agent(member(counter("desk"))).workflow(main)).await?;
    let id = rig.launch("main", json!({})).await?;
    assert_eq!(rig.run(&id).await?["status"], "parked");
    ok(rig.named("t", "follow", json!(id))).await?;

    for _ in 0..2 {
        ok(rig.named("source", "emit", json!(2))).await?;
        assert_eq!(rig.run(&id).await?["status"], "done");
    }

    assert_eq!(rig.state("t").await?, json!({ "count": 24 }));
    assert_eq!(rig.notices().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_loop_of_subscriptions_ends_and_staff_are_told() -> Result<()> {
    let again = async |turn: Turn, more: u64| turn.publish("add", &(more + 1)).await;
    let rig = start(App::new().agent(member(plain_agent("desk").on("add", again)))).await?;
    ok(rig.named("source", "follow", json!("t"))).await?;

    ok(rig.named("source", "emit", json!(0))).await?;

    assert_has(&rig.notices().await?[0], "more than 16 times in a row");
    assert_eq!(rig.published("source", "add").await?, json!([0, 2, 4, 6, 8, 10, 12, 14, 16]));
    Ok(())
}
