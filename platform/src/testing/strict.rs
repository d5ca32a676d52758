//! The rules by which real Chat Completions servers refuse a request.

use std::collections::HashSet;

use serde_json::Value;

pub(super) fn check(request: &Value) -> Result<(), String> {
    require(request["model"].as_str().is_some_and(|model| !model.is_empty()), "`model` is required")?;
    require(
        request["stream_options"].is_null() || request["stream"] == true,
        "`stream_options` needs `stream`",
    )?;
    require(request["tool_choice"].is_null() || request["tools"].is_array(), "`tool_choice` needs `tools`")?;
    if let Some(tools) = request.get("tools") {
        for tool in filled_list(tools, "tools")? {
            check_function(tool)?;
            require(
                tool["function"]["parameters"]["type"] == "object",
                "a tool's parameters must be an object",
            )?;
        }
    }
    let (mut ids, mut unanswered) = (HashSet::new(), HashSet::new());
    for message in filled_list(&request["messages"], "messages")? {
        let is_part = |part: &Value| {
            ["text", "image_url", "file", "input_audio"]
                .iter()
                .any(|kind| part["type"] == *kind && !part[*kind].is_null())
        };
        let has_parts = message["role"] == "user"
            && message["content"].as_array().is_some_and(|parts| parts.iter().all(is_part));
        require(
            message["content"].is_string() || has_parts,
            "a message's `content` must be a string or, from a user, a list of parts",
        )?;
        if message["role"] == "tool" {
            require(
                unanswered.remove(&message["tool_call_id"]),
                "a tool message must answer a call just before it",
            )?;
            continue;
        }
        require(unanswered.is_empty(), "every tool call must be followed by its result")?;
        require(["system", "user", "assistant"].iter().any(|role| message["role"] == *role), "unknown role")?;
        let calls = message.get("tool_calls").map(|calls| filled_list(calls, "tool_calls")).transpose()?;
        for call in calls.into_iter().flatten() {
            check_function(call)?;
            let arguments = call["function"]["arguments"]
                .as_str()
                .and_then(|text| serde_json::from_str::<Value>(text).ok());
            require(
                arguments.is_some_and(|arguments| arguments.is_object()),
                "a call's arguments must be a JSON object",
            )?;
            let has_id = call["id"].as_str().is_some_and(|id| !id.is_empty());
            require(has_id && ids.insert(&call["id"]), "each call needs an id of its own")?;
            unanswered.insert(&call["id"]);
        }
    }
    require(unanswered.is_empty(), "every tool call must be followed by its result")
}

fn check_function(holder: &Value) -> Result<(), String> {
    let name = holder["function"]["name"].as_str().unwrap_or_default();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    require(holder["type"] == "function" && is_plain && (1..=64).contains(&name.len()), "invalid function")
}

fn filled_list<'a>(value: &'a Value, name: &str) -> Result<&'a Vec<Value>, String> {
    value
        .as_array()
        .filter(|list| !list.is_empty())
        .ok_or(format!("`{name}` must be a list that is not empty"))
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}
