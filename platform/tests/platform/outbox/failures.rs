//! Who learns what became of a message.

use super::*;

#[tokio::test]
async fn a_failure_is_told_once_to_staff_the_agent_and_the_waiting_run_without_secrets() -> Result<()> {
    for mishap in [Mishap::Refused(131_026), Mishap::Failed(131_026), Mishap::NoStatus] {
        let rig = desk_with(&format!("secrets.WORDS = 'the test'\n{}", table("main", 1, ""))).await?;
        let thread = rig.greet(ANA).await?;
        rig.spoil(ANA, &[mishap]);
        let run = rig.speak(Some(&thread), json!({ "text": "Results.", "wait": true })).await?;
        if matches!(mishap, Mishap::NoStatus) {
            assert_eq!(rig.output(&run).await?, "parked");
            let mut status = failure_of(&rig.last_to(ANA), 131_026);
            status["errors"][0]["title"] = json!("as the test asked");
            rig.report(status.clone()).await?;
            rig.report(status).await?;
        }

        let cause = "Meta's error 131026: as [redacted] asked";
        assert_eq!(rig.output(&run).await?, json!({ "failed": cause }));
        assert_eq!(
            rig.notices().await?,
            [format!("warning: A message on whatsapp.main was not delivered: {cause}.")]
        );
        let line = format!("Your message \"Results.\" did not reach the user: {cause}.");
        assert_eq!(rig.next_prompt(ANA).await?, format!("notifications: {line}\n\nmodel"));
        assert_eq!(rig.next_prompt(ANA).await?, "model");
    }
    Ok(())
}

#[tokio::test]
async fn a_run_waits_for_delivery_through_a_crash_but_not_past_its_time() -> Result<()> {
    let mut rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    for (wait, status, output) in
        [(MINUTE, "read", "delivered"), (2 * HOUR, "delivered", "pending"), (2 * HOUR, "failed", "pending")]
    {
        rig.spoil(ANA, &[Mishap::NoStatus]);
        let run = rig.speak(Some(&thread), json!({ "text": "Results.", "wait": true })).await?;
        rig.report(status_of(&rig.last_to(ANA), "sent")).await?;
        assert_eq!(rig.output(&run).await?, "parked");
        rig.go_down_for(wait).await?;
        rig.settle().await?;
        rig.report(status_of(&rig.last_to(ANA), status)).await?;

        assert_eq!(rig.output(&run).await?, output);
    }
    assert_eq!(rig.deliveries(&thread).await?[1..], ["read", "delivered", "failed undeliverable"]);
    Ok(())
}

#[tokio::test]
async fn with_no_channel_the_log_counts_as_delivery() -> Result<()> {
    let rig = desk("").await?;
    rig.ask("t", "hi").await?;
    for (thread, output) in
        [(Some("t"), json!("delivered")), (None, json!({ "failed": "the run has no thread" }))]
    {
        let run = rig.speak(thread, json!({ "text": "Results.", "wait": true })).await?;
        assert_eq!(rig.output(&run).await?, output);
    }
    assert_eq!(rig.said().await?, ["assistant: Results."]);
    assert_eq!(rig.deliveries("t").await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn the_agent_whose_run_wrote_to_an_address_learns_of_the_failure_but_not_its_cause() -> Result<()> {
    let rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    rig.greet(BEN).await?;
    rig.meta().write(BEN, "STOP").await?;
    rig.speak(Some(&thread), json!({ "text": "Ana is here.", "to": BEN })).await?;

    let line = "The message \"Ana is here.\", sent by whatsapp.main, did not arrive.";
    assert_eq!(rig.next_prompt(ANA).await?, format!("notifications: {line}\n\nmodel"));
    Ok(())
}
