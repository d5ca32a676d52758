//! Server-sent events, and a thread's feed as such.

use std::convert::Infallible;

use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};

use crate::runtime::{Feed, FeedItem};

pub(super) fn is_asked_for(headers: &HeaderMap) -> bool {
    super::header_lists(headers, "accept", "text/event-stream")
}

/// Every stream is sent through this. nginx holds a response back unless told not to, and ends one that is silent for a minute.
pub(super) fn of_events(events: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    let events = Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default());
    ([("x-accel-buffering", "no")], events).into_response()
}

/// Streams everything, until the client leaves or the server stops.
pub(super) fn of_thread(feed: Feed) -> Response {
    // Something at once, so that clients and proxies see the stream open.
    respond(sse::Event::default().comment(""), feed, None)
}

/// Streams what belongs to one turn, until it ends.
pub(super) fn of_turn(feed: Feed, thread_id: &str, turn_id: &str) -> Response {
    respond(live_event("turn.accepted", thread_id, turn_id, json!({})), feed, Some(turn_id.to_owned()))
}

fn respond(first: sse::Event, feed: Feed, only_turn: Option<String>) -> Response {
    let rest = stream::unfold(Some((feed, only_turn)), async |state| {
        let (mut feed, only_turn) = state?;
        loop {
            let item = feed
                .next()
                .await
                .inspect_err(|error| tracing::warn!(%error, "a stream ended early"))
                .ok()??;
            let (turn_id, ends_turn) = match &item {
                FeedItem::Event(event) => (event.turn_id.as_ref(), event.ends_turn()),
                FeedItem::Text(chunk) => (Some(&chunk.turn_id), false),
            };
            if only_turn.is_none() || only_turn.as_ref() == turn_id {
                let is_last = only_turn.is_some() && ends_turn;
                return Some((encode(&item)?, (!is_last).then_some((feed, only_turn))));
            }
        }
    });
    of_events(stream::iter([first]).chain(rest))
}

fn encode(item: &FeedItem) -> Option<sse::Event> {
    match item {
        FeedItem::Event(event) => {
            sse::Event::default().id(event.id.to_string()).event(&event.name).json_data(event).ok()
        }
        FeedItem::Text(chunk) => Some(match &chunk.text {
            Some(text) => live_event("text", &chunk.thread_id, &chunk.turn_id, json!({ "text": text })),
            None => live_event("text.reset", &chunk.thread_id, &chunk.turn_id, json!({})),
        }),
    }
}

/// An event that is not stored, and so has no id to resume from.
fn live_event(name: &str, thread_id: &str, turn_id: &str, data: Value) -> sse::Event {
    let event = json!({ "name": name, "thread_id": thread_id, "turn_id": turn_id, "data": data });
    sse::Event::default().event(name).data(event.to_string())
}
