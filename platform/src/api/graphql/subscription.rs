//! Following an instance's events.

use async_graphql::{Context, ID, Json, Object, Result, Subscription};
use axum::http::Method;
use futures_util::{Stream, stream};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::asker::{Asker, copy_json, plain};
use super::errors::Fallible;
use crate::api::list::event_number;
use crate::api::{events, threads};
use crate::clock::Timestamp;
use crate::runtime::{Feed, FeedItem, is_published};
use crate::store::{Event, Log};

/// Where a subscription is in its thread's log. The stream's ids come from here, since the client need not select `id`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) start: i64,
    pub(super) last: i64,
}

pub(super) struct Subscription;

#[Subscription]
impl Subscription {
    /// The events that an instance publishes, from now on.
    async fn agent_event(
        &self,
        context: &Context<'_>,
        agent_id: ID,
        #[graphql(desc = "Begin after the event with this id, or with 0 at the first.")] after: Option<ID>,
        #[graphql(desc = "Also the platform's own events, and a model's text as it is written.")] all: Option<
            bool,
        >,
    ) -> Result<impl Stream<Item = AgentEvent> + use<>> {
        let (asker, place) = (Asker::of(context)?, context.data::<watch::Sender<Option<Place>>>()?.clone());
        asker.admit(Method::GET, "/v1/threads/{id}/events")?;
        let thread = threads::find(&asker.runtime, &plain(agent_id)?).await?;
        let after = after.map(|after| event_number("`after`", &after)).transpose()?;
        // A cursor from the future must not hide the events that are yet to come.
        let start =
            events::last_event_id(&asker.headers)?.or(after).unwrap_or(i64::MAX).min(thread.last_event);
        let feed = Feed::new(asker.runtime.clone(), Log::thread(&thread.id)).resume_after(start);
        place.send_replace(Some(Place { start, last: start }));

        let all = all.unwrap_or(false);
        let state = (feed, place, asker.runtime.clock.clone());
        Ok(stream::unfold(state, move |(mut feed, place, clock)| async move {
            let event = loop {
                let item =
                    feed.next().await.inspect_err(|error| tracing::warn!(%error, "a stream ended early"));
                match item.ok()?? {
                    FeedItem::Event(event) if all || is_published(&event.name) => {
                        place.send_replace(Some(Place { start, last: event.id }));
                        break AgentEvent::stored(event);
                    }
                    FeedItem::Text(chunk) if all => {
                        break AgentEvent::text(&chunk.turn_id, chunk.text.as_deref(), clock.now());
                    }
                    _ => {}
                }
            };
            Some((event, (feed, place, clock)))
        }))
    }
}

struct AgentEvent {
    id: Option<i64>,
    name: String,
    data: Box<RawValue>,
    turn_id: Option<String>,
    run_id: Option<String>,
    timestamp: Timestamp,
}

impl AgentEvent {
    fn stored(Event { id, name, data, turn_id, run_id, timestamp, .. }: Event) -> Self {
        Self { id: Some(id), name, data, turn_id, run_id, timestamp }
    }

    fn text(turn_id: &str, text: Option<&str>, timestamp: Timestamp) -> Self {
        let (name, data) = text.map_or(("text.reset", json!({})), |text| ("text", json!({ "text": text })));
        let data = to_raw_value(&data).unwrap_or_default();
        Self { id: None, name: name.into(), data, turn_id: Some(turn_id.into()), run_id: None, timestamp }
    }
}

/// Something that happened in an instance.
#[Object]
impl AgentEvent {
    /// Its number in the instance. Pieces of text are not stored, and have none.
    async fn id(&self) -> Option<ID> {
        self.id.map(ID::from)
    }

    async fn name(&self) -> &str {
        &self.name
    }

    async fn data(&self, context: &Context<'_>) -> Fallible<Json<Value>> {
        copy_json(context, &self.data)
    }

    async fn turn_id(&self) -> Option<ID> {
        self.turn_id.as_ref().map(ID::from)
    }

    async fn run_id(&self) -> Option<ID> {
        self.run_id.as_ref().map(ID::from)
    }

    async fn timestamp(&self) -> Timestamp {
        self.timestamp
    }
}
