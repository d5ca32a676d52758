//! Handing a message to another channel.

use super::*;

/// Ana's window is open on `spare` alone. Gives her thread on `main`.
async fn two_numbers(main_keys: &str) -> Result<(Rig, String)> {
    let main = table("main", 1, &format!("fallback = 'whatsapp.spare'\n{main_keys}"));
    let rig = desk_with(&(main + &table("spare", 2, "fallback = 'whatsapp.main'"))).await?;
    let thread = rig.greet(ANA).await?;
    rig.advance(DAY + HOUR).await?;
    rig.whatsapp("spare")?.write(ANA, "hi").await?;
    rig.settle().await.map(|()| (rig, thread))
}

fn on_spare(rig: &Rig) -> Result<Vec<String>> {
    Ok(rig.whatsapp("spare")?.received(ANA).iter().skip(1).map(shown).collect())
}

#[tokio::test]
async fn what_cannot_go_is_forwarded_with_its_files_and_its_waiting_run() -> Result<()> {
    for (keys, delivery) in [("", "forwarded window_closed"), (ANNOUNCED, "forwarded undeliverable")] {
        let (rig, thread) = two_numbers(keys).await?;
        rig.spoil(ANA, &[Mishap::Failed(131_026)]);
        let input = json!({ "text": "Results.", "files": ["a.pdf", "application/pdf"], "wait": true });
        let run = rig.speak(Some(&thread), input).await?;

        assert_eq!(rig.output(&run).await?, "delivered");
        assert_eq!(on_spare(&rig)?, ["(a.pdf) Results."]);
        assert_eq!(rig.deliveries(&thread).await?[1], delivery);
        assert_eq!(rig.notices().await?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
async fn a_forwarded_question_is_answered_where_it_was_put() -> Result<()> {
    let (rig, thread) = two_numbers("").await?;
    let run = rig.speak(Some(&thread), json!({ "text": "Coming?", "choices": ["Yes", "No"] })).await?;
    rig.meta().write(ANA, "Yes").await?;
    rig.whatsapp("spare")?.write(ANA, "no").await?;

    assert_eq!(rig.output(&run).await?, json!({ "answer": "No" }));
    Ok(())
}

#[tokio::test]
async fn a_failure_on_the_fallback_is_final_and_is_told_to_the_first_thread() -> Result<()> {
    let (rig, thread) = two_numbers("").await?;
    rig.whatsapp("spare")?.spoil_next(ANA, Mishap::Refused(131_026));
    let run = rig.speak(Some(&thread), json!({ "text": "Results.", "wait": true })).await?;

    assert!(text(&rig.output(&run).await?["failed"]).contains("131026"));
    assert_eq!(rig.notices().await?.len(), 1);
    assert!(rig.next_prompt(ANA).await?.contains("\"Results.\", sent by whatsapp.spare, did not arrive."));
    Ok(())
}

#[tokio::test]
async fn neither_an_opt_out_nor_an_unknown_outcome_leads_to_the_fallback() -> Result<()> {
    for (words, mishaps, delivery) in [
        ("STOP", &[][..], "failed opted_out"),
        ("hi", &[Mishap::Failed(131_050)], "failed marketing_opted_out"),
        ("hi", &[LOST, LOST], "failed unknown"),
    ] {
        let (rig, thread) = two_numbers("").await?;
        rig.meta().write(ANA, words).await?;
        rig.settle().await?;
        rig.spoil(ANA, mishaps);
        rig.write_to(ANA, "Hello.").await?;
        rig.advance(HOUR).await?;

        assert_eq!(rig.deliveries(&thread).await?[2], delivery);
        assert_eq!(on_spare(&rig)?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
async fn a_template_that_counts_as_marketing_keeps_only_marketing_from_the_fallback() -> Result<()> {
    for (input, delivery, forwarded) in [
        (json!({ "text": "Results." }), "forwarded window_closed", 1),
        (json!({ "text": "Offer!", "marketing": true }), "failed marketing_opted_out", 0),
    ] {
        let (rig, thread) = two_numbers(ANNOUNCED).await?;
        rig.spoil(ANA, &[Mishap::Failed(131_050)]);
        rig.speak(Some(&thread), input).await?;

        assert_eq!((&*rig.deliveries(&thread).await?[1], on_spare(&rig)?.len()), (delivery, forwarded));
    }
    Ok(())
}
