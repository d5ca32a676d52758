//! The agents and workflows that this server has, checked once at start.

use std::collections::{BTreeMap, HashSet};

use deskbell_sdk::internal::{
    self, AgentDefinition, AppDefinition, Handler, Need, ToolDefinition, WorkflowDefinition,
};
use deskbell_sdk::{Capability, Lifecycle};

use super::names::check_id;
use super::schedules::Schedule;
use super::{declared, schema, toolset};
use crate::config::{Budgets, Config};
use crate::models::{DEFAULT_ALIAS, Model, Models, SUMMARY_ALIAS, TRANSCRIPTION_ALIAS};
use crate::store::APPROVAL_WORKFLOW;
use crate::tools::Configured;

pub(crate) struct Agent {
    pub(crate) definition: AgentDefinition,
    /// Its declared model or, if it declares none, the default one if there is one.
    pub(crate) model: Option<Model>,
    /// What it wants of the configuration, and does not have.
    pub(crate) lacks: Vec<String>,
}

impl Agent {
    pub(crate) fn handler(&self, name: &str) -> Option<&Handler> {
        self.definition.handlers.iter().find(|handler| handler.name == name)
    }

    /// Those of the named messages that it takes, without the lifecycle's.
    pub(crate) fn message_names(&self) -> Vec<&str> {
        self.definition
            .handlers
            .iter()
            .filter(|handler| handler.data.is_some())
            .map(|handler| handler.name.as_str())
            .collect()
    }

    pub(super) fn callback(&self, stage: Lifecycle) -> Option<&Handler> {
        self.handler(internal::lifecycle_name(stage))
    }

    pub(super) fn suspends(&self) -> bool {
        self.callback(Lifecycle::Suspended).or(self.callback(Lifecycle::Resumed)).is_some()
    }
}

#[cfg_attr(test, derive(Default))]
pub(crate) struct Registry {
    pub(crate) agents: BTreeMap<String, Agent>,
    pub(crate) workflows: BTreeMap<String, WorkflowDefinition>,
    unserved: Vec<String>,
    /// It calls the author back, and only the platform starts it.
    erasure: Option<WorkflowDefinition>,
    pub(super) schedules: Vec<Schedule>,
}

impl Registry {
    /// Whether a channel or a widget may lead to this agent.
    pub(crate) fn check_public(&self, id: &str) -> Result<(), String> {
        let Some(Agent { definition, .. }) = self.agents.get(id) else {
            let hint = crate::config::hint(id, self.agents.keys().map(String::as_str));
            return Err(match self.unserved.iter().any(|unserved| unserved == id) {
                true => format!("the agent `{id}` is not among the `served_agents`"),
                false => format!("there is no agent `{id}`{hint}"),
            });
        };
        if definition.input.is_some() || definition.output.is_some() {
            return Err(format!("the agent `{id}` is typed, and people write and read text"));
        }
        if definition.is_staff_only {
            return Err(format!(
                "the agent `{id}` is for staff only, and anybody can write to a channel or a widget"
            ));
        }
        Ok(())
    }

    /// An error says what is wired wrongly, and how to mend it.
    pub(crate) fn new(
        mut app: AppDefinition,
        configured_tools: Vec<Configured>,
        config: &Config,
        models: &Models,
    ) -> Result<Self, String> {
        for wrapped in app.agents.iter().filter_map(|agent| agent.workflow.as_ref()) {
            if !app.workflows.iter().any(|workflow| workflow.name == wrapped.name) {
                app.workflows.push(wrapped.clone());
            }
        }
        declared::apply(&mut app, &configured_tools, config)?;
        let unserved =
            app.agents.iter().map(|agent| agent.id.clone()).filter(|id| !config.serves_agent(id)).collect();
        declared::keep_served(&mut app, config)?;
        toolset::complete(&mut app.agents, config)?;
        let AppDefinition { agents, workflows, hooks, erasure, .. } = app;
        let mut registry = Self {
            agents: BTreeMap::new(),
            workflows: BTreeMap::new(),
            unserved,
            erasure,
            schedules: Vec::new(),
        };
        for mut definition in agents {
            let id = definition.id.clone();
            check_id("an agent", &id)?;
            check_wiring(&definition)
                .map_err(|cause| format!("{}: {cause}", declared::place(config, &id)))?;
            definition.hooks.splice(..0, hooks.iter().cloned());
            let model = match &definition.model {
                Some(model) => Some(
                    (models.resolve(model))
                        .map_err(|cause| format!("the agent `{id}` needs the model `{model}`: {cause}"))?,
                ),
                None => models.resolve(DEFAULT_ALIAS).ok(),
            };
            let lacks = check_needs(&definition, model.as_ref(), models)
                .map_err(|lack| format!("the agent `{id}` needs {lack}"))?;
            if registry.agents.insert(id.clone(), Agent { definition, model, lacks }).is_some() {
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
        registry.check_budgets(&config.budgets, models).map(|()| registry)
    }

    fn check_budgets(&self, budgets: &Budgets, models: &Models) -> Result<(), String> {
        let agents = budgets.agents.iter().map(|(id, budget)| (format!("agents.{id}"), budget));
        let mut all = agents
            .chain(budgets.user.iter().map(|budget| ("user".into(), budget)))
            .chain(budgets.overall.iter().map(|budget| ("overall".into(), budget)));
        if let Some((name, _)) = all.find(|(_, budget)| budget.tokens.is_none() && budget.cost.is_none()) {
            return Err(format!("[budgets.{name}] needs `tokens` or `cost`"));
        }
        if let Some(id) = budgets.agents.keys().find(|id| !self.agents.contains_key(*id)) {
            return Err(format!(
                "[budgets.agents.{id}]: there is no such agent; the agents are: {}",
                self.agent_ids().join(", ")
            ));
        }
        for (id, agent) in &self.agents {
            let limits_cost = budgets
                .user
                .iter()
                .chain(&budgets.overall)
                .chain(budgets.agents.get(id))
                .any(|budget| budget.cost.is_some());
            let aliases = agent.definition.needs.iter().map(|need| need.alias.as_str());
            let aliases = aliases.chain([SUMMARY_ALIAS, TRANSCRIPTION_ALIAS]);
            let used: Vec<_> =
                aliases.filter_map(|alias| models.alias(alias)).chain(agent.model.clone()).collect();
            let mut models = used.iter().flat_map(|model| [model].into_iter().chain(&model.fallbacks));
            if let Some(model) = models.find(|model| limits_cost && model.price.is_none()) {
                return Err(format!(
                    "a budget limits the cost of the agent `{id}`, so `{}` needs an alias with a `price`",
                    model.id
                ));
            }
        }
        Ok(())
    }

    pub(super) fn agent_ids(&self) -> Vec<String> {
        self.agents.keys().cloned().collect()
    }

    pub(super) fn suspending_agents(&self) -> Vec<String> {
        self.agents.iter().filter(|(_, agent)| agent.suspends()).map(|(id, _)| id.clone()).collect()
    }

    /// With the platform's own.
    pub(super) fn workflow_names(&self) -> Vec<String> {
        let names = self.workflows.keys().chain(self.erasure.iter().map(|erasure| &erasure.name));
        names.cloned().chain([APPROVAL_WORKFLOW.to_owned()]).collect()
    }

    /// For a run that is stored.
    pub(super) fn workflow(&self, name: &str) -> Option<&WorkflowDefinition> {
        self.workflows.get(name).or(self.erasure.as_ref().filter(|erasure| erasure.name == name))
    }
}

/// Gives what is missing of its optional needs. An error is what is missing of the others.
fn check_needs(agent: &AgentDefinition, own: Option<&Model>, models: &Models) -> Result<Vec<String>, String> {
    let name = |capability: &Capability| serde_json::json!(capability).to_string().replace('"', "`");
    if let (Some(id), Some(model)) = (&agent.model, own)
        && !agent.tools.is_empty()
        && !model.can(Capability::Tools)
    {
        return Err(format!("the capability `tools` of the alias `{id}`, which does not list it"));
    }
    let mut lacks = Vec::new();
    for Need { alias, capabilities, is_optional } in &agent.needs {
        let model = models.alias(alias);
        let missing: Vec<_> = capabilities
            .iter()
            .filter(|capability| model.as_ref().is_none_or(|model| !model.can(**capability)))
            .map(name)
            .collect();
        let lack = match (model, missing.join(", ")) {
            (None, missing) if missing.is_empty() => format!("the alias `{alias}`; add [models.{alias}]"),
            (None, missing) => format!("the alias `{alias}`, with {missing}; add [models.{alias}]"),
            (Some(_), missing) if missing.is_empty() => continue,
            (Some(_), missing) => {
                format!("{missing} of the alias `{alias}`, whose `capabilities` do not list that")
            }
        };
        if !is_optional {
            return Err(lack);
        }
        lacks.push(lack);
    }
    Ok(lacks)
}

fn check_wiring(agent: &AgentDefinition) -> Result<(), String> {
    check_tools(&agent.tools)?;
    for ToolDefinition { name, parameters, .. } in &agent.tools {
        schema::validator(parameters).map_err(|cause| format!("the tool `{name}`: {cause}"))?;
    }
    let handled =
        agent.handlers.iter().map(|handler| (format!("the message `{}`", handler.name), &handler.data));
    for (what, of_type) in
        handled.chain([("its input".into(), &agent.input), ("its output".into(), &agent.output)])
    {
        if let Some(Err(cause)) = of_type.as_ref().map(|of_type| schema::validator(&of_type.schema)) {
            return Err(format!("{what}: {cause}"));
        }
    }
    let mut names = HashSet::new();
    for Handler { name, data, .. } in &agent.handlers {
        data.iter().try_for_each(|_| check_id("a message", name))?;
        if !names.insert(name) {
            return Err(format!("it has two handlers for `{name}`"));
        }
    }
    let Some(path) = &agent.thread_key else { return Ok(()) };
    let mut schema = &agent.input.as_ref().ok_or("a thread key needs typed input")?.schema;
    for step in path
        .strip_prefix('/')
        .ok_or(format!("the thread key {path:?} must be a path such as \"/order/id\""))?
        .split('/')
    {
        let fields = &schema["properties"];
        schema = &fields[step.replace("~1", "/").replace("~0", "~")];
        if fields.is_object() && schema.is_null() {
            return Err(format!("the thread key {path:?} names `{step}`, which the input does not have"));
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
