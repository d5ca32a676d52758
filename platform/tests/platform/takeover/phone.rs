use deskbell_platform::testing::Mishap;

use super::*;

#[tokio::test]
async fn staff_reply_on_the_users_channel_under_their_name() -> Result<()> {
    let rig = staffed(assistant([]), WHATSAPP).await?;
    let thread = rig.texts("Hello.").await?;
    rig.as_lee(&thread, "replies", json!({ "message": "Lee here, {author}." })).await?;
    rig.texts("Good.").await?;
    assert_eq!(rig.on_phone().await?, ["Ok.", "Lee here, {author}.\n\n— Lee"]);
    rig.as_lee(&thread, "handback", json!({})).await?;
    assert_eq!(rig.on_phone().await?[2..], ["Ok."]);
    Ok(())
}

#[tokio::test]
async fn a_reply_that_has_not_left_is_withdrawn_and_its_tool_call_remembered() -> Result<()> {
    let rig = staffed(assistant([quick_tool("book")]), WHATSAPP).await?;
    rig.whatsapp("main")?.spoil_next(PHONE, Mishap::Refused(131_000));
    rig.model_calls(&["book"]).says("Booked, from the agent.");
    let thread = rig.texts("Book it.").await?;
    rig.as_lee(&thread, "takeover", json!({})).await?;
    rig.advance(5 * MINUTE).await?;
    assert_eq!(rig.on_phone().await?, [""; 0]);
    assert_eq!(rig.transcript(&thread).await?, ["user: Book it."]);

    rig.as_lee(&thread, "handback", json!({})).await?;
    assert_eq!(
        rig.last_prompt()[..4],
        ["user: Book it.", "calls: book({})", "tool: book done", "assistant: [silent]"]
    );
    assert_eq!(rig.on_phone().await?, ["Ok."]);
    Ok(())
}

#[tokio::test]
async fn a_thread_that_is_taken_over_outlasts_the_silence_that_would_end_it() -> Result<()> {
    let rig = staffed(echo(), &format!("{WHATSAPP}new_thread_after = '1h'")).await?;
    let thread = rig.texts("Hello.").await?;
    rig.as_lee(&thread, "takeover", json!({})).await?;
    rig.advance(2 * HOUR).await?;
    rig.texts("Still there?").await?;
    assert_eq!((rig.thread_ids("").await?.len(), rig.on_phone().await?.len()), (1, 1));
    Ok(())
}

/// Answers in two parts, of which the second is refused with `code`. Gives the thread.
async fn with_second_part_refused(code: i64) -> Result<(Rig, String)> {
    let rig = staffed(assistant([]), WHATSAPP).await?;
    rig.model().says(&format!("{}\n\n{}", "a".repeat(3000), "b".repeat(3000)));
    rig.whatsapp("main")?.spoil_next(PHONE, Mishap::NoStatus);
    rig.whatsapp("main")?.spoil_next(PHONE, Mishap::Refused(code));
    let thread = rig.texts("Tell me all.").await?;
    assert_eq!(rig.on_phone().await?, ["a".repeat(3000)]);
    Ok((rig, thread))
}

#[tokio::test]
async fn the_rest_of_a_reply_that_is_under_way_stays_behind() -> Result<()> {
    let (rig, thread) = with_second_part_refused(131_000).await?;
    rig.as_lee(&thread, "replies", json!({ "message": "Here." })).await?;
    rig.advance(5 * MINUTE).await?;
    assert_eq!(rig.on_phone().await?[1..], ["Here.\n\n— Lee"]);
    Ok(())
}

#[tokio::test]
async fn sending_a_failed_message_again_repeats_no_part_that_arrived() -> Result<()> {
    let (rig, thread) = with_second_part_refused(131_026).await?;
    let path = format!("messages/{}/send", rig.work().await?[0]["message_id"]);
    rig.as_lee(&thread, &path, json!({})).await?;
    assert_eq!(rig.on_phone().await?[1..], ["b".repeat(3000)]);
    Ok(())
}
