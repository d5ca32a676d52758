//! Offering children, workflows, skills and the tools of blocks to a model, as tools like any other.

use std::time::Duration;

use deskbell_sdk::Result;
use deskbell_sdk::internal::{
    AgentDefinition, AgentRequest, StartRequest, Target, ToolDefinition, WorkflowDefinition,
};
use serde_json::{Value, json};

use super::context::BUILT_IN;
use super::declared::place;
use super::names::check_id;
use crate::config::{Config, hint};
use crate::tools::{SKILL_TOOLS, skill_tools, untyped_tool};

/// So that a child's own deadline comes before its tool's.
const GRACE: Duration = Duration::from_secs(5);

pub(super) fn complete(agents: &mut [AgentDefinition], config: &Config) -> Result<(), String> {
    let added: Result<Vec<_>, _> = agents
        .iter()
        .map(|agent| {
            added_tools(agent, agents, config.limits.call_time)
                .map_err(|cause| format!("{}: {cause}", place(config, &agent.id)))
        })
        .collect();
    agents.iter_mut().zip(added?).for_each(|(agent, tools)| agent.tools.extend(tools));
    Ok(())
}

fn added_tools(
    agent: &AgentDefinition,
    agents: &[AgentDefinition],
    call_time: Duration,
) -> Result<Vec<ToolDefinition>, String> {
    if let Some(name) = agent.without_tools.iter().find(|name| !SKILL_TOOLS.contains(&name.as_str())) {
        return Err(format!("`{name}` is no built-in tool; those are: {}", SKILL_TOOLS.join(", ")));
    }
    let mut tools = skill_tools(&agent.skills)?;
    tools.retain(|tool| !agent.without_tools.contains(&tool.name));
    check_blocks(agent)?;
    tools.extend(agent.blocks.iter().flat_map(|block| block.tools.clone()));
    for id in &agent.agents {
        let unknown = || {
            format!("its child `{id}` is no agent{}", hint(id, agents.iter().map(|agent| agent.id.as_str())))
        };
        let child = agents.iter().find(|other| other.id == *id).ok_or_else(unknown)?;
        if child.is_staff_only && !agent.is_staff_only {
            return Err(format!("its child `{id}` is for staff only, and it is not"));
        }
        tools.push(ToolDefinition { timeout: Some(call_time + GRACE), ..child_tool(child) });
    }
    Ok(tools)
}

fn check_blocks(agent: &AgentDefinition) -> Result<(), String> {
    if let Some(name) = agent.without_blocks.iter().find(|name| !BUILT_IN.contains(&name.as_str())) {
        return Err(format!("`{name}` is no built-in block; those are: {}", BUILT_IN.join(", ")));
    }
    let mut taken: Vec<_> = BUILT_IN.into_iter().chain(["input", "summary"]).collect();
    for block in &agent.blocks {
        check_id("a block", &block.name)?;
        if taken.contains(&block.name.as_str()) {
            return Err(format!("it has a block called `{}` already", block.name));
        }
        taken.push(&block.name);
    }
    Ok(())
}

fn child_tool(child: &AgentDefinition) -> ToolDefinition {
    let task = json!({ "type": "string", "description": "All that it needs to know: it sees nothing of this conversation." });
    let arguments = child
        .input
        .as_ref()
        .map_or_else(|| Arguments::of(&task, "task"), |input| Arguments::of(&input.schema, "input"));
    let (agent, description) = (
        child.id.clone(),
        child.description.clone().unwrap_or_else(|| format!("Hand a task to the agent `{}`.", child.id)),
    );
    untyped_tool(&child.id, &description, arguments.schema, async move |call, given| {
        let output = call
            .call_agent(AgentRequest {
                agent,
                target: Target::Call,
                data: unwrap(given, arguments.wrapper)?,
                waits: true,
            })
            .await?;
        Ok(serde_json::from_str(&output).unwrap_or(output))
    })
}

pub(super) fn workflow_tool(workflow: &WorkflowDefinition) -> ToolDefinition {
    let (name, arguments) = (workflow.name.clone(), Arguments::of(&workflow.input.schema, "input"));
    let description = workflow.description.clone().unwrap_or_else(|| format!("Start the workflow `{name}`."));
    untyped_tool(&workflow.name, &description, arguments.schema, async move |call, given| {
        let id = call
            .start_unnamed(StartRequest {
                workflow: name,
                input: unwrap(given, arguments.wrapper)?,
                key: None,
            })
            .await?;
        Ok(format!("Started ({id}). What it has to say, it tells the user itself."))
    })
}

/// A tool takes only an object, so any other input is its one field.
struct Arguments {
    schema: Value,
    wrapper: Option<&'static str>,
}

impl Arguments {
    fn of(input: &Value, field: &'static str) -> Self {
        let mut inner = input.clone();
        move_root(&mut inner, &format!("#/properties/{field}"));
        let definitions = inner.as_object_mut().and_then(|keywords| keywords.shift_remove("$defs"));
        let schema = match input["type"].as_str() {
            Some("object") => return Self { schema: input.clone(), wrapper: None },
            Some("null") => json!({ "type": "object" }),
            _ => json!({ "type": "object", "properties": { field: inner }, "required": [field] }),
        };
        let schema = definitions.into_iter().fold(schema, |mut schema, definitions| {
            schema["$defs"] = definitions;
            schema
        });
        Self { schema, wrapper: Some(field) }
    }
}

/// A recursive type refers to the schema's root, where the wrapper is about to be.
fn move_root(schema: &mut Value, place: &str) {
    if let Some(reference) = schema.get_mut("$ref").filter(|reference| **reference == "#") {
        *reference = place.into();
    }
    match schema {
        Value::Object(keywords) => keywords.values_mut().for_each(|inner| move_root(inner, place)),
        Value::Array(items) => items.iter_mut().for_each(|inner| move_root(inner, place)),
        _ => {}
    }
}

fn unwrap(arguments: String, wrapper: Option<&str>) -> Result<String> {
    Ok(match wrapper {
        Some(field) => serde_json::from_str::<Value>(&arguments)?[field].to_string(),
        None => arguments,
    })
}
