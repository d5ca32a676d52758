//! What the real providers refuse, whatever they have answered before.

use std::collections::HashSet;

use axum::http::HeaderMap;
use deskbell_platform::testing::ScriptedModel;

use super::told::{self, Told};
use super::*;

type Verdict = std::result::Result<(), String>;

pub(super) fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

pub(super) fn check(api: Api, headers: &HeaderMap, request: &Value) -> Verdict {
    require(request.get("tools").is_none_or(|tools| !items(tools).is_empty()), "`tools` is empty")?;
    require(request["tool_choice"].is_null() || request["tools"].is_array(), "`tool_choice` needs `tools`")?;
    require(!told::history(api, request).is_empty(), "there are no messages")?;
    match api {
        Api::Chat => ScriptedModel::check(request),
        Api::Responses => responses(request),
        Api::Messages => messages(headers, request),
    }?;
    calls(&told::read(api, request))
}

fn has_only(object: &Value, names: &str) -> Verdict {
    object.as_object().into_iter().flatten().try_for_each(|(name, value)| {
        require(
            names.split(' ').any(|known| known == name) && !value.is_null(),
            &format!("`{name}` is not allowed"),
        )
    })
}

fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn calls(told: &[Told<'_>]) -> Verdict {
    let (mut ids, mut open) = (HashSet::new(), HashSet::new());
    for part in told {
        match part {
            Told::Call { id, name, arguments } => {
                require(is_plain(name), "a tool's name is invalid")?;
                require(
                    (1..=64).contains(&id.len()) && ids.insert(id),
                    "each call needs a short id of its own",
                )?;
                require(
                    serde_json::from_str::<Value>(arguments).is_ok_and(|json| json.is_object()),
                    "arguments must be an object",
                )?;
                open.insert(id);
            }
            Told::Result { id, .. } => require(open.remove(id), "a result has no call")?,
            Told::User(_) => require(open.is_empty(), "a call has no result")?,
            _ => {}
        }
    }
    require(open.is_empty(), "a call has no result")
}

fn responses(request: &Value) -> Verdict {
    has_only(
        request,
        "model instructions input tools tool_choice text max_output_tokens temperature top_p reasoning include store stream",
    )?;
    require(request["store"] == false, "this account may store nothing")?;
    for tool in items(&request["tools"]) {
        has_only(tool, "type name description parameters strict")?;
        require(tool["name"].is_string() && tool["strict"].is_boolean(), "a tool needs `name` and `strict`")?;
    }
    let input = items(&request["input"]);
    for (index, item) in input.iter().enumerate() {
        match text(&item["type"]) {
            "message" => {
                has_only(item, "type role content phase")?;
                let kind = if item["role"] == "user" { "input_" } else { "output_" };
                require(
                    items(&item["content"]).iter().all(|part| text(&part["type"]).starts_with(kind)),
                    "a part does not suit its role",
                )?;
            }
            "reasoning" => {
                require(
                    item["encrypted_content"].is_string() && item["summary"].is_array(),
                    "the item was not found",
                )?;
                let leads_on =
                    |next: &Value| next["role"] != "user" && next["type"] != "function_call_output";
                require(input.get(index + 1).is_some_and(leads_on), "reasoning lacks its following item")?;
            }
            "function_call" => has_only(item, "type call_id name arguments")?,
            "function_call_output" => has_only(item, "type call_id output")?,
            other => return Err(format!("`{other}` is no item")),
        }
    }
    Ok(())
}

fn messages(headers: &HeaderMap, request: &Value) -> Verdict {
    has_only(
        request,
        "model system messages tools tool_choice max_tokens temperature top_p thinking output_config cache_control stream",
    )?;
    require(request["max_tokens"].is_u64(), "`max_tokens` is required")?;
    let version = headers.get("anthropic-version").ok_or("`anthropic-version` is required")?;
    require(version == "2023-06-01" || request["temperature"].is_null(), "`temperature` is gone")?;
    let has_beta =
        headers.get("anthropic-beta").is_some_and(|beta| beta == "thinking-binding-controls-2026-08-01");
    require(request["thinking"]["block_binding"].is_null() || has_beta, "`block_binding` is not allowed")?;
    items(&request["tools"]).iter().try_for_each(|tool| has_only(tool, "name description input_schema"))?;
    let schema = &request["output_config"]["format"]["schema"];
    let is_closed = schema["additionalProperties"] == false && !schema.to_string().contains("\"minimum\"");
    require(schema.is_null() || is_closed, "the output's form is not supported")?;

    let messages = items(&request["messages"]);
    require(messages.len() % 2 == 1, "the last message must be the user's")?;
    for (message, role) in messages.iter().zip(["user", "assistant"].into_iter().cycle()) {
        let blocks = items(&message["content"]);
        require(message["role"] == role && !blocks.is_empty(), "roles must take turns, and say something")?;
        require(blocks.is_sorted_by_key(|block| block["type"] != "tool_result"), "results must come first")?;
        let is_thought = |block: &Value| text(&block["type"]).ends_with("thinking");
        require(is_thought(&blocks[0]) || !blocks.iter().any(is_thought), "a thought must come first")?;
        for block in blocks {
            match text(&block["type"]) {
                "text" => require(!text(&block["text"]).trim().is_empty(), "a text is empty"),
                "tool_use" => require(
                    is_plain(text(&block["id"])) && request["tools"].is_array(),
                    "a call needs a plain id, and `tools`",
                ),
                "tool_result" => require(block["content"] != "", "a result is empty"),
                "thinking" | "redacted_thinking" | "image" | "document" => Ok(()),
                other => Err(format!("`{other}` is no block")),
            }?;
        }
    }
    Ok(())
}
