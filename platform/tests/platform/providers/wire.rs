//! An answer as each API streams it.

use super::*;
use crate::support::answers::{DONE, delta};

#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Thought(&'a str),
    Text(&'a str),
    /// Its id, its tool and its arguments.
    Call(&'a str, &'a str, &'a str),
}

/// What the provider wants back for a thought.
pub(super) fn sealed(api: Api, thought: &str) -> Value {
    let seal = format!("{thought}/+sealed==");
    match api {
        Api::Chat => json!(thought),
        Api::Responses => {
            let summary = json!([{ "type": "summary_text", "text": thought }]);
            json!({
                "type": "reasoning", "id": format!("rs_{}", hex::encode(thought)), "summary": summary,
                "encrypted_content": seal,
            })
        }
        Api::Messages => json!({ "type": "thinking", "thinking": thought, "signature": seal }),
    }
}

pub(super) fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", text(&data["type"]))
}

/// Each answer reports 130 tokens in, 100 of them from the cache, and 20 out.
pub(super) fn events(api: Api, parts: &[Part<'_>], is_cut_off: bool) -> Vec<String> {
    match api {
        Api::Chat => chat(parts, is_cut_off),
        Api::Responses => responses(parts, is_cut_off).into_iter().map(event).collect(),
        Api::Messages => messages(parts, is_cut_off).into_iter().map(event).collect(),
    }
}

/// A whole answer, without the events that end it.
pub(super) fn unfinished(api: Api, parts: &[Part<'_>]) -> String {
    let events = events(api, parts, false);
    events[..events.len() - [3, 1, 2][api as usize]].concat()
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn chat(parts: &[Part<'_>], is_cut_off: bool) -> Vec<String> {
    let (mut deltas, mut calls) = (vec![json!({ "role": "assistant", "content": null })], 0);
    for part in parts {
        match *part {
            Thought(thought) => {
                deltas.extend(halves(thought).map(|half| json!({ "reasoning_content": half })))
            }
            Text(words) => deltas.extend(halves(words).map(|half| json!({ "content": half }))),
            Call(id, name, arguments) => {
                let function = json!({ "name": name, "arguments": "" });
                deltas.push(json!({
                    "tool_calls": [{ "index": calls, "id": id, "type": "function", "function": function }],
                }));
                deltas.extend(halves(arguments).map(
                    |half| json!({ "tool_calls": [{ "index": calls, "function": { "arguments": half } }] }),
                ));
                calls += 1;
            }
        }
    }
    let reason = match calls {
        _ if is_cut_off => "length",
        0 => "stop",
        _ => "tool_calls",
    };
    let usage = json!({
        "prompt_tokens": 130, "completion_tokens": 20, "prompt_tokens_details": { "cached_tokens": 100 },
    });
    let end = [
        json!({ "choices": [{ "delta": {}, "finish_reason": reason }] }),
        json!({ "choices": [], "usage": usage }),
    ];
    deltas
        .into_iter()
        .map(delta)
        .chain(end.map(|chunk| format!("data: {chunk}\n\n")))
        .chain([DONE.into()])
        .collect()
}

fn responses(parts: &[Part<'_>], is_cut_off: bool) -> Vec<Value> {
    let mut events =
        vec![json!({ "type": "response.created", "response": { "status": "in_progress", "error": null } })];
    let mut output = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let id = format!("item_{index}");
        let (item, growing, stream, whole) = match *part {
            Thought(thought) => {
                (sealed(Api::Responses, thought), "encrypted_content", "reasoning_summary_text", thought)
            }
            Text(words) => {
                let content = json!([{ "type": "output_text", "text": words, "annotations": [] }]);
                (
                    json!({ "type": "message", "id": id, "role": "assistant", "content": content }),
                    "content",
                    "output_text",
                    words,
                )
            }
            Call(call_id, name, arguments) => {
                let item = json!({
                    "type": "function_call", "id": id, "call_id": call_id, "name": name,
                    "arguments": arguments,
                });
                (item, "arguments", "function_call_arguments", arguments)
            }
        };
        let mut early = item.clone();
        early[growing] = match part {
            Thought(_) => json!("partial"),
            Text(_) => json!([]),
            Call(..) => json!(""),
        };
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": early }));
        events.extend(halves(whole).map(|half| {
            json!({
                "type": format!("response.{stream}.delta"), "item_id": item["id"], "output_index": index,
                "delta": half,
            })
        }));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
        output.push(item);
    }
    let (status, details) = if is_cut_off {
        ("incomplete", json!({ "reason": "max_output_tokens" }))
    } else {
        ("completed", Value::Null)
    };
    let usage =
        json!({ "input_tokens": 130, "output_tokens": 20, "input_tokens_details": { "cached_tokens": 100 } });
    let response = json!({
        "status": status, "incomplete_details": details, "error": null, "output": output, "usage": usage,
    });
    events.push(json!({ "type": format!("response.{status}"), "response": response }));
    events
}

fn messages(parts: &[Part<'_>], is_cut_off: bool) -> Vec<Value> {
    let usage = json!({
        "input_tokens": 25, "cache_creation_input_tokens": 5, "cache_read_input_tokens": 100,
        "output_tokens": 1,
    });
    let mut events = vec![
        json!({ "type": "message_start", "message": { "content": [], "usage": usage } }),
        json!({ "type": "ping" }),
    ];
    let mut reason = "end_turn";
    for (index, part) in parts.iter().enumerate() {
        let (block, kind, field, whole) = match *part {
            Thought(thought) => (
                json!({ "type": "thinking", "thinking": "", "signature": "" }),
                "thinking_delta",
                "thinking",
                thought,
            ),
            Text(words) => (json!({ "type": "text", "text": "" }), "text_delta", "text", words),
            Call(id, name, arguments) => {
                reason = "tool_use";
                (
                    json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                    "input_json_delta",
                    "partial_json",
                    arguments,
                )
            }
        };
        let mut deltas = Vec::from(halves(whole).map(|half| json!({ "type": kind, field: half })));
        if let Thought(thought) = part {
            deltas.push(json!({
                "type": "signature_delta", "signature": sealed(Api::Messages, thought)["signature"],
            }));
        }
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas
                .iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usage = json!({ "input_tokens": null, "cache_read_input_tokens": 100, "output_tokens": 20 });
    let reason = if is_cut_off { "max_tokens" } else { reason };
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }));
    events.push(json!({ "type": "message_stop" }));
    events
}
