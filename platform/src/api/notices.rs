use axum::Json;
use axum::extract::State;
use deskbell_sdk::Severity;
use serde::{Deserialize, Serialize};

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Shared};
use crate::store::Event;

/// An event for staff, with what they need to see first.
#[derive(Serialize)]
pub(super) struct Notice {
    #[serde(flatten)]
    event: Event,
    severity: Severity,
    message: String,
}

/// An event has either the first two, or an error.
#[derive(Deserialize)]
struct Gist {
    severity: Option<Severity>,
    message: Option<String>,
    error: Option<Cause>,
}

/// Turns and sends have kinds of error of their own, so only the words are read.
#[derive(Deserialize)]
struct Cause {
    message: String,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<Notice>>> {
    let mut notices = Vec::new();
    for event in runtime.store.read().await?.notices(paging.by_number()?).await? {
        let Gist { severity, message, error } = event.data()?;
        let message = message.or(error.map(|error| error.message)).unwrap_or_default();
        notices.push(Notice { event, severity: severity.unwrap_or(Severity::Warning), message });
    }
    Ok(paging.list(notices, |notice| notice.event.id.to_string()))
}
