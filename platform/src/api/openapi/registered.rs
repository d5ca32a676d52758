//! A route of its own for each typed agent and each workflow, with the author's schemas.

use axum::http::Method;
use serde_json::{Value, json};

use super::operation::{JSON, id};
use crate::runtime::Runtime;

const CALLS: &str = "/v1/agents/{agent}/calls";
const RUNS: &str = "/v1/workflows/{workflow}/runs";

pub(super) fn add(document: &mut Value, Runtime { registry, .. }: &Runtime) {
    for (id, agent) in &registry.agents {
        let agent = &agent.definition;
        if agent.input.is_none() && agent.output.is_none() {
            continue;
        }
        let [input, output] = [("input", &agent.input), ("output", &agent.output)].map(|(part, of_type)| {
            let schema =
                of_type.as_ref().map_or(json!({ "type": "string" }), |of_type| of_type.schema.clone());
            component(document, &format!("agent.{id}.{part}"), schema)
        });
        let operation = copy(document, CALLS, id, agent.description.as_deref(), input);
        operation["summary"] = format!("Call {id}").into();
        if agent.input.as_ref().is_none_or(|input| (input.check)("null", "").is_err()) {
            require_input(operation);
        }
        let answer = &mut operation["responses"]["200"]["content"][JSON]["schema"];
        *answer = json!({ "allOf": [answer, { "properties": { "output": output } }] });
    }
    for (id, workflow) in &registry.workflows {
        let input = component(document, &format!("workflow.{id}.input"), workflow.input.schema.clone());
        let operation = copy(document, RUNS, id, workflow.description.as_deref(), input);
        operation["summary"] = format!("Start a run of {id}").into();
        if (workflow.input.check)("null", "").is_err() {
            require_input(operation);
        }
    }
}

/// An input that is left out counts as `null`.
fn require_input(operation: &mut Value) {
    operation["requestBody"]["content"][JSON]["schema"]["required"] = json!(["input"]);
}

/// The operation of `pattern`, at the path that has `name` for its one parameter.
fn copy<'a>(
    document: &'a mut Value,
    pattern: &str,
    name: &str,
    description: Option<&str>,
    input: Value,
) -> &'a mut Value {
    let parts = pattern.split('/').map(|part| if part.starts_with('{') { name } else { part });
    let (path, mut operation) =
        (parts.collect::<Vec<_>>().join("/"), document["paths"][pattern]["post"].clone());
    // The dots keep an agent that is named `agent` from the pattern's own id.
    operation["operationId"] = format!("{}.{name}", id(&Method::POST, pattern)).into();
    if let Some(parameters) = operation["parameters"].as_array_mut() {
        parameters.retain(|parameter| parameter["in"] != "path");
    }
    if let Some((description, credential)) = description.zip(operation["description"].as_str()) {
        operation["description"] = format!("{description}\n\n{credential}").into();
    }
    operation["requestBody"]["content"][JSON]["schema"]["properties"]["input"] = input;
    let place = &mut document["paths"][path]["post"];
    *place = operation;
    place
}

/// Gives a reference to it.
fn component(document: &mut Value, name: &str, mut schema: Value) -> Value {
    let address = format!("#/components/schemas/{name}");
    move_references(&mut schema, &address);
    document["components"]["schemas"][name] = schema;
    json!({ "$ref": address })
}

/// A recursive schema refers to itself as `#`, which here would be the whole document.
fn move_references(schema: &mut Value, address: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| move_references(item, address)),
        Value::Object(members) => {
            for (key, value) in members {
                match value.as_str().and_then(|reference| reference.strip_prefix('#')) {
                    Some(rest) if key == "$ref" => *value = format!("{address}{rest}").into(),
                    _ => move_references(value, address),
                }
            }
        }
        _ => {}
    }
}
