//! Recording what staff do, and listing it.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared};
use crate::auth::Caller;
use crate::runtime::Runtime;
use crate::store::{Action, AuditEntry, Connection, Page};
use crate::telemetry::Scope;

const LONGEST_PATH: usize = 1000;

/// What a handler adds to its answer, for the trail, if the path does not say what was done.
#[derive(Clone)]
pub(super) struct Detail(String);

/// An answer, and what it adds to the trail.
pub(super) type Detailed<T> = (Extension<Detail>, T);

pub(super) fn detail(text: impl Into<String>) -> Extension<Detail> {
    Extension(Detail(text.into()))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    /// The last `limit` entries, not the first.
    #[serde(default)]
    latest: bool,
    before: Option<i64>,
}

pub(super) async fn record(
    runtime: Arc<Runtime>,
    caller: Caller,
    summary: &str,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let work = async move {
        let mut response = next.run(request).await;
        (response.status(), response.extensions_mut().remove().map(|Detail(text)| text), response)
    };
    record_work(runtime, &caller, summary, (&method, uri.path()), work).await
}

/// The action is on disk before it begins, so neither a crash nor a hang-up leaves one without a trace. `work` gives its status
/// and detail, and what this is to return.
pub(super) async fn record_work<T: Send + 'static>(
    runtime: Arc<Runtime>,
    caller: &Caller,
    summary: &str,
    (method, path): (&Method, &str),
    work: impl Future<Output = (StatusCode, Option<String>, T)> + Send + 'static,
) -> Answer<T> {
    let (author, author_id) = caller.author();
    let action = Action {
        author,
        author_id,
        action: summary.to_owned(),
        method: method.to_string(),
        path: path[..path.floor_char_boundary(LONGEST_PATH)].to_owned(),
        status: None,
        detail: None,
    };
    // A task of its own, so that the outcome is recorded also for a caller who has left.
    let recorded = async move {
        let id = runtime.store.write(Connection::insert_action, action).await?;
        let (status, detail, output) = work.await;
        let outcome = (id, i64::from(status.as_u16()), detail);
        if let Err(error) = runtime.store.write(Connection::end_action, outcome).await {
            tracing::warn!(%error, "the outcome of an action was not recorded");
        }
        Ok(output)
    };
    tokio::spawn(Scope::current().around(recorded)).await.map_err(Problem::internal)?
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, Filter { latest, before }): ListQuery<Filter>,
) -> Answer<Json<List<AuditEntry>>> {
    let page = paging.by_number()?;
    // Nothing follows the latest, so no room is needed to learn of another page.
    let page = Page { limit: page.limit - i64::from(latest), ..page };
    let entries = runtime.store.read().await?.audit(page, before.unwrap_or(i64::MAX), latest).await?;
    Ok(paging.list(entries, |entry| entry.id.to_string()))
}
