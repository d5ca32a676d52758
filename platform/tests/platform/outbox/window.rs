//! The 24-hour window: holding, announcing and releasing.

use Mishap::{Failed, NoStatus, Refused};

use super::*;

/// Ana last wrote 25 hours ago.
async fn closed(keys: &str) -> Result<(Rig, String)> {
    let rig = desk(keys).await?;
    let thread = rig.greet(ANA).await?;
    rig.advance(DAY + HOUR).await?;
    Ok((rig, thread))
}

async fn write_at(rig: &Rig, words: &str, time: SystemTime) -> Result<()> {
    let message =
        json!({ "type": "text", "text": { "body": words }, "timestamp": seconds(time)?.to_string() });
    rig.meta().post_message(ANA, message).await?;
    rig.settle().await
}

#[tokio::test]
async fn one_template_announces_all_that_is_held_which_then_goes_ahead_of_the_reply() -> Result<()> {
    let (mut rig, thread) = closed(ANNOUNCED).await?;
    for words in ["One.", &long_text(), "Three."] {
        rig.write_to(ANA, words).await?;
    }
    assert_eq!(rig.deliveries(&thread).await?[1..], ["held"; 3]);
    rig.go_down_for(DAY + HOUR).await?;
    rig.write_to(ANA, "A day later.").await?;
    assert_eq!(rig.seen(ANA).await?[1..], ["<news>"; 2]);

    rig.meta().tap(ANA, "Show message").await?;
    assert_eq!(
        rig.seen(ANA).await?[3..],
        ["One.", "a…", "b…", "c…", "Three.", "A day later.", "re: Show message"]
    );
    assert_eq!(rig.deliveries(&thread).await?, ["delivered"; 6]);
    assert_eq!(tries(&rig, ANA), [None; 10]);
    Ok(())
}

#[tokio::test]
async fn the_window_runs_from_when_a_message_was_written() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    write_at(&rig, "late", rig.now() - 23 * HOUR).await?;
    rig.advance(2 * HOUR).await?;
    rig.write_to(ANA, "Held.").await?;
    write_at(&rig, "too late", rig.now() - DAY - MINUTE).await?;
    assert_eq!(rig.seen(ANA).await?, ["re: late", "<news>"]);

    write_at(&rig, "now", rig.now()).await?;
    write_at(&rig, "overtaken", rig.now() - 2 * DAY).await?;
    assert_eq!(rig.seen(ANA).await?[2..], ["Held.", "re: too late", "re: now", "re: overtaken"]);
    assert_eq!(tries(&rig, ANA), [None; 6]);
    Ok(())
}

#[tokio::test]
async fn a_message_with_its_own_template_is_announced_by_that() -> Result<()> {
    let (rig, thread) = closed(ANNOUNCED).await?;
    let numbered =
        json!({ "text": "One.", "template": ["visit", "2", "at\n\tnine      sharp", "1", "Monday"] });
    let named = json!({ "text": "Two.", "template": ["hello", "name", "Ana"] });
    for input in [numbered, named.clone(), json!({ "text": "Three." })] {
        rig.speak(Some(&thread), input).await?;
    }
    rig.greet(ANA).await?;
    rig.speak(Some(&thread), named).await?;

    assert_eq!(
        rig.seen(ANA).await?[1..],
        ["<visit: Monday, at nine sharp>", "<hello: Ana>", "One.", "Two.", "Three.", "re: hi", "Two."]
    );
    Ok(())
}

#[tokio::test]
async fn what_is_held_past_its_deadline_or_the_hold_time_is_reported_and_never_sent() -> Result<()> {
    let (rig, thread) = closed(&format!("{ANNOUNCED}\nhold_time = '2d'")).await?;
    let urgent = json!({ "text": "Soon.", "deadline": "2040-01-11T13:30Z", "wait": true });
    let run = rig.speak(Some(&thread), urgent).await?;
    rig.write_to(ANA, "Whenever.").await?;

    rig.advance(HOUR).await?;
    assert_eq!(rig.output(&run).await?, json!({ "failed": "its deadline passed before it could be sent" }));
    assert_eq!(rig.deliveries(&thread).await?[1..], ["failed expired", "held"]);
    rig.advance(2 * DAY).await?;
    assert_eq!(rig.deliveries(&thread).await?[1..], ["failed expired"; 2]);
    assert_eq!(rig.notices().await?.len(), 2);
    assert!(rig.next_prompt(ANA).await?.contains("the user did not write in time"));
    assert_eq!(rig.seen(ANA).await?[1..], ["<news>", "I see."]);
    Ok(())
}

#[tokio::test]
async fn a_deadline_ends_the_wait_for_another_try() -> Result<()> {
    let rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    rig.spoil(ANA, &[Refused(2); 5]);
    rig.speak(Some(&thread), json!({ "text": "Soon.", "deadline": "2040-01-10T12:03Z" })).await?;
    rig.advance(4 * MINUTE).await?;

    assert_eq!(rig.deliveries(&thread).await?[1], "failed expired");
    Ok(())
}

#[tokio::test]
async fn with_no_template_a_message_fails_at_once() -> Result<()> {
    let (rig, thread) = closed("").await?;
    rig.write_to(ANA, "Hello.").await?;

    assert_eq!(rig.deliveries(&thread).await?[1], "failed window_closed");
    assert_eq!((tries(&rig, ANA).len(), rig.notices().await?.len()), (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_template_that_fails_takes_with_it_only_the_messages_that_have_no_other() -> Result<()> {
    let own = json!({ "text": "One.", "template": ["hello", "name", "Ana"] });
    for (first, second) in [(json!({ "text": "One." }), "failed undeliverable"), (own, "held")] {
        let (rig, thread) = closed(ANNOUNCED).await?;
        rig.spoil(ANA, &[NoStatus]);
        rig.speak(Some(&thread), first).await?;
        rig.write_to(ANA, "Two.").await?;
        rig.report(failure_of(&rig.last_to(ANA), 132_015)).await?;

        assert_eq!(rig.deliveries(&thread).await?[1..], ["failed undeliverable", second]);
        assert_eq!(shown(&rig.last_to(ANA)), "<news>");
    }
    Ok(())
}

#[tokio::test]
async fn a_template_that_is_refused_is_reported_with_the_cause() -> Result<()> {
    let (rig, thread) = closed(ANNOUNCED).await?;
    for (template, code) in [(json!(["unknown"]), "132001"), (json!(["visit", "1", "Monday"]), "132000")] {
        let run =
            rig.speak(Some(&thread), json!({ "text": "One.", "template": template, "wait": true })).await?;
        assert!(text(&rig.output(&run).await?["failed"]).contains(code));
    }
    assert_eq!(rig.notices().await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn when_meta_says_that_the_window_is_closed_the_message_is_held() -> Result<()> {
    for mishap in [Refused(131_047), Failed(131_047), NoStatus] {
        let rig = desk(ANNOUNCED).await?;
        let thread = rig.greet(ANA).await?;
        rig.advance(HOUR).await?;
        rig.spoil(ANA, &[mishap]);
        rig.write_to(ANA, "One.").await?;
        if matches!(mishap, NoStatus) {
            rig.report(failure_of(&rig.last_to(ANA), 131_047)).await?;
        }
        rig.write_to(ANA, "Two.").await?;
        assert_eq!(rig.deliveries(&thread).await?[1..], ["held"; 2]);

        rig.advance(MINUTE).await?;
        rig.greet(ANA).await?;
        assert!(rig.seen(ANA).await?.ends_with(&["<news>", "One.", "Two.", "re: hi"].map(String::from)));
        assert_eq!(rig.notices().await?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
async fn the_time_for_which_a_message_was_held_does_not_count_as_trying() -> Result<()> {
    for mishaps in [&[Refused(131_047)][..], &[Refused(2); 5]] {
        let rig = desk(ANNOUNCED).await?;
        rig.greet(ANA).await?;
        rig.advance(DAY - 3 * MINUTE).await?;
        rig.spoil(ANA, mishaps);
        rig.write_to(ANA, "One.").await?;
        rig.advance(2 * DAY).await?;
        rig.spoil(ANA, &[Refused(2)]);
        rig.greet(ANA).await?;
        rig.advance(MINUTE).await?;

        assert_eq!(rig.seen(ANA).await?[1..], ["<news>", "One.", "re: hi"], "{mishaps:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_template_that_is_no_longer_needed_is_not_tried_again() -> Result<()> {
    let (rig, _) = closed(ANNOUNCED).await?;
    rig.spoil(ANA, &[Refused(2); 4]);
    rig.write_to(ANA, "One.").await?;
    rig.greet(ANA).await?;
    rig.advance(5 * MINUTE).await?;

    assert_eq!(rig.seen(ANA).await?[1..], ["One.", "re: hi"]);
    Ok(())
}

#[tokio::test]
async fn a_reply_that_meta_refuses_in_the_second_of_the_message_is_not_tried_again() -> Result<()> {
    for mishap in [Refused(131_047), Failed(131_047)] {
        let rig = desk(ANNOUNCED).await?;
        rig.spoil(ANA, &[mishap]);
        // A time that is ahead of ours is taken as now.
        write_at(&rig, "hi", rig.now() + MINUTE).await?;
        rig.advance(MINUTE).await?;

        let kinds: Vec<_> =
            rig.meta().requests().into_iter().map(|(mut body, _)| body["type"].take()).collect();
        assert_eq!(kinds.iter().filter(|kind| *kind == "text").count(), 1, "{kinds:?}");
        assert_eq!(rig.seen(ANA).await?, ["<news>"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_refusal_for_the_window_is_out_of_date_once_the_person_has_written_again() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    rig.spoil(ANA, &[NoStatus]);
    rig.greet(ANA).await?;
    let reply = rig.last_to(ANA);
    rig.advance(Duration::from_millis(10)).await?;
    rig.meta().write(ANA, "again").await?;
    rig.settle().await?;

    rig.report(failure_of(&reply, 131_047)).await?;
    rig.advance(MINUTE).await?;

    assert_eq!(rig.seen(ANA).await?, ["re: hi", "re: again", "re: hi"]);
    Ok(())
}
