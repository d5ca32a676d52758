//! What a request tells its model, in the same words for every API.

use super::*;

#[derive(PartialEq)]
pub(super) enum Told<'a> {
    User(&'a str),
    Assistant(&'a str),
    Thought(&'a Value),
    Call { id: &'a str, name: &'a str, arguments: String },
    Result { id: &'a str, content: String },
}

pub(super) fn history(api: Api, request: &Value) -> &[Value] {
    items(&request[if api == Api::Responses { "input" } else { "messages" }])
}

pub(super) fn read(api: Api, request: &Value) -> Vec<Told<'_>> {
    let mut told = Vec::new();
    for message in history(api, request) {
        told.extend(message.get("reasoning_content").map(Told::Thought));
        let words =
            |words| if message["role"] == "user" { Told::User(words) } else { Told::Assistant(words) };
        match (message["role"].as_str(), message["content"].as_str()) {
            (None, _) => told.extend(block(message)),
            (Some("system"), _) | (Some("assistant"), Some("")) => {}
            (Some("tool"), Some(content)) => {
                told.push(Told::Result { id: text(&message["tool_call_id"]), content: content.into() })
            }
            (_, Some(content)) => told.push(words(content)),
            (_, None) => told.extend(
                items(&message["content"])
                    .iter()
                    .filter_map(|part| part["text"].as_str().map(words).or(block(part))),
            ),
        }
        told.extend(items(&message["tool_calls"]).iter().map(|call| Told::Call {
            id: text(&call["id"]),
            name: text(&call["function"]["name"]),
            arguments: text(&call["function"]["arguments"]).into(),
        }));
    }
    told
}

fn block(block: &Value) -> Option<Told<'_>> {
    let field = |name| block[name].as_str().unwrap_or_default();
    Some(match field("type") {
        "reasoning" | "thinking" | "redacted_thinking" => Told::Thought(block),
        "function_call" => {
            Told::Call { id: field("call_id"), name: field("name"), arguments: field("arguments").into() }
        }
        "tool_use" => {
            Told::Call { id: field("id"), name: field("name"), arguments: block["input"].to_string() }
        }
        "function_call_output" => Told::Result { id: field("call_id"), content: field("output").into() },
        "tool_result" => {
            let mark = if block["is_error"] == true { "Error: " } else { "" };
            Told::Result { id: field("tool_use_id"), content: format!("{mark}{}", field("content")) }
        }
        _ => return None,
    })
}

impl Told<'_> {
    pub(super) fn line(&self) -> String {
        match self {
            Self::User(told) => format!("user: {}", deskbell_platform::testing::ScriptedModel::words(told)),
            Self::Assistant(words) => format!("assistant: {words}"),
            Self::Thought(sealed) => {
                let forms = [sealed, &sealed["thinking"], &sealed["summary"][0]["text"], &sealed["data"]];
                format!("thought: {}", forms.into_iter().find_map(Value::as_str).unwrap_or_default())
            }
            Self::Call { name, arguments, .. } => format!("call: {name}({arguments})"),
            Self::Result { content, .. } => format!("result: {content}"),
        }
    }
}
