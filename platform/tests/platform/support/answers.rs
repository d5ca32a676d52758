//! A provider's answers, chunk by chunk.

use std::io;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};

pub(crate) const DONE: &str = "data: [DONE]\n\n";

pub(crate) fn delta(delta: Value) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta }] }))
}

pub(crate) fn words(text: &str) -> String {
    delta(json!({ "content": text }))
}

pub(crate) fn finish(reason: &str) -> String {
    format!(
        "data: {}\n\n{DONE}",
        json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
    )
}

pub(crate) fn streamed(body: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, "text/event-stream")], body.into()).into_response()
}

/// An answer that the test writes as it goes. It ends when the sender is dropped.
pub(crate) fn piped() -> (UnboundedSender<io::Result<String>>, Response) {
    let (sender, mut chunks) = mpsc::unbounded_channel();
    let chunks = futures_util::stream::poll_fn(move |context| chunks.poll_recv(context));
    (sender, streamed(Body::from_stream(chunks)))
}

pub(crate) fn refused(status: StatusCode, body: Value) -> Response {
    (status, axum::Json(body)).into_response()
}

/// A whole answer, and the usage that it reports.
pub(crate) fn metered(text: &str, usage: Value) -> Response {
    streamed(format!(
        "{}data: {}\n\n{}",
        words(text),
        json!({ "choices": [], "usage": usage }),
        finish("stop")
    ))
}
