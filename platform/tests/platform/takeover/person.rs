use super::*;

const ASKED: &str = "assistant: I have asked one of our staff to join.";
const BUSY: &str =
    "assistant: Sorry, none of our staff is free just now. They will answer here as soon as they can.";
const ALERT: &str = "Somebody is waiting for a person.";

#[tokio::test]
async fn the_agent_asks_staff_are_alerted_and_the_user_is_told_if_nobody_comes() -> Result<()> {
    let rig = staffed(assistant([person_tool()]), ALERTED).await?;
    rig.model().calls("ask_for_person", json!({ "reason": "Ana is upset" })).says("One moment.");
    rig.ask("t", "Help!").await?;
    assert_eq!(rig.alerts().await?, [ALERT]);
    assert!(!rig.email("desk")?.received("lee@clinic.example")[0].raw.contains("Ana"));
    assert_eq!(column(&rig.work().await?, "message"), json!(["A person is asked for: Ana is upset"]));
    assert!(rig.thread_field("t", "waiting_since").await?.is_string());

    rig.advance(9 * MINUTE).await?;
    assert_eq!(rig.said().await?, [""; 0]);
    rig.advance(7 * MINUTE).await?;
    assert_eq!((rig.said().await?, rig.alerts().await?.len()), (vec![BUSY.to_owned()], 2));

    rig.as_lee("t", "replies", json!({ "message": "Here." })).await?;
    rig.as_lee("t", "handback", json!({})).await?;
    rig.advance(DAY).await?;
    assert_eq!((rig.alerts().await?.len(), rig.work().await?.len(), rig.said().await?.len()), (2, 0, 2));
    Ok(())
}

#[tokio::test]
async fn a_user_asks_by_a_word_or_a_button_and_a_workflow_from_a_step() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| {
        run.step("ask", async |step| step.context().ask_for_person("a refund").await).await
    });
    let rig = staffed(echo().workflow(main), "").await?;
    for thread in ["word", "button", "run"] {
        assert_eq!(rig.ask(thread, "Are you human?").await?, "re: Are you human?");
    }
    rig.ask("word", " human! ").await?;
    for _ in 0..2 {
        assert_eq!(send(rig.post("/v1/threads/button/person").json(&json!({}))).await?.0, 202);
    }
    rig.launch("main", json!({ "thread_id": "run" })).await?;
    assert_eq!(column(&rig.work().await?, "thread_id"), json!(["word", "button", "run"]));
    assert_eq!(rig.transcript("word").await?[3..], [ASKED]);
    assert_eq!(rig.transcript("button").await?[2..], [ASKED]);
    assert_eq!(rig.transcript("run").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn outside_opening_hours_the_user_is_told_when_they_begin_and_staff_are_alerted_then() -> Result<()> {
    let rig = staffed(
        echo(),
        &format!("timezone = 'Asia/Tokyo'\n{ALERTED}hours = ['Tue-Fri 09:00-17:00', 'Sat-Mon 22:00-06:00']"),
    )
    .await?;
    assert_eq!(
        rig.ask("t", "HUMAN").await?,
        "Our staff are away until 2027-01-04 22:00. They will answer here then."
    );
    rig.advance(5 * HOUR - MINUTE).await?;
    assert_eq!((rig.alerts().await?.len(), rig.transcript("t").await?.len()), (0, 2));
    rig.advance(2 * MINUTE).await?;
    assert_eq!(rig.alerts().await?, [ALERT]);
    rig.set_time(rig.now() + 7 * HOUR);
    assert_eq!(format!("assistant: {}", rig.ask("night", "HUMAN").await?), ASKED);
    rig.set_time(rig.now() + HOUR);
    assert_has(&rig.ask("dawn", "HUMAN").await?, "until 2027-01-05 09:00");
    Ok(())
}

#[tokio::test]
async fn staff_are_reminded_of_a_takeover_in_which_they_have_gone_quiet() -> Result<()> {
    let rig = staffed(echo(), ALERTED).await?;
    rig.ask("t", "Hello.").await?;
    rig.as_lee("t", "takeover", json!({})).await?;
    rig.advance(20 * MINUTE).await?;
    rig.as_lee("t", "replies", json!({ "message": "Here." })).await?;
    rig.advance(29 * MINUTE).await?;
    assert_eq!(rig.alerts().await?.len(), 0);
    rig.advance(2 * MINUTE).await?;
    assert_eq!(rig.alerts().await?, ["A thread is still taken over, and its agent says nothing meanwhile."]);
    assert_has(text(&rig.work().await?[0]["message"]), "Lee still has this thread");
    rig.as_lee("t", "handback", json!({})).await?;
    assert_eq!(rig.work().await?.len(), 0);
    Ok(())
}

#[tokio::test]
async fn the_times_of_waiting_and_of_reminding_are_configured() -> Result<()> {
    let rig = staffed(echo(), &format!("{ALERTED}wait_time = '2m'\nremind_time = '4m'")).await?;
    rig.ask("t", "HUMAN").await?;
    rig.advance(3 * MINUTE).await?;
    assert_eq!(rig.transcript("t").await?[2..], [BUSY]);
    rig.as_lee("t", "takeover", json!({})).await?;
    rig.advance(5 * MINUTE).await?;
    assert_has(&rig.alerts().await?[1], "still taken over");
    Ok(())
}

#[tokio::test]
async fn a_wrong_staff_table_stops_the_start() -> Result<()> {
    for (config, cause) in [
        ("[staff]\nalert = ['lee@clinic.example']", "no channel is configured that could reach"),
        ("[staff]\nhours = ['weekdays 9-5']", "Mon-Fri 09:00-17:00"),
    ] {
        assert_has(&Rig::with_config(echo(), config).await.err().ok_or("it started")?.to_string(), cause);
    }
    Ok(())
}

#[tokio::test]
async fn a_user_whom_a_takeover_leaves_waiting_is_told_so_once() -> Result<()> {
    const AWAY: &str = "assistant: Our staff are away until 2027-01-05 08:00. They will answer here then.";
    let rig = staffed(echo(), "[staff]\nhours = ['Mon-Fri 08:00-17:00']").await?;
    rig.ask("t", "Hello.").await?;
    rig.as_lee("t", "replies", json!({ "message": "Here." })).await?;
    for (silence, told) in [(10 * HOUR, BUSY), (HOUR, AWAY)] {
        assert_eq!(send(rig.message("t", "Anybody?")).await?.0, 202);
        rig.advance(silence).await?;
        assert!(rig.transcript("t").await?.ends_with(&["user: Anybody?".into(), told.into()]));
    }
    Ok(())
}

#[tokio::test]
async fn a_call_over_the_limit_of_alerts_is_still_work() -> Result<()> {
    let rig = staffed(echo(), "").await?;
    for severity in ["urgent", "urgent", "urgent", "warning"] {
        rig.ask("t", "HUMAN").await?;
        assert_eq!(column(&rig.work().await?, "severity"), json!([severity]));
        rig.as_lee("t", "replies", json!({ "message": "Here." })).await?;
        rig.as_lee("t", "handback", json!({})).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_call_ends_with_a_handback_or_with_its_thread() -> Result<()> {
    let rig = staffed(echo(), "").await?;
    for thread in ["handback", "terminate"] {
        rig.ask(thread, "HUMAN").await?;
        rig.as_lee(thread, thread, json!({})).await?;
        rig.advance(HOUR).await?;
        assert_eq!((rig.work().await?.len(), rig.transcript(thread).await?.len()), (0, 2));
        assert_eq!(rig.thread_field(thread, "waiting_since").await?, Value::Null);
    }
    Ok(())
}
