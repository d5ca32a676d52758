use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;

use super::answers::OneOf;
use super::extract::Id;
use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared, threads, visitors};
use crate::auth::Caller;
use crate::runtime::{Cancelled, Runtime, Telling};
use crate::store::Turn;

type Shown = OneOf<Json<Turn>, Json<visitors::VisitorsTurn>>;

#[derive(serde::Deserialize, JsonSchema)]
pub(super) struct Filter {
    /// The last `limit` turns, not the first.
    #[serde(default)]
    latest: bool,
}

pub(super) async fn list(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, Filter { latest }): ListQuery<Filter>,
) -> Answer<Json<List<Turn>>> {
    let (thread, page) = (threads::find(&runtime, &id).await?, paging.by_id()?.unless_latest(latest));
    let turns = runtime.store.read().await?.turns(thread.pk, page, latest).await?;
    let turns = turns.ok_or_else(|| Problem::invalid("`after` must be an id from this list."))?;
    Ok(paging.list(turns, |turn| turn.outcome.id.clone()))
}

pub(super) async fn show(State(runtime): Shared, caller: Extension<Caller>, Id(id): Id) -> Answer<Shown> {
    let turn = find(&runtime, &id).await?;
    Ok(match caller.visitor() {
        Some(_) => Shown::new(Json(visitors::shown_turn(turn))),
        None => Shown::new(Json(turn)),
    })
}

pub(super) async fn told(State(runtime): Shared, Id(id): Id) -> Answer<Json<Telling>> {
    let mut connection = runtime.store.read().await?;
    connection.turn(&id).await?.ok_or_else(|| Problem::not_found("turn_not_found", "turn", &id))?;
    Ok(Json(Telling::of(&mut connection, &id).await?))
}

pub(super) async fn cancel(State(runtime): Shared, caller: Extension<Caller>, Id(id): Id) -> Answer<Shown> {
    match runtime.cancel_turn(&id).await? {
        Cancelled::TooLate => {
            Err(Problem::new(StatusCode::CONFLICT, "turn_ended", "The turn has already ended."))
        }
        Cancelled::Yes | Cancelled::NoSuchTurn => show(State(runtime), caller, Id(id)).await,
    }
}

pub(super) async fn find(runtime: &Runtime, id: &str) -> Answer<Turn> {
    let turn = runtime.store.read().await?.turn(id).await?;
    turn.ok_or_else(|| Problem::not_found("turn_not_found", "turn", id))
}
