//! What a chunk may hold.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub(super) struct Chunk<'a> {
    #[serde(borrow)]
    pub(super) choices: Option<Vec<Choice<'a>>>,
    pub(super) usage: Option<ChunkUsage>,
    pub(super) error: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct ChunkUsage {
    pub(super) prompt_tokens: Option<u32>,
    pub(super) completion_tokens: Option<u32>,
    pub(super) total_tokens: Option<u32>,
    pub(super) prompt_tokens_details: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct Choice<'a> {
    #[serde(borrow)]
    pub(super) delta: Option<Delta<'a>>,
    /// What a whole answer has instead of `delta`.
    #[serde(borrow)]
    pub(super) message: Option<Delta<'a>>,
    /// Empty if it is `null`, which says that a reason is to come.
    #[serde(default, deserialize_with = "present")]
    pub(super) finish_reason: Option<String>,
    pub(super) error: Option<Value>,
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    Option::<String>::deserialize(field).map(|text| Some(text.unwrap_or_default()))
}

#[derive(Deserialize)]
pub(super) struct Delta<'a> {
    #[serde(borrow)]
    pub(super) content: Option<&'a RawValue>,
    pub(super) refusal: Option<String>,
    pub(super) reasoning_content: Option<String>,
    pub(super) reasoning: Option<String>,
    pub(super) reasoning_details: Option<Vec<Value>>,
    #[serde(borrow)]
    pub(super) tool_calls: Option<Vec<Fragment<'a>>>,
    pub(super) error: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct Fragment<'a> {
    pub(super) index: Option<i64>,
    pub(super) id: Option<String>,
    #[serde(borrow)]
    pub(super) function: Option<FunctionFragment<'a>>,
    #[serde(borrow)]
    pub(super) extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
pub(super) struct FunctionFragment<'a> {
    pub(super) name: Option<String>,
    #[serde(borrow)]
    pub(super) arguments: Option<&'a RawValue>,
}

/// Content is a string, a list of parts or, from Workers AI, a bare number.
pub(super) fn content_text(content: &RawValue) -> Cow<'_, str> {
    let parts =
        content.get().starts_with('[').then(|| serde_json::from_str::<Vec<Value>>(content.get()).ok());
    match parts.flatten().filter(|parts| parts.iter().all(Value::is_object)) {
        Some(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        None => string_or_raw(content),
    }
}

pub(super) fn string_or_raw(value: &RawValue) -> Cow<'_, str> {
    serde_json::from_str::<String>(value.get()).map_or(value.get().into(), Cow::Owned)
}
