use axum::Json;
use axum::extract::State;
use deskbell_sdk::Severity;
use schemars::JsonSchema;
use serde::Serialize;

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Shared};
use crate::store::{Event, Gist};

/// An event for staff, with what they need to see first.
#[derive(Serialize, JsonSchema)]
pub(super) struct Notice {
    #[serde(flatten)]
    event: Event,
    severity: Severity,
    message: String,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<Notice>>> {
    let mut notices = Vec::new();
    for event in runtime.store.read().await?.notices(paging.by_number()?).await? {
        let gist: Gist = event.data()?;
        notices.push(Notice { event, severity: gist.severity(), message: gist.message() });
    }
    Ok(paging.list(notices, |notice| notice.event.id.to_string()))
}
