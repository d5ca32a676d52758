//! The events of a thread or a run, as a list or live.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::{EventStream, OneOf};
use super::extract::Id;
use super::list::{List, event_number};
use super::query::ListQuery;
use super::{Answer, Problem, Shared, runs, stream, threads};
use crate::auth::Caller;
use crate::runtime::{Feed, Runtime, Visitor, shown_event};
use crate::store::{Event, EventFilter, Log, Page};

type Events = OneOf<Json<List<Event>>, EventStream>;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    name: Option<String>,
    /// The last `limit` events, not the first.
    #[serde(default)]
    latest: bool,
}

pub(super) async fn of_thread(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    query: ListQuery<Filter>,
    headers: HeaderMap,
) -> Answer<Events> {
    let last_event = threads::find(&runtime, &id).await?.last_event;
    read(runtime, Log::thread(&id), last_event, query, &headers, caller.visitor()).await.map(Events::new)
}

pub(super) async fn of_run(
    State(runtime): Shared,
    Id(id): Id,
    query: ListQuery<Filter>,
    headers: HeaderMap,
) -> Answer<Events> {
    let thread_id = runs::find(&runtime, &id).await?.0.thread_id;
    read(runtime, Log { thread_id, run_id: Some(id) }, i64::MAX - 1, query, &headers, None)
        .await
        .map(Events::new)
}

async fn read(
    runtime: Arc<Runtime>,
    log: Log,
    last_event: i64,
    ListQuery(paging, filter): ListQuery<Filter>,
    headers: &HeaderMap,
    visitor: Option<&Arc<Visitor>>,
) -> Answer<Response> {
    let page = paging.by_number()?;
    if !stream::is_asked_for(headers) {
        // Nothing follows the latest, so no room is needed to learn of another page.
        let page = Page { limit: page.limit - i64::from(filter.latest), ..page };
        let filter = EventFilter { name: filter.name.as_deref(), is_from_end: filter.latest };
        let events = runtime.store.read().await?.events(&log, filter, page).await?;
        let Json(list) = paging.list(events, |event| event.id.to_string());
        return Ok(Json(if visitor.is_some() { list.filter_map(shown_event) } else { list }).into_response());
    }
    if filter.latest || filter.name.is_some() {
        return Err(Problem::invalid("A stream takes neither `name` nor `latest`."));
    }
    let after = last_event_id(headers)?.unwrap_or(page.after);
    // A cursor from the future, as after a restore, must not hide the events that are yet to come.
    Ok(stream::of_thread(Feed::new(runtime, log).seen_by(visitor).resume_after(after.min(last_event))))
}

pub(super) fn last_event_id(headers: &HeaderMap) -> Answer<Option<i64>> {
    let last = headers.get("last-event-id");
    last.map(|last| event_number("Last-Event-ID", &String::from_utf8_lossy(last.as_bytes()))).transpose()
}
