use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Shared};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Workflow")]
pub(super) struct WorkflowView {
    id: String,
    description: Option<String>,
    input: serde_json::Value,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<WorkflowView>>> {
    let after = paging.by_id()?.after;
    let later = runtime.registry.workflows.iter().filter(|(id, _)| id.as_str() > after);
    let workflows = later.map(|(id, workflow)| WorkflowView {
        id: id.clone(),
        description: workflow.description.clone(),
        input: workflow.input.schema.clone(),
    });
    Ok(paging.list(workflows.collect(), |workflow| workflow.id.clone()))
}
