//! What only the model sees of a message, and how that is put around its words.

use std::borrow::Cow;
use std::sync::Arc;

use deskbell_sdk::{Message, Role, internal};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::input::Provenance;
use super::told::{Told, ToldBlock};
use crate::models::{Answer, PromptFile, PromptMessage, Round};
use crate::store::{Event, FileData, Result};

/// The names of the tags that only the platform may write.
const OWN_TAGS: [&str; 2] = ["block", "summary"];

/// The part of a stored message or input that its user does not see.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Detail {
    /// Of a reply: the tool rounds that led to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) rounds: Vec<Round>,
    /// Of a reply: the model's answer that it is, if that has parts which its provider wants back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) answer: Option<Answer>,
    /// Of a user's message: what they were looking at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) view: Option<Box<RawValue>>,
    /// Of a user's message: the run whose question it answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) answers: Option<String>,
    /// Of a user's message that came by a channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<Origin>,
    /// Of an input from a run or an agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) provenance: Option<Provenance>,
    /// Of a user's message that came during a takeover.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) was_for_staff: bool,
    /// Of such a message, if a hook must see it before any model does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) needs_hook: bool,
    /// Of an input that gives the user's earlier words another turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_repeated: bool,
    /// Of an input whose words are the platform's, not the user's.
    #[serde(skip)]
    pub(super) is_report: bool,
    /// Of the first message of a turn's input.
    #[serde(skip)]
    pub(super) told: Option<Arc<Told>>,
    /// The same with nothing left out, during its own turn.
    #[serde(skip)]
    pub(super) in_full: Option<Arc<Told>>,
    /// Of a user's message.
    #[serde(skip)]
    pub(super) files: Vec<FileData>,
    /// Of an approval, during its own turn: the call that it let through. Later, the reply has that round.
    #[serde(skip)]
    pub(super) approved: Option<Round>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) provider_id: String,
    /// Lines for the model, such as what the message quotes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) context: Vec<String>,
    /// What the channel needs in order to answer it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reply_context: Option<serde_json::Value>,
    /// When it arrived, and until when a further message joins its turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) burst: Option<(i64, i64)>,
}

impl Origin {
    pub(crate) fn of(message: &Event) -> Result<Option<Self>> {
        Ok(message
            .detail
            .as_deref()
            .map(serde_json::from_str::<Detail>)
            .transpose()?
            .and_then(|detail| detail.origin))
    }
}

impl Detail {
    pub(super) fn stored(&self) -> Result<Option<String>> {
        Ok(Some(serde_json::to_string(self)?).filter(|json| json != "{}"))
    }

    pub(super) fn of(message: &Message) -> Option<&Self> {
        internal::detail(message)?.downcast_ref()
    }
}

/// Those that came with a stored message, and were not refused.
pub(in crate::runtime) fn stored_files(message: &Message) -> impl Iterator<Item = &FileData> {
    Detail::of(message).into_iter().flat_map(|detail| &detail.files).filter(|file| file.refusal.is_none())
}

/// Unfolds a message into all that the model is told of it.
pub(in crate::runtime) fn prompt_messages<'a>(
    message: &'a Message,
    files: &'a [PromptFile],
) -> impl Iterator<Item = PromptMessage<'a>> {
    let detail = Detail::of(message);
    let own = match detail.and_then(|detail| detail.answer.as_ref()) {
        Some(answer) => PromptMessage::Answer(answer, Cow::default()),
        None => PromptMessage::Text(
            message.role(),
            detail
                .filter(|_| message.role() == Role::User)
                .map_or(message.content().into(), |detail| detail.around(message.content())),
            files,
        ),
    };
    let (before, after) =
        detail.map(|detail| (detail.rounds.as_slice(), detail.approved.as_slice())).unwrap_or_default();
    before.iter().map(PromptMessage::from).chain([own]).chain(after.iter().map(PromptMessage::from))
}

/// Has the current turn's message tell all its blocks, if the prompt `is_compacted` or lacks one that it calls unchanged.
/// `true` if that changed it.
pub(in crate::runtime) fn tell_in_full<'a>(
    messages: impl Iterator<Item = &'a mut Message>,
    is_compacted: bool,
) -> bool {
    let mut standing = Vec::new();
    for message in messages {
        let Some(Detail { told: Some(told), in_full, .. }) = Detail::of(message) else { continue };
        told.update(&mut standing);
        let is_lacking = |full: &&Arc<Told>| {
            is_compacted || full.blocks.iter().any(|block| block.stands() && !standing.contains(block))
        };
        if let Some(full) = in_full.as_ref().filter(is_lacking).cloned() {
            Detail::change(message, |detail| (detail.told, detail.in_full) = (Some(full), None));
            return true;
        }
    }
    false
}

impl Detail {
    pub(super) fn change(message: &mut Message, change: impl FnOnce(&mut Self)) {
        let mut detail = Self::of(message).cloned().unwrap_or_default();
        change(&mut detail);
        internal::set_detail(message, Arc::new(detail));
    }

    fn around<'a>(&self, words: &'a str) -> Cow<'a, str> {
        let (mut text, told) = (String::new(), self.told.as_deref());
        for ToldBlock { name, text: lines } in told.iter().flat_map(|told| &told.blocks) {
            push_block(&mut text, name, if lines.is_empty() { "nothing now" } else { lines });
        }
        let mut lines: Vec<_> =
            self.origin.iter().flat_map(|origin| &origin.context).map(Cow::from).collect();
        lines.extend(self.files.iter().filter_map(|FileData { name, refusal, .. }| {
            Some(
                format!(
                    "The file {} was refused, since {}. Tell the user so.",
                    serde_json::json!(name),
                    refusal.as_ref()?
                )
                .into(),
            )
        }));
        lines
            .extend(self.is_repeated.then(|| {
                "The user has not written again. This, from above, still needs your answer:".into()
            }));
        lines.extend(self.is_report.then(|| words.into()));
        if !lines.is_empty() {
            push_block(&mut text, "input", &lines.join("\n"));
        }
        if let Some(told) = told.filter(|told| !told.unchanged.is_empty()) {
            text.extend(["unchanged since your last turn: ", &told.unchanged.join(", "), "\n"]);
        }
        let (time, words) = (
            told.and_then(|told| told.time.as_deref()),
            if self.is_report { "".into() } else { as_data(words) },
        );
        if text.is_empty() && time.is_none() {
            return words;
        }
        text.extend((!text.is_empty()).then_some("\n"));
        text.extend(time.into_iter().flat_map(|time| ["[", time, "] "]));
        text.push_str(&words);
        if words.is_empty() {
            text.truncate(text.trim_end().len());
        }
        text.into()
    }
}

/// Escaped, so that nothing in it can close the block.
fn push_block(text: &mut String, name: &str, lines: &str) {
    text.extend(["<block name=\"", name, "\">\n", &lines.replace('<', "&lt;"), "\n</block>\n"]);
}

/// Escapes only what would pose as the platform's, so that code and markup reach the model as they were written.
fn as_data(words: &str) -> Cow<'_, str> {
    let opens_own_tag = |rest: &str| {
        let name =
            rest.trim_start_matches(|character: char| !character.is_alphanumeric() && character != '<');
        OWN_TAGS.iter().any(|tag| {
            name.split_at_checked(tag.len()).is_some_and(|(start, after)| {
                start.eq_ignore_ascii_case(tag) && !after.starts_with(char::is_alphanumeric)
            })
        })
    };
    if !words.split('<').skip(1).any(opens_own_tag) {
        return words.into();
    }
    let mut parts = words.split('<');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, rest| text + if opens_own_tag(rest) { "&lt;" } else { "<" } + rest).into()
}
