//! What comes in by WhatsApp and by mail.

use super::*;

const HEADERS: &str =
    "From: ana@example.org\r\nTo: desk@clinic.example\r\nSubject: A visit\r\nMessage-ID: <1@example.org>\r\n";

/// Gives all that the phone has received since it began.
async fn write(rig: &Rig, message: &str) -> Result<Vec<String>> {
    rig.meta().write(PHONE, message).await?;
    rig.settle().await?;
    Ok(rig.meta().received(PHONE).into_iter().map(|message| message.text).collect())
}

/// Of the only thread.
async fn messages(rig: &Rig) -> Result<Vec<Value>> {
    rig.settle().await?;
    let thread = rig.thread_ids("agent=desk").await?.pop().ok_or("there is no thread")?;
    rig.list(&format!("/v1/threads/{thread}/messages")).await
}

#[tokio::test]
async fn a_channels_message_is_cut_at_message_bytes_between_characters() -> Result<()> {
    let rig = at_midnight(&format!("limits.message_bytes = 5\n{WHATSAPP}")).await?;
    write(&rig, "abcde").await?;
    write(&rig, "abcdef").await?;
    assert_eq!(write(&rig, "abcdé").await?, ["re: abcde", "re: abcde", "re: abcd"]);
    Ok(())
}

#[tokio::test]
async fn a_number_is_answered_messages_per_day_times() -> Result<()> {
    let rig = at_midnight(&format!("{WHATSAPP}messages_per_day = 2")).await?;
    for message in ["One", "Two", "Three"] {
        write(&rig, message).await?;
        rig.advance(8 * HOUR).await?;
    }
    assert_eq!(write(&rig, "Four").await?, ["re: One", "re: Two", "re: Four"]);
    assert_eq!(messages(&rig).await?[4]["unanswered"], "flood");
    Ok(())
}

#[tokio::test]
async fn a_mail_has_file_bytes_and_staff_get_64_kb_of_a_larger_one() -> Result<()> {
    let rig =
        at_midnight(&format!("limits = {{ file_bytes = 70000, message_bytes = 5 }}\n{MAILBOX}")).await?;
    let mail = |size: usize| format!("{HEADERS}\r\n{}", letters(size - HEADERS.len() - 2));

    assert_eq!(rig.email("desk")?.post(mail(70_001).as_bytes()).await?, 413);
    let notice = rig.notices().await?.pop().ok_or("there is no notice")?;
    assert_has(&notice, "it is over 70000 bytes");
    let path = notice.trim_end_matches('.').rsplit(' ').next().unwrap_or_default();
    assert_eq!(rig.get(path).send().await?.bytes().await?.len(), 64_000);

    assert_eq!(rig.email("desk")?.post(mail(70_000).as_bytes()).await?, 200);
    assert_eq!(column(&messages(&rig).await?, "role"), json!(["user", "assistant"]));
    Ok(())
}

#[tokio::test]
async fn a_mail_brings_20_attachments_and_the_others_are_counted() -> Result<()> {
    let rig = at_midnight(MAILBOX).await?;
    let part = |number| {
        let disposition = format!("Content-Disposition: attachment; filename=\"{number}.bin\"");
        format!("--b\r\nContent-Type: application/octet-stream\r\n{disposition}\r\n\r\nFile {number}\r\n")
    };
    let parts: String = (1..=21).map(part).collect();
    let mail = format!("{HEADERS}Content-Type: multipart/mixed; boundary=b\r\n\r\n{parts}--b--\r\n");

    assert_eq!(rig.email("desk")?.post(mail.as_bytes()).await?, 200);

    let message = messages(&rig).await?.remove(0);
    assert_eq!(message["files"].as_array().map(Vec::len), Some(20));
    assert_has(text(&message["content"]), "[attachment: 20.bin]\n[1 more attachments]");
    Ok(())
}
