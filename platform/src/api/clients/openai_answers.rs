//! The shapes in which OpenAI answers.

use deskbell_sdk::Role;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OpenAiError")]
pub(in crate::api) struct ErrorBody {
    pub(super) error: Error,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Error {
    pub(super) message: String,
    pub(super) r#type: &'static str,
    pub(super) param: Option<String>,
    pub(super) code: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(in crate::api) struct Models {
    pub(super) object: &'static str,
    pub(super) data: Vec<Model>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OpenAiModel")]
pub(in crate::api) struct Model {
    pub(super) id: String,
    pub(super) object: &'static str,
    pub(super) created: i64,
    pub(super) owned_by: &'static str,
}

/// What a whole answer and each chunk begin with.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Head {
    pub(super) id: String,
    pub(super) created: i64,
    pub(super) model: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OpenAiCompletion")]
pub(in crate::api) struct Completion {
    #[serde(flatten)]
    pub(super) head: Head,
    pub(super) object: &'static str,
    pub(super) choices: [Choice; 1],
    pub(super) usage: Usage,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Choice {
    pub(super) index: usize,
    pub(super) message: Reply,
    pub(super) finish_reason: &'static str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Reply {
    pub(super) role: Role,
    pub(super) content: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Usage {
    pub(super) prompt_tokens: i64,
    pub(super) completion_tokens: i64,
    pub(super) total_tokens: i64,
    pub(super) prompt_tokens_details: PromptDetails,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct PromptDetails {
    pub(super) cached_tokens: i64,
}
