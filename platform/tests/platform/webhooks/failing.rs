//! Endpoints that refuse, ask for time, hang or have gone.

use super::*;

async fn notices(rig: &Rig) -> Result<Vec<String>> {
    let notices = rig.list("/v1/notices").await?;
    Ok(notices.iter().map(|notice| text(&notice["data"]["message"]).to_owned()).collect())
}

#[tokio::test]
async fn a_failure_is_tried_again_under_its_id_while_its_thread_waits() -> Result<()> {
    let (rig, receiver) = desk(500).await?;
    rig.ask("t", "one").await?;
    rig.advance(HOUR).await?;

    // After 1, 4, 16, 64 and 256 seconds, and then every ten minutes.
    let (listed, tries) = (deliveries(&rig).await?, receiver.take());
    assert_eq!(column(&listed, "tries"), json!([11, 0]));
    assert_eq!(listed[0]["error"], "the endpoint answered 500");
    assert!(tries.iter().all(|post| post.id == tries[0].id && post.signature == post.signed_with(SECRET)));
    assert_ne!(tries[0].timestamp, tries[10].timestamp);

    receiver.answers(200, &[]);
    rig.ask("other", "two").await?;
    rig.settle().await?;
    assert_eq!(receiver.words(), ["two", "re: two"]);
    rig.advance(10 * MINUTE).await?;
    assert_eq!(receiver.words(), ["one", "re: one"]);
    Ok(())
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_is_not_followed() -> Result<()> {
    let ((rig, receiver), elsewhere) = (desk(200).await?, Receiver::start(200).await?);
    receiver.answers(307, &[("location", &elsewhere.origin)]);
    rig.ask("t", "one").await?;
    assert_eq!(deliveries(&rig).await?[0]["error"], "the endpoint answered 307");
    assert_eq!(elsewhere.take().len(), 0);
    Ok(())
}

#[tokio::test]
async fn retry_after_holds_back_every_thread() -> Result<()> {
    for is_date in [false, true] {
        let (rig, receiver) = desk(200).await?;
        let date = jiff::Timestamp::try_from(rig.now() + HOUR)?.strftime("%a, %d %b %Y %T GMT").to_string();
        receiver.answers(429, &[("retry-after", if is_date { date.as_str() } else { "3600" })]);
        rig.ask("t", "one").await?;
        rig.settle().await?;
        receiver.answers(200, &[]);
        rig.ask("other", "two").await?;

        rig.advance(55 * MINUTE).await?;
        assert_eq!(receiver.words(), ["one"]);
        rig.advance(6 * MINUTE).await?;
        assert_eq!(receiver.words().len(), 4);
    }
    Ok(())
}

#[tokio::test]
async fn staff_are_told_once_and_the_notice_goes_only_to_other_endpoints() -> Result<()> {
    let (dead, pager) = (Receiver::start(503).await?, Receiver::start(200).await?);
    let tables = dead.table("crm", &["message", "notice"]) + &pager.table("pager", &["notice"]);
    let rig = Rig::with_config(echo(), &format!("limits.send_time = '10m'\n{tables}")).await?;
    for wait in [2 * DAY, HOUR] {
        rig.ask("a", "one").await?;
        rig.ask("b", "two").await?;
        rig.advance(wait).await?;
    }
    assert_eq!(column(&deliveries(&rig).await?, "status"), json!(vec!["failed"; 8]));
    assert_eq!(notices(&rig).await?, ["webhooks.crm cannot deliver events: the endpoint answered 503."]);
    assert_eq!(pager.take().len(), 1);

    // A second outage is news.
    for status in [200, 503] {
        dead.answers(status, &[]);
        rig.ask("a", "three").await?;
        rig.advance(HOUR).await?;
    }
    assert_eq!(notices(&rig).await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn gone_disables_the_endpoint_until_all_that_failed_is_resent() -> Result<()> {
    let (mut rig, receiver) = desk(410).await?;
    rig.ask("t", "0").await?;
    rig.settle().await?;
    rig.restart().await?;
    receiver.answers(200, &[]);
    // More than one commit resends.
    for number in 1..30 {
        rig.ask("t", &number.to_string()).await?;
    }
    rig.advance(DAY).await?;
    assert_eq!(receiver.words(), ["0"]);
    assert_eq!(rig.list("/v1/webhooks/crm/deliveries?status=failed").await?.len(), 60);
    let notice = "webhooks.crm is disabled until its events are resent: the endpoint answered 410.";
    assert_eq!(notices(&rig).await?, [notice]);
    let shown = json!({ "id": "crm", "origin": receiver.origin, "events": ["message"], "is_disabled": true });
    assert_eq!(rig.list("/v1/webhooks").await?, [shown]);

    assert_eq!(resend(&rig, "").await?, 60);
    let all: Vec<_> = (0..30).flat_map(|number| [number.to_string(), format!("re: {number}")]).collect();
    assert_eq!(receiver.words(), all);
    assert_eq!(rig.list("/v1/webhooks/crm/deliveries?status=failed").await?.len(), 0);
    assert_eq!(rig.list("/v1/webhooks").await?[0]["is_disabled"], false);
    Ok(())
}

#[tokio::test]
async fn a_hanging_endpoint_holds_up_no_turn_and_gets_only_so_many_requests() -> Result<()> {
    let (rig, receiver) = desk(HANG).await?;
    for number in 0..40 {
        assert_eq!(rig.ask(&format!("t{number}"), "one").await?, "re: one");
    }
    receiver.probe.reached("post", 16).await;
    assert_eq!(receiver.probe.count("post") - receiver.probe.count("left hang"), 16);

    receiver.answers(200, &[]);
    rig.set_time(rig.now() + MINUTE);
    rig.advance(MINUTE).await?;
    let listed = deliveries(&rig).await?;
    assert_eq!(column(&listed, "status"), json!(vec!["delivered"; 80]));
    assert_eq!(listed[0]["tries"], 2);
    Ok(())
}

#[tokio::test]
async fn an_error_does_not_show_the_address() -> Result<()> {
    // Bound, so that the port stays this test's, and not listening.
    let (socket, receiver) = (tokio::net::TcpSocket::new_v4()?, Receiver::start(200).await?);
    socket.bind("127.0.0.1:0".parse()?)?;
    let closed = format!("http://{}", socket.local_addr()?);
    let rig =
        Rig::with_config(echo(), &receiver.table("crm", &["message"]).replace(&receiver.origin, &closed))
            .await?;
    rig.ask("t", "one").await?;
    rig.advance(MINUTE).await?;

    for shown in [json!(deliveries(&rig).await?), json!(notices(&rig).await?)].map(|list| list.to_string()) {
        assert_has(&shown, "the endpoint cannot be reached");
        assert!(!shown.contains("private"), "{shown}");
    }
    Ok(())
}
