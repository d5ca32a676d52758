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
