//! What is posted, in which order, and how it is signed.

use super::*;
use crate::playgrounds::Playground;

#[tokio::test]
async fn chosen_events_arrive_in_order_as_the_route_gives_them() -> Result<()> {
    let receiver = Receiver::start(204).await?;
    let config = receiver.table("crm", &["message", "tool.*", "turn"]);
    let rig = Rig::with_config(assistant([quick_tool("look")]), &config).await?;
    rig.model_calls(&["look"]).says("Done.");
    rig.ask("t", "Hello").await?;

    let (listed, posts) = (deliveries(&rig).await?, receiver.take());
    assert_eq!(column(&listed, "event"), json!(["message", "tool.started", "tool.done", "message"]));
    assert_eq!(column(&listed, "status"), json!(vec!["delivered"; 4]));
    assert_eq!(column(&listed, "id"), json!(posts.iter().map(|post| &post.id).collect::<Vec<_>>()));
    // The reply's detail holds the tool round, and the route leaves that out.
    let mut events = rig.list("/v1/threads/t/events").await?;
    events.retain(|event| event["name"] == "message" || text(&event["name"]).starts_with("tool."));
    for event in &mut events {
        event["type"] = event["name"].clone();
    }
    assert_eq!(posts.iter().map(Post::event).collect::<Vec<_>>(), events);
    assert!(!posts[3].body.contains("look done"), "{}", posts[3].body);
    assert_eq!(posts[0].path, PATH);
    Ok(())
}

#[tokio::test]
async fn each_secret_signs() -> Result<()> {
    assert_eq!(
        sign(SECRET, r#"msg_1.1700000000.{"a":1}"#),
        "v1,WUgAXU8H0NQ1/7M+TtMwKma2b74a3/TCgekiM3YUdN8="
    );
    let (receiver, newer) = (Receiver::start(200).await?, format!("whsec_{}", STANDARD.encode([7; 64])));
    let config =
        receiver.table("crm", &["message"]).replace("secrets = [", &format!("secrets = ['{newer}', "));
    let rig = Rig::with_config(echo(), &config).await?;
    rig.ask("t", "Olá 👋").await?;
    rig.settle().await?;

    let post = receiver.take().remove(0);
    assert_eq!(post.signature, format!("{} {}", post.signed_with(&newer), post.signed_with(SECRET)));
    let now = rig.now().duration_since(std::time::UNIX_EPOCH)?.as_secs();
    assert!(now - post.timestamp.parse::<u64>()? < 60);
    Ok(())
}

#[tokio::test]
async fn a_run_with_no_thread_is_heard_of() -> Result<()> {
    let receiver = Receiver::start(200).await?;
    let app = echo().workflow(workflow("idle", async |_: Run, (): ()| Ok(())));
    let rig = Rig::with_config(app, &receiver.table("crm", &["run.*"])).await?;
    let id = rig.launch("idle", json!({ "input": null })).await?;

    assert_eq!(column(&deliveries(&rig).await?, "thread_id"), json!([null, null]));
    let events: Vec<_> = receiver.take().iter().map(Post::event).collect();
    assert_eq!(column(&events, "type"), json!(["run.started", "run.done"]));
    assert_eq!(column(&events, "run_id"), json!([id, id]));
    Ok(())
}

#[tokio::test]
async fn a_copy_of_a_thread_is_not_sent_again() -> Result<()> {
    let receiver = Receiver::start(200).await?;
    let rig = Rig::with_config(echo(), &receiver.table("crm", &["message", "thread.restored"])).await?;
    rig.ask("t", "one").await?;
    let (_, snapshot) = send(rig.post("/v1/threads/t/snapshots").json(&json!({}))).await?;
    for action in ["fork", "restore"] {
        let path = format!("/v1/snapshots/{}/{action}", text(&snapshot["id"]));
        rig.post(&path).json(&json!({})).send().await?.error_for_status()?;
    }
    assert_eq!(column(&deliveries(&rig).await?, "event"), json!(["message", "message", "thread.restored"]));
    Ok(())
}

#[tokio::test]
async fn a_playground_posts_nothing() -> Result<()> {
    let (rig, receiver) = desk(200).await?;
    Playground::open(&rig, "whatsapp").await?.exchange(json!({ "text": "play" }), 2).await?;
    rig.ask("t", "real").await?;
    rig.settle().await?;
    assert_eq!(receiver.words(), ["real", "re: real"]);
    Ok(())
}

#[tokio::test]
async fn a_crash_at_any_write_loses_no_event_and_keeps_the_order() -> Result<()> {
    for point in 0.. {
        let (mut rig, receiver) = desk(200).await?;
        rig.crash_at(point)?;
        let has_crashed = rig.chat("desk", "t", "one").await.is_err() || rig.settle().await.is_err();
        rig.crash_and_restart().await?;
        rig.ask("t", "two").await?;

        let (listed, mut posts) = (deliveries(&rig).await?, receiver.take());
        posts.dedup_by(|one, other| one.id == other.id && one.body == other.body);
        let posted: Vec<_> = posts.iter().map(Post::event).collect();
        let logged = rig.list("/v1/threads/t/messages").await?;
        assert_eq!(column(&posted, "id"), column(&logged, "id"), "at point {point}");
        assert_eq!(listed.len(), logged.len(), "at point {point}");
        if !has_crashed {
            assert!(point > 8, "only {point} points");
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn one_delivery_is_resent_under_its_id_until_it_is_forgotten() -> Result<()> {
    let receiver = Receiver::start(200).await?;
    let config = receiver.table("crm", &["message"]) + &receiver.table("other", &["takeover"]);
    let rig = Rig::with_config(echo(), &config).await?;
    rig.ask("t", "one").await?;
    rig.settle().await?;
    let first = receiver.take().remove(0);

    assert_eq!(resend(&rig, "").await?, 0);
    assert_eq!(resend(&rig, &format!("/deliveries/{}", first.id)).await?, 1);
    let again: Vec<_> = receiver.take().into_iter().map(|post| (post.id, post.body)).collect();
    assert_eq!(again, [(first.id.clone(), first.body)]);
    let of = |name: &str| rig.post(&format!("/v1/webhooks/{name}/deliveries/{}/resend", first.id));
    assert_eq!(refusal(of("other")).await?, "404 delivery_not_found");
    assert_eq!(refusal(of("none")).await?, "404 webhook_not_found");

    rig.advance(31 * DAY).await?;
    rig.ask("t", "two").await?;
    assert_eq!(deliveries(&rig).await?.len(), 2);
    assert_eq!(refusal(of("crm")).await?, "404 delivery_not_found");
    Ok(())
}

#[tokio::test]
async fn a_bad_table_is_refused_without_being_quoted() -> Result<()> {
    let table = Receiver::start(200).await?.table("crm", &["message"]);
    for (good, bad, cause) in [
        ("whsec_", "", "each `whsec_`"),
        ("ZjAxMjM0NTY3", "Zg==", "24 to 64 bytes"),
        ("\"message\"", "", "1 to 100 names"),
        ("\"message\"", "\"*.done\"", "ending in `*`"),
        ("http://", "ftp://", "starts with http://"),
        ("crm", "'a b'", "name the table"),
    ] {
        let error = Rig::with_config(echo(), &table.replace(good, bad)).await.err().ok_or(cause)?.to_string();
        assert_has(&error, cause);
        assert!(!error.contains("MDEy") && !error.contains("private"), "{error}");
    }
    Ok(())
}
