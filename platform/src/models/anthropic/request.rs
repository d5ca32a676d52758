//! A prompt as the Messages API takes it.

use std::collections::BTreeSet;

use deskbell_sdk::{File, Role};
use serde_json::{Value, json};

use crate::models::attempt::Request;
use crate::models::json::without_nulls;
use crate::models::replay::{Replay, Replayed, base64, call_ids};
use crate::models::{PromptMessage, ToolSpec};

/// Later versions refuse `temperature` and `top_p`.
const VERSION: &str = "2023-06-01";
/// Thinking is bound to all that came before it. With this, a changed instruction drops it instead of failing the request.
const THINKING_BINDING: &str = "thinking-binding-controls-2026-08-01";
const MAX_TOKENS: u32 = 8192;
/// Its typed output refuses these. They are checked on our side all the same.
const UNSUPPORTED_KEYWORDS: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "format",
];

/// Users and the assistant take turns, and a user has both the first and the last.
#[derive(Default)]
struct Messages(Vec<(&'static str, Vec<Value>)>);

impl Messages {
    fn push(&mut self, role: &'static str, block: Value) {
        if block["type"] == "text" && block["text"].as_str().is_none_or(|text| text.trim().is_empty()) {
            return;
        }
        if self.0.is_empty() && role != "user" {
            self.push("user", text("(The conversation begins.)"));
        }
        match self.0.last_mut() {
            Some((last, blocks)) if *last == role => blocks.push(block),
            _ => self.0.push((role, vec![block])),
        }
    }

    /// An answer is a message of its own, also when it is replayed, since its thinking must come first.
    fn before_answer(&mut self) {
        if self.0.last().is_none_or(|(role, _)| *role != "user") {
            self.push("user", text("(Go on.)"));
        }
    }

    /// Calls in the history have been refused when the request had no tools.
    fn past_tools(&self) -> Vec<Value> {
        let calls = self.0.iter().flat_map(|(_, blocks)| blocks).filter(|block| block["type"] == "tool_use");
        let names: BTreeSet<_> = calls.filter_map(|call| call["name"].as_str()).collect();
        names.iter().map(|name| json!({ "name": name, "input_schema": { "type": "object" } })).collect()
    }

    fn finish(mut self) -> Vec<Value> {
        self.before_answer();
        self.0.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect()
    }
}

pub(in crate::models) fn request(request: &Request<'_>) -> reqwest::RequestBuilder {
    let Request { model, prompt, parameters, .. } = request;
    let (mut messages, mut replay, mut has_thinking) = (Messages::default(), Replay::default(), false);
    for message in &prompt.messages {
        match message {
            PromptMessage::Text(Role::User, words, files) => {
                let (words, files) = request.user_content(words, files);
                files
                    .into_iter()
                    .map(media)
                    .chain([text(&words)])
                    .for_each(|block| messages.push("user", block));
            }
            PromptMessage::Text(_, words, _) => messages.push("assistant", text(words)),
            PromptMessage::Answer(answer, results) => {
                let parts = replay.answer(request, answer);
                let ids = call_ids(&parts);
                messages.before_answer();
                has_thinking |= parts.iter().any(|part| matches!(part, Replayed::Opaque(_)));
                parts.into_iter().for_each(|part| messages.push("assistant", block(part)));
                for (id, result) in ids.into_iter().zip(results.iter()) {
                    let content =
                        if result.content.trim().is_empty() { "(nothing)" } else { &result.content };
                    let block = json!({
                        "type": "tool_result", "tool_use_id": id, "content": content, "is_error": result.is_error,
                    });
                    messages.push("user", block);
                }
            }
        }
    }
    let tool = |tool: &ToolSpec<'_>| {
        json!({
            "name": tool.name, "description": tool.description, "input_schema": tool.parameters,
        })
    };
    let tools: Vec<_> =
        if prompt.tools.is_empty() { messages.past_tools() } else { prompt.tools.iter().map(tool).collect() };
    let forbids_calls = request.forbids_calls() || (prompt.tools.is_empty() && !tools.is_empty());
    let format = request
        .output_schema()
        .map(|schema| json!({ "type": "json_schema", "schema": closed(schema.clone()) }));
    let output = without_nulls(json!({ "effort": parameters.reasoning_effort, "format": format }));
    let binding = has_thinking.then(|| json!({ "prefix_mismatch_behavior": "drop_block" }));
    let thinking = (has_thinking || parameters.reasoning_effort.is_some())
        .then(|| without_nulls(json!({ "type": "adaptive", "block_binding": binding })));
    let body = without_nulls(json!({
        "model": model.name,
        "system": prompt.instructions.filter(|instructions| !instructions.trim().is_empty()),
        "tools": Some(tools).filter(|tools| !tools.is_empty()),
        "messages": messages.finish(),
        "tool_choice": forbids_calls.then(|| json!({ "type": "none" })),
        "max_tokens": parameters.max_tokens.unwrap_or(MAX_TOKENS),
        "temperature": parameters.temperature,
        "top_p": parameters.top_p,
        "thinking": thinking,
        "output_config": Some(output).filter(|output| *output != json!({})),
        "cache_control": { "type": "ephemeral" },
        "stream": true,
    }));
    let provider = &model.provider;
    let mut http =
        provider.http.post(format!("{}/messages", provider.base_url)).header("anthropic-version", VERSION);
    if let Some(key) = &provider.api_key {
        http = http.header("x-api-key", key.expose());
    }
    if has_thinking { http.header("anthropic-beta", THINKING_BINDING) } else { http }.json(&body)
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn media(file: &File) -> Value {
    let kind = if file.media_type() == "application/pdf" { "document" } else { "image" };
    json!({
        "type": kind,
        "source": { "type": "base64", "media_type": file.media_type(), "data": base64(file) },
    })
}

fn block(part: Replayed<'_>) -> Value {
    match part {
        Replayed::Opaque(thinking) => serde_json::from_str(thinking).unwrap_or_default(),
        Replayed::Text(words, _) => text(words),
        Replayed::Call(call) => {
            let input: Value = serde_json::from_str(call.arguments).unwrap_or(json!({}));
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input })
        }
    }
}

/// The schema as typed output takes it: no object allows more than its properties.
fn closed(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };
    keywords.retain(|keyword, _| !UNSUPPORTED_KEYWORDS.contains(&keyword.as_str()));
    if keywords.contains_key("properties") {
        keywords.insert("additionalProperties".into(), false.into());
    }
    if let Some(variants) = keywords.shift_remove("oneOf") {
        keywords.insert("anyOf".into(), variants);
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "$defs", Value::Object(named)) => {
                named.values_mut().for_each(|schema| *schema = closed(schema.take()))
            }
            ("anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| *schema = closed(schema.take()))
            }
            ("items", schema) => *schema = closed(schema.take()),
            _ => {}
        }
    }
    schema
}
