//! Putting an answer together from chunks, as leniently as compatible servers require.

use std::borrow::Cow;

use serde_json::Value;

use super::chunk::{Chunk, ChunkUsage, Delta, Fragment, FunctionFragment, content_text, string_or_raw};
use crate::models::attempt::{MOST_CALLS, Progress, Reader};
use crate::models::json::{parse, update_count};
use crate::models::stop::note_stop;
use crate::models::{Answer, Call, ModelError, Piece};

#[derive(Default)]
pub(in crate::models) struct ChatReader {
    /// The `index` with which each of the answer's calls began.
    indexes: Vec<Option<i64>>,
    /// OpenRouter's form of reasoning.
    reasoning_details: Vec<Value>,
    /// How many chunks had both text and a count of tokens.
    counted_chunks: i64,
    /// `[DONE]` alone ends only the stream of a server that never speaks of reasons, and has sent nothing strange.
    owes_reason: bool,
    has_ended: bool,
}

impl Reader for ChatReader {
    fn read(&mut self, data: &str, answer: &mut Answer) -> Result<Progress, ModelError> {
        let progress = match data {
            "[DONE]" if self.owes_reason && !self.has_ended => return Err(ModelError::broken_off()),
            "[DONE]" => Progress::Done,
            _ => self.read_chunk(data, answer)?,
        };
        self.has_ended |= progress == Progress::Done;
        if self.has_ended && !self.reasoning_details.is_empty() {
            let text = Piece::Text { text: answer.text.clone(), phase: None };
            answer.pieces =
                vec![Piece::Opaque(Value::from(self.reasoning_details.as_slice()).to_string()), text];
        }
        Ok(progress)
    }

    fn has_ended(&self) -> bool {
        self.has_ended
    }
}

impl ChatReader {
    fn read_chunk(&mut self, data: &str, answer: &mut Answer) -> Result<Progress, ModelError> {
        const WHAT: &str = "a chat completion";
        let Ok(chunk) = serde_json::from_str::<Chunk>(data) else {
            parse(data, WHAT)?;
            return Err(ModelError::passing(format!("it sent something that is not {WHAT}")));
        };
        self.owes_reason |= chunk.choices.is_none() && chunk.usage.is_none();
        let choice = chunk.choices.into_iter().flatten().next();
        if chunk.error.is_some() || choice.is_none() {
            parse(data, WHAT)?;
        }
        let (known, before, mut reason) = (answer.text.len(), answer.size(), None);
        let mut has_details = false;
        if let Some(choice) = choice {
            self.has_ended |= choice.delta.is_none() && choice.message.is_some();
            let mut delta = choice.delta.or(choice.message);
            if let Some(error) = choice.error.or_else(|| delta.as_mut()?.error.take()) {
                return Err(ModelError::reported(None, &error));
            }
            if let Some(delta) = delta {
                has_details = delta.reasoning_details.as_ref().is_some_and(|details| !details.is_empty());
                self.add(delta, answer)?;
            }
            self.owes_reason |= choice.finish_reason.is_some();
            reason = choice.finish_reason.filter(|reason| !reason.is_empty());
        }
        if let Some(usage) = chunk.usage {
            self.count(usage, answer.text.len() > known, answer);
        }
        if let Some(reason) = reason {
            note_stop(&reason, answer)?;
            self.has_ended = true;
        }
        Ok(Progress::when(has_details || answer.size() != before))
    }

    /// Counts never fall. Workers AI may count each chunk by itself, and Gemini has its thoughts only in the total.
    fn count(&mut self, usage: ChunkUsage, has_text: bool, Answer { usage: sum, .. }: &mut Answer) {
        let [input, output, total] = [usage.prompt_tokens, usage.completion_tokens, usage.total_tokens]
            .map(|count| count.map_or(0, i64::from));
        self.counted_chunks += i64::from(has_text && output > 0);
        sum.input_tokens = sum.input_tokens.max(input);
        sum.output_tokens =
            sum.output_tokens.max(output).max(total - sum.input_tokens).max(self.counted_chunks);
        update_count(
            &mut sum.cached_tokens,
            &usage.prompt_tokens_details.unwrap_or_default()["cached_tokens"],
        );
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
