//! A prompt as Chat Completions takes it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use deskbell_sdk::Role;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::models::{Call, Model, Prompt, PromptMessage, Round, ToolSpec};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<&'a ToolSpec<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    stream: bool,
    stream_options: StreamOptions,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        /// Empty rather than null, which Workers AI refuses.
        content: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
        #[serde(flatten)]
        reasoning: BTreeMap<&'a str, &'a str>,
    },
    Tool {
        tool_call_id: String,
        content: Cow<'a, str>,
    },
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

pub(super) fn body<'a>(model: &'a Model, prompt: &'a Prompt<'a>) -> Body<'a> {
    let mut messages = Vec::from_iter(prompt.instructions.map(|content| Message::System { content }));
    let mut used_ids = HashSet::new();
    for message in &prompt.messages {
        match message {
            PromptMessage::Text(Role::User, content) => messages.push(Message::User { content }),
            PromptMessage::Text(_, content) => {
                messages.push(Message::Assistant {
                    content,
                    tool_calls: Vec::new(),
                    reasoning: BTreeMap::new(),
                });
            }
            PromptMessage::Round(round) => push_round(&mut messages, round, model, &mut used_ids),
        }
    }
    Body {
        model: &model.name,
        messages,
        tools: prompt.tools.iter().map(|function| Function { function }).collect(),
        tool_choice: (!prompt.may_call && !prompt.tools.is_empty()).then_some("none"),
        max_tokens: model.provider.max_tokens,
        stream: true,
        stream_options: StreamOptions { include_usage: true },
    }
}

/// Whatever the model once wrote, this sends only what a strict provider takes: one bad call in the
/// history would fail every later turn.
fn push_round<'a>(
    messages: &mut Vec<Message<'a>>,
    round: &'a Round,
    model: &Model,
    used_ids: &mut HashSet<String>,
) {
    let Round { answer, results } = round;
    let is_own = answer.model == model.id;
    let tool_calls: Vec<_> = (answer.calls.iter())
        .map(|call| ToolCall {
            id: unused_id(call, is_own, used_ids),
            function: Called {
                name: if is_plain(&call.name, 64) { &call.name } else { "unknown" },
                arguments: call.object_arguments().unwrap_or("{}"),
            },
            extra_content: call
                .extra
                .as_deref()
                .filter(|_| is_own)
                .and_then(|extra| serde_json::from_str(extra).ok()),
        })
        .collect();
    let results: Vec<_> = (tool_calls.iter().zip(results))
        .map(|(call, result)| Message::Tool {
            tool_call_id: call.id.clone(),
            content: if result.is_error {
                format!("Error: {}", result.content).into()
            } else {
                (&result.content).into()
            },
        })
        .collect();
    let reasoning =
        answer.reasoning.iter().filter(|_| is_own).map(|(name, text)| (name.as_str(), text.as_str()));
    messages.push(Message::Assistant { content: &answer.text, tool_calls, reasoning: reasoning.collect() });
    messages.extend(results);
}

/// The provider's id if it will do, or else one that depends only on the calls before it, so that the
/// prompt's prefix stays the same from turn to turn.
fn unused_id(call: &Call, is_own: bool, used_ids: &mut HashSet<String>) -> String {
    let will_do = if is_own { !call.id.is_empty() } else { is_plain(&call.id, 40) };
    let mut id = if will_do { call.id.clone() } else { format!("call_{}", used_ids.len()) };
    let mut number = used_ids.len();
    while !used_ids.insert(id.clone()) {
        number += 1;
        id = format!("call_{number}");
    }
    id
}

fn is_plain(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
