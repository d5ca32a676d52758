//! A model that answers in five chunks, streamed or whole as it is asked, and says how many messages it saw.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use deskbell_sdk::Result;
use futures_util::{StreamExt, stream};
use serde::Deserialize;

pub(crate) const CHUNKS: [&str; 4] =
    ["This is the scripted", " reply from the benchmark", " model, and it is", " the same every time."];
const HEAD: &str = r#""id":"chatcmpl-1","created":1798761600,"model":"scripted""#;
const USAGE: &str = r#""usage":{"prompt_tokens":20,"completion_tokens":20,"total_tokens":40}"#;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    messages: Vec<Message<'a>>,
    #[serde(default)]
    stream: bool,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: &'a str,
}

/// Gives its address. A streamed answer is spread over `time`.
pub(crate) async fn start(time: Duration) -> Result<String> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    let url = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let router =
        axum::Router::new().route("/chat/completions", axum::routing::post(complete)).with_state(time);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

/// To a thread with this many messages of the user's and the assistant's.
pub(crate) fn reply(messages: usize) -> String {
    format!("{} (saw {messages})", CHUNKS.concat())
}

async fn complete(State(time): State<Duration>, body: Bytes) -> Response {
    let Ok(Request { messages, stream }) = serde_json::from_slice(&body) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let count = messages.iter().filter(|message| matches!(message.role, "user" | "assistant")).count();
    if !stream {
        let message = format!(r#"{{"role":"assistant","content":"{}"}}"#, reply(count));
        let choice = format!(r#"{{"index":0,"message":{message},"finish_reason":"stop"}}"#);
        let whole = format!(r#"{{{HEAD},"object":"chat.completion","choices":[{choice}],{USAGE}}}"#);
        return ([(CONTENT_TYPE, "application/json")], whole).into_response();
    }
    let event = |choice: &str, more: &str| {
        format!(
            r#"data: {{{HEAD},"object":"chat.completion.chunk","choices":[{{"index":0,{choice}}}]{more}}}"#
        ) + "\n\n"
    };
    let saw = format!(" (saw {count})");
    let texts = CHUNKS.into_iter().chain([saw.as_str()]);
    let texts: Vec<_> = texts
        .map(|text| event(&format!(r#""delta":{{"content":"{text}"}},"finish_reason":null"#), ""))
        .collect();
    let last = event(r#""delta":{},"finish_reason":"stop""#, &format!(",{USAGE}")) + "data: [DONE]\n\n";
    let paced = stream::iter(texts).then(move |event| async move {
        // Even a sleep of no time would wait for the timer's next tick.
        if !time.is_zero() {
            tokio::time::sleep(time / 5).await;
        }
        event
    });
    let events = paced.chain(stream::iter([last])).map(Ok::<_, Infallible>);
    ([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response()
}
