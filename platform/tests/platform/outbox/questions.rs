//! Questions and approvals on a channel.

use super::*;

fn question(words: &str, choices: &[&str]) -> Value {
    json!({ "text": words, "choices": choices, "to": ANA })
}

#[tokio::test]
async fn a_held_question_is_not_answered_by_the_message_that_releases_it() -> Result<()> {
    for (choices, put) in [(&["Yes", "No"][..], "Coming? [Yes|No]"), (&[], "Coming?")] {
        let rig = desk(ANNOUNCED).await?;
        let run = rig.speak(None, question("Coming?", choices)).await?;
        rig.meta().write(ANA, "No").await?;
        assert_eq!(rig.seen(ANA).await?, ["<news>", put, "re: No"]);
        assert_eq!(rig.output(&run).await?, "parked");

        rig.meta().write(ANA, "Yes").await?;
        assert_eq!(rig.output(&run).await?, json!({ "answer": "Yes" }));
    }
    Ok(())
}

#[tokio::test]
async fn a_question_that_meta_has_not_taken_cannot_be_answered() -> Result<()> {
    for mishap in [Mishap::Refused(2), Mishap::Failed(131_047)] {
        let rig = desk(ANNOUNCED).await?;
        rig.greet(ANA).await?;
        rig.advance(MINUTE).await?;
        rig.spoil(ANA, &vec![mishap; if matches!(mishap, Mishap::Refused(_)) { 4 } else { 1 }]);
        let run = rig.speak(None, question("Your name?", &[])).await?;
        rig.advance(Duration::from_secs(25)).await?;
        rig.meta().write(ANA, "Anybody there?").await?;
        rig.advance(2 * MINUTE).await?;

        assert_eq!(rig.output(&run).await?, "parked");
        assert!(rig.seen(ANA).await?.ends_with(&["Your name?", "re: Anybody there?"].map(String::from)));
    }
    Ok(())
}

#[tokio::test]
async fn a_held_question_is_withdrawn_when_its_run_is_cancelled() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    let run = rig.speak(None, question("Coming?", &["Yes"])).await?;
    let thread = rig.write_to(ANA, "Other news.").await?;
    ok(rig.run_request(&run, "cancel").json(&json!({}))).await?;
    assert_eq!(rig.deliveries(&thread).await?, ["withdrawn", "held"]);

    rig.greet(ANA).await?;
    assert_eq!(rig.seen(ANA).await?, ["<news>", "Other news.", "re: hi"]);
    assert_eq!(rig.notices().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_question_that_cannot_be_put_ends_with_no_answer_and_is_reported() -> Result<()> {
    for (keys, mishaps, wait) in [
        ("", &[][..], Duration::ZERO),
        (ANNOUNCED, &[Mishap::Failed(131_026)], Duration::ZERO),
        (ANNOUNCED, &[], 4 * DAY),
    ] {
        let rig = desk(keys).await?;
        rig.spoil(ANA, mishaps);
        let run = rig.speak(None, question("Coming?", &["Yes"])).await?;
        rig.advance(wait).await?;

        assert_eq!(rig.output(&run).await?, json!({ "answer": null }));
        assert_eq!(rig.notices().await?.len(), 1);
        rig.greet(ANA).await?;
        assert!(!rig.seen(ANA).await?.concat().contains("Coming?"));
    }
    Ok(())
}

#[tokio::test]
async fn with_two_questions_open_only_a_button_or_a_row_answers_and_only_its_own() -> Result<()> {
    let rig = desk("").await?;
    rig.greet(ANA).await?;
    let first = rig.speak(None, question("Monday?", &["Yes", "No"])).await?;
    let button = rig.last_to(ANA).request["interactive"]["action"]["buttons"][0]["reply"].clone();
    let second = rig.speak(None, question("Tuesday?", &["Yes", "No", "Maybe", "Stop"])).await?;
    let tap =
        json!({ "type": "interactive", "interactive": { "type": "button_reply", "button_reply": button } });

    rig.meta().write(ANA, "Yes").await?;
    rig.meta().post_message(BEN, tap.clone()).await?;
    assert_eq!([rig.output(&first).await?, rig.output(&second).await?], ["parked"; 2]);
    for _ in 0..2 {
        rig.meta().post_message(ANA, tap.clone()).await?;
        assert_eq!(
            [rig.output(&first).await?, rig.output(&second).await?],
            [json!({ "answer": "Yes" }), json!("parked")]
        );
    }
    rig.meta().tap(ANA, "Stop").await?;
    assert_eq!(rig.output(&second).await?, json!({ "answer": "Stop" }));
    assert_eq!(rig.seen(ANA).await?[3..], ["re: Yes", "Thank you.", "re: Yes", "Thank you."]);
    Ok(())
}

#[tokio::test]
async fn a_user_approves_by_button_and_an_approval_that_cannot_be_put_is_not_made() -> Result<()> {
    for (tap, calls, outcome) in [
        (Some("Yes"), 1, "was approved"),
        (Some("No"), 0, "was denied"),
        (None, 0, "could not be put to the user"),
    ] {
        let rig = desk("").await?;
        rig.model_calls(&["refund"]).says("Asking.").says("Over.");
        if tap.is_none() {
            rig.spoil(ANA, &[Mishap::NoStatus, Mishap::Refused(131_009)]);
        }
        rig.meta().write(ANA, "model").await?;
        rig.settle().await?;
        if let Some(title) = tap {
            assert_eq!(rig.last_to(ANA).buttons, ["Yes", "No"]);
            rig.meta().tap(ANA, title).await?;
        }

        assert_eq!(rig.seen(ANA).await?.pop().as_deref(), Some("Over."));
        assert_eq!(rig.probe.count("refund"), calls);
        assert!(rig.last_prompt().concat().contains(outcome), "{:?}", rig.last_prompt());
    }
    Ok(())
}
