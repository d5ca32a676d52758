//! OpenAI's Responses API, with nothing stored at the provider.

use std::collections::HashMap;

use deskbell_sdk::{File, Role};
use serde_json::{Value, json};

use super::attempt::{Progress, Reader, Request};
use super::json::{parse, text_of, update_count, without_nulls};
use super::replay::{Replay, Replayed, call_ids, data_url};
use super::stop::note_stop;
use super::{Answer, Call, ModelError, Piece, PromptMessage};

pub(super) fn request(request: &Request<'_>) -> reqwest::RequestBuilder {
    let Request { model, prompt, parameters, .. } = request;
    let (mut input, mut replay) = (Vec::new(), Replay::default());
    for message in &prompt.messages {
        match message {
            PromptMessage::Text(Role::User, text, files) => {
                let (text, files) = request.user_content(text, files);
                let content: Vec<_> = [json!({ "type": "input_text", "text": text })]
                    .into_iter()
                    .chain(files.into_iter().map(part))
                    .collect();
                input.push(json!({ "type": "message", "role": "user", "content": content }));
            }
            PromptMessage::Text(_, text, _) if text.trim().is_empty() => {}
            PromptMessage::Text(_, text, _) => input.push(item(Replayed::Text(text, None))),
            PromptMessage::Answer(answer, results) => {
                let parts = replay.answer(request, answer);
                let outputs = call_ids(&parts).into_iter().zip(results.iter());
                input.extend(parts.into_iter().map(item));
                input.extend(outputs.map(|(id, result)| {
                    json!({
                        "type": "function_call_output", "call_id": id, "output": result.text(),
                    })
                }));
            }
        }
    }
    let tools: Vec<_> = (prompt.tools.iter())
        .map(|tool| {
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": false,
            })
        })
        .collect();
    let format = request.output_schema().map(|schema| {
        json!({
            "format": { "type": "json_schema", "name": "output", "schema": schema, "strict": false },
        })
    });
    let body = without_nulls(json!({
        "model": model.name,
        "instructions": prompt.instructions,
        "tools": Some(tools).filter(|tools| !tools.is_empty()),
        "input": input,
        "tool_choice": request.forbids_calls().then_some("none"),
        "text": format,
        "max_output_tokens": parameters.max_tokens,
        "temperature": parameters.temperature,
        "top_p": parameters.top_p,
        "reasoning": parameters.reasoning_effort.as_ref().map(|effort| json!({ "effort": effort })),
        "include": request.asks_for_encrypted_reasoning().then_some(["reasoning.encrypted_content"]),
        "store": false,
        "stream": true,
    }));
    model.provider.post(&format!("{}/responses", model.provider.base_url)).json(&body)
}

fn part(file: &File) -> Value {
    match file.media_type() {
        "application/pdf" => {
            json!({ "type": "input_file", "filename": file.name(), "file_data": data_url(file) })
        }
        _ => json!({ "type": "input_image", "image_url": data_url(file) }),
    }
}

fn item(part: Replayed<'_>) -> Value {
    match part {
        Replayed::Opaque(reasoning) => serde_json::from_str(reasoning).unwrap_or_default(),
        Replayed::Text(text, phase) => without_nulls(json!({
            "type": "message", "role": "assistant",
            "content": [{ "type": "output_text", "text": text }], "phase": phase,
        })),
        Replayed::Call(call) => {
            json!({
                "type": "function_call", "call_id": call.id, "name": call.name,
                "arguments": call.arguments,
            })
        }
    }
}

/// Text is taken as it comes. All else is taken from the event that ends its item, since earlier copies may be partial.
#[derive(Default)]
pub(super) struct ResponsesReader {
    items_done: usize,
    /// Of the message that is being written.
    streamed: String,
    /// By item, for a server that leaves them out of the item's end.
    arguments: HashMap<String, String>,
}

impl Reader for ResponsesReader {
    fn read(&mut self, data: &str, answer: &mut Answer) -> Result<Progress, ModelError> {
        if data == "[DONE]" {
            return Ok(Progress::None);
        }
        let event = parse(data, "a response")?;
        match event["type"].as_str() {
            Some("response.output_text.delta" | "response.refusal.delta") => {
                self.write(&text_of(&event["delta"]), answer)
            }
            Some("response.function_call_arguments.delta") => self
                .arguments
                .entry(text_of(&event["item_id"]))
                .or_default()
                .push_str(&text_of(&event["delta"])),
            Some("response.output_item.done") => self.take(&event["item"], answer),
            Some("response.completed" | "response.incomplete" | "response.failed") => {
                return self.end(&event["response"], &event["type"], answer);
            }
            None if event["output"].is_array() => return self.end(&event, &Value::Null, answer),
            _ => {}
        }
        Ok(Progress::when(event.get("delta").map_or(event.get("item").is_some(), |delta| delta != "")))
    }
}

impl ResponsesReader {
    fn write(&mut self, text: &str, answer: &mut Answer) {
        if self.streamed.is_empty() && !answer.text.is_empty() && !text.is_empty() {
            answer.text.push_str("\n\n");
        }
        self.streamed.push_str(text);
        answer.text.push_str(text);
    }

    fn take(&mut self, item: &Value, answer: &mut Answer) {
        self.items_done += 1;
        answer.is_cut_off |= item["status"] == "incomplete";
        match item["type"].as_str() {
            Some("message") => {
                let parts = item["content"].as_array().into_iter().flatten();
                let whole: String =
                    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect();
                self.write(whole.strip_prefix(self.streamed.as_str()).unwrap_or_default(), answer);
                answer.pieces.push(Piece::Text {
                    text: std::mem::take(&mut self.streamed),
                    phase: item["phase"].as_str().map(str::to_owned),
                });
            }
            Some("function_call") => {
                let streamed = self.arguments.remove(&text_of(&item["id"])).unwrap_or_default();
                let arguments = match &item["arguments"] {
                    Value::String(whole) if !whole.is_empty() => whole.clone(),
                    Value::String(_) | Value::Null => streamed,
                    other => other.to_string(),
                };
                answer.calls.push(Call {
                    id: text_of(&item["call_id"]),
                    name: text_of(&item["name"]),
                    arguments,
                    extra: None,
                });
                answer.pieces.push(Piece::Call);
            }
            // With only an id, it could not be found again.
            Some("reasoning")
                if item["encrypted_content"].as_str().is_some_and(|content| !content.is_empty()) =>
            {
                let summary = item.get("summary").cloned().unwrap_or(json!([]));
                let reasoning = json!({
                    "type": "reasoning", "id": item["id"], "summary": summary,
                    "encrypted_content": item["encrypted_content"],
                });
                answer.pieces.push(Piece::Opaque(without_nulls(reasoning).to_string()));
            }
            _ => {}
        }
    }

    fn end(&mut self, response: &Value, event: &Value, answer: &mut Answer) -> Result<Progress, ModelError> {
        let (usage, total) = (&response["usage"], &mut answer.usage);
        update_count(&mut total.input_tokens, &usage["input_tokens"]);
        update_count(&mut total.output_tokens, &usage["output_tokens"]);
        update_count(&mut total.cached_tokens, &usage["input_tokens_details"]["cached_tokens"]);
        if event == "response.failed" || response["status"] == "failed" || !response["error"].is_null() {
            return Err(ModelError::reported(None, &response["error"]));
        }
        if let Some(status @ ("cancelled" | "in_progress" | "queued")) = response["status"].as_str() {
            return Err(ModelError::passing(format!("its answer ended as `{status}`")));
        }
        for item in response["output"].as_array().into_iter().flatten().skip(self.items_done) {
            self.take(item, answer);
        }
        if !self.streamed.is_empty() {
            answer.pieces.push(Piece::Text { text: std::mem::take(&mut self.streamed), phase: None });
        }
        note_stop(&text_of(&response["incomplete_details"]["reason"]), answer)?;
        answer.is_cut_off |= event == "response.incomplete" || response["status"] == "incomplete";
        Ok(Progress::Done)
    }
}
