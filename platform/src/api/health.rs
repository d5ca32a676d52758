use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Answer, Problem, Shared};

const DATABASE_TIME: Duration = Duration::from_secs(2);

pub(super) async fn alive() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

pub(super) async fn ready(State(runtime): Shared) -> Answer<Json<Value>> {
    if runtime.is_draining() {
        return Err(Problem::draining());
    }
    match tokio::time::timeout(DATABASE_TIME, async { runtime.store.read().await?.ping().await }).await {
        Ok(Ok(())) => Ok(alive().await),
        _ => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "database_unavailable",
            "The database does not answer.",
        )),
    }
}
