use axum::Json;
use axum::extract::State;

use super::extract::{Id, Query};
use super::list::{List, Paging};
use super::{Answer, Problem, Shared};
use crate::store::{Run, RunFilter};

pub(super) async fn list(
    State(runtime): Shared,
    Query(paging): Query<Paging>,
    Query(filter): Query<RunFilter>,
) -> Answer<Json<List<Run>>> {
    let runs = runtime.store.read().await?.runs(&filter, paging.by_id()?).await?;
    Ok(paging.list(runs, |run| run.id.clone()))
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<Run>> {
    let run = runtime.store.read().await?.run(&id).await?;
    run.map(Json).ok_or_else(|| Problem::not_found("run_not_found", "run", &id))
}
