//! Putting an answer together from chunks, as leniently as compatible servers require.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::models::attempt::{MOST_CALLS, Reader, update_count};
use crate::models::{Answer, Call, ModelError, Piece};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<ChunkUsage>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct ChunkUsage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    prompt_tokens_details: Option<Value>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// What a whole answer has instead of `delta`.
    #[serde(borrow)]
    message: Option<Delta<'a>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Deserialize)]
struct Fragment<'a> {
    index: Option<i64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<FunctionFragment<'a>>,
    #[serde(borrow)]
    extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct FunctionFragment<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Default)]
pub(in crate::models) struct ChatReader {
    /// The `index` with which each of the answer's calls began.
    indexes: Vec<Option<i64>>,
    /// OpenRouter's form of reasoning.
    reasoning_details: Vec<Value>,
    has_ended: bool,
}

impl Reader for ChatReader {
    fn read(&mut self, data: &str, answer: &mut Answer) -> Result<bool, ModelError> {
        let had_ended = self.has_ended;
        if data == "[DONE]" {
            self.has_ended = true;
        } else {
            self.read_chunk(data, answer)?;
        }
        if self.has_ended && !had_ended && !self.reasoning_details.is_empty() {
            let text = Piece::Text { text: answer.text.clone(), phase: None };
            answer.pieces =
                vec![Piece::Opaque(Value::from(self.reasoning_details.as_slice()).to_string()), text];
        }
        Ok(data == "[DONE]")
    }

    fn has_ended(&self) -> bool {
        self.has_ended
    }
}

impl ChatReader {
    fn read_chunk(&mut self, data: &str, answer: &mut Answer) -> Result<(), ModelError> {
        let chunk: Chunk =
            serde_json::from_str(data).map_err(|_| match serde_json::from_str::<Value>(data) {
                Ok(wrapped) if wrapped[0]["error"].is_object() => {
                    ModelError::reported(None, &wrapped[0]["error"])
                }
                _ => ModelError::passing("it sent something that is not a chat completion"),
            })?;
        if let Some(error) = &chunk.error {
            return Err(ModelError::reported(None, error));
        }
        if let Some(usage) = chunk.usage {
            let total = &mut answer.usage;
            total.input_tokens = usage.prompt_tokens.map_or(total.input_tokens, i64::from);
            total.output_tokens = usage.completion_tokens.map_or(total.output_tokens, i64::from);
            update_count(
                &mut total.cached_tokens,
                &usage.prompt_tokens_details.unwrap_or_default()["cached_tokens"],
            );
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            self.has_ended |= choice.delta.is_none() && choice.message.is_some();
            if let Some(delta) = choice.delta.or(choice.message) {
                self.add(delta, answer)?;
            }
            match choice.finish_reason.as_deref() {
                None | Some("") => {}
                Some("error") => return Err(ModelError::passing("its answer ended in an error")),
                Some("content_filter") => {
                    return Err(ModelError::lasting("its content filter stopped the answer"));
                }
                Some(reason) => {
                    self.has_ended = true;
                    answer.is_cut_off |= reason == "length";
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, delta: Delta<'_>, answer: &mut Answer) -> Result<(), ModelError> {
        answer.text.extend(delta.content.map(content_text).into_iter().chain(delta.refusal.map(Cow::from)));
        let named = |name, text: Option<String>| Some((name, text.filter(|text| !text.is_empty())?));
        if let Some((name, text)) =
            named("reasoning_content", delta.reasoning_content).or(named("reasoning", delta.reasoning))
        {
            answer.reasoning.get_or_insert_with(|| (name.to_owned(), String::new())).1.push_str(&text);
        }
        delta.reasoning_details.into_iter().flatten().for_each(|detail| self.add_detail(detail));
        delta.tool_calls.into_iter().flatten().try_for_each(|fragment| self.add_fragment(fragment, answer))
    }

    fn add_fragment(&mut self, fragment: Fragment<'_>, answer: &mut Answer) -> Result<(), ModelError> {
        let FunctionFragment { name, arguments } = fragment.function.unwrap_or_default();
        let (id, name) = (fragment.id.unwrap_or_default(), name.unwrap_or_default());
        let arguments = arguments.map(string_or_raw).unwrap_or_default();
        let position = match self.continued_call(answer, fragment.index, &id, &name, &arguments) {
            Some(position) => position,
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return Ok(()),
            None if self.indexes.len() == MOST_CALLS => {
                return Err(ModelError::lasting(format!("it called more than {MOST_CALLS} tools at once")));
            }
            None => {
                self.indexes.push(fragment.index);
                answer.calls.push(Call::default());
                self.indexes.len() - 1
            }
        };
        let call = &mut answer.calls[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                *field = value;
            }
        }
        call.arguments.push_str(&arguments);
        call.extra = fragment.extra_content.map(|extra| extra.get().to_owned()).or(call.extra.take());
        Ok(())
    }

    /// The call that a fragment belongs to, or `None` if it begins one. Servers leave out `index` and `id`,
    /// use one of either for every call, or repeat `id` and `name` in every fragment.
    fn continued_call(
        &self,
        answer: &Answer,
        index: Option<i64>,
        id: &str,
        name: &str,
        arguments: &str,
    ) -> Option<usize> {
        let agrees = |known: &str, new: &str| known.is_empty() || new.is_empty() || known == new;
        let position = (answer.calls.iter().zip(&self.indexes))
            .rposition(|(call, began)| (index.is_none() || *began == index) && agrees(&call.id, id))?;
        let call = &answer.calls[position];
        let is_whole = || call.arguments.trim_end().ends_with('}') && call.object_arguments().is_some();
        let starts_over =
            !name.is_empty() && (id.is_empty() || arguments.trim_start().starts_with('{')) && is_whole();
        (agrees(&call.name, name) && !starts_over).then_some(position)
    }

    /// Adjacent fragments of one text or summary are joined, and a signature may come after them.
    fn add_detail(&mut self, mut detail: Value) {
        let field =
            ["text", "summary"].into_iter().find(|field| detail["type"] == format!("reasoning.{field}"));
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && last["signature"].as_str().is_none_or(str::is_empty)
        };
        let (Some(field), Some(Value::Object(last))) =
            (field, self.reasoning_details.last_mut().filter(continues))
        else {
            return self.reasoning_details.push(detail);
        };
        let more = detail[field].take();
        match last.get_mut(field) {
            Some(Value::String(text)) => text.push_str(more.as_str().unwrap_or_default()),
            _ => detail[field] = more,
        }
        last.extend(
            detail
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| (name.clone(), value.clone())),
        );
    }
}

/// Content is a string, a list of parts or, from Workers AI, a bare number.
fn content_text(content: &RawValue) -> Cow<'_, str> {
    let parts =
        content.get().starts_with('[').then(|| serde_json::from_str::<Vec<Value>>(content.get()).ok());
    match parts.flatten().filter(|parts| parts.iter().all(Value::is_object)) {
        Some(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        None => string_or_raw(content),
    }
}

fn string_or_raw(value: &RawValue) -> Cow<'_, str> {
    serde_json::from_str::<String>(value.get()).map_or(value.get().into(), Cow::Owned)
}
