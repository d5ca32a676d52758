//! What goes to a model and what comes back, in no provider's shape. Answers and rounds are stored as they are.

use std::borrow::Cow;

use deskbell_sdk::internal::Parameters;
use deskbell_sdk::{File, Role};
use serde::{Deserialize, Serialize};

use super::pdf;
use crate::config::ProviderApi;
use crate::usage::Usage;

/// What marks a message or a tool in a prompt, in bytes.
const FRAME: usize = 16;
const TOKENS_PER_IMAGE: usize = 1500;
/// Providers bill both its text and a picture of it.
const TOKENS_PER_PAGE: usize = 2500;
/// For want of opening it.
const AUDIO_BYTES_PER_TOKEN: usize = 200;

pub(crate) struct Prompt<'a> {
    pub(crate) instructions: Option<&'a str>,
    pub(crate) messages: Vec<PromptMessage<'a>>,
    pub(crate) tools: &'a [ToolSpec<'a>],
    /// False once the rounds are used up.
    pub(crate) may_call: bool,
    /// Always of an object.
    pub(crate) output_schema: Option<&'a serde_json::Value>,
    /// They override the alias's.
    pub(crate) parameters: &'a Parameters,
}

pub(crate) enum PromptMessage<'a> {
    /// Only a user's has files.
    Text(Role, Cow<'a, str>, &'a [PromptFile]),
    /// With a result for each of its calls. Providers refuse either without the other.
    Answer(&'a Answer, Cow<'a, [CallResult]>),
}

pub(crate) struct PromptFile {
    pub(crate) id: String,
    /// With no bytes, the model is only told of it.
    pub(crate) file: File,
    /// The message's text has what it says.
    pub(crate) has_transcript: bool,
    /// No answer is better than one without it.
    pub(crate) is_needed: bool,
    size: Size,
}

impl PromptFile {
    pub(crate) fn new(id: String, file: File, has_transcript: bool, is_needed: bool) -> Self {
        Self { size: Size::of_file(&file), id, file, has_transcript, is_needed }
    }
}

/// A guess at how many tokens something is, made with no tokenizer.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Size {
    text_bytes: usize,
    file_tokens: usize,
}

impl Size {
    pub(crate) fn likely_tokens(self) -> i64 {
        i64::try_from(self.text_bytes.div_ceil(4) + self.file_tokens).unwrap_or(i64::MAX)
    }

    /// No token is shorter than a byte.
    pub(crate) fn most_tokens(self) -> i64 {
        i64::try_from(self.text_bytes + 2 * self.file_tokens).unwrap_or(i64::MAX)
    }

    fn of_text(text: &str) -> Self {
        Self { text_bytes: FRAME + text.len(), file_tokens: 0 }
    }

    pub(super) fn of_file(file: &File) -> Self {
        let file_tokens = match file.media_type().split('/').next() {
            Some("image") => TOKENS_PER_IMAGE,
            Some("audio") => file.bytes().len().div_ceil(AUDIO_BYTES_PER_TOKEN),
            _ => pdf::pages(file.bytes()) * TOKENS_PER_PAGE,
        };
        Self { text_bytes: 0, file_tokens }
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |sum, size| Self {
            text_bytes: sum.text_bytes + size.text_bytes,
            file_tokens: sum.file_tokens + size.file_tokens,
        })
    }
}

impl Prompt<'_> {
    pub(super) fn files(&self) -> impl Iterator<Item = &PromptFile> {
        let files = self
            .messages
            .iter()
            .flat_map(|message| if let PromptMessage::Text(_, _, files) = message { *files } else { &[] });
        files.filter(|file| !file.file.bytes().is_empty())
    }

    pub(crate) fn size(&self, goes_along: impl Fn(&PromptFile) -> bool) -> Size {
        let tool = |tool: &ToolSpec<'_>| {
            Size::of_text(&format!("{}{}{}", tool.name, tool.description, tool.parameters))
        };
        let files = self.files().filter(|file| goes_along(file)).map(|file| file.size);
        let fixed = self.tools.iter().map(tool).chain(self.instructions.map(Size::of_text));
        fixed.chain(self.messages.iter().map(PromptMessage::size)).chain(files).sum()
    }
}

impl PromptMessage<'_> {
    /// Without its files.
    pub(crate) fn size(&self) -> Size {
        match self {
            Self::Text(_, text, _) => Size::of_text(text),
            Self::Answer(answer, results) => {
                results.iter().map(|result| Size::of_text(&result.content)).chain([answer.size()]).sum()
            }
        }
    }
}

#[derive(Serialize)]
pub(crate) struct ToolSpec<'a> {
    pub(crate) name: &'a str,
    pub(crate) description: &'a str,
    pub(crate) parameters: &'a serde_json::Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Answer {
    /// The model that gave it, as `provider/name`.
    pub(crate) model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) api: Option<ProviderApi>,
    pub(crate) text: String,
    pub(crate) calls: Vec<Call>,
    /// The name under which Chat Completions sent its reasoning, and that reasoning. Opaque.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reasoning: Option<(String, String)>,
    /// The answer as its provider laid it out, if there is more to that than the text and then the calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) pieces: Vec<Piece>,
    /// The model ran out of tokens, so none of the calls can be trusted.
    pub(crate) is_cut_off: bool,
    #[serde(skip)]
    pub(super) usage: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece {
    /// JSON that the provider wants back.
    Opaque(String),
    Text {
        text: String,
        phase: Option<String>,
    },
    /// The next of the answer's calls.
    Call,
}

impl Answer {
    pub(crate) fn of_calls(calls: Vec<Call>) -> Self {
        Self { calls, ..Self::default() }
    }

    /// Keeps the opaque parts, which its provider may insist on.
    pub(crate) fn reword(&mut self, text: String) {
        let mut new = Some(text.clone());
        for piece in &mut self.pieces {
            if let Piece::Text { text, .. } = piece {
                *text = new.take().unwrap_or_default();
            }
        }
        self.text = text;
    }

    pub(crate) fn has_opaque_parts(&self) -> bool {
        self.reasoning.is_some()
            || !self.pieces.is_empty()
            || self.calls.iter().any(|call| call.extra.is_some())
    }

    pub(super) fn settle_pieces(&mut self, api: ProviderApi) {
        self.api = Some(api);
        if self.pieces.iter().all(|piece| matches!(piece, Piece::Call | Piece::Text { phase: None, .. })) {
            self.pieces.clear();
        }
    }

    pub(super) fn size(&self) -> Size {
        let calls = self.calls.iter().map(|call| FRAME + call.name.len() + call.arguments.len());
        let opaque =
            self.pieces.iter().map(|piece| if let Piece::Opaque(json) = piece { json.len() } else { 0 });
        let reasoning = self.reasoning.as_ref().map(|(_, text)| text.len());
        Size {
            text_bytes: self.text.len() + calls.chain(opaque).chain(reasoning).sum::<usize>(),
            file_tokens: 0,
        }
    }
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

    /// For an API that has no flag for an error.
    pub(super) fn text(&self) -> Cow<'_, str> {
        if self.is_error { format!("Error: {}", self.content).into() } else { (&self.content).into() }
    }
}

/// An answer that called tools, with one result for each call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    pub(crate) answer: Answer,
    pub(crate) results: Vec<CallResult>,
}

impl<'a> From<&'a Round> for PromptMessage<'a> {
    fn from(round: &'a Round) -> Self {
        Self::Answer(&round.answer, round.results.as_slice().into())
    }
}
