//! A prompt as Chat Completions takes it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use deskbell_sdk::{File, Role};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::models::attempt::Request;
use crate::models::json::without_nulls;
use crate::models::presets::GEMINI;
use crate::models::replay::{Replay, Replayed, base64, call_ids, data_url};
use crate::models::{Answer, CallResult, PromptMessage, ToolSpec};

/// Gemini refuses a call that has no signature, unless it is marked as another model's.
const NOT_GEMINIS: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<&'a ToolSpec<'a>>>,
    #[serde(flatten)]
    options: Value,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System { content: &'a str },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: String, content: Cow<'a, str> },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    /// Empty rather than null, which Workers AI refuses.
    content: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a RawValue>,
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, &'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<T> {
    function: T,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: String,
    function: Called<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Called<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(in crate::models) fn request(request: &Request<'_>) -> reqwest::RequestBuilder {
    let Request { model, prompt, parameters, .. } = request;
    let (mut messages, mut replay) =
        (Vec::from_iter(prompt.instructions.map(|content| Message::System { content })), Replay::default());
    for message in &prompt.messages {
        match message {
            PromptMessage::Text(Role::User, text, files) => {
                let content = match request.user_content(text, files) {
                    (text, files) if files.is_empty() => Content::Text(text),
                    (text, files) => Content::Parts(
                        [json!({ "type": "text", "text": text })]
                            .into_iter()
                            .chain(files.into_iter().map(part))
                            .collect(),
                    ),
                };
                messages.push(Message::User { content });
            }
            PromptMessage::Text(_, content, _) if content.trim().is_empty() => {}
            PromptMessage::Text(_, content, _) => {
                messages.push(Message::Assistant(Assistant { content, ..Assistant::default() }))
            }
            PromptMessage::Answer(answer, results) => {
                messages.extend(answered(request, &mut replay, answer, results))
            }
        }
    }
    for message in messages.iter_mut().filter(|_| request.pads_reasoning) {
        if let Message::Assistant(assistant) = message {
            assistant.reasoning.entry("reasoning_content").or_insert(" ");
        }
    }
    let format = request.output_schema().map(
        |schema| json!({ "type": "json_schema", "json_schema": { "name": "output", "schema": schema } }),
    );
    let options = without_nulls(json!({
        "tool_choice": request.forbids_calls().then_some("none"),
        "response_format": format,
        model.provider.max_tokens_field: parameters.max_tokens,
        "temperature": parameters.temperature,
        "top_p": parameters.top_p,
        "frequency_penalty": parameters.frequency_penalty,
        "presence_penalty": parameters.presence_penalty,
        "reasoning_effort": parameters.reasoning_effort,
        "stream": true,
        "stream_options": { "include_usage": true },
    }));
    let tools = prompt.tools.iter().map(|function| Function { function }).collect();
    model.provider.post(&format!("{}/chat/completions", model.provider.base_url)).json(&Body {
        model: &model.name,
        messages,
        tools,
        options,
    })
}

fn part(file: &File) -> Value {
    match file.media_type() {
        "application/pdf" => {
            json!({ "type": "file", "file": { "filename": file.name(), "file_data": data_url(file) } })
        }
        "audio/wav" => {
            json!({ "type": "input_audio", "input_audio": { "data": base64(file), "format": "wav" } })
        }
        "audio/mpeg" => {
            json!({ "type": "input_audio", "input_audio": { "data": base64(file), "format": "mp3" } })
        }
        _ => json!({ "type": "image_url", "image_url": { "url": data_url(file) } }),
    }
}

fn answered<'a>(
    request: &Request<'_>,
    replay: &mut Replay,
    answer: &'a Answer,
    results: &'a [CallResult],
) -> impl Iterator<Item = Message<'a>> + use<'a> {
    let parts = replay.answer(request, answer);
    let results = call_ids(&parts)
        .into_iter()
        .zip(results)
        .map(|(tool_call_id, result)| Message::Tool { tool_call_id, content: result.text() });
    let reasoning = answer
        .reasoning
        .iter()
        .filter(|_| request.is_own(answer))
        .map(|(name, text)| (name.as_str(), text.as_str()));
    let mut assistant =
        Assistant { content: &answer.text, reasoning: reasoning.collect(), ..Assistant::default() };
    let is_gemini =
        request.model.provider.name == GEMINI || request.model.provider.base_url.ends_with("/v1beta/openai");
    for part in parts {
        match part {
            Replayed::Opaque(details) => assistant.reasoning_details = serde_json::from_str(details).ok(),
            Replayed::Text(..) => {}
            Replayed::Call(call) => {
                let extra =
                    call.extra.or((is_gemini && assistant.tool_calls.is_empty()).then_some(NOT_GEMINIS));
                let (function, extra_content) = (
                    Called { name: call.name, arguments: call.arguments },
                    extra.and_then(|extra| serde_json::from_str(extra).ok()),
                );
                assistant.tool_calls.push(ToolCall { id: call.id, function, extra_content });
            }
        }
    }
    [Message::Assistant(assistant)].into_iter().chain(results)
}
