//! Stopping in good order.

use reqwest::StatusCode;
use serde_json::Value;

use crate::support::{Hold, Model, Server, Site, booking_request, slot, wait_until};

async fn holding_model_and_site(drain_time: &str) -> (Model, Site) {
    let model = Model::start().await;
    model.hold(Hold::Everything);
    let site = Site::new(&format!("{}limits.drain_time = '{drain_time}'", model.settings()));
    (model, site)
}

async fn begin_to_stop(server: &Server, signal: &str) {
    server.process.signal(signal);
    wait_until("the drain", async || server.status_of("/readyz").await == StatusCode::SERVICE_UNAVAILABLE)
        .await;
}

#[tokio::test]
async fn sigterm_lets_a_turn_finish_and_takes_no_new_message() {
    let (model, site) = holding_model_and_site("10m").await;
    let mut server = site.serve().await;
    let (reply, ()) = tokio::join!(server.chat("ana", "hello"), async {
        model.has_been_asked(1).await;
        begin_to_stop(&server, "TERM").await;
        let refused = server.message("rui", "too late").send().await.unwrap();
        assert_eq!(refused.status(), StatusCode::SERVICE_UNAVAILABLE);
        model.hold(Hold::Nothing);
    });
    assert_eq!(reply, "Re: hello");
    assert_eq!(server.process.exit_code().await, Some(0));
    assert_eq!(site.database().await.count("turns").await, 1);
}

#[tokio::test]
async fn a_turn_that_outlasts_the_drain_is_handed_back_and_answered_by_the_next_start() {
    let (model, site) = holding_model_and_site("100ms").await;
    let mut server = site.serve().await;
    let sent = [booking_request("Ana", &slot(0)), "thanks".into()];
    let (response, ()) = tokio::join!(server.message("ana", &sent[0]).send(), async {
        model.has_been_asked(1).await;
        server.queue("ana", &sent[1..]).await;
        server.process.signal("TERM");
    });
    let response = response.unwrap();
    assert_eq!(response.status(), StatusCode::ACCEPTED);
    let accepted: Value = response.json().await.unwrap();
    assert_eq!(server.process.exit_code().await, Some(0));
    let handed_back = "threads WHERE turn_id IS NOT NULL AND node IS NULL AND attempts = 0";
    assert_eq!(site.database().await.count(handed_back).await, 1);

    model.hold(Hold::Nothing);
    let server = site.serve().await;
    server.assert_each_handled_once("ana", &sent).await;
    assert_eq!(server.settled_messages("ana").await[1]["turn_id"], accepted["turn_id"]);
}

#[tokio::test]
async fn a_second_ctrl_c_ends_the_drain_at_once() {
    let (model, site) = holding_model_and_site("10m").await;
    let mut server = site.serve().await;
    server.queue("ana", &["hello".into()]).await;
    model.has_been_asked(1).await;
    begin_to_stop(&server, "INT").await;
    server.process.signal("INT");
    assert_eq!(server.process.exit_code().await, Some(0));
    assert_eq!(site.database().await.count("threads WHERE turn_id IS NOT NULL AND node IS NULL").await, 1);
}
