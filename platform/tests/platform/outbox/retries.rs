//! Order, pace, and trying again by the kind of error.

use Mishap::{Failed, Refused};
use axum::http::StatusCode;

use super::*;

#[tokio::test]
async fn a_recipient_who_backs_off_keeps_their_order_and_holds_up_no_other() -> Result<()> {
    let rig = desk("").await?;
    let ana = rig.greet(ANA).await?;
    rig.spoil(ANA, &[Refused(130_429); 4]);
    rig.write_to(ANA, &long_text()).await?;
    rig.write_to(ANA, "Next.").await?;
    rig.greet(BEN).await?;

    assert_eq!(rig.seen(BEN).await?, ["re: hi"]);
    assert_eq!(rig.deliveries(&ana).await?, ["delivered", "queued", "queued"]);
    rig.advance(2 * MINUTE).await?;
    assert_eq!(rig.seen(ANA).await?, ["re: hi", "a…", "b…", "c…", "Next."]);
    Ok(())
}

#[tokio::test]
async fn a_send_that_fails_late_is_overtaken_only_by_what_left_before_the_failure_was_known() -> Result<()> {
    let rig = desk("").await?;
    rig.spoil(ANA, &[Mishap::NoStatus]);
    rig.greet(ANA).await?;
    let taken = rig.last_to(ANA);
    rig.meta().write(ANA, "before").await?;
    rig.settle().await?;
    rig.report(failure_of(&taken, 131_000)).await?;
    rig.meta().write(ANA, "after").await?;
    rig.advance(MINUTE).await?;

    assert_eq!(rig.seen(ANA).await?[1..], ["re: before", "re: hi", "re: after"]);
    Ok(())
}

#[tokio::test]
async fn a_request_that_hangs_holds_up_only_its_recipient() -> Result<()> {
    let mut rig = desk("").await?;
    rig.spoil(ANA, &[Mishap::Hangs]);
    rig.meta().write(ANA, "one").await?;
    rig.meta().write(ANA, "two").await?;
    until(&rig, || tries(&rig, ANA).len() == 1).await?;
    rig.meta().write(BEN, "long").await?;
    until(&rig, || rig.meta().received(BEN).len() == 3).await?;
    assert_eq!(tries(&rig, ANA).len(), 1);

    rig.crash_and_restart().await?;
    rig.advance(MINUTE).await?;
    assert_eq!(rig.seen(ANA).await?, ["re: one", "re: two"]);
    Ok(())
}

#[tokio::test]
async fn the_waits_between_tries_grow_fourfold() -> Result<()> {
    let rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    for (failures, waited) in [(1, 1..5), (2, 5..21), (3, 21..42), (4, 85..106)] {
        assert_eq!(rig.notices().await?, [""; 0]);
        rig.spoil(ANA, &vec![Refused(2); failures]);
        rig.write_to(ANA, "Hello.").await?;
        rig.advance(5 * MINUTE).await?;

        let events = rig.list(&format!("/v1/threads/{thread}/events")).await?;
        let time_of =
            |name| at(text(&events.iter().rfind(|event| event["name"] == name).ok_or(name)?["timestamp"]));
        let took = time_of("delivery")?.duration_since(time_of("message")?)?;
        assert!(waited.contains(&took.as_secs()), "{failures} failures took {took:?}");
    }
    assert_eq!(
        rig.notices().await?,
        ["warning: whatsapp.main cannot send, and keeps trying: Meta's error 2: as the test asked."]
    );
    Ok(())
}

#[tokio::test]
async fn a_code_means_the_same_in_an_answer_and_in_a_status() -> Result<()> {
    let passing = [2, 4, 80_007, 130_429, 131_000, 131_016, 131_056, 131_057, 133_004];
    let of_setup = [0, 10, 190, 200, 299, 368, 131_031, 131_042, 131_048];
    let lasting = [100, 131_008, 131_026, 131_030, 131_049, 131_053, 132_001, 999_999];
    let rig = desk("sends_per_second = 1000").await?;
    let thread = rig.greet(ANA).await?;
    for (codes, delivery, severity) in [
        (&passing[..], "delivered", None),
        (&of_setup, "delivered", Some("urgent")),
        (&lasting, "failed undeliverable", Some("warning")),
    ] {
        // Each code comes in one way, and the first in all.
        let codes = [codes[0]; 2].into_iter().chain(codes.iter().copied());
        for (code, when) in codes.zip(["answer", "early", "late"].into_iter().cycle()) {
            // Staff are alerted once an hour.
            rig.set_time(rig.now() + HOUR);
            let before = rig.notices().await?.len();
            let mishap = match when {
                "answer" => Refused(code),
                "early" => Failed(code),
                _ => Mishap::NoStatus,
            };
            rig.spoil(ANA, &[mishap]);
            rig.meta().write(ANA, "hi").await?;
            rig.settle().await?;
            if when == "late" {
                rig.report(failure_of(&rig.last_to(ANA), code)).await?;
            }
            rig.advance(MINUTE).await?;

            assert_eq!(rig.deliveries(&thread).await?.pop().as_deref(), Some(delivery), "{code} {when}");
            let notices = rig.notices().await?.split_off(before);
            let severities: Vec<_> = notices.iter().filter_map(|notice| notice.split(':').next()).collect();
            assert_eq!(severities, severity.as_slice(), "{code} {when}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_token_alerts_staff_once_and_loses_nothing() -> Result<()> {
    let rig = desk("").await?;
    for person in [ANA, BEN] {
        rig.spoil(person, &[Refused(190); 6]);
        rig.greet(person).await?;
    }
    rig.advance(30 * MINUTE).await?;

    assert_eq!([rig.seen(ANA).await?, rig.seen(BEN).await?], [["re: hi"]; 2]);
    let cause = "Meta's error 190: as the test asked; renew `access_token`";
    assert_eq!(
        rig.notices().await?,
        [format!("urgent: whatsapp.main cannot send, and keeps trying: {cause}.")]
    );
    Ok(())
}

#[tokio::test]
async fn trying_ends_after_the_send_time_or_three_failed_statuses() -> Result<()> {
    let rig = desk_with(&format!("limits.send_time = '1m'\n{}", table("main", 1, ""))).await?;
    for (person, mishap, most) in [(ANA, Refused(2), 5), (BEN, Failed(2), 3)] {
        rig.spoil(person, &[mishap; 10]);
        let thread = rig.greet(person).await?;
        rig.advance(HOUR).await?;

        assert_eq!(rig.deliveries(&thread).await?, ["failed temporary"]);
        assert!((3..=most).contains(&tries(&rig, person).len()), "{mishap:?}");
    }
    Ok(())
}

#[tokio::test]
async fn an_answer_with_no_known_code_is_judged_by_its_status_and_shows_no_secret() -> Result<()> {
    for (status, body, delivery) in [
        (503, "<html>", "failed temporary"),
        (429, r#"{"error": {"code": 999999}}"#, "failed temporary"),
        (401, "", "failed setup"),
        (404, "", "failed undeliverable"),
        (504, "", "failed unknown"),
        (200, "<html>", "failed unknown"),
        (200, "{}", "failed unknown"),
        (400, r#"{"error": {"code": "190", "message": "Bad: token-of-main \u0000"}}"#, "failed setup"),
    ] {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let keys = format!("{ANNOUNCED}\nbase_url = 'http://{}'", listener.local_addr()?);
        let answer = (StatusCode::from_u16(status)?, body);
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async move || answer)).into_future());
        let rig = desk_with(&format!("limits.send_time = '2s'\n{}", table("main", 1, &keys))).await?;
        let thread = rig.write_to(ANA, "Hello.").await?;
        rig.advance(MINUTE).await?;

        assert_eq!(rig.deliveries(&thread).await?, [delivery], "{status} {body}");
        let events = json!(rig.list(&format!("/v1/threads/{thread}/events")).await?).to_string();
        assert!(!events.contains("token-of-main"), "{events}");
        assert_eq!(events.contains("[redacted]"), body.contains("token-of-main"));
    }
    Ok(())
}

#[tokio::test]
async fn after_a_burst_a_person_is_sent_one_message_every_six_seconds() -> Result<()> {
    let rig = desk("").await?;
    rig.greet(ANA).await?;
    let files = ["a", "text/plain"].repeat(10);
    for _ in 0..6 {
        rig.speak(None, json!({ "text": "Files.", "to": ANA, "files": files })).await?;
    }

    assert!((45..61).contains(&rig.seen(ANA).await?.len()));
    rig.greet(BEN).await?;
    assert_eq!(rig.seen(BEN).await?, ["re: hi"]);
    rig.advance(Duration::from_secs(16 * 6)).await?;
    assert_eq!(tries(&rig, ANA), [None; 61]);
    Ok(())
}
