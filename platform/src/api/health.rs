use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Answer, Problem, Shared};

const DATABASE_TIME: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub(super) struct Health {
    status: &'static str,
}

pub(super) async fn alive() -> Json<Health> {
    Json(Health { status: "ok" })
}

pub(super) async fn ready(State(runtime): Shared) -> Answer<Json<Health>> {
    if runtime.is_draining() {
        return Err(Problem::draining());
    }
    match tokio::time::timeout(DATABASE_TIME, runtime.store.check_health()).await {
        Ok(Ok(())) => Ok(alive().await),
        _ => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "database_unavailable",
            "The database does not answer, or takes no writes.",
        )),
    }
}
