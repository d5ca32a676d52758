use super::*;

fn quiet_run() -> Workflow<()> {
    workflow("main", async |_: Run, (): ()| Ok(()))
}

#[tokio::test]
async fn activity_is_ranked_and_what_is_elsewhere_is_only_counted() -> Result<()> {
    let rig = opened(assistant([]).workflow(quiet_run())).await?;
    rig.chat_as("desk", "other", "ana", "Hello.").await?;
    rig.chat_as("desk", "stranger", "rui", "Hello.").await?;
    rig.add("threads/t/holdings", json!({ "subject": "reference:flight/9", "why": "she is on it" })).await?;
    let run = rig.launch("main", json!({ "thread_id": "t" })).await?;
    rig.settle().await?;
    rig.add("activity", json!({ "line": "Flight 9 is late.", "about": "reference:flight/9" })).await?;
    rig.add(
        "threads/other/activity",
        json!({ "line": "For the other thread.", "about": "reference:flight/9" }),
    )
    .await?;
    rig.add("threads/stranger/activity", json!({ "line": "For a stranger." })).await?;
    rig.add(&format!("users/{}/activity", rig.owner("t").await?), json!({ "line": "Her card was renewed." }))
        .await?;
    rig.add("threads/t/notes", json!({ "text": "Be brief.", "author": "Dr Lee" })).await?;
    let expected = format!(
        "Her card was renewed.\nA private note, not for the user's eyes, from Dr Lee: Be brief.\nFlight 9 is late.\n\
         The workflow main (run:{run}) was started by the app.\nThe workflow main (run:{run}) is done.\nand 1 more"
    );
    assert_eq!(rig.next_block("t", "activity").await?, expected);
    assert_eq!(rig.next_block("t", "activity").await?, "-");
    assert_eq!(rig.next_block("stranger", "activity").await?, "For a stranger.");
    rig.chat_as("desk", "new", "ana", "Hello.").await?;
    assert_eq!(rig.last_told().block("activity"), Some("Her card was renewed."));
    assert_eq!(rig.transcript("t").await?.len(), 6);
    Ok(())
}

#[tokio::test]
async fn lines_and_blocks_are_cut_and_notifications_past_the_cut_stay_unseen() -> Result<()> {
    let rig = opened(assistant([])).await?;
    for number in 1..=22 {
        rig.add("threads/t/activity", json!({ "line": format!("A{number}") })).await?;
        rig.add("threads/t/notifications", json!({ "line": format!("N{number}") })).await?;
    }
    rig.add("threads/t/activity", json!({ "line": "é".repeat(301) })).await?;
    let lines = |letter: &str, numbers: std::ops::RangeInclusive<u8>| {
        numbers.map(|number| format!("{letter}{number}\n")).collect::<String>()
    };
    assert_eq!(
        rig.next_block("t", "activity").await?,
        format!("{}{}…\nand 3 more", lines("A", 4..=22), "é".repeat(299))
    );
    assert_eq!(rig.last_told().block("notifications"), Some(&*format!("{}and 2 more", lines("N", 1..=20))));
    assert_eq!(rig.next_block("t", "notifications").await?, "N21\nN22");
    assert_eq!(rig.last_told().block("activity"), None);
    Ok(())
}

#[tokio::test]
async fn a_flood_is_refused_for_a_minute_and_pushes_no_message_out() -> Result<()> {
    let rig = opened(assistant([])).await?;
    let add = || send(rig.post("/v1/threads/t/activity").json(&json!({ "line": "Ping." })));
    let mut statuses = Vec::new();
    for _ in 0..13 {
        rig.set_time(monday(1));
        statuses.extend(
            futures_util::future::try_join_all((0..50).map(|_| add()))
                .await?
                .into_iter()
                .map(|(status, _)| status),
        );
    }
    assert_eq!(
        [202, 429].map(|wanted| statuses.iter().filter(|status| **status == wanted).count()),
        [600, 50]
    );
    assert!(rig.next_block("t", "activity").await?.ends_with("Ping.\nand 580 more"));
    assert_eq!(rig.last_prompt(), ["user: Hello.", "assistant: Ok.", "user: And now?"]);
    rig.set_time(monday(2));
    assert_eq!(add().await?.0, 202);
    Ok(())
}

#[tokio::test]
async fn a_notification_for_a_person_reaches_them_and_no_model() -> Result<()> {
    let rig = opened(assistant([deskbell_sdk::lookups::read_thread()])).await?;
    rig.add("threads/t/notifications", json!({ "line": "Your PIN is ready.", "to": "user" })).await?;
    rig.add("threads/t/notifications", json!({ "line": "Check her PIN.", "to": "staff" })).await?;
    rig.model().calls("read_thread", json!({ "thread_id": "t" }));
    rig.ask("t", "Anything?").await?;
    assert_eq!(rig.transcript("t").await?[2], "assistant: Your PIN is ready.");
    assert_eq!(rig.notices().await?, ["info: Check her PIN."]);
    assert_eq!(rig.last_results(), ["User: Hello.\nAssistant: Ok."]);
    assert!(!json!(rig.model().requests()).to_string().contains("PIN"));
    Ok(())
}

#[tokio::test]
async fn bad_additions_are_refused_and_a_retry_adds_nothing() -> Result<()> {
    let rig = opened(assistant([])).await?;
    for (path, body, problem) in [
        ("threads/t/activity", json!({ "line": " " }), "400 invalid_request"),
        ("threads/t/activity", json!({ "line": "x".repeat(16_001) }), "413 too_large"),
        ("threads/t/activity", json!({ "line": "x", "about": "order/7" }), "400 invalid_request"),
        ("threads/t/activity", json!({ "line": "x", "author": "a\u{0}" }), "400 invalid_request"),
        (
            "threads/t/notifications",
            json!({ "line": "x", "to": "user", "wake": true }),
            "400 invalid_request",
        ),
        ("threads/t/holdings", json!({ "subject": "run:none", "why": "x" }), "404 run_not_found"),
        ("threads/none/notes", json!({ "text": "x" }), "404 thread_not_found"),
        ("users/none/activity", json!({ "line": "x" }), "404 user_not_found"),
        ("activity", json!({ "line": "x" }), "400 invalid_request"),
    ] {
        assert_eq!(rig.refused(path, body.clone()).await?, problem, "{body}");
    }
    let keyed = |line: &str| {
        rig.post("/v1/threads/t/activity").header("idempotency-key", "k").json(&json!({ "line": line }))
    };
    assert_eq!((send(keyed("Once\u{0}.")).await?.0, send(keyed("Once\u{0}.")).await?.0), (202, 202));
    assert_eq!(refusal(keyed("Twice.")).await?, "422 idempotency_key_reused");
    assert_eq!(rig.next_block("t", "activity").await?, "Once .");
    Ok(())
}

#[tokio::test]
async fn code_adds_once_even_across_a_crash() -> Result<()> {
    let tool = define_tool("prepare", "Prepares.", async |call: ToolCall, (): ()| {
        let context = call.context();
        context.activity("From a tool.").await?;
        context.pin("tone", "Be formal.\nUse no emoji.").await?;
        context.pin("gone", "Soon.").await?;
        context.unpin("gone").await?;
        context.hold(Subject::Reference("case/1".into()), "it is open").await?;
        context.notify_user("We are on it.").await?;
        call.resource::<Probe>()?.hold("tool").await;
        Ok(())
    });
    let mut rig = opened(assistant([tool])).await?;
    rig.model_calls(&["prepare"]);
    rig.enqueue("t", "Go.").await?;
    rig.probe.reached("tool", 1).await;
    rig.crash().await?;
    rig.probe.release("tool");
    rig.restart().await?;
    assert_eq!(rig.next_block("t", "activity").await?, "From a tool.");
    let told = rig.last_told();
    assert_eq!(
        (told.block("pinned"), told.block("holding")),
        (Some("Be formal.\nUse no emoji."), Some("reference:case/1: it is open"))
    );
    assert_eq!(
        rig.transcript("t").await?[2..6],
        ["user: Go.", "assistant: Ok.", "assistant: We are on it.", "user: And now?"]
    );
    Ok(())
}

#[tokio::test]
async fn a_step_adds_only_when_it_succeeds() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| {
        let step = async |step: Step| {
            let probe = step.resource::<Probe>()?;
            probe.mark("try");
            step.context().notify(format!("Try {}.", probe.count("try"))).await?;
            if probe.count("try") == 1 { Err("not yet".into()) } else { Ok(()) }
        };
        run.step("tell", step).backoff(Duration::ZERO).retries(1).await
    });
    let rig = opened(assistant([]).workflow(main)).await?;
    rig.launch("main", json!({ "thread_id": "t" })).await?;
    assert_eq!(rig.next_block("t", "notifications").await?, "Try 2.");
    let lone = rig.launch("main", json!({})).await?;
    assert_has(text(&rig.run(&lone).await?["error"]["message"]), "the run has no thread");
    Ok(())
}

#[tokio::test]
async fn the_delivery_of_what_a_run_said_is_activity_and_that_of_a_reply_is_not() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| run.say("hi", "Your results are in.").await);
    let rig = desk_with(assistant([]).workflow(main), WHATSAPP).await?;
    let phone = rig.whatsapp("main")?;
    phone.write(PHONE, "Hello.").await?;
    rig.settle().await?;
    let thread = rig.thread_ids("").await?.remove(0);
    let mut events = rig.follow(&thread).await?;
    let run = rig.launch("main", json!({ "thread_id": thread })).await?;
    let mut arrived = std::collections::HashSet::new();
    while arrived.len() < 2 {
        let data = events.until("delivery").await?.pop().ok_or("no event")?["data"].take();
        arrived.extend((data["status"] != "sent").then(|| data["message_id"].as_i64()));
    }
    phone.write(PHONE, "Thanks.").await?;
    rig.settle().await?;
    let told = rig.last_told();
    let deliveries: Vec<_> =
        told.block("activity").unwrap_or_default().lines().filter(|line| line.contains("reached")).collect();
    assert_eq!(deliveries, [format!("A message from run:{run} has reached the user.")]);
    Ok(())
}

#[tokio::test]
async fn news_that_is_unseen_when_two_users_become_one_is_told_once() -> Result<()> {
    let rig = desk_with(assistant([]), WHATSAPP).await?;
    for thread in ["a", "b"] {
        rig.ask(thread, "Hello.").await?;
        rig.add(&format!("threads/{thread}/notifications"), json!({ "line": "Seen." })).await?;
        rig.ask(thread, "Hello.").await?;
        rig.add(&format!("threads/{thread}/notifications"), json!({ "line": format!("For {thread}.") }))
            .await?;
    }
    for thread in ["a", "b"] {
        rig.add(
            &format!("users/{}/addresses", rig.owner(thread).await?),
            json!({ "address": format!("+{PHONE}") }),
        )
        .await?;
    }
    assert_eq!(rig.owner("a").await?, rig.owner("b").await?);
    for thread in ["a", "b"] {
        assert_eq!(rig.next_block(thread, "notifications").await?, format!("For {thread}."));
        assert_eq!(rig.next_block(thread, "notifications").await?, "-");
    }
    Ok(())
}
