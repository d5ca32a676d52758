//! Rates and sizes.

use std::time::{Duration, UNIX_EPOCH};

use super::*;

/// The clock is at the start of every window.
async fn rig_at_midnight(more_keys: &str) -> Result<Rig> {
    let rig = rig_with(echo(), more_keys).await?;
    let days = rig.now().duration_since(UNIX_EPOCH)?.as_secs() / DAY.as_secs();
    rig.set_time(UNIX_EPOCH + DAY * u32::try_from(days + 1)?);
    Ok(rig)
}

#[tokio::test]
async fn a_visitor_over_their_limit_waits_and_spends_nobody_elses() -> Result<()> {
    let rig =
        rig_at_midnight("messages_per_minute = 2\nmessages_per_day = 3\ntotal_messages_per_hour = 4").await?;
    let (ana, eve) = (Visitor::new(&rig).await?, Visitor::new(&rig).await?);
    let thread = eve.say("t", "1").await?;
    eve.say("t", "2").await?;
    for _ in 0..5 {
        let refused = eve.message("t", "more").send().await?;
        assert_eq!(refused.status(), 429);
        assert!((50..=60).contains(&refused.headers()["retry-after"].to_str()?.parse::<u32>()?));
    }
    ana.say("t", "hi").await?;
    rig.advance(Duration::from_mins(1)).await?;
    eve.say("t", "3").await?;
    rig.advance(HOUR).await?;
    ana.say("t", "this sweeps the old counters").await?;
    assert_eq!(refusal(eve.message("t", "4")).await?, "429 rate_limited");
    assert_eq!(rig.transcript(&thread).await?.len(), 6);
    Ok(())
}

#[tokio::test]
async fn an_address_gets_only_so_many_tokens_and_messages() -> Result<()> {
    let rig = rig_at_midnight("ip_tokens_per_hour = 2\nip_messages_per_hour = 1").await?;
    let (ana, eve) = (Visitor::new(&rig).await?, Visitor::new(&rig).await?);
    assert_eq!(refusal(token_request(&rig, json!({}))).await?, "429 rate_limited");
    Visitor::with(&rig, json!({ "token": ana.token })).await?;
    ana.say("t", "hi").await?;
    assert_eq!(refusal(eve.message("t", "hi")).await?, "429 rate_limited");
    rig.advance(HOUR).await?;
    Visitor::new(&rig).await?.say("t", "hi").await.map(drop)
}

#[tokio::test]
async fn staff_are_told_once_when_the_whole_widget_is_over_its_limit() -> Result<()> {
    let rig = rig_at_midnight("total_messages_per_hour = 1").await?;
    Visitor::new(&rig).await?.say("t", "hi").await?;
    for _ in 0..2 {
        assert_eq!(refusal(Visitor::new(&rig).await?.message("t", "hi")).await?, "429 rate_limited");
    }
    let notices = rig.notices().await?;
    assert_eq!(notices.len(), 1);
    assert_has(&notices[0], "total_messages_per_hour");
    rig.ask("t", "a key is not held up").await.map(drop)
}

#[tokio::test]
async fn visitors_have_sizes_of_their_own() -> Result<()> {
    let rig = rig_with(echo(), "message_bytes = 5\nfiles = false").await?;
    let ana = Visitor::new(&rig).await?;
    ana.say("t", "12345").await?;
    assert_eq!(refusal(ana.message("t", "123456")).await?, "413 too_large");
    let files = json!([{ "name": "a.txt", "media_type": "text/plain", "data": "aGk=" }]);
    let request = ana.post("/v1/agents/desk/chat", json!({ "message": "", "files": files }));
    assert_eq!(refusal(request).await?, "413 too_large");
    rig.ask("t", "123456").await.map(drop)
}
