//! Tracking a message from queued to read, and what is done when its outcome is not known.

use Mishap::{NoStatus, Refused, Unanswered};

use super::*;

#[tokio::test]
async fn a_delivery_only_moves_forward() -> Result<()> {
    let rig = desk("").await?;
    rig.spoil(ANA, &[Refused(2), Refused(2), Refused(2), NoStatus]);
    let thread = rig.greet(ANA).await?;
    assert_eq!(rig.deliveries(&thread).await?, ["queued"]);
    rig.advance(MINUTE).await?;

    for (status, delivery) in [
        ("sent", "sent"),
        ("delivered", "delivered"),
        ("delivered", "delivered"),
        ("sent", "delivered"),
        ("failed", "delivered"),
        ("read", "read"),
        ("delivered", "read"),
        ("played", "read"),
    ] {
        rig.report(status_of(&rig.last_to(ANA), status)).await?;
        assert_eq!(rig.deliveries(&thread).await?, [delivery], "after {status}");
    }
    let events = rig.list(&format!("/v1/threads/{thread}/events")).await?;
    let moves: Vec<_> = events.iter().filter(|event| event["name"] == "delivery").collect();
    assert_eq!(
        moves.iter().map(|event| &event["data"]["status"]).collect::<Vec<_>>(),
        ["sent", "delivered", "read"]
    );
    assert_eq!((rig.seen(ANA).await?.len(), rig.notices().await?.len()), (1, 0));
    Ok(())
}

#[tokio::test]
async fn a_message_has_come_as_far_as_its_slowest_part() -> Result<()> {
    let rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    rig.spoil(ANA, &[NoStatus; 3]);
    rig.write_to(ANA, &long_text()).await?;
    let parts = rig.meta().received(ANA).split_off(1);

    for (part, status, delivery) in
        [(2, "read", "sent"), (0, "read", "sent"), (1, "delivered", "delivered"), (1, "read", "read")]
    {
        rig.report(json!({ "id": parts[part].id, "status": status })).await?;
        assert_eq!(rig.deliveries(&thread).await?[1], delivery);
    }
    Ok(())
}

#[tokio::test]
async fn only_the_part_that_failed_goes_again_and_a_lasting_failure_ends_the_message() -> Result<()> {
    let rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    rig.spoil(ANA, &[NoStatus, Refused(2), NoStatus, NoStatus, NoStatus, Refused(131_026)]);
    for words in [&long_text(), &long_text(), "Next."] {
        rig.write_to(ANA, words).await?;
    }
    rig.advance(MINUTE).await?;

    assert_eq!(rig.seen(ANA).await?[1..], ["a…", "b…", "c…", "a…", "Next."]);
    assert_eq!(rig.deliveries(&thread).await?[1..], ["sent", "failed undeliverable", "delivered"]);
    Ok(())
}

#[tokio::test]
async fn statuses_that_come_before_the_id_is_stored_are_kept_for_it() -> Result<()> {
    for has_callback_data in [true, false] {
        for (statuses, delivery) in [(["read", "sent"], "read"), (["sent", "failed"], "failed undeliverable")]
        {
            let rig = desk("").await?;
            let thread = rig.greet(ANA).await?;
            rig.spoil(ANA, &[Mishap::AnswerWaits]);
            rig.meta().write(ANA, "again").await?;
            until(&rig, || rig.meta().received(ANA).len() == 2).await?;

            let mut statuses = statuses.map(|status| status_of(&rig.last_to(ANA), status));
            if !has_callback_data {
                statuses.iter_mut().for_each(|status| status["biz_opaque_callback_data"] = Value::Null);
            }
            let webhook = rig.meta().envelope(json!({ "statuses": statuses }));
            assert_eq!(rig.meta().post(webhook.as_bytes()).await?, 200);
            rig.meta().let_answer_go();

            assert_eq!(rig.deliveries(&thread).await?[1], delivery, "{statuses:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_unknown_outcome_waits_for_a_status_and_then_goes_once_more() -> Result<()> {
    let silent = Unanswered { arrives: true, has_status: false };
    for (mishaps, copies, delivery) in [
        (&[Unanswered { arrives: true, has_status: true }][..], 1, "delivered"),
        (&[LOST], 1, "delivered"),
        (&[silent], 2, "delivered"),
        (&[silent, silent], 2, "failed unknown"),
        (&[LOST, Refused(2), LOST], 0, "failed unknown"),
    ] {
        let rig = desk("").await?;
        rig.spoil(ANA, mishaps);
        let thread = rig.greet(ANA).await?;
        assert_eq!(tries(&rig, ANA).len(), 1);
        rig.write_to(ANA, "Next.").await?;
        rig.advance(HOUR).await?;

        assert_eq!(rig.seen(ANA).await?, [vec!["re: hi"; copies], vec!["Next."]].concat(), "{mishaps:?}");
        assert_eq!(rig.deliveries(&thread).await?, [delivery, "delivered"], "{mishaps:?}");
        assert_eq!(rig.notices().await?.len(), usize::from(delivery != "delivered"));
    }
    Ok(())
}

#[tokio::test]
async fn a_status_settles_an_unknown_outcome_however_late_it_comes() -> Result<()> {
    for (wait, status, copies) in [(Duration::ZERO, "sent", 1), (HOUR, "delivered", 2)] {
        let rig = desk("").await?;
        rig.spoil(ANA, &vec![Unanswered { arrives: true, has_status: false }; copies]);
        let thread = rig.greet(ANA).await?;
        rig.advance(wait).await?;
        rig.report(status_of(&rig.meta().received(ANA)[0], status)).await?;

        assert_eq!(rig.deliveries(&thread).await?, [status]);
        rig.advance(HOUR).await?;
        assert_eq!(rig.seen(ANA).await?.len(), copies);
    }
    Ok(())
}
