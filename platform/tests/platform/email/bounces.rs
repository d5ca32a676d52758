//! Reports of our mail that did not arrive.

use super::*;

const DAEMON: &str = "MAILER-DAEMON@example.org";
const REPORT: &str =
    "Return-Path: <>\nContent-Type: multipart/report; report-type=delivery-status; boundary=b\n";

/// `{id}` and `{mail}` stand for our mail's.
fn report(action: &str, returned_as: &str) -> String {
    format!(
        "--b\n\nSorry.\n--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; example.org\n
Final-Recipient: rfc822; {ANA}\nAction: {action}\nDiagnostic-Code: smtp; 550 no such user
--b\nContent-Type: {returned_as}\n\n{{mail}}\n--b--"
    )
}

/// Writes to Ana, delivers the report, and gives the waiting run's id.
async fn report_on_a_mail(rig: &Rig, (from, headers, body): (&str, &str, &str)) -> Result<String> {
    let run = rig.speak(None, json!({ "text": "Action: call us.", "to": ANA })).await?;
    let ours = rig.last_to(ANA);
    let fill = |text: &str| {
        text.replace("{id}", &header(&ours, "Message-ID")).replace("{mail}", &ours.raw.replace('\r', ""))
    };
    let raw = mail(from, &fill(headers), &fill(body));
    rig.deliver(&raw).await?;
    rig.deliver(&raw).await.map(|()| run)
}

#[tokio::test]
async fn a_bounce_fails_the_message_for_staff_the_agent_and_the_waiting_run() -> Result<()> {
    for case in [
        (DAEMON, REPORT, &*report("failed", "message/rfc822")),
        ("bounce@example.org", REPORT, &report("Failed (bad address)", "text/rfc822-headers")),
        ("MAILER-DAEMON", "Subject: failure notice\n", "550 no such user\n\n--- Below is a copy.\n\n{mail}"),
        (
            "postmaster@example.org",
            "Subject: Undeliverable: A delay\nIn-Reply-To: {id}\n",
            "550 no such user",
        ),
        (
            "mail@example.org",
            "X-Failed-Recipients: ana@example.org\n",
            "550 no such user\nMessage-Id:\n {id}",
        ),
    ] {
        let rig = desk("").await?;
        let run = report_on_a_mail(&rig, case).await?;

        assert!(rig.output(&run).await?["failed"].to_string().contains("550 no such user"), "{case:?}");
        assert_eq!(rig.log(&rig.list("/v1/threads").await?[0]).await?[0]["delivery"]["status"], "failed");
        assert_eq!(rig.notices().await?.iter().filter(|notice| notice.contains("not delivered")).count(), 1);
        assert_eq!((rig.texts(ANA).await?.len(), rig.texts(case.0).await?.len()), (1, 0));
        rig.model().says("I see.");
        rig.exchange(ANA, &citing(&rig.last_to(ANA)), "model").await?;
        assert!(
            rig.last_told()
                .block("notifications")
                .unwrap_or_default()
                .contains("did not reach the user: it bounced")
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_delay_a_receipt_or_a_forgery_fails_nothing() -> Result<()> {
    let rig = desk("").await?;
    let failed = report("failed", "message/rfc822");
    for case in [
        (DAEMON, REPORT, &*report("delayed", "message/rfc822")),
        (DAEMON, REPORT, &report("relayed", "text/rfc822-headers")),
        (DAEMON, "Subject: Warning: could not send for 4 hours\n", "{mail}"),
        (DAEMON, "Subject: Delivery report\n", "Delivery will be retried.\n\n{mail}"),
        (DAEMON, &REPORT.replace("delivery-status", "disposition-notification"), "Original-Message-ID: {id}"),
        (DAEMON, REPORT, &failed.replace("{mail}", "Message-ID: <a.0123456789abcdef0123@clinic.example>")),
        (DAEMON, &REPORT.replace("<>", "<eve@example.org>"), &failed),
        ("postmaster@example.org", "Subject: Re: News\nIn-Reply-To: {id}\n", "Thank you."),
        (BEN, "Subject: Fwd: Undeliverable\n", "550 no such user\n\n{mail}"),
    ] {
        let run = report_on_a_mail(&rig, case).await?;
        assert_eq!(rig.output(&run).await?, "parked", "{case:?}");
    }
    assert_eq!(rig.texts(DAEMON).await?, NOTHING);
    Ok(())
}

#[tokio::test]
async fn a_bounce_spares_the_earlier_mails_that_the_returned_one_cites() -> Result<()> {
    let rig = desk("").await?;
    let second = rig.exchange(ANA, &citing(&rig.exchange(ANA, "", "One").await?), "Two").await?;
    let thread = rig.newest_thread().await?;
    let body = report("failed", "message/rfc822").replace("{mail}", &second.raw.replace('\r', ""));
    rig.deliver(mail(DAEMON, REPORT, &body)).await?;

    let log = rig.log(&thread).await?;
    assert_eq!([&log[1]["delivery"]["status"], &log[3]["delivery"]["status"]], ["sent", "failed"]);
    Ok(())
}
