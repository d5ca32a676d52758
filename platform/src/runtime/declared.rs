//! What the configuration's `[agents]` tables make of an app's agents.

use std::collections::HashSet;

use deskbell_sdk::internal::{
    self, AgentDefinition, AppDefinition, JsonType, SkillSource, ToolDefinition, WorkflowDefinition,
};

use super::names::check_id;
use super::toolset::workflow_tool;
use crate::config::{AgentConfig, Config, hint};
use crate::tools::Configured;

/// A declared agent replaces a registered one with its id.
pub(super) fn apply(
    app: &mut AppDefinition,
    configured_tools: &[Configured],
    config: &Config,
) -> Result<(), String> {
    check_configured(configured_tools)?;
    let in_rust = app.tools.iter().chain(app.agents.iter().flat_map(|agent| &agent.tools));
    let mut offered: Vec<_> =
        configured_tools.iter().map(|configured| &configured.tool).chain(in_rust).cloned().collect();
    for tool in internal::built_in_tools().into_iter().chain(internal::link_tools()) {
        offered.extend(offered.iter().all(|other| other.name != tool.name).then_some(tool));
    }
    for (id, table) in &config.agents {
        let in_table = |cause| format!("{} {cause}", config.place("agents", id));
        if let Some(declared) = declare(id, table, &app.workflows).map_err(in_table)? {
            check_id("an agent", id).map_err(|cause| format!("{}: {cause}", config.place("agents", id)))?;
            app.agents.retain(|agent| agent.id != *id);
            app.agents.push(declared);
        }
        let hint = hint(id, app.agents.iter().map(|agent| agent.id.as_str()));
        let unknown =
            || in_table(format!("needs `instructions`, since no agent of that id is registered{hint}"));
        let agent = app.agents.iter_mut().find(|agent| agent.id == *id).ok_or_else(unknown)?;
        for name in &table.tools {
            agent.tools.push(find_tool(name, &offered, &app.workflows).map_err(in_table)?);
        }
        agent.model = table.model.clone().or(agent.model.take());
        agent.description = table.description.clone().or(agent.description.take());
        agent.thread_key = table.thread_key.clone().or(agent.thread_key.take());
        agent.agents.extend(table.agents.iter().cloned());
        agent.skills.extend(table.skills.iter().cloned().map(SkillSource::Folder));
        agent.without_tools.extend(table.without_tools.iter().cloned());
        agent.without_blocks.extend(table.without_blocks.iter().cloned());
        agent.is_staff_only |= table.staff_only;
        for name in &table.blocks {
            let block = internal::built_in_blocks().into_iter().find(|block| block.name == *name);
            agent.blocks.push(block.ok_or_else(|| {
                in_table(format!("lists the block `{name}`; `blocks` takes `notes` and `tasks`"))
            })?);
        }
    }
    Ok(())
}

/// Drops what was registered and is not to be served. What the configuration itself declares or names stays.
pub(super) fn keep_served(app: &mut AppDefinition, config: &Config) -> Result<(), String> {
    let check = |key: &str, listed: &[String], known: Vec<&str>| match listed
        .iter()
        .find(|name| !known.contains(&name.as_str()))
    {
        Some(name) => Err(format!(
            "{}: `{key}` lists `{name}`, which is not registered{}",
            config.source,
            hint(name, known.iter().copied())
        )),
        None => Ok(()),
    };
    if let Some(served) = &config.served_agents {
        check("served_agents", served, app.agents.iter().map(|agent| agent.id.as_str()).collect())?;
        let (kept, dropped): (Vec<_>, Vec<_>) =
            app.agents.drain(..).partition(|agent| config.serves_agent(&agent.id));
        for agent in &kept {
            if let Some(child) = dropped.iter().find(|other| agent.agents.contains(&other.id)) {
                return Err(format!(
                    "{}: add `{}` to `served_agents`, since `{}` calls it",
                    config.source, child.id, agent.id
                ));
            }
        }
        app.agents = kept;
    }
    if let Some(served) = &config.served_workflows {
        check(
            "served_workflows",
            served,
            app.workflows.iter().map(|workflow| workflow.name.as_str()).collect(),
        )?;
        let wrapped = app.agents.iter().filter_map(|agent| Some(&agent.workflow.as_ref()?.name));
        let named = config.agents.values().flat_map(|table| table.tools.iter().chain(&table.workflow));
        let kept: HashSet<_> = served.iter().chain(wrapped).chain(named).collect();
        app.workflows.retain(|workflow| kept.contains(&workflow.name));
    }
    Ok(())
}

/// How an error about an agent starts.
pub(super) fn place(config: &Config, id: &str) -> String {
    if config.agents.contains_key(id) { config.place("agents", id) } else { format!("the agent `{id}`") }
}

fn check_configured(tools: &[Configured]) -> Result<(), String> {
    let mut names = HashSet::new();
    for Configured { place, tool: ToolDefinition { name, parameters, .. } } in tools {
        let in_table = |cause| format!("{place}: {cause}");
        check_id("a tool", name).map_err(in_table)?;
        if !names.insert(name) {
            return Err(in_table(format!("there is a tool `{name}` already; set a `prefix`")));
        }
        if parameters["type"] != "object" {
            return Err(in_table(format!("the parameters of `{name}` need `type = \"object\"`")));
        }
    }
    Ok(())
}

fn declare(
    id: &str,
    table: &AgentConfig,
    workflows: &[WorkflowDefinition],
) -> Result<Option<AgentDefinition>, String> {
    let [input, output] = [&table.input, &table.output]
        .map(|schema| schema.clone().map(|schema| JsonType::of_schema(schema.0)));
    let uses_model = table.model.is_some()
        || !(table.tools.is_empty() && table.agents.is_empty() && table.skills.is_empty());
    match (&table.instructions, &table.workflow) {
        (Some(_), Some(_)) => Err("has both `instructions` and `workflow`; keep one".into()),
        (Some(instructions), None) if instructions.trim().is_empty() => {
            Err("has empty `instructions`".into())
        }
        (Some(instructions), None) => {
            Ok(Some(AgentDefinition::declared(id.into(), instructions.clone(), input, output)))
        }
        (None, Some(_)) if uses_model || input.is_some() => {
            Err("only wraps its `workflow`, so it takes no `model`, `tools`, `agents`, `skills` or `input`"
                .into())
        }
        (None, Some(name)) => {
            let names = || workflows.iter().map(|workflow| workflow.name.as_str());
            let workflow = workflows.iter().find(|workflow| workflow.name == *name);
            let workflow = workflow.ok_or_else(|| {
                format!("wraps `{name}`, which is no registered workflow{}", hint(name, names()))
            })?;
            let output = output.unwrap_or_else(|| JsonType::of_schema(serde_json::json!({})));
            let agent = AgentDefinition::wrapping(id.into(), name.clone(), workflow.input.clone(), output);
            Ok(Some(AgentDefinition { description: workflow.description.clone(), ..agent }))
        }
        (None, None) if input.or(output).is_some() => {
            Err("has `input` or `output`, and so needs `instructions` or `workflow`".into())
        }
        (None, None) => Ok(None),
    }
}

fn find_tool(
    name: &str,
    offered: &[ToolDefinition],
    workflows: &[WorkflowDefinition],
) -> Result<ToolDefinition, String> {
    let of_workflows = workflows.iter().filter(|workflow| workflow.name == name).map(workflow_tool);
    let mut found = offered.iter().filter(|tool| tool.name == name).cloned().chain(of_workflows);
    let Some(tool) = found.next() else {
        let names = offered
            .iter()
            .map(|tool| tool.name.as_str())
            .chain(workflows.iter().map(|workflow| workflow.name.as_str()));
        return Err(format!(
            "lists `{name}`, which is no tool of [tools], of [mcp] or in Rust, and no workflow{}",
            hint(name, names)
        ));
    };
    // Several agents in Rust may share one tool.
    let terms = |tool: &ToolDefinition| (tool.description.clone(), tool.parameters.clone(), tool.approval);
    if found.any(|other| terms(&other) != terms(&tool)) {
        return Err(format!("lists `{name}`, and two different tools or workflows have that name"));
    }
    Ok(tool)
}
