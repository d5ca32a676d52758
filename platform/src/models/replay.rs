//! What of a prompt may go to this model. Whatever a model once wrote, only what a strict provider takes is sent, since
//! one bad call in the history would fail every later turn.

use std::borrow::Cow;
use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::File;
use serde_json::Value;

use super::attempt::Request;
use super::{Answer, Call, ModelError, Piece, PromptFile, PromptMessage};
use crate::config::ProviderApi;

/// A call as it is sent back.
pub(super) struct ReplayedCall<'a> {
    pub(super) id: String,
    pub(super) name: &'a str,
    /// Always a JSON object.
    pub(super) arguments: &'a str,
    pub(super) extra: Option<&'a str>,
}

/// An answer's parts, in their order.
pub(super) enum Replayed<'a> {
    /// JSON.
    Opaque(&'a str),
    /// With its phase.
    Text(&'a str, Option<&'a str>),
    Call(ReplayedCall<'a>),
}

/// Gives each call of one request an id of its own.
#[derive(Default)]
pub(super) struct Replay {
    used_ids: HashSet<String>,
}

impl Replay {
    pub(super) fn answer<'a>(&mut self, request: &Request<'_>, answer: &'a Answer) -> Vec<Replayed<'a>> {
        let is_own = request.is_own(answer);
        let mut calls = answer.calls.iter().map(|call| {
            Replayed::Call(ReplayedCall {
                id: self.unused_id(call, is_own),
                name: if is_plain(&call.name, 64) { &call.name } else { "unknown" },
                arguments: call.object_arguments().unwrap_or("{}"),
                extra: call.extra.as_deref().filter(|_| is_own),
            })
        });
        let mut parts: Vec<_> = match is_own && !answer.pieces.is_empty() {
            true => (answer.pieces.iter())
                .filter_map(|piece| match piece {
                    Piece::Opaque(json) => Some(Replayed::Opaque(json)),
                    Piece::Text { text, phase } => Some(Replayed::Text(text, phase.as_deref())),
                    Piece::Call => calls.next(),
                })
                .collect(),
            false => vec![Replayed::Text(&answer.text, None)],
        };
        parts.extend(calls);
        parts.retain(|part| !matches!(part, Replayed::Text(text, _) if text.trim().is_empty()));
        // Reasoning that led to nothing is refused.
        while parts.pop_if(|part| matches!(part, Replayed::Opaque(_))).is_some() {}
        parts
    }

    /// The provider's id if it will do, or else one that depends only on the calls before it, so that the prompt's
    /// prefix stays the same from turn to turn.
    fn unused_id(&mut self, call: &Call, is_own: bool) -> String {
        let will_do = if is_own { !call.id.is_empty() } else { is_plain(&call.id, 40) };
        let mut number = self.used_ids.len();
        let mut id = if will_do { call.id.clone() } else { format!("call_{number}") };
        while !self.used_ids.insert(id.clone()) {
            number += 1;
            id = format!("call_{number}");
        }
        id
    }
}

pub(super) fn call_ids(parts: &[Replayed<'_>]) -> Vec<String> {
    parts
        .iter()
        .filter_map(|part| if let Replayed::Call(call) = part { Some(call.id.clone()) } else { None })
        .collect()
}

fn is_plain(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

impl Request<'_> {
    /// Opaque parts go back only to the model, and the API, that they came from.
    pub(super) fn is_own(&self, answer: &Answer) -> bool {
        self.replays_opaque && answer.model == self.model.id && answer.api.is_none_or(|api| api == self.api)
    }

    /// Models that do not reason have refused to be asked for it.
    pub(super) fn asks_for_encrypted_reasoning(&self) -> bool {
        self.api == ProviderApi::OpenaiResponses
            && self.replays_opaque
            && !self.model.name.starts_with("gpt-4")
    }

    /// Only parts that it has, or asks for, can be.
    pub(super) fn are_opaque_parts_blamed(&self, error: &ModelError) -> bool {
        let has_some = |message: &PromptMessage<'_>| match message {
            PromptMessage::Answer(answer, _) => self.is_own(answer) && answer.has_opaque_parts(),
            PromptMessage::Text(..) => false,
        };
        (self.asks_for_encrypted_reasoning() && error.mentions(&["encrypted"]))
            || (error.mentions(&["thinking", "reasoning", "signature", "encrypted"])
                && self.prompt.messages.iter().any(has_some))
    }

    /// A user's words, and those of their files that go along. The words tell of the others.
    pub(super) fn user_content<'a>(
        &self,
        text: &'a str,
        files: &'a [PromptFile],
    ) -> (Cow<'a, str>, Vec<&'a File>) {
        let (sent, told): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| self.files.contains(file.id.as_str()));
        let mut text = Cow::from(text);
        for file in told.into_iter().filter(|file| !file.has_transcript) {
            // Escaped, so that a name cannot pose as a block.
            let (name, media_type) =
                (Value::from(file.file.name().replace('<', "&lt;")), file.file.media_type());
            text.to_mut().push_str(&format!(
                "\n[The file {name} ({media_type}) came with this message. You cannot open it.]"
            ));
        }
        (text, sent.into_iter().map(|file| &file.file).collect())
    }

    /// The schema, if the provider is to hold the model to it.
    pub(super) fn output_schema(&self) -> Option<&Value> {
        self.prompt.output_schema.filter(|_| self.sends_schema)
    }

    /// The tools are listed even when they may not be called, since earlier calls refer to them.
    pub(super) fn forbids_calls(&self) -> bool {
        !self.prompt.may_call && !self.prompt.tools.is_empty()
    }
}

pub(super) fn base64(file: &File) -> String {
    STANDARD.encode(file.bytes())
}

pub(super) fn data_url(file: &File) -> String {
    format!("data:{};base64,{}", file.media_type(), base64(file))
}
