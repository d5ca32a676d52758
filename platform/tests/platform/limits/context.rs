//! How much is added for a model, kept for it, and looked up by it.

use deskbell_sdk::lookups::{list_threads, read_thread};

use super::*;

#[tokio::test]
async fn a_text_has_16_000_bytes() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.open_thread("desk", "t").await?;
    ok(put_record(&rig, "key", json!({ "value": 1 }))).await?;
    for (path, body, field) in [
        ("/v1/threads/t/activity", json!({}), "line"),
        ("/v1/threads/t/notifications", json!({}), "line"),
        ("/v1/threads/t/notes", json!({}), "text"),
        ("/v1/threads/t/holdings", json!({ "subject": "record:key" }), "why"),
        ("/v1/records/key/comments", json!({}), "text"),
    ] {
        assert_limit(16_000, (413, "is over 16000 bytes"), |size| {
            let mut body = body.clone();
            body[field] = letters(size).into();
            rig.post(path).json(&body)
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_record_keeps_at_least_its_last_100_versions() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for _ in 0..10 {
        let changes = (0..20).map(|_| ok(put_record(&rig, "key", json!({ "value": 1 }))));
        futures_util::future::try_join_all(changes).await?;
    }
    assert_eq!(column(&rig.list("/v1/records/key/revisions").await?, "version"), Value::from_iter(101..=200));
    Ok(())
}

#[tokio::test]
async fn a_record_that_never_changes_keeps_its_last_400_comments() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    ok(put_record(&rig, "key", json!({ "value": 1 }))).await?;
    let comment = || ok(rig.post("/v1/records/key/comments").json(&json!({ "text": "Hm." })));
    for _ in 0..499 {
        comment().await?;
    }
    let kept = column(&rig.list("/v1/records/key/revisions").await?, "id");
    assert_eq!(kept, Value::from_iter([1].into_iter().chain(101..=500)));
    Ok(())
}

#[tokio::test]
async fn a_users_activity_is_news_for_30_days() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.model().says("Ok.").says("Ok.").says("Ok.");
    rig.chat_as("desk", "t", "ana", "Hello.").await?;
    let path = format!("/v1/users/{}/activity", text(&ok(rig.get("/v1/threads/t")).await?["user_id"]));
    assert_eq!(send(rig.post(&path).json(&json!({ "line": "She has moved." }))).await?.0, 202);

    for (wait, thread, told) in [(30 * DAY - MINUTE, "at", Some("She has moved.")), (MINUTE, "past", None)] {
        rig.advance(wait).await?;
        rig.chat_as("desk", thread, "ana", "Hello.").await?;
        assert_eq!(rig.last_told().block("activity"), told);
    }
    Ok(())
}

#[tokio::test]
async fn a_look_up_gives_the_newest_20_threads_or_messages() -> Result<()> {
    let rig = Rig::start(assistant([list_threads(), read_thread()]).agent(plain_agent("other"))).await?;
    for number in 0..=20 {
        rig.chat_as("other", &format!("old-{number}"), "ana", "0").await?;
    }
    for number in 1..=10 {
        rig.chat_as("other", "old-20", "ana", &number.to_string()).await?;
    }

    let threads = result_of(&rig, "list_threads", json!({})).await?;
    assert!(threads.lines().count() == 20 && !threads.contains("old-0:"), "{threads}");
    let messages = result_of(&rig, "read_thread", json!({ "thread_id": "old-20" })).await?;
    assert!(messages.lines().count() == 20 && messages.starts_with("User: 1\n"), "{messages}");
    Ok(())
}
