//! Codes by mail, whose sender may be forged.

use super::*;

async fn last_mail(rig: &Rig) -> Result<String> {
    rig.settle().await?;
    Ok(rig.email("desk")?.received(MAILBOX).pop().ok_or("no mail has come")?.text)
}

async fn by_mail(rig: &Rig, subject: &str, words: &str) -> Result<String> {
    rig.email("desk")?.write(MAILBOX, subject, words).await?;
    last_mail(rig).await
}

/// Whether each of the users' messages in the newest thread has its raw mail.
async fn originals(rig: &Rig) -> Result<Vec<bool>> {
    rig.settle().await?;
    let thread = rig.thread_ids("").await?.pop().ok_or("there is no thread")?;
    let messages = rig.list(&format!("/v1/threads/{thread}/messages")).await?;
    Ok(messages.iter().filter(|one| one["role"] == "user").map(|one| one["original"].is_string()).collect())
}

#[tokio::test]
async fn a_mailbox_is_linked_and_unlinked_and_no_mail_that_quotes_the_code_is_kept() -> Result<()> {
    let rig = desk_with(&format!("{MAIL}{TRUSTING}")).await?;
    rig.ask("web", "link Ana@Example.org").await?;
    let code = code_in(&last_mail(&rig).await?);
    rig.email("desk")?.reply(MAILBOX, "What is this?").await?;
    assert_eq!(originals(&rig).await?, [false]);

    assert_has(&verdict(&rig, &code).await?, "ana@example.org is now linked");
    assert_has(&by_mail(&rig, "Hello", "recall").await?, "asthma");
    assert_eq!(originals(&rig).await?, [true]);
    assert_secret(&rig, &code).await?;

    assert_eq!(rig.ask("web", &format!("unlink {MAILBOX}")).await?, "Done.");
    rig.email("desk")?.reply(MAILBOX, "recall").await?;
    assert_has(&last_mail(&rig).await?, "Nothing.");
    Ok(())
}

#[tokio::test]
async fn a_verified_mail_redeems_a_code_even_in_its_subject() -> Result<()> {
    let rig = desk_with(&format!("{MAIL}{TRUSTING}{WHATSAPP}")).await?;
    by_phone(&rig, "remember a cough").await?;
    by_mail(&rig, "Hello", &format!("link {ANA}")).await?;
    let code = code_in(&on_phone(&rig).await?[1]);
    by_mail(&rig, &format!("Code {code}"), "See above.").await?;
    assert_eq!(originals(&rig).await?, [false]);
    assert_eq!(rig.email("desk")?.received(MAILBOX)[1].subject, "Re: Code [code]");
    assert_has(&by_mail(&rig, "Again", "recall").await?, "a cough");
    assert_secret(&rig, &code).await
}

#[tokio::test]
async fn an_unverified_mail_thread_neither_asks_for_a_code_nor_redeems_one() -> Result<()> {
    let rig = desk_with(&format!("{MAIL}{WHATSAPP}")).await?;
    by_phone(&rig, "Hello.").await?;
    assert_has(&by_mail(&rig, "Hello", &format!("link {ANA}")).await?, "not verified");
    let thread = rig.thread_ids("").await?.pop().ok_or("there is no thread")?;
    assert_eq!(refusal(request_code(&rig, &thread, ANA)).await?, "409 thread_unverified");

    // Even if the app has made it the thread of a user who waits for a code.
    let path = format!("/v1/users/{}/addresses", user_of(&rig, &thread).await?);
    ok(rig.post(&path).json(&json!({ "kind": "app", "address": "ana" }))).await?;
    ok(rig.chat_request(json!({ "user": "ana", "message": format!("link {ANA}") }))).await?;
    let code = code_in(&on_phone(&rig).await?[1]);
    rig.email("desk")?.reply(MAILBOX, &code).await?;
    rig.settle().await?;
    assert_has(&rig.last_told().context, "Nothing was linked");
    assert_eq!(rig.thread_ids(&format!("user_id={}", user_of(&rig, &thread).await?)).await?.len(), 2);
    assert_secret(&rig, &code).await
}
