//! What goes to a model and what comes back, in no provider's shape. Answers and rounds are stored as they are.

use std::borrow::Cow;

use deskbell_sdk::Role;
use serde::{Deserialize, Serialize};

use crate::usage::Usage;

pub(crate) struct Prompt<'a> {
    pub(crate) instructions: Option<&'a str>,
    pub(crate) messages: Vec<PromptMessage<'a>>,
    pub(crate) tools: &'a [ToolSpec<'a>],
    /// False once the rounds are used up. The tools are still listed, since earlier calls refer to them.
    pub(crate) may_call: bool,
}

pub(crate) enum PromptMessage<'a> {
    Text(Role, Cow<'a, str>),
    Round(&'a Round),
}

#[derive(Serialize)]
pub(crate) struct ToolSpec<'a> {
    pub(crate) name: &'a str,
    pub(crate) description: &'a str,
    pub(crate) parameters: &'a serde_json::Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// The model that gave it, as `provider/name`. Opaque parts go back only to that model.
    pub(crate) model: String,
    pub(crate) text: String,
    pub(crate) calls: Vec<Call>,
    /// The name under which the provider sent its reasoning, and that reasoning. Opaque.
    pub(crate) reasoning: Option<(String, String)>,
    /// The model ran out of tokens, so none of the calls can be trusted.
    pub(crate) is_cut_off: bool,
    pub(crate) usage: Usage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Call {
    /// The provider's, which may be empty or used before. Nothing is keyed by it.
    pub(crate) id: String,
    pub(crate) name: String,
    /// As the model wrote them, which need not be JSON.
    pub(crate) arguments: String,
    /// JSON that the provider wants back with the call. Opaque.
    pub(crate) extra: Option<String>,
}

impl Call {
    /// The arguments if they are one JSON object. None at all count as an empty one.
    pub(crate) fn object_arguments(&self) -> Option<&str> {
        match self.arguments.trim() {
            "" | "null" => Some("{}"),
            text => Some(text).filter(|text| {
                text.starts_with('{') && serde_json::from_str::<serde_json::Value>(text).is_ok()
            }),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallResult {
    pub(crate) content: String,
    pub(crate) is_error: bool,
}

impl CallResult {
    pub(crate) fn error(content: impl Into<String>) -> Self {
        Self { content: content.into(), is_error: true }
    }
}

/// An answer that called tools, with one result for each call. Providers refuse either without the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    pub(crate) answer: Answer,
    pub(crate) results: Vec<CallResult>,
}
