//! Questions by mail.

use super::*;

#[tokio::test]
async fn a_short_mail_makes_a_choice_unless_it_says_more() -> Result<()> {
    let rig = desk("").await?;
    for (words, outcome) in [
        ("2", "No"),
        ("yes.", "Yes"),
        ("Hello,\n\n1\n\nKind regards,\nA. Silva", "Yes"),
        ("Dear Maple Clinic team,\nNo\nThanks\nAna", "No"),
        ("Hi!\n\nYes\n\nAna", "Yes"),
        ("Guten Tag\n\n2\n\nMit freundlichen Grüßen\nAna Silva", "No"),
        ("Yes\n\nSent from my iPhone", "Yes"),
        ("2\n\nAna\nHead of Sales, Acme Ltd\n+1 202 555 0100\nwww.acme.example", "No"),
        ("1\nThanks,\nAna Silva\nAcme Ltd", "Yes"),
        ("Yes\nAna\nNot Monday", "parked"),
        ("Yes\nAna\nI will bring my son", "parked"),
        ("Yes\nDr Costa", "parked"),
        ("Yes\nbut not Monday", "parked"),
        ("Yes\nActually no", "parked"),
        ("1\n2", "parked"),
        ("Yes\nThanks,\nOr rather not", "parked"),
        ("Hello,\nYes\nWhat time?", "parked"),
        ("3", "parked"),
    ] {
        let run = rig.speak(None, json!({ "text": "Coming?", "choices": ["Yes", "No"], "to": ANA })).await?;
        assert_eq!(rig.last_to(ANA).text, "Coming?\n\n1. Yes\n2. No\n\nPlease reply with a number.");
        rig.server().reply(ANA, words).await?;

        assert_eq!(rig.output(&run).await?, outcome, "{words}");
        assert_eq!(rig.last_to(ANA).text.starts_with("re: "), outcome == "parked", "{words}");
    }
    Ok(())
}

#[tokio::test]
async fn of_two_open_questions_a_reply_answers_the_one_that_it_cites() -> Result<()> {
    let rig = desk("").await?;
    rig.exchange(ANA, "", "Hi").await?;
    let (thread, question) =
        (rig.newest_thread().await?, json!({ "text": "Well?", "choices": ["Yes", "No"] }));
    let first = rig.speak(Some(&thread), question.clone()).await?;
    let headers = citing(&rig.last_to(ANA));
    let second = rig.speak(Some(&thread), question).await?;
    rig.exchange(BEN, &headers, "1").await?;
    rig.exchange(ANA, &headers, "2").await?;
    rig.exchange(ANA, &headers, "1").await?;

    assert_eq!([rig.output(&first).await?, rig.output(&second).await?], ["No", "parked"]);
    Ok(())
}
