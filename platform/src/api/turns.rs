use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;

use super::extract::Id;
use super::{Answer, Problem, Shared};
use crate::runtime::{Cancelled, Telling};
use crate::store::Turn;

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<Turn>> {
    let turn = runtime.store.read().await?.turn(&id).await?;
    turn.map(Json).ok_or_else(|| Problem::not_found("turn_not_found", "turn", &id))
}

pub(super) async fn told(State(runtime): Shared, Id(id): Id) -> Answer<Json<Telling>> {
    let mut connection = runtime.store.read().await?;
    connection.turn(&id).await?.ok_or_else(|| Problem::not_found("turn_not_found", "turn", &id))?;
    Ok(Json(Telling::of(&mut connection, &id).await?))
}

pub(super) async fn cancel(State(runtime): Shared, Id(id): Id) -> Answer<Json<Turn>> {
    match runtime.cancel_turn(&id).await? {
        Cancelled::TooLate => {
            Err(Problem::new(StatusCode::CONFLICT, "turn_ended", "The turn has already ended."))
        }
        Cancelled::Yes | Cancelled::NoSuchTurn => show(State(runtime), Id(id)).await,
    }
}
