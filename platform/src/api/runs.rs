use std::time::Duration;

use axum::extract::State;
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use deskbell_sdk::internal::StartRequest;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::answers::{Accepted, OneOf};
use super::extract::{Body, Id};
use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared, header_items, receipts};
use crate::auth::Caller;
use crate::runtime::check_thread_id;
use crate::runtime::{Operation, Runtime};
use crate::store::{Run, RunFilter, RunStatus, Topic};

const LONGEST_WAIT: Duration = Duration::from_mins(5);
/// So that whoever cancels a run can count on a quick clean-up having been done.
const WAIT_FOR_CLEAN_UP: Duration = Duration::from_secs(5);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    #[serde(default, deserialize_with = "present")]
    input: Option<Box<RawValue>>,
    key: Option<String>,
    thread_id: Option<String>,
}

/// Tells a `null` from a field that is left out.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(field).map(Some)
}

pub(super) async fn start(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(workflow): Id,
    headers: HeaderMap,
    Body(NewRun { input, key, thread_id }): Body<NewRun>,
) -> Answer<OneOf<Accepted<Run>, Json<Run>>> {
    let Some(definition) = runtime.registry.workflows.get(&workflow) else {
        return Err(Problem::not_here(&runtime, "workflow_not_found", "workflow", &workflow));
    };
    if input.is_none() && (definition.input.check)("null", "").is_err() {
        return Err(Problem::invalid(format!(
            "`input` is missing, and the workflow `{workflow}` needs one."
        )));
    }
    let input = input.unwrap_or_default();
    if let Some(id) = &thread_id {
        check_thread_id(id).map_err(|cause| Problem::invalid(format!("`thread_id` {cause}.")))?;
    }
    let wait = preferred_wait(&headers)?;
    // Some JSON, such as a number out of range, has no `Value`, and counts as it was spelt.
    let request = || json!([input.get().parse::<Value>().map_err(|_| input.get()), key, thread_id]);
    let receipt = receipts::from_header(&headers, &caller, json!(["run", workflow]), request)?;
    let run = runtime.new_run(StartRequest { workflow, input: input.get().to_owned(), key }, 0)?;
    let (new_id, listening) = (run.id.clone(), runtime.store.hub.subscribe(Topic::Run(run.id.clone())));
    let id = runtime.start_run(run, thread_id, receipt).await??;
    let (listening, limit) = ((id == new_id).then_some(listening), wait.unwrap_or_default());
    let run = shown(runtime.watch_run(&id, listening, limit, |run| run.status.has_ended()).await?, &id)?;
    let status = if wait.is_some() && run.status.has_ended() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok(OneOf::new((status, [(LOCATION, format!("/v1/runs/{id}"))], run)))
}

fn preferred_wait(headers: &HeaderMap) -> Answer<Option<Duration>> {
    let mut preferences = header_items(headers, "prefer").filter_map(|item| item.split_once('='));
    let Some((_, seconds)) = preferences.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait")) else {
        return Ok(None);
    };
    let seconds = seconds.trim().trim_matches('"').parse();
    let seconds =
        seconds.map_err(|_| Problem::invalid("`Prefer: wait=N` takes a whole number of seconds."))?;
    Ok(Some(Duration::from_secs(seconds).min(LONGEST_WAIT)))
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, filter): ListQuery<RunFilter>,
) -> Answer<Json<List<Run>>> {
    let runs =
        runtime.store.read().await?.runs(&filter, paging.by_id()?.unless_latest(filter.latest)).await?;
    Ok(paging.list(runs, |run| run.id.clone()))
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<Run>> {
    find(&runtime, &id).await
}

pub(super) async fn operations(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<Operation>>> {
    let after = paging.by_id()?.after;
    find(&runtime, &id).await.map(drop)?;
    let mut operations = runtime.operations(&id).await?;
    if !after.is_empty() {
        let last_seen = operations.iter().position(|operation| operation.id == after);
        operations
            .drain(..=last_seen.ok_or_else(|| Problem::invalid("`after` must be an id from this list."))?);
    }
    Ok(paging.list(operations, |operation| operation.id.clone()))
}

pub(super) async fn cancel(State(runtime): Shared, Id(id): Id) -> Answer<Json<Run>> {
    runtime.cancel_run(&id).await??;
    run_when(&runtime, &id, WAIT_FOR_CLEAN_UP, |run| {
        let can_clean_up = runtime.is_working() && runtime.registry.workflows.contains_key(&run.workflow);
        run.status != RunStatus::Running || !can_clean_up
    })
    .await
}

pub(super) async fn retry(State(runtime): Shared, Id(id): Id) -> Answer<Json<Run>> {
    runtime.retry_run(&id).await??;
    find(&runtime, &id).await
}

pub(super) async fn find(runtime: &Runtime, id: &str) -> Answer<Json<Run>> {
    run_when(runtime, id, Duration::ZERO, |_| true).await
}

async fn run_when(
    runtime: &Runtime,
    id: &str,
    limit: Duration,
    is_ready: impl Fn(&Run) -> bool,
) -> Answer<Json<Run>> {
    shown(runtime.run_when(id, limit, is_ready).await?, id)
}

fn shown(run: Option<Run>, id: &str) -> Answer<Json<Run>> {
    run.filter(|run| !run.is_approval())
        .map(Json)
        .ok_or_else(|| Problem::not_found("run_not_found", "run", id))
}
