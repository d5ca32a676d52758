use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};

use super::*;

/// Does what the order's number says. It marks each request's `body `, `key ` and `path `.
async fn shop(probe: Probe) -> Result<Outside> {
    let answer = async move |uri: Uri, headers: HeaderMap, axum::Json(body): axum::Json<Value>| {
        probe.mark(format!("path {}", uri.path()));
        probe.mark(format!("body {body}"));
        probe.mark(format!("key {:?}", headers["idempotency-key"]));
        match text(&body["order"]) {
            "held" => probe.hold("held").await,
            "echo" => return format!("{headers:?}").into_response(),
            "refused" => return (StatusCode::FORBIDDEN, format!("No {uri} for {headers:?}")).into_response(),
            "moved" => return Redirect::temporary("/elsewhere").into_response(),
            "empty" => return StatusCode::NO_CONTENT.into_response(),
            "huge" => return "x".repeat(1_000_001).into_response(),
            _ => {}
        }
        "Shipped from Lisbon.".into_response()
    };
    Outside::start(Router::new().fallback(axum::routing::post(answer))).await
}

/// The probe is the shop's.
async fn desk(keys: &str) -> Result<(Rig, Probe, Outside)> {
    let probe = Probe::default();
    let shop = shop(probe.clone()).await?;
    let tool = format!(
        r#"[tools.order_status]
        description = "Look up an order."
        url = "{}/orders/hidden-path?code=hidden-code"
        parameters = {{ type = "object", properties = {{ order = {{ type = "string" }} }}, required = ["order"] }}
        {keys}"#,
        shop.url
    );
    Ok((Rig::with_config(App::new(), &(desk_with("tools = ['order_status']") + &tool)).await?, probe, shop))
}

async fn look_up(rig: &Rig, order: &str) -> Result<String> {
    result_of(rig, "order_status", json!({ "order": order })).await
}

#[tokio::test]
async fn the_arguments_are_posted_and_the_answer_is_the_result() -> Result<()> {
    let (rig, shop, _shop) = desk("approval = false").await?;

    assert_eq!(look_up(&rig, "7").await?, "Shipped from Lisbon.");
    assert_eq!(shop.marks("body "), [r#"{"order":"7"}"#]);
    let function = &rig.last_request()["tools"][0]["function"];
    assert_eq!(function["description"], "Look up an order.");
    assert_eq!(function["parameters"]["required"], json!(["order"]));
    assert_eq!(look_up(&rig, "empty").await?, "It answered 204, with nothing more.");
    assert_contains(&look_up(&rig, "huge").await?, "is over 1000000 bytes");
    Ok(())
}

#[tokio::test]
async fn arguments_that_do_not_fit_never_reach_the_service() -> Result<()> {
    let (rig, shop, _shop) = desk("").await?;

    for arguments in [json!({}), json!({ "order": 7 })] {
        assert_contains(&result_of(&rig, "order_status", arguments).await?, "does not fit");
    }
    assert_eq!(shop.marks("body ").len(), 0);
    Ok(())
}

#[tokio::test]
async fn a_call_keeps_its_key_across_a_crash_and_the_next_has_another() -> Result<()> {
    let (mut rig, shop, _shop) = desk("").await?;
    rig.model().calls("order_status", json!({ "order": "held" })).says("Done.");
    rig.enqueue("t", "Please.").await?;
    shop.reached("held", 1).await;

    rig.crash_and_restart().await?;
    shop.release("held");
    rig.settle().await?;
    look_up(&rig, "held").await?;

    let keys = shop.marks("key ");
    assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
    Ok(())
}

#[tokio::test]
async fn secret_headers_and_the_address_are_shown_to_nobody() -> Result<()> {
    // The only variable that a desk has stands for a secret under a name that does not look like one.
    let headers =
        "headers = { Authorization = 'Bearer hidden-token', X-Shop = '${MODEL_URL} v2', X-City = 'Lisbon' }";
    let (rig, _, shop) = desk(headers).await?;

    let echo = look_up(&rig, "echo").await?;
    assert_contains(&echo, r#""authorization": "Bearer [redacted]""#);
    assert_contains(&echo, r#""x-shop": "[redacted] v2""#);
    assert_contains(&look_up(&rig, "refused").await?, "403 Forbidden");
    assert_eq!(look_up(&rig, "7").await?, "Shipped from Lisbon.");
    shop.stop().await?;
    assert_contains(&look_up(&rig, "7").await?, "the POST to 127.0.0.1 failed");

    let shown = json!([rig.model().requests(), rig.list("/v1/threads/t/events").await?]).to_string();
    assert!(!shown.contains("hidden") && !shown.contains(rig.model().url()), "{shown}");
    Ok(())
}

#[tokio::test]
async fn a_redirect_is_not_followed() -> Result<()> {
    let (rig, shop, _shop) = desk("").await?;

    assert_contains(&look_up(&rig, "moved").await?, "307 Temporary Redirect");
    assert_eq!(shop.marks("path "), ["/orders/hidden-path"]);
    Ok(())
}

#[tokio::test]
async fn a_call_that_takes_too_long_is_an_error_result() -> Result<()> {
    let (rig, shop, _shop) = desk("timeout = '20s'").await?;
    rig.model().calls("order_status", json!({ "order": "held" })).says("Sorry.");
    rig.enqueue("t", "Please.").await?;
    shop.reached("held", 1).await;

    rig.set_time(rig.now() + Duration::from_secs(21));

    assert_eq!(rig.transcript("t").await?[1], "assistant: Sorry.");
    assert_contains(&rig.last_results()[0], "20s");
    Ok(())
}

#[tokio::test]
async fn a_call_that_needs_approval_is_made_only_once_staff_agree() -> Result<()> {
    let (rig, shop, _shop) = desk("approval = true\napproval_time = '1h'").await?;

    for (order, is_approved) in [("1", false), ("2", true)] {
        assert_contains(&look_up(&rig, order).await?, "for approval by staff");
        approve(&rig, is_approved).await?;
    }
    look_up(&rig, "3").await?;
    rig.model().says("It has lapsed.");
    rig.advance(HOUR).await?;

    assert_eq!(rig.list("/v1/approvals").await?.len(), 0);
    assert_eq!(shop.marks("body "), [r#"{"order":"2"}"#]);
    Ok(())
}
