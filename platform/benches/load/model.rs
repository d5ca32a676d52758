//! A model that answers in five streamed chunks, and says how many messages it saw.

use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use deskbell_sdk::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

pub(crate) const CHUNKS: [&str; 4] =
    ["Here is an answer", " from a scripted model,", " of about the length", " of a short real one."];

/// Gives its address. Each answer starts after `delay`.
pub(crate) async fn start(delay: Duration) -> Result<String> {
    #[derive(Deserialize)]
    struct Request {
        messages: Vec<IgnoredAny>,
    }
    async fn complete(
        State(delay): State<Duration>,
        axum::Json(request): axum::Json<Request>,
    ) -> impl IntoResponse {
        // Even a sleep of no time would wait for the timer's next tick.
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let saw = format!(" (saw {})", request.messages.len());
        let deltas = CHUNKS
            .into_iter()
            .chain([saw.as_str()])
            .map(|text| json!({ "choices": [{ "delta": { "content": text } }] }));
        let last = json!({
            "choices": [{ "delta": {}, "finish_reason": "stop" }],
            "usage": { "prompt_tokens": 20, "completion_tokens": 20 },
        });
        let events: String = deltas.chain([last]).map(|chunk| format!("data: {chunk}\n\n")).collect();
        ([(CONTENT_TYPE, "text/event-stream")], events + "data: [DONE]\n\n")
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let router =
        axum::Router::new().route("/chat/completions", axum::routing::post(complete)).with_state(delay);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}
