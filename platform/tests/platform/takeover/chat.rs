use super::*;

#[tokio::test]
async fn a_takeover_in_the_middle_of_a_model_call_lets_no_reply_through() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.hold_model("From the agent.");
    let waiting = tokio::spawn(send(rig.message("t", "One.")));
    rig.probe.reached("model", 1).await;
    let queued = rig.enqueue("t", "Two.").await?;
    assert_eq!(rig.as_lee("t", "takeover", json!({})).await?["taken_by"], "Lee");
    rig.probe.release("model");

    let (status, first) = waiting.await??;
    assert_eq!(status, 202, "{first}");
    for id in [text(&first["turn_id"]), &queued] {
        assert_eq!(rig.turn(id).await?["status"], "cancelled");
    }
    assert_eq!(rig.transcript("t").await?, ["user: One.", "user: Two."]);
    assert_eq!(rig.model().requests().len(), 1);

    rig.as_lee("t", "handback", json!({})).await?;
    assert_eq!(rig.transcript("t").await?, ["user: One.", "user: Two.", "assistant: From the agent."]);
    assert!(
        rig.last_told().block("input").is_some_and(|input| input.ends_with("needs your answer:\nOne.\nTwo."))
    );
    Ok(())
}

#[tokio::test]
async fn messages_join_the_log_at_once_and_the_agent_afterwards_knows_what_was_said() -> Result<()> {
    let mut rig = staffed(assistant([]), "").await?;
    rig.ask("t", "Hello.").await?;
    rig.as_lee("t", "takeover", json!({})).await?;
    rig.crash_and_restart().await?;
    for accept in ["application/json", "text/event-stream", "application/json"] {
        let request = rig.message("t", "Anybody?").header("accept", accept).header("idempotency-key", "k");
        assert_eq!(send(request).await?, (202, json!({ "thread_id": "t", "turn_id": null })));
    }
    assert!(rig.thread_field("t", "waiting_since").await?.is_string());
    let reply = || {
        rig.post("/v1/threads/t/replies")
            .header("idempotency-key", "r")
            .json(&json!({ "message": "Lee here.", "author": "Lee" }))
    };
    let (first, again) = (send(reply()).await?, send(reply()).await?);
    assert_eq!((first.0, &first), (201, &again));
    let last = rig.list("/v1/threads/t/messages").await?.pop().ok_or("no message")?;
    assert_eq!(
        [&last["id"], &last["role"], &last["author"]],
        [&first.1["id"], &json!("assistant"), &json!("Lee")]
    );
    assert_eq!(rig.thread_field("t", "waiting_since").await?, Value::Null);

    for _ in 0..2 {
        assert_eq!(rig.as_lee("t", "handback", json!({})).await?["taken_by"], Value::Null);
    }
    assert_eq!(rig.model().requests().len(), 1);
    rig.ask("t", "Thanks.").await?;
    assert_eq!(
        rig.last_prompt(),
        ["user: Hello.", "assistant: Ok.", "user: Anybody?", "assistant: Lee here.", "user: Thanks."]
    );
    assert_has(
        rig.last_told().block("notifications").unwrap_or_default(),
        "Lee, of staff, had taken this conversation over",
    );
    assert!(!rig.last_request().to_string().contains("(staff)"), "Lee has left");
    Ok(())
}

#[tokio::test]
async fn an_agent_with_no_model_gets_the_unanswered_words_as_a_message() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.ask("t", "Hello.").await?;
    rig.as_lee("t", "replies", json!({ "message": "Lee here." })).await?;
    send(rig.message("t", "One more thing.")).await?;
    rig.as_lee("t", "handback", json!({})).await?;
    assert_eq!(
        rig.said().await?,
        ["assistant: Lee here.", "user: One more thing.", "assistant: re: One more thing."]
    );
    rig.as_lee("t", "takeover", json!({})).await?;
    rig.as_lee("t", "handback", json!({})).await?;
    assert_eq!(rig.said().await?.len(), 3);
    Ok(())
}

#[tokio::test]
async fn say_goes_out_while_ask_and_wake_wait_and_no_message_answers_a_question() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| {
        let early = run.ask("early", "Early?", DAY);
        let late = async {
            run.signal::<()>("go", DAY).await?;
            run.say("say", "Said.").await?;
            run.wake("wake", "news").await?;
            run.ask("late", "Late?", DAY).choices(["A", "B"]).await
        };
        futures_util::future::try_join(early, late).await
    });
    let rig = staffed(assistant([]).workflow(main), "").await?;
    rig.ask("t", "Hello.").await?;
    let run = rig.launch("main", json!({ "thread_id": "t" })).await?;
    rig.settle().await?;
    rig.as_lee("t", "takeover", json!({})).await?;
    send(rig.message("t", "For Lee.")).await?;
    rig.as_lee("t", "replies", json!({ "message": "Yes." })).await?;
    rig.signal(&run, "go", Value::Null).await?;
    let during = ["assistant: Early?", "user: For Lee.", "assistant: Yes.", "assistant: Said."];
    assert_eq!(rig.said().await?, during);

    rig.model().says("Woken.");
    rig.as_lee("t", "handback", json!({})).await?;
    assert_eq!(rig.said().await?[during.len()..], ["assistant: Woken.", "assistant: Late?"]);
    let questions = rig.question_ids().await?;
    rig.press("t", &questions[0], "Sure.").await?;
    rig.press("t", &questions[1], "B").await?;
    assert_eq!(rig.run(&run).await?["output"], json!(["Sure.", "B"]));
    Ok(())
}

#[tokio::test]
async fn a_wake_that_a_takeover_cuts_off_is_taken_after_the_handback() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.open_thread("desk", "t").await?;
    rig.hold_model("The lab rang.");
    send(rig.post("/v1/threads/t/notifications").json(&json!({ "line": "Results are in.", "wake": true })))
        .await?;
    rig.probe.reached("model", 1).await;
    rig.as_lee("t", "takeover", json!({})).await?;
    rig.probe.release("model");
    assert_eq!(rig.transcript("t").await?, [""; 0]);
    rig.as_lee("t", "handback", json!({})).await?;
    assert_eq!(rig.transcript("t").await?, ["assistant: The lab rang."]);
    Ok(())
}

#[tokio::test]
async fn named_messages_go_on_during_a_takeover() -> Result<()> {
    let rig = Rig::start(App::new().agent(plain_agent("desk").on("add", add))).await?;
    rig.open_thread("desk", "t").await?;
    rig.as_lee("t", "takeover", json!({})).await?;
    assert_eq!(output(rig.named("t", "add", json!(2))).await?, 2);
    Ok(())
}

#[tokio::test]
async fn a_hook_sees_what_was_written_to_staff_before_any_model_does() -> Result<()> {
    let app = assistant([]).hook(async |_: Turn, mut input: hooks::BeforeTurn| {
        input.text = input.text.replace("4111", "****");
        if input.text.contains("secret") { Err(Error::refusal("No.")) } else { Ok(input) }
    });
    let rig = staffed(app, "").await?;
    rig.open_thread("desk", "t").await?;
    rig.as_lee("t", "takeover", json!({})).await?;
    for message in ["Card 4111.", "A secret."] {
        send(rig.message("t", message)).await?;
    }
    rig.as_lee("t", "replies", json!({ "message": "Noted." })).await?;
    rig.as_lee("t", "handback", json!({})).await?;
    for message in ["Thanks.", "Bye."] {
        rig.ask("t", message).await?;
        assert_eq!(
            rig.last_prompt()[..3],
            ["user: Card ****.", "user: [This message was withheld.]", "assistant: Noted."]
        );
    }
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_taken_over_or_said_is_refused() -> Result<()> {
    let rig =
        Rig::start(echo().agent(typed_agent("double", async |_: Turn, number: u8| Ok(number * 2)))).await?;
    let call = ok(rig.call("double", json!(2))).await?;
    for thread in ["t", "over"] {
        rig.ask(thread, "Hello.").await?;
    }
    rig.terminate("over").await?;
    for (path, body, problem) in [
        ("none/takeover".to_owned(), json!({}), "404 thread_not_found"),
        ("over/takeover".into(), json!({}), "409 thread_terminated"),
        (format!("{}/takeover", text(&call["thread_id"])), json!({}), "409 thread_has_no_person"),
        ("t/replies".into(), json!({ "message": " " }), "400 invalid_request"),
        ("t/replies".into(), json!({ "message": "Hi.", "author": "a\nb" }), "400 invalid_request"),
        ("t/messages/2/send".into(), json!({}), "404 message_not_found"),
    ] {
        assert_eq!(refusal(rig.post(&format!("/v1/threads/{path}")).json(&body)).await?, problem, "{path}");
    }
    assert_eq!(rig.thread_field("t", "taken_by").await?, Value::Null);
    Ok(())
}
