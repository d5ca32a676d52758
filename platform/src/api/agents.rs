use axum::Json;
use axum::extract::State;
use serde::Serialize;

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Shared};

#[derive(Serialize)]
pub(super) struct AgentView {
    id: String,
    model: Option<String>,
    tools: Vec<String>,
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
            tools: agent.definition.tools.iter().map(|tool| tool.name.clone()).collect(),
        });
    Ok(paging.list(agents.collect(), |agent| agent.id.clone()))
}
