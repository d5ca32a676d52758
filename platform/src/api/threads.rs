use std::collections::HashMap;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::extract::Id;
use super::list::{List, event_number};
use super::query::ListQuery;
use super::{Answer, Problem, Shared, stream};
use crate::clock::Timestamp;
use crate::runtime::{Feed, Runtime};
use crate::store::{Event, MessageData, OutboxRow, SendError, SendStatus, Thread};

#[derive(Deserialize)]
pub(super) struct Filter {
    agent: Option<String>,
    user_id: Option<String>,
}

#[derive(Serialize)]
pub(super) struct MessageView {
    id: i64,
    #[serde(flatten)]
    data: MessageData,
    turn_id: Option<String>,
    run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery: Option<DeliveryView>,
    created_at: Timestamp,
}

#[derive(Serialize)]
struct DeliveryView {
    status: SendStatus,
    error: Option<SendError>,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, Filter { agent, user_id }): ListQuery<Filter>,
) -> Answer<Json<List<Thread>>> {
    let threads =
        runtime.store.read().await?.threads(agent.as_deref(), user_id.as_deref(), paging.by_id()?).await?;
    let threads = threads.ok_or_else(|| Problem::invalid("`after` must be an id from this list."))?;
    Ok(paging.list(threads, |thread| thread.id.clone()))
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<Thread>> {
    find(&runtime, &id).await.map(Json)
}

pub(super) async fn messages(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<MessageView>>> {
    let thread = find(&runtime, &id).await?;
    let mut connection = runtime.store.read().await?;
    let events = connection.events(&id, Some(Event::MESSAGE), paging.by_number()?).await?;
    let sends = match (thread.channel, events.first(), events.last()) {
        (Some(_), Some(first), Some(last)) => connection.sends_of_messages(&id, first.id, last.id).await?,
        _ => Vec::new(),
    };
    let delivery = |OutboxRow { event, status, error, .. }| (event, DeliveryView { status, error });
    let (mut deliveries, mut messages): (HashMap<_, _>, _) =
        (sends.into_iter().map(delivery).collect(), Vec::new());
    for event in events {
        let (data, Event { id, turn_id, run_id, timestamp, .. }) = (event.data()?, event);
        messages.push(MessageView {
            id,
            data,
            turn_id,
            run_id,
            delivery: deliveries.remove(&Some(id)),
            created_at: timestamp,
        });
    }
    Ok(paging.list(messages, |message| message.id.to_string()))
}

pub(super) async fn release(
    State(runtime): Shared,
    Id((id, number)): Id<(String, String)>,
) -> Answer<(StatusCode, Json<Value>)> {
    find(&runtime, &id).await?;
    let turn_id = runtime.release_message(&id, number.parse().unwrap_or(0)).await?;
    let turn_id =
        turn_id.ok_or_else(|| Problem::not_found("message_not_found", "unanswered message", &number))?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "thread_id": id, "turn_id": turn_id }))))
}

pub(super) async fn events(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, _): ListQuery,
    headers: HeaderMap,
) -> Answer<Response> {
    let page = paging.by_number()?;
    let thread = find(&runtime, &id).await?;
    if !stream::is_asked_for(&headers) {
        let events = runtime.store.read().await?.events(&id, None, page).await?;
        return Ok(paging.list(events, |event| event.id.to_string()).into_response());
    }
    let after = match headers.get("last-event-id") {
        Some(last) => event_number("Last-Event-ID", &String::from_utf8_lossy(last.as_bytes()))?,
        None => page.after,
    };
    // A cursor from the future, as after a restore, must not hide the events that are yet to come.
    Ok(stream::of_thread(Feed::new(runtime, &id).resume_after(after.min(thread.last_event))))
}

async fn find(runtime: &Runtime, id: &str) -> Answer<Thread> {
    let thread = runtime.store.read().await?.thread(id).await?;
    thread.ok_or_else(|| Problem::not_found("thread_not_found", "thread", id))
}
