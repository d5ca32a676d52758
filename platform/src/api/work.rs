//! The one list of what staff have yet to deal with.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use deskbell_sdk::Severity;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::answers::Empty;
use super::extract::Id;
use super::list::{List, event_number};
use super::query::ListQuery;
use super::{Answer, Problem, Shared};
use crate::clock::Timestamp;
use crate::store::{self, Connection, Event, Gist, Person, Work, WorkKind};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Work")]
pub(super) struct WorkView {
    /// Its notice's.
    id: i64,
    kind: WorkKind,
    severity: Severity,
    message: String,
    user_id: Option<String>,
    #[serde(flatten)]
    person: Person,
    thread_id: Option<String>,
    turn_id: Option<String>,
    run_id: Option<String>,
    approval_id: Option<String>,
    message_id: Option<i64>,
    data: Box<RawValue>,
    created_at: Timestamp,
    #[serde(skip)]
    place: i64,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<WorkView>>> {
    let mut views = Vec::new();
    for Work { event, kind, user_id, person, place } in
        runtime.store.read().await?.work(paging.by_number()?).await?
    {
        let (gist, Event { id, thread_id, turn_id, run_id, data, timestamp, .. }) =
            (event.data::<Gist>()?, event);
        let (severity, message, Gist { id: approval_id, message_id, .. }) =
            (gist.severity(), gist.message(), gist);
        views.push(WorkView {
            id,
            kind,
            severity,
            message,
            user_id,
            person,
            thread_id,
            turn_id,
            run_id,
            approval_id,
            message_id,
            data,
            created_at: timestamp,
            place,
        });
    }
    Ok(paging.list(views, |work| work.place.to_string()))
}

/// Doing so twice is no error.
pub(super) async fn acknowledge(State(runtime): Shared, Id(id): Id) -> Answer<Json<Empty>> {
    async fn acknowledge(connection: &mut Connection, (notice,): &(i64,)) -> store::Result<bool> {
        connection.acknowledge(*notice).await
    }
    if !runtime.store.write(acknowledge, (event_number("The id", &id)?,)).await? {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "needs_decision",
            "An approval stays until it is decided.",
        ));
    }
    Ok(Json(Empty {}))
}
