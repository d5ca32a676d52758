//! What the services that the desk calls may answer, and what they are sent.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, post};
use axum::{Json, Router};
use tokio::net::TcpListener;

use super::*;

/// Gives its address.
async fn serve(handler: MethodRouter) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    Ok(url)
}

#[tokio::test]
async fn an_http_tools_answer_has_value_bytes_and_its_error_300_characters() -> Result<()> {
    let shop = async |Json(order): Json<Value>| {
        let status = if order["fails"] == true { StatusCode::FORBIDDEN } else { StatusCode::OK };
        (status, letters(order["size"].as_u64().unwrap_or_default() as usize))
    };
    let config = format!(
        "{SMALL}[agents.desk]\ninstructions = 'Help.'\ntools = ['shop']
        [tools.shop]\ndescription = 'Ask the shop.'\nurl = '{}'",
        serve(post(shop)).await?
    );
    let rig = Rig::with_config(App::new(), &config).await?;

    assert_eq!(result_of(&rig, "shop", json!({ "size": VALUE_BYTES })).await?, letters(VALUE_BYTES));
    assert_has(&result_of(&rig, "shop", json!({ "size": VALUE_BYTES + 1 })).await?, "is over 2000 bytes");
    let error = result_of(&rig, "shop", json!({ "size": 301, "fails": true })).await?;
    assert!(error.contains(&letters(300)) && !error.contains(&letters(301)), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_model_rests_for_15_minutes_however_long_it_asks_to() -> Result<()> {
    let config = "models.default = { id = 'scripted/large', fallbacks = ['scripted/small'] }";
    let rig = Rig::with_config(assistant([]), config).await?;
    let busy = Json(json!({ "error": { "message": "Slow down." } }));
    rig.model().responds((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")], busy).into_response());
    rig.model().says("One.").says("Two.").says("Three.");

    rig.ask("t", "Hello.").await?;
    for wait in [14 * MINUTE, MINUTE + Duration::from_secs(1)] {
        rig.advance(wait).await?;
        rig.ask("t", "Hello.").await?;
    }

    assert_eq!(column(&rig.model().requests(), "model"), json!(["large", "small", "small", "large"]));
    Ok(())
}

#[tokio::test]
async fn a_webhooks_endpoint_is_left_alone_for_a_day_however_long_it_asks() -> Result<()> {
    let posts = Probe::default();
    let probe = posts.clone();
    let endpoint = async move |_: String| {
        probe.mark("post");
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "172800")])
    };
    let config = format!(
        "[webhooks.crm]\nurl = '{}'\nevents = ['turn.done']\nsecrets = ['whsec_{}']",
        serve(post(endpoint)).await?,
        letters(32)
    );
    let rig = Rig::with_config(echo(), &config).await?;
    rig.ask("t", "Hello.").await?;
    rig.settle().await?;

    rig.advance(DAY - MINUTE).await?;
    assert_eq!(posts.count("post"), 1);
    rig.advance(2 * MINUTE).await?;
    assert_eq!(posts.count("post"), 2);
    Ok(())
}

#[tokio::test]
async fn a_spans_content_is_cut_at_4000_bytes() -> Result<()> {
    let bodies = Probe::default();
    let probe = bodies.clone();
    let collector = async move |body: String| {
        probe.mark(body);
        Json(json!({}))
    };
    let config = format!("[telemetry]\nendpoint = '{}'\ncontent = true", serve(post(collector)).await?);
    let mut rig = Rig::with_config(echo(), &config).await?;

    rig.ask("t", &format!("{}yz", letters(3999))).await?;
    rig.restart().await?;

    let spans = bodies.marks("").concat();
    assert!(spans.contains("xxxy") && !spans.contains("xxxyz"), "{spans}");
    Ok(())
}
