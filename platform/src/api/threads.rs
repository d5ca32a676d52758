use std::collections::{BTreeMap, HashMap};

use axum::extract::State;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::answers::{Accepted, Created, OneOf};
use super::extract::{Body, Id};
use super::list::List;
use super::query::ListQuery;
use super::submission::{Pending, find_agent};
use super::{Answer, Problem, Shared, visitors};
use crate::auth::Caller;
use crate::clock::Timestamp;
use crate::runtime::{Runtime, shown_message};
use crate::store::{
    Event, EventFilter, Log, MessageData, OutboxRow, Page, SendError, SendStatus, StoreError, Thread,
    ThreadFilter,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewThread {
    thread_id: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct MessageFilter {
    /// The last `limit` messages, not the first.
    #[serde(default)]
    pub(super) latest: bool,
    pub(super) before: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Message")]
pub(super) struct MessageView {
    pub(super) id: i64,
    #[serde(flatten)]
    pub(super) data: MessageData,
    pub(super) turn_id: Option<String>,
    pub(super) run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery: Option<DeliveryView>,
    pub(super) created_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct VisitorsThread {
    id: String,
    agent: String,
}

impl MessageView {
    pub(super) fn plain(event: Event) -> Result<Self, StoreError> {
        let (data, Event { id, turn_id, run_id, timestamp, .. }) = (event.data()?, event);
        Ok(Self { id, data, turn_id, run_id, delivery: None, created_at: timestamp })
    }

    fn for_visitor(self) -> Option<Self> {
        let Self { id, data, turn_id, created_at, .. } = self;
        Some(Self { id, data: shown_message(data)?, turn_id, run_id: None, delivery: None, created_at })
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Delivery")]
struct DeliveryView {
    status: SendStatus,
    error: Option<SendError>,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, filter): ListQuery<ThreadFilter>,
) -> Answer<Json<List<Thread>>> {
    let threads = runtime.store.read().await?.threads(&filter, paging.by_id()?).await?;
    let threads = threads.ok_or_else(|| Problem::invalid("`after` must be an id from this list."))?;
    Ok(paging.list(threads, |thread| thread.id.clone()))
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<Thread>> {
    find(&runtime, &id).await.map(Json)
}

pub(super) async fn messages(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    ListQuery(paging, MessageFilter { latest, before }): ListQuery<MessageFilter>,
) -> Answer<Json<List<MessageView>>> {
    let thread = find(&runtime, &id).await?;
    let mut connection = runtime.store.read().await?;
    let (page, filter) = (
        paging.by_number()?.unless_latest(latest),
        EventFilter { name: Some(Event::MESSAGE), is_from_end: latest },
    );
    let events = connection
        .events_before(
            &Log::thread(&id),
            filter,
            Page { after: page.after.max(thread.undone), ..page },
            before.unwrap_or(i64::MAX),
        )
        .await?;
    let sends = match (thread.channel, events.first(), events.last()) {
        (Some(_), Some(first), Some(last)) => connection.sends_of_messages(&id, first.id, last.id).await?,
        _ => Vec::new(),
    };
    let delivery = |OutboxRow { event, status, error, .. }| (event, DeliveryView { status, error });
    let (mut deliveries, mut messages): (HashMap<_, _>, _) =
        (sends.into_iter().map(delivery).collect(), Vec::new());
    for event in events {
        messages
            .push(MessageView { delivery: deliveries.remove(&Some(event.id)), ..MessageView::plain(event)? });
    }
    let Json(list) = paging.list(messages, |message| message.id.to_string());
    Ok(Json(if caller.visitor().is_some() { list.filter_map(MessageView::for_visitor) } else { list }))
}

pub(super) async fn release(
    State(runtime): Shared,
    Id((id, number)): Id<(String, String)>,
) -> Answer<Accepted<Pending>> {
    let turn_id = runtime.release_message(&id, number.parse().unwrap_or(0)).await??;
    Ok(Accepted(Pending { thread_id: id, turn_id: Some(turn_id) }))
}

pub(super) async fn open(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(agent): Id,
    Body(NewThread { thread_id, user }): Body<NewThread>,
) -> Answer<OneOf<Created<Thread>, Created<VisitorsThread>>> {
    find_agent(&runtime, &agent)?;
    let to = visitors::destination(&caller, agent, thread_id, user.as_deref())?;
    let thread = runtime.open_instance(to).await??;
    Ok(match caller.visitor() {
        Some(_) => OneOf::new(Created(VisitorsThread { id: thread.id, agent: thread.agent })),
        None => OneOf::new(Created(thread)),
    })
}

pub(super) async fn state(
    State(runtime): Shared,
    Id(id): Id,
) -> Answer<Json<BTreeMap<String, Box<RawValue>>>> {
    Ok(Json(runtime.state_of(&find(&runtime, &id).await?).await?))
}

pub(super) async fn terminate(State(runtime): Shared, Id(id): Id) -> Answer<Json<Thread>> {
    runtime.terminate(&id).await?.map(Json).ok_or_else(|| not_found(&id))
}

pub(super) fn not_found(id: &str) -> Problem {
    Problem::not_found("thread_not_found", "thread", id)
}

pub(super) async fn find(runtime: &Runtime, id: &str) -> Answer<Thread> {
    let thread = runtime.store.read().await?.thread(id).await?;
    thread.ok_or_else(|| not_found(id))
}
