use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Shared};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Agent")]
pub(super) struct AgentView {
    id: String,
    model: Option<String>,
    description: Option<String>,
    tools: Vec<String>,
    /// The names of those that it takes.
    messages: Vec<String>,
    input: Option<serde_json::Value>,
    output: Option<serde_json::Value>,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<AgentView>>> {
    let after = paging.by_id()?.after;
    let agents =
        runtime.registry.agents.iter().filter(|(id, _)| id.as_str() > after).map(|(id, agent)| AgentView {
            id: id.clone(),
            model: agent.model.as_ref().map(|model| model.id.clone()),
            description: agent.definition.description.clone(),
            messages: agent.message_names().into_iter().map(str::to_owned).collect(),
            input: agent.definition.input.as_ref().map(|of_type| of_type.schema.clone()),
            output: agent.definition.output.as_ref().map(|of_type| of_type.schema.clone()),
            tools: agent.definition.tools.iter().map(|tool| tool.name.clone()).collect(),
        });
    Ok(paging.list(agents.collect(), |agent| agent.id.clone()))
}
