//! Results as server-sent events, in the "distinct connections" mode of GraphQL over SSE.

use std::future::ready;
use std::sync::Arc;

use async_graphql::Request;
use axum::body::Body;
use axum::response::Response;
use axum::response::sse::Event;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::watch;

use super::asker::Asker;
use super::subscription::Place;
use super::{SCHEMA, errors};
use crate::api::stream::of_events;
use crate::telemetry::Scope;

/// Written out, since axum leaves out a line of empty data, and `EventSource` drops an event that has none.
const COMPLETE: &str = "event: complete\ndata:\n\n";

/// The stream opens before the result is there, so that comments keep it alive while a message waits for its answer.
pub(super) fn of_result(result: impl Future<Output = async_graphql::Response> + Send + 'static) -> Response {
    let result = stream::once(Scope::current().around(result)).filter_map(|result| ready(next(result)));
    let complete = stream::iter([Ok(COMPLETE.into())]);
    respond(Event::default(), result).map(|body| Body::from_stream(body.into_data_stream().chain(complete)))
}

/// Answers once the subscription has its place in the log, so whatever the client then causes is sure to reach it. From there on
/// it never completes: it breaks off when the server stops, and that makes a client connect again.
pub(super) async fn of_subscription(request: Request, asker: Arc<Asker>) -> Response {
    let (teller, mut place) = watch::channel(None::<Place>);
    let mut results = SCHEMA.execute_stream(request.data(teller));
    let early = tokio::select! {
        Ok(()) = place.changed() => None,
        first = results.next() => first,
    };
    let Some(Place { start, .. }) = *place.borrow() else {
        return of_result(ready(early.unwrap_or_default()));
    };
    let events = stream::iter(early).chain(results).filter_map(move |result| {
        asker.begin_result();
        let last = place.borrow().map_or(start, |place| place.last);
        ready(next(result).map(|event| event.id(last.to_string())))
    });
    // With this id, an `EventSource` that reconnects before its first event misses none.
    respond(Event::default().id(start.to_string()), events)
}

fn next(result: async_graphql::Response) -> Option<Event> {
    Event::default().event("next").json_data(errors::with_codes(result)).ok()
}

fn respond(opening: Event, events: impl Stream<Item = Event> + Send + 'static) -> Response {
    of_events(stream::iter([opening.comment("")]).chain(events))
}
