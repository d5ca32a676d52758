//! Calls that began apart, and come to wait for each other.

use super::*;

/// Its message `relay` is held at the probe under its thread's id, and then waits for `add` in the thread that it names.
fn relaying() -> Agent {
    plain_agent("desk").on("add", add).on("relay", async |turn: Turn, next: String| {
        turn.resource::<Probe>()?.hold(turn.thread_id()).await;
        turn.send("desk", &next, "add", &1).answer::<u64>().await
    })
}

/// Each thread holds a `relay` to the next. Gives those turns.
async fn ring(rig: &Rig, threads: &[&str]) -> Result<Vec<String>> {
    let mut turns = Vec::new();
    for (thread, next) in threads.iter().zip(threads.iter().cycle().skip(1)) {
        rig.open_thread("desk", thread).await?;
        turns.push(accepted(rig.named(thread, "relay", json!(next))).await?.1);
        rig.probe.reached(thread, 1).await;
    }
    Ok(turns)
}

async fn until_queued(rig: &Rig, thread: &str) -> Result<()> {
    while ok(rig.get(&format!("/v1/threads/{thread}"))).await?["queued"] == 0 {}
    Ok(())
}

/// The errors of those that failed, once the desk has settled.
async fn errors(rig: &Rig, turns: &[String]) -> Result<Vec<String>> {
    rig.settle().await?;
    let mut errors = Vec::new();
    for turn in turns {
        errors.extend(rig.turn(turn).await?["error"]["message"].as_str().map(str::to_owned));
    }
    Ok(errors)
}

#[tokio::test]
async fn of_calls_that_close_a_ring_at_the_same_time_exactly_one_fails() -> Result<()> {
    for threads in [&["a", "b"][..], &["a", "b", "c", "d"]] {
        let rig = Rig::start(app_of([relaying()])).await?;
        let turns = ring(&rig, threads).await?;
        // The two that are left then share no thread.
        for pair in threads.chunks(2).filter(|_| threads.len() > 2) {
            rig.probe.release(pair[0]);
            until_queued(&rig, pair[1]).await?;
        }

        threads.iter().for_each(|thread| rig.probe.release(thread));

        let errors = errors(&rig, &turns).await?;
        assert_eq!(errors.len(), 1, "{errors:?}");
        assert_has(&errors[0], &format!("each other: {}", vec!["desk"; threads.len() + 1].join(" -> ")));
    }
    Ok(())
}

#[tokio::test]
async fn keyed_agents_that_meet_fail_at_once_also_through_a_wrapped_workflow() -> Result<()> {
    let ticket = || Ticket { order: Some("a".into()), size: 1 };
    let inner = workflow("inner", async move |run: Run, (): ()| {
        held_step(&run, "right").await?;
        run.call_agent::<u64>("ask", "left", &ticket()).await
    });
    let outer = workflow("outer", {
        let inner = inner.clone();
        async move |run: Run, first: Ticket| {
            if first.size == 0 { run.call("inner", inner, ()).await } else { Ok(1) }
        }
    });
    let left = typed_agent("left", async move |turn: Turn, first: Ticket| {
        turn.resource::<Probe>()?.hold("left").await;
        if first.size == 0 { turn.call_agent::<u64>("right", &ticket()).await } else { Ok(1) }
    });
    let agents =
        [left.agents(["right"]), workflow_agent("right", outer)].map(|agent| agent.thread_key("/order"));
    let app = app_of(agents).workflow(inner);

    for (first, second) in [("left", "right"), ("right", "left")] {
        let rig = Rig::start(app.clone()).await?;
        let mut calls = Vec::new();
        for agent in [first, second] {
            let body = json!({ "input": { "order": "a", "size": 0 }, "user": "ana" });
            calls.push(accepted(rig.post(&format!("/v1/agents/{agent}/calls")).json(&body)).await?);
            rig.probe.reached(agent, 1).await;
        }
        rig.probe.release(first);
        until_queued(&rig, &calls[1].0).await?;

        rig.probe.release(second);

        assert_has(
            &errors(&rig, &[calls[1].1.clone()]).await?[0],
            &format!("{second} -> {first} -> {second}"),
        );
        assert_eq!(rig.turn(&calls[0].1).await?["output"], 1);
    }
    Ok(())
}

#[tokio::test]
async fn calls_that_only_stand_in_line_are_all_answered() -> Result<()> {
    let rig = Rig::start(app_of([relaying()])).await?;
    let mut turns = Vec::new();
    for (thread, next) in [("c", "d"), ("b", "c"), ("a", "b")] {
        rig.open_thread("desk", thread).await?;
        turns.push(accepted(rig.named(thread, "relay", json!(next))).await?.1);
        if thread != "c" {
            rig.probe.release(thread);
            until_queued(&rig, next).await?;
        }
    }

    rig.probe.release("c");

    assert_eq!(errors(&rig, &turns).await?, [""; 0]);
    Ok(())
}
