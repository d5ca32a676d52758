//! The agents and workflows that this server has, checked once at start.

use std::collections::{BTreeMap, HashSet};

use deskbell_sdk::internal::{self, AgentDefinition, ToolDefinition, WorkflowDefinition};
use deskbell_sdk::{App, Turn, chat_agent};

use super::names::check_id;
use super::schedules::Schedule;
use crate::config::{Config, nearest};
use crate::models::{DEFAULT_ALIAS, Model, Models};
use crate::store::APPROVAL_WORKFLOW;

pub(crate) struct Agent {
    pub(crate) definition: AgentDefinition,
    /// Its declared model or, if it declares none, the default one if there is one.
    pub(crate) model: Option<Model>,
}

pub(crate) struct Registry {
    pub(crate) agents: BTreeMap<String, Agent>,
    pub(crate) workflows: BTreeMap<String, WorkflowDefinition>,
    pub(super) schedules: Vec<Schedule>,
}

impl Registry {
    /// An error says what is wired wrongly, and how to mend it.
    pub(crate) fn new(
        mut agents: Vec<AgentDefinition>,
        workflows: Vec<WorkflowDefinition>,
        config: &Config,
        models: &Models,
    ) -> Result<Self, String> {
        apply_configuration(&mut agents, config)?;
        let mut registry =
            Self { agents: BTreeMap::new(), workflows: BTreeMap::new(), schedules: Vec::new() };
        for definition in agents {
            let id = definition.id.clone();
            check_id("an agent", &id)?;
            check_tools(&definition.tools).map_err(|cause| format!("the agent `{id}`: {cause}"))?;
            let model = match &definition.model {
                Some(model) => Some(
                    (models.resolve(model))
                        .map_err(|cause| format!("the agent `{id}` needs the model `{model}`: {cause}"))?,
                ),
                None => models.resolve(DEFAULT_ALIAS).ok(),
            };
            if registry.agents.insert(id.clone(), Agent { definition, model }).is_some() {
                return Err(format!("two agents have the id `{id}`"));
            }
        }
        for workflow in workflows {
            check_id("a workflow", &workflow.name)?;
            registry.schedules.extend(Schedule::all_of(&workflow, &config.timezone.0)?);
            if let Some(twin) = registry.workflows.insert(workflow.name.clone(), workflow) {
                return Err(format!("two workflows have the name `{}`", twin.name));
            }
        }
        Ok(registry)
    }

    pub(super) fn agent_ids(&self) -> Vec<String> {
        self.agents.keys().cloned().collect()
    }

    /// With the platform's own.
    pub(super) fn workflow_names(&self) -> Vec<String> {
        self.workflows.keys().cloned().chain([APPROVAL_WORKFLOW.to_owned()]).collect()
    }
}

/// An agent declared with `instructions` replaces a registered one with its id.
fn apply_configuration(agents: &mut Vec<AgentDefinition>, config: &Config) -> Result<(), String> {
    for (id, table) in &config.agents {
        if let Some(instructions) = table.instructions.clone() {
            let execute =
                async move |turn: Turn| turn.submit(turn.messages()).instructions(instructions).await;
            let declared = chat_agent(id, execute).model(table.model.as_deref().unwrap_or(DEFAULT_ALIAS));
            agents.retain(|agent| agent.id != *id);
            agents.extend(internal::definition(App::new().agent(declared)).agents);
        } else if let Some(agent) = agents.iter_mut().find(|agent| agent.id == *id) {
            agent.model = table.model.clone().or(agent.model.take());
        } else {
            let like = nearest(id, agents.iter().map(|agent| agent.id.as_str()));
            let hint = like.map(|like| format!(" (the nearest is `{like}`)")).unwrap_or_default();
            return Err(format!(
                "[agents.{id}] needs `instructions`, since no agent of that id is registered{hint}"
            ));
        }
    }
    Ok(())
}

pub(super) fn check_tools(tools: &[ToolDefinition]) -> Result<(), String> {
    let mut names = HashSet::new();
    for ToolDefinition { name, parameters, .. } in tools {
        check_id("a tool", name)?;
        if !names.insert(name) {
            return Err(format!("two tools have the name `{name}`"));
        }
        if parameters["type"] != "object" {
            return Err(format!(
                "the arguments of the tool `{name}` must be a struct with named fields, or `()`"
            ));
        }
    }
    Ok(())
}
