//! Doors for clients that speak a protocol of their own. Each only translates, to the chat route's request and from a thread's feed.

pub(super) mod openai;
pub(super) mod openai_answers;
mod telling;
pub(super) mod ui_chat;

use std::sync::Arc;

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::response::sse;
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;

use super::files::Upload;
use super::stream::of_events;
use super::{Answer, Problem};

/// These clients post a whole conversation each time, with its files.
const LARGEST_REQUEST: usize = 40_000_000;

/// How a door words its errors.
#[derive(Clone, Copy)]
pub(super) enum Protocol {
    GraphQl,
    OpenAi,
    UiChat,
}

impl Protocol {
    pub(super) fn of(path: &str) -> Option<Self> {
        if path == "/graphql" {
            return Some(Self::GraphQl);
        }
        let path = path.strip_prefix("/v1/")?;
        match path.split_once('/').unwrap_or((path, "")) {
            // The last three are no routes, which OpenAI's clients should be able to read.
            ("chat" | "models" | "responses" | "completions" | "embeddings", _) => Some(Self::OpenAi),
            ("agents", rest) if rest.split('/').nth(1) == Some("ui-chat") => Some(Self::UiChat),
            _ => None,
        }
    }

    /// Leaves an answer that is no problem document as it is.
    pub(super) fn reword(self, response: Response) -> Response {
        let Some(problem) = response.extensions().get::<Arc<Value>>().cloned() else { return response };
        let (mut parts, _) = response.into_parts();
        let (media_type, body) = match self {
            Self::GraphQl => ("application/json", super::graphql::refusal(&problem).to_string()),
            Self::OpenAi => ("application/json", openai::error(parts.status, &problem).to_string()),
            // `useChat` makes the whole body its error's message.
            Self::UiChat => {
                ("text/plain; charset=utf-8", problem["detail"].as_str().unwrap_or_default().to_owned())
            }
        };
        parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        parts.headers.remove(CONTENT_LENGTH);
        Response::from_parts(parts, body.into())
    }
}

/// Both protocols send nameless events, and end with `[DONE]`.
fn respond(chunks: impl Stream<Item = Value> + Send + 'static) -> Response {
    let data = chunks.map(|chunk| chunk.to_string()).chain(stream::iter(["[DONE]".to_owned()]));
    of_events(data.map(|data| sse::Event::default().data(data)))
}

/// No other address is fetched, since the caller would choose the host.
fn upload(name: Option<&str>, url: &str) -> Answer<Upload> {
    let parts = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, data) =
        parts.ok_or_else(|| Problem::invalid("A file must be given as a `data:` URL in base64."))?;
    Ok(Upload {
        name: name.unwrap_or("file").to_owned(),
        media_type: media_type.to_owned(),
        data: data.to_owned(),
    })
}

fn taken_over() -> Problem {
    Problem::new(
        StatusCode::CONFLICT,
        "thread_taken_over",
        "Staff have taken this thread over. They will answer in it.",
    )
}
