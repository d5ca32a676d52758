//! Threads as staff see them listed, and a stream that says when to list them again.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::sse::Event;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answers::{EventStream, OneOf};
use super::list::List;
use super::query::ListQuery;
use super::stream::of_events;
use super::{Answer, Problem, Shared};
use crate::store::{Attention, InboxEntry, InboxFilter, Page, Search};

const LONGEST_SEARCH: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    q: Option<String>,
    channel: Option<String>,
    agent: Option<String>,
    #[serde(default)]
    filter: Attention,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Inbox {
    #[serde(flatten)]
    list: List<InboxEntry>,
    /// The index is still being built, so the search may have missed some threads.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_partial: bool,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, Filter { q, channel, agent, filter }): ListQuery<Filter>,
) -> Answer<Json<Inbox>> {
    let [q, channel, agent] =
        [&q, &channel, &agent].map(|value| value.as_deref().map(str::trim).filter(|value| !value.is_empty()));
    if q.is_some_and(|q| q.len() > LONGEST_SEARCH) {
        return Err(Problem::invalid(format!("`q` is at most {LONGEST_SEARCH} bytes.")));
    }
    let Page { after, limit } = paging.by_id()?;
    let page = Page { after: (!after.is_empty()).then(|| place(after)).transpose()?, limit };
    let is_partial = q.is_some() && !runtime.index_for_search().await?;

    let typed = runtime
        .registry
        .agents
        .iter()
        .filter(|(_, agent)| agent.definition.input.is_some() || agent.definition.output.is_some());
    let typed_agents = typed.map(|(id, _)| id.as_str()).collect();
    let filter = InboxFilter { search: q.map(Search::new), channel, agent, attention: filter, typed_agents };
    let entries = runtime.store.read().await?.inbox(&filter, page).await?;
    runtime.index_meanwhile();
    let Json(list) = paging.list(entries, |entry| format!("{}.{}", entry.rank, entry.thread.pk));
    Ok(Json(Inbox { list, is_partial }))
}

/// A thread's id would not do as a cursor, since its next message moves it to the top.
fn place(cursor: &str) -> Answer<(i64, i64)> {
    let number = |text: &str| text.parse().ok().filter(|number| *number >= 0);
    let place = cursor.split_once('.').and_then(|(rank, pk)| number(rank).zip(number(pk)));
    place.ok_or_else(|| Problem::invalid("`after` must be the `next` of this list."))
}

pub(super) async fn events(State(runtime): Shared) -> Answer<OneOf<EventStream>> {
    // Before the stream opens, so that whoever then fetches the inbox misses nothing.
    let mark = runtime.inbox_mark(Instant::now()).await?;
    let changes = stream::unfold((runtime, mark), async |(runtime, seen)| {
        let mark = runtime.inbox_change(seen).await;
        let mark = mark.inspect_err(|error| tracing::warn!(%error, "a stream ended early")).ok()??;
        Some((Event::default().event("change").data("{}"), (runtime, mark)))
    });
    Ok(OneOf::new(of_events(stream::iter([Event::default().comment("")]).chain(changes))))
}
