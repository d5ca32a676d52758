//! STOP and START by mail.

use super::*;

const STOPPED: &str =
    "You will get no more messages from us. Reply to this mail with START to get them again.";

#[tokio::test]
async fn a_stop_counts_above_a_signature_or_in_the_subject_unless_the_mail_says_more() -> Result<()> {
    let rig = desk("").await?;
    for (subject, body, is_stop) in [
        ("News", "STOP\n\nAna Silva\nSenior Buyer, Acme Ltd\n+1 202 555 0100", true),
        ("News", "STOP\nThanks,\nAna\nAcme Ltd", true),
        ("News", "Unsubscribe\n\nA. Silva\nThis mail is confidential, and only for its recipient.", true),
        ("STOP", "Ana", true),
        ("Unsubscribe", "Kind regards,\nAna Silva\nAcme Ltd", true),
        ("News", "Stop\nthe tablets for a week", false),
        ("News", "STOP\nAna\nOr can I get fewer?", false),
        ("Stop", "Should I stop the tablets?", false),
        ("Re: STOP", "Thanks,\nAna", false),
    ] {
        let answer = rig.exchange("office@example.org", &format!("Subject: {subject}\n"), body).await?;
        assert_eq!(answer.text == STOPPED, is_stop, "{subject}: {body}");
        rig.set_time(rig.now() + Duration::from_hours(1));
    }
    Ok(())
}

#[tokio::test]
async fn an_unverified_person_is_told_how_to_start_again_and_that_works() -> Result<()> {
    let (rig, news) = (desk("").await?, json!({ "text": "News.", "to": ANA }));
    rig.speak(None, news.clone()).await?;
    let confirmation = rig.exchange(ANA, &citing(&rig.last_to(ANA)), "STOP").await?;
    assert_eq!(confirmation.text, STOPPED);
    assert!(rig.exchange(ANA, "", "START").await?.text.contains("reply with START to the mail in which"));
    let run = rig.speak(None, news.clone()).await?;
    assert_eq!(rig.output(&run).await?, json!({ "failed": "the user has opted out" }));

    let answer = rig.exchange(ANA, &citing(&confirmation), "START\n\nAna Silva\nAcme Ltd").await?;
    assert_eq!(answer.text, "You will get our messages again.");
    rig.speak(None, news).await?;
    assert_eq!(rig.last_to(ANA).text, "News.");
    assert_eq!(rig.exchange(ANA, "", "START").await?.text, "re: START");
    Ok(())
}
