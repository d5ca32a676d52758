//! Putting an answer together from the Messages API's events.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::models::attempt::{Progress, Reader};
use crate::models::json::{check, parse, text_of, update_count};
use crate::models::stop::note_stop;
use crate::models::{Answer, Call, ModelError, Piece};

#[derive(Default)]
pub(in crate::models) struct MessagesReader {
    /// By index, each with the fragments of its input if it is a call.
    blocks: BTreeMap<u64, (Value, String)>,
    /// The input's tokens come in three counts: fresh, written to the cache, and read from it.
    input_tokens: [i64; 3],
    /// The message has begun, and it has not been said why it stops.
    owes_reason: bool,
}

impl Reader for MessagesReader {
    fn read(&mut self, data: &str, answer: &mut Answer) -> Result<Progress, ModelError> {
        let mut event = parse(data, "a message")?;
        let index = event["index"].as_u64().unwrap_or(0);
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                self.owes_reason = true;
                self.count(&event["message"]["usage"], answer);
            }
            "content_block_start" => self.begin(index, event["content_block"].take(), answer),
            "content_block_delta" => {
                let delta = &event["delta"];
                self.add(index, delta, answer);
                let mut fields = delta.as_object().into_iter().flatten();
                return Ok(Progress::when(fields.any(|(name, value)| name != "type" && value != "")));
            }
            "message_delta" => {
                self.count(&event["usage"], answer);
                check(&event["delta"])?;
                let reason = text_of(&event["delta"]["stop_reason"]);
                self.owes_reason &= reason.is_empty();
                note_stop(&reason, answer)?;
            }
            "message_stop" if self.owes_reason => return Err(ModelError::broken_off()),
            "message_stop" => return Ok(self.finish(answer)),
            "message" => {
                self.count(&event["usage"], answer);
                (0..)
                    .zip(event["content"].as_array().into_iter().flatten())
                    .for_each(|(index, block)| self.begin(index, block.clone(), answer));
                return note_stop(&text_of(&event["stop_reason"]), answer).map(|()| self.finish(answer));
            }
            _ => return Ok(Progress::None),
        }
        Ok(Progress::Some)
    }
}

impl MessagesReader {
    fn count(&mut self, usage: &Value, answer: &mut Answer) {
        for (count, name) in self.input_tokens.iter_mut().zip([
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ]) {
            update_count(count, &usage[name]);
        }
        update_count(&mut answer.usage.output_tokens, &usage["output_tokens"]);
        (answer.usage.input_tokens, answer.usage.cached_tokens) =
            (self.input_tokens.iter().sum(), self.input_tokens[2]);
    }

    fn begin(&mut self, index: u64, block: Value, answer: &mut Answer) {
        answer.text.push_str(block["text"].as_str().unwrap_or_default());
        self.blocks.insert(index, (block, String::new()));
    }

    fn add(&mut self, index: u64, delta: &Value, answer: &mut Answer) {
        let (block, fragments) = self
            .blocks
            .entry(index)
            .or_insert_with(|| (serde_json::json!({ "type": "text" }), String::new()));
        fragments.push_str(delta["partial_json"].as_str().unwrap_or_default());
        answer.text.push_str(&text_of(&delta["text"]));
        let Some(fields) = block.as_object_mut() else { return };
        for (field, more) in ["text", "thinking", "signature"]
            .into_iter()
            .filter_map(|field| Some((field, text_of(delta.get(field)?))))
        {
            match fields.entry(field).or_insert(Value::Null) {
                Value::String(text) => text.push_str(&more),
                other => *other = more.into(),
            }
        }
    }

    fn finish(&mut self, answer: &mut Answer) -> Progress {
        for (block, fragments) in std::mem::take(&mut self.blocks).into_values() {
            answer.pieces.push(match block["type"].as_str() {
                Some("text") => Piece::Text { text: text_of(&block["text"]), phase: None },
                Some("tool_use") => {
                    // With no fragments, all is in the block's start.
                    let arguments =
                        if fragments.trim().is_empty() { block["input"].to_string() } else { fragments };
                    answer.calls.push(Call {
                        id: text_of(&block["id"]),
                        name: text_of(&block["name"]),
                        arguments,
                        extra: None,
                    });
                    Piece::Call
                }
                // Thinking that was cut off has no signature, and would be refused.
                Some("thinking") if !text_of(&block["signature"]).is_empty() => {
                    Piece::Opaque(block.to_string())
                }
                Some("redacted_thinking") => Piece::Opaque(block.to_string()),
                _ => continue,
            });
        }
        Progress::Done
    }
}
