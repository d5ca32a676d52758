use super::*;

const OPENING: [&str; 2] = ["user: Hello.", "assistant: Ok."];

#[tokio::test]
async fn each_kind_of_wake_starts_a_turn_whose_cause_the_user_does_not_see() -> Result<()> {
    let rig = opened(assistant([])).await?;
    ok(rig.put("records/stock", json!({ "value": 1 }))).await?;
    for subject in ["record:stock", "reference:flight"] {
        rig.add("threads/t/holdings", json!({ "subject": subject, "why": "x" })).await?;
    }
    let mut transcript = OPENING.to_vec();
    for (path, body, line) in [
        ("threads/t/notifications", json!({ "line": "The lab rang.", "wake": true }), "The lab rang."),
        ("threads/t/activity", json!({ "line": "It has shipped.", "wake": true }), "It has shipped."),
        (
            "activity",
            json!({ "line": "It is late.", "about": "reference:flight", "wake": true }),
            "It is late.",
        ),
        (
            "threads/t/notes",
            json!({ "text": "@Desk, ask her." }),
            "A private note, not for the user's eyes, from staff: @Desk, ask her.",
        ),
        (
            "records/stock/comments",
            json!({ "text": "None left.", "author": "Lee" }),
            "record:stock was commented on by Lee: None left.",
        ),
    ] {
        rig.model().says("News.");
        rig.add(path, body).await?;
        transcript.push("assistant: News.");
        assert_eq!(rig.transcript("t").await?, transcript, "{path}");
        let told = rig.last_told();
        assert_eq!(told.block("input").and_then(|lines| lines.lines().next()), Some(line));
        assert_eq!(told.whole().matches(line).count(), 1);
    }
    assert_has(
        rig.last_told().block("holding").unwrap_or_default(),
        "record:stock (commented on by Lee since you looked)",
    );
    Ok(())
}

#[tokio::test]
async fn nothing_else_wakes() -> Result<()> {
    let rig = opened(assistant([])).await?;
    ok(rig.put("records/stock", json!({ "value": 1 }))).await?;
    rig.add("records/stock/comments", json!({ "text": "Nobody holds it." })).await?;
    rig.add("threads/t/notes", json!({ "text": "Mail ana@desk or @desk-two about the desk." })).await?;
    assert_eq!(
        rig.add("threads/t/notifications", json!({ "line": "Later." })).await?,
        json!({ "turn_id": null })
    );
    assert_eq!(rig.transcript("t").await?, OPENING);
    assert_eq!(rig.model().requests().len(), 1);
    Ok(())
}

#[tokio::test]
async fn the_agent_may_stay_silent_and_remembers_what_it_did() -> Result<()> {
    let rig = opened(assistant([quick_tool("check")])).await?;
    let mut events = rig.follow("t").await?;
    events.until("turn.done").await?;
    rig.model_calls(&["check"]).says("[Silent].");
    let woken = rig.add("threads/t/notifications", json!({ "line": "A test passed.", "wake": true })).await?;
    assert!(
        events
            .until("turn.done")
            .await?
            .iter()
            .all(|event| event["name"] != "text" && event["name"] != "message")
    );
    let turn = rig.turn(text(&woken["turn_id"])).await?;
    assert_eq!((&turn["status"], &turn["reply"]), (&json!("done"), &Value::Null));
    assert_eq!(rig.transcript("t").await?, OPENING);
    rig.ask("t", "And?").await?;
    assert_eq!(
        rig.last_prompt()[3..],
        ["calls: check({})", "tool: check done", "assistant: [silent]", "user: And?"]
    );
    Ok(())
}

#[tokio::test]
async fn a_users_message_gets_no_silence_and_a_failed_wake_no_apology() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| match turn.input().kind() {
        InputKind::Notification => Err(format!("cannot handle {}", turn.input().data::<String>()?).into()),
        _ => Ok(Reply::silent()),
    });
    let rig = desk_with(App::new().agent(agent), "").await?;
    assert_has(text(&rig.failure("t", "Hello.").await?.1["message"]), "needs an answer");
    rig.add("threads/t/activity", json!({ "line": "the news", "wake": true })).await?;
    assert_eq!(rig.transcript("t").await?, ["user: Hello.", TURN_FAILED]);
    assert_eq!(rig.notices().await?[1], "warning: cannot handle the news");
    Ok(())
}

#[tokio::test]
async fn an_agent_that_keeps_waking_itself_is_stopped() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.context().notify("Again.").wake().await?;
        Ok(if turn.input().kind() == InputKind::Message { Reply::new("Ok.") } else { Reply::silent() })
    });
    let rig = opened(App::new().agent(agent)).await?;
    assert_eq!(
        rig.notices().await?,
        ["warning: runs and turns have set each other off more than 16 times in a row"]
    );
    assert_eq!(rig.transcript("t").await?, OPENING);
    Ok(())
}

#[tokio::test]
async fn wakes_leave_room_in_the_queue_for_the_user_and_a_note_is_kept_all_the_same() -> Result<()> {
    let rig = desk_with(echo(), "[limits]\nqueued_messages = 2").await?;
    rig.enqueue("t", "hold").await?;
    let wake = json!({ "line": "Ping.", "wake": true });
    rig.add("threads/t/notifications", wake.clone()).await?;
    assert_eq!(rig.refused("threads/t/notifications", wake.clone()).await?, "429 queue_full");
    assert_eq!(rig.add("threads/t/notes", json!({ "text": "@agent look" })).await?["turn_id"], Value::Null);
    rig.enqueue("t", "Mine.").await?;
    rig.probe.release("hold");
    assert_eq!(rig.published("t", "note").await?, json!([{ "text": "@agent look", "author": "staff" }]));
    rig.terminate("t").await?;
    assert_eq!(rig.refused("threads/t/notifications", wake).await?, "409 thread_terminated");
    Ok(())
}
