use super::*;

impl Rig {
    /// The path of the action on the thread's last message.
    async fn on_last(&self, thread: &str, action: &str) -> Result<String> {
        let last = self.list(&format!("/v1/threads/{thread}/messages")).await?.pop().ok_or("no message")?;
        Ok(format!("messages/{}/{action}", last["id"]))
    }

    async fn set_mode(&self, mode: &str) -> Result<()> {
        assert_eq!(
            ok(self.post("/v1/channels/whatsapp.main").json(&json!({ "mode": mode }))).await?["mode"],
            mode
        );
        Ok(())
    }
}

#[tokio::test]
async fn each_reply_is_a_draft_for_staff_to_send_edit_or_drop() -> Result<()> {
    let rig = staffed(assistant([]), &format!("{WHATSAPP}mode = 'draft'")).await?;
    rig.model().says("First.").says("Second.").says("Third.");
    let thread = rig.texts("One.").await?;
    assert_eq!(rig.list(&format!("/v1/threads/{thread}/messages")).await?[1]["delivery"]["status"], "draft");
    assert!(
        rig.on_phone().await?.is_empty() && rig.thread_field(&thread, "waiting_since").await?.is_string()
    );
    let first = rig.on_last(&thread, "send").await?;
    rig.as_lee(&thread, &first, json!({})).await?;
    assert_eq!(
        refusal(rig.post(&format!("/v1/threads/{thread}/{first}")).json(&json!({}))).await?,
        "404 message_not_found"
    );

    rig.texts("Two.").await?;
    rig.as_lee(&thread, &rig.on_last(&thread, "send").await?, json!({ "message": "Better." })).await?;
    rig.texts("Three.").await?;
    rig.as_lee(&thread, &rig.on_last(&thread, "drop").await?, json!({})).await?;
    assert_eq!(rig.on_phone().await?, ["First.", "Better.\n\n— Lee"]);
    assert_eq!(rig.thread_field(&thread, "waiting_since").await?, Value::Null);

    rig.set_mode("live").await?;
    rig.texts("Four.").await?;
    assert_eq!(
        rig.last_prompt()[3..],
        ["assistant: Better.", "user: Three.", "assistant: [silent]", "user: Four."]
    );
    assert_has(rig.last_told().block("notifications").unwrap_or_default(), "Staff have dropped a message");
    assert_eq!(rig.on_phone().await?[2..], ["Ok."]);
    Ok(())
}

#[tokio::test]
async fn what_a_run_says_is_a_draft_too_and_dropping_a_question_ends_its_wait() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| run.ask("ask", "Coming?", DAY).await);
    let rig = staffed(echo().workflow(main), WHATSAPP).await?;
    let thread = rig.texts("Hello.").await?;
    rig.set_mode("draft").await?;
    let run = rig.launch("main", json!({ "thread_id": thread })).await?;
    assert_eq!(rig.on_phone().await?, ["re: Hello."]);
    rig.as_lee(&thread, &rig.on_last(&thread, "drop").await?, json!({})).await?;
    assert_eq!(rig.run(&run).await?["status"], "done");
    Ok(())
}

#[tokio::test]
async fn a_paused_channel_stores_messages_also_after_a_restart_and_staff_still_reply() -> Result<()> {
    let mut rig = staffed(echo(), WHATSAPP).await?;
    rig.set_mode("paused").await?;
    rig.restart().await?;
    let thread = rig.texts("Anybody?").await?;
    assert_eq!(
        column(&rig.list(&format!("/v1/threads/{thread}/messages")).await?, "unanswered"),
        json!(["paused"])
    );
    assert!(rig.thread_field(&thread, "waiting_since").await?.is_string());
    let release = rig.on_last(&thread, "release").await?;
    rig.as_lee(&thread, "replies", json!({ "message": "Soon." })).await?;
    rig.as_lee(&thread, "handback", json!({})).await?;
    rig.set_mode("live").await?;
    send(rig.post(&format!("/v1/threads/{thread}/{release}"))).await?;
    assert_eq!(rig.on_phone().await?, ["Soon.\n\n— Lee", "re: Anybody?"]);
    Ok(())
}

#[tokio::test]
async fn only_listed_addresses_are_answered() -> Result<()> {
    let rig = staffed(echo(), &format!("{WHATSAPP}only_addresses = ['+1 202 555 0102']")).await?;
    let thread = rig.texts("A stranger.").await?;
    rig.whatsapp("main")?.write("+12025550102", "A tester.").await?;
    assert_eq!((rig.on_phone().await?.len(), rig.whatsapp("main")?.received("+12025550102").len()), (0, 1));
    assert_eq!(rig.list(&format!("/v1/threads/{thread}/messages")).await?[0]["unanswered"], "not_listed");
    let wrong = Rig::with_config(echo(), &format!("{WHATSAPP}only_addresses = ['ana@example.org']")).await;
    assert_has(&wrong.err().ok_or("it started")?.to_string(), "no address of this channel's");
    Ok(())
}

#[tokio::test]
async fn the_disclosure_is_given_once_before_the_first_reply_and_recorded() -> Result<()> {
    const WORDS: &str = "An AI answers here. Privacy: https://clinic.example/privacy";
    let rig =
        staffed(assistant([]), &format!("{WHATSAPP}new_thread_after = '1h'\ndisclosure = '{WORDS}'")).await?;
    let thread = rig.texts("One.").await?;
    assert_eq!(rig.last_prompt(), ["user: One."]);
    rig.advance(2 * HOUR).await?;
    rig.texts("Two.").await?;
    assert_eq!(rig.on_phone().await?, [WORDS, "Ok.", "Ok."]);
    assert_eq!(rig.published(&thread, "disclosure").await?, json!([{ "text": WORDS, "message_id": 1 }]));
    Ok(())
}

#[tokio::test]
async fn a_handback_gives_no_turn_to_whom_the_agent_does_not_answer() -> Result<()> {
    for closed in ["only_addresses = ['+12025550102']", "mode = 'paused'"] {
        let rig = staffed(echo(), &format!("{WHATSAPP}{closed}")).await?;
        let thread = rig.texts("One.").await?;
        rig.as_lee(&thread, "replies", json!({ "message": "Here." })).await?;
        rig.texts("Two.").await?;
        rig.as_lee(&thread, "handback", json!({})).await?;
        assert_eq!(rig.transcript(&thread).await?, ["user: One.", "assistant: Here.", "user: Two."]);
        assert!(rig.thread_field(&thread, "waiting_since").await?.is_string());
    }
    Ok(())
}

#[tokio::test]
async fn the_disclosure_also_goes_before_a_turn_that_staff_bring_about() -> Result<()> {
    for is_released in [true, false] {
        let rig = staffed(echo(), &format!("{WHATSAPP}mode = 'paused'\ndisclosure = 'An AI.'")).await?;
        let thread = rig.texts("Hello.").await?;
        rig.set_mode("live").await?;
        if is_released {
            rig.as_lee(&thread, &rig.on_last(&thread, "release").await?, json!({})).await?;
        } else {
            rig.as_lee(&thread, "takeover", json!({})).await?;
            rig.texts("Hello.").await?;
            rig.as_lee(&thread, "handback", json!({})).await?;
        }
        assert_eq!(rig.on_phone().await?, ["An AI.", "re: Hello."]);
    }
    Ok(())
}

#[tokio::test]
async fn nothing_is_released_during_a_takeover_or_that_was_written_to_staff() -> Result<()> {
    let rig = staffed(echo(), &format!("{WHATSAPP}mode = 'paused'")).await?;
    let thread = rig.texts("One.").await?;
    let release =
        async || Ok::<_, Error>(format!("/v1/threads/{thread}/{}", rig.on_last(&thread, "release").await?));
    rig.as_lee(&thread, "takeover", json!({})).await?;
    assert_eq!(refusal(rig.post(&release().await?)).await?, "409 thread_taken_over");
    rig.texts("Two.").await?;
    rig.as_lee(&thread, "handback", json!({})).await?;
    assert_eq!(refusal(rig.post(&release().await?)).await?, "404 message_not_found");
    Ok(())
}
