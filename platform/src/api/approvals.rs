use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use deskbell_sdk::Approver;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Body, Id};
use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared, audit};
use crate::auth::Caller;
use crate::clock::Timestamp;
use crate::runtime::RunRefusal;
use crate::store::{FrozenCall, Question};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    thread_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Approval")]
pub(super) struct ApprovalView {
    id: String,
    thread_id: String,
    approver: Approver,
    #[serde(flatten)]
    call: Option<FrozenCall>,
    expires_at: Timestamp,
    created_at: Timestamp,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    approve: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Decided {
    id: String,
    #[schemars(extend("enum" = ["approved", "denied"]))]
    outcome: &'static str,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, filter): ListQuery<Filter>,
) -> Answer<Json<List<ApprovalView>>> {
    let open = runtime.store.read().await?.approvals(filter.thread_id.as_deref(), paging.by_id()?).await?;
    let view = |Question { id, thread_id, addressee, call, expires_at, created_at, .. }| ApprovalView {
        id,
        thread_id,
        approver: addressee,
        call,
        expires_at,
        created_at,
    };
    Ok(paging.list(open.into_iter().map(view).collect(), |approval| approval.id.clone()))
}

pub(super) async fn decide(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    Body(Decision { approve }): Body<Decision>,
) -> Answer<audit::Detailed<Json<Decided>>> {
    let outcome = if approve { "approved" } else { "denied" };
    match runtime.decide(&id, approve, caller.staff_name()).await? {
        Ok(()) => Ok((audit::detail(outcome), Json(Decided { id, outcome }))),
        Err(RunRefusal::NoSuchRun) => Err(Problem::not_found("approval_not_found", "approval", &id)),
        Err(_) => Err(Problem::new(
            StatusCode::CONFLICT,
            "approval_closed",
            "The approval was already decided, has expired, or its thread is terminated.",
        )),
    }
}
