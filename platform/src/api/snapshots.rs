//! Snapshots, and exporting and importing a thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::answers::Created;
use super::chat::check_name;
use super::extract::{Body, Document, Id};
use super::list::List;
use super::query::{ListQuery, StrictQuery};
use super::submission::{destination, find_agent};
use super::threads::{self, MessageView};
use super::{Answer, Problem, Shared};
use crate::runtime::{Destination, Export, Owner, Runtime, Source};
use crate::store::{Event, EventFilter, Log, Page, Snapshot, StoreError, Thread};

const LARGEST_IMPORT: usize = 256_000_000;
/// As base64, they leave half of an import for the rest.
const MOST_FILE_BYTES: usize = 96_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Seal {
    label: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fork {
    thread_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Import {
    thread_id: Option<String>,
    user: Option<String>,
    agent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SnapshotWithState {
    #[serde(flatten)]
    snapshot: Snapshot,
    state: BTreeMap<String, Box<RawValue>>,
}

pub(super) async fn seal(
    State(runtime): Shared,
    Id(id): Id,
    Body(Seal { label }): Body<Seal>,
) -> Answer<Created<Snapshot>> {
    label.iter().try_for_each(|label| check_name("`label`", label))?;
    Ok(Created(runtime.seal(&id, label, true).await?.ok_or_else(|| threads::not_found(&id))?))
}

pub(super) async fn list(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<Snapshot>>> {
    threads::find(&runtime, &id).await?;
    let snapshots = runtime.store.read().await?.snapshots(&id, paging.by_id()?).await?;
    Ok(paging.list(snapshots, |snapshot| snapshot.id.clone()))
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<SnapshotWithState>> {
    let mut snapshot = find(&runtime, &id).await?;
    Ok(Json(SnapshotWithState { state: std::mem::take(&mut snapshot.state), snapshot }))
}

pub(super) async fn messages(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<MessageView>>> {
    let (page, snapshot) = (paging.by_number()?, find(&runtime, &id).await?);
    let filter = EventFilter { name: Some(Event::MESSAGE), is_from_end: false };
    let page = Page { after: page.after.max(snapshot.undone), ..page };
    let events = runtime.store.read().await?.events(&Log::thread(&snapshot.thread_id), filter, page).await?;
    let messages = events
        .into_iter()
        .filter(|event| event.id <= snapshot.last_event)
        .map(MessageView::plain)
        .collect::<Result<_, StoreError>>()?;
    Ok(paging.list(messages, |message| message.id.to_string()))
}

pub(super) async fn restore(State(runtime): Shared, Id(id): Id) -> Answer<Json<Thread>> {
    let (thread, export) = content(&runtime, find(&runtime, &id).await?).await?;
    runtime.restore(thread.id.clone(), id, export).await??;
    threads::find(&runtime, &thread.id).await.map(Json)
}

pub(super) async fn fork(
    State(runtime): Shared,
    Id(id): Id,
    Body(Fork { thread_id }): Body<Fork>,
) -> Answer<Created<Thread>> {
    let (thread, export) = content(&runtime, find(&runtime, &id).await?).await?;
    let to =
        Destination { owner: Owner::User(thread.user_id), ..destination(thread.agent, thread_id, None)? };
    copy(&runtime, to, export, Source::SameUser).await
}

pub(super) async fn export(State(runtime): Shared, Id(id): Id) -> Answer<Json<Export>> {
    let snapshot = runtime.seal(&id, None, false).await?.ok_or_else(|| threads::not_found(&id))?;
    Ok(Json(runtime.with_files(content(&runtime, snapshot).await?.1, MOST_FILE_BYTES).await?))
}

pub(super) async fn import(
    State(runtime): Shared,
    StrictQuery(Import { thread_id, user, agent }): StrictQuery<Import>,
    Document(export): Document<Export, LARGEST_IMPORT>,
) -> Answer<Created<Thread>> {
    let agent = agent.unwrap_or_else(|| export.agent.clone());
    find_agent(&runtime, &agent)?;
    runtime.check_export(&export)?;
    copy(&runtime, destination(agent, thread_id, user.as_deref())?, export, Source::Document).await
}

async fn copy(
    runtime: &Arc<Runtime>,
    to: Destination,
    export: Export,
    source: Source,
) -> Answer<Created<Thread>> {
    let id = to.thread_id.clone();
    runtime.copy_to(to, export, source).await??;
    Ok(Created(threads::find(runtime, &id).await?))
}

async fn content(runtime: &Runtime, snapshot: Snapshot) -> Answer<(Thread, Export)> {
    let thread = threads::find(runtime, &snapshot.thread_id).await?;
    let export = runtime.export(snapshot, thread.agent.clone()).await?;
    Ok((thread, export))
}

async fn find(runtime: &Runtime, id: &str) -> Answer<Snapshot> {
    runtime
        .store
        .read()
        .await?
        .snapshot(id)
        .await?
        .ok_or_else(|| Problem::not_found("snapshot_not_found", "snapshot", id))
}
