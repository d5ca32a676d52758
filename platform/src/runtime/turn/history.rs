//! A thread's log as an agent and its model see it.

use std::borrow::Cow;
use std::sync::Arc;

use deskbell_sdk::{Input, InputKind, Message, Role, internal};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::input::{INPUT_EVENT, Notification, Provenance};
use super::told::{TOLD_EVENT, Told};
use crate::clock::Timestamp;
use crate::models::{Answer, PromptFile, PromptMessage, Round};
use crate::runtime::dialogue::{Summary, summary_message};
use crate::store::{Event, FileData, MessageData, Result, StoreError};

pub(in crate::runtime) const WITHHELD: &str = "[This message was withheld.]";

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
    /// Of an input whose words are the platform's, not the user's.
    #[serde(skip)]
    pub(super) is_report: bool,
    /// Of a message or an input: the notifications that came before it in the log.
    #[serde(skip)]
    pub(super) notifications: Vec<String>,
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

    fn of(message: &Message) -> Option<&Self> {
        internal::detail(message)?.downcast_ref()
    }
}

/// The log up to a turn's input. It reads the same however often the turn is resumed.
#[derive(Clone)]
pub(super) struct History {
    pub(super) messages: Vec<Message>,
    pub(super) input: Input,
    /// How many messages the input is made of.
    pub(super) inputs: usize,
    pub(super) input_event: i64,
    pub(super) began_at: Timestamp,
    pub(super) provenance: Provenance,
    /// The run whose question the input answered.
    pub(super) answers: Option<String>,
    pub(super) origin: Option<Origin>,
    /// Those of the input that are yet to be checked, each with the number of its message.
    pub(super) unchecked_files: Vec<(i64, FileData)>,
}

impl History {
    pub(super) fn new(summary: Option<Summary>, events: Vec<Event>, turn_id: &str) -> Result<Self> {
        let is_input = |event: &Event| event.turn_id.as_deref() == Some(turn_id);
        let (mut messages, mut notifications) = (Vec::with_capacity(events.len() + 1), Vec::new());
        messages.extend(summary.as_ref().map(summary_message));
        let mut history: Option<Self> = None;
        // The turn of the last messages, and how many of them are its input.
        let mut last_input = (None, 0);
        for event in events {
            if event.name == TOLD_EVENT {
                retell(
                    &mut messages,
                    if last_input.0 == event.turn_id { last_input.1 } else { 0 },
                    &event.data()?,
                );
                continue;
            }
            let (role, text, kind, data, files) = if event.name == Event::MESSAGE {
                let MessageData { role, content, files, .. } = event.data()?;
                let said = files.iter().filter_map(|file| file.transcript.as_deref());
                (role, said.fold(content, |text, said| format!("{text}\n{said}")), None, None, files)
            } else {
                let Notification { line, kind, data } = event.data()?;
                if event.name != INPUT_EVENT {
                    notifications.push(line);
                    continue;
                }
                (Role::User, line, kind, data, Vec::new())
            };
            let text = Arc::<str>::from(text);
            let mut detail = event.detail.as_deref().map(serde_json::from_str::<Detail>).transpose()?;
            last_input = match role {
                Role::User => {
                    (event.turn_id.clone(), if last_input.0 == event.turn_id { last_input.1 + 1 } else { 1 })
                }
                _ => (None, 0),
            };
            if kind.is_some() {
                detail.get_or_insert_default().is_report = true;
            }
            if role == Role::User && !notifications.is_empty() {
                detail.get_or_insert_default().notifications = std::mem::take(&mut notifications);
            }
            let usable = files.iter().filter(|file| file.refusal.is_none() && file.size.is_some());
            let attachments = usable
                .map(|file| internal::attachment(file.id.clone(), file.name.clone(), file.media_type.clone()))
                .collect();
            if role == Role::User && !files.is_empty() {
                detail.get_or_insert_default().files.clone_from(&files);
            }
            if is_input(&event) {
                let Detail { provenance, answers, origin, .. } = detail.clone().unwrap_or_default();
                let (kind, data) =
                    (kind.unwrap_or(InputKind::Message), data.map(|data| data.get().to_owned()));
                let this = Self {
                    messages: Vec::new(),
                    input: internal::input(kind, text.clone(), data),
                    inputs: 1,
                    input_event: event.id,
                    began_at: event.timestamp,
                    provenance: provenance.unwrap_or_default(),
                    answers,
                    origin,
                    unchecked_files: files
                        .into_iter()
                        .filter(|file| !file.is_checked)
                        .map(|file| (event.id, file))
                        .collect(),
                };
                history = Some(match history {
                    Some(earlier) => earlier.joined_by(this),
                    None => this,
                });
            }
            if kind == Some(InputKind::Named) {
                continue;
            }
            messages.push(internal::stored(
                internal::message(role, text, detail.map(|detail| Arc::new(detail) as _)),
                event.id,
                attachments,
            ));
        }
        let history =
            history.ok_or_else(|| StoreError::Malformed("the turn's input is not in the log".into()))?;
        Ok(Self { messages, ..history })
    }

    /// The messages of a burst are one input, a line each.
    fn joined_by(mut self, next: Self) -> Self {
        let text = format!("{}\n{}", self.input.text(), next.input.text());
        self.unchecked_files.extend(next.unchecked_files);
        Self {
            input: internal::input(InputKind::Message, text.into(), None),
            inputs: self.inputs + 1,
            origin: next.origin,
            ..self
        }
    }

    pub(super) fn as_told(&self, told: &Told) -> Self {
        let mut history = self.clone();
        retell(&mut history.messages, self.inputs, told);
        if let Some(text) = &told.text {
            history.input = internal::with_text(history.input, text);
        }
        history
    }

    /// The same, once the call that an approval let through has run. `data` is the input's, with the result.
    pub(super) fn with_approved(&self, round: Round, data: String) -> Self {
        let (mut history, text) = (self.clone(), Arc::<str>::from(self.input.text()));
        if let Some(last) = history.messages.last_mut() {
            let detail = Detail { approved: Some(round), ..Detail::of(last).cloned().unwrap_or_default() };
            *last = internal::stored(
                internal::message(Role::User, text.clone(), Some(Arc::new(detail))),
                internal::number(last),
                Vec::new(),
            );
        }
        Self { input: internal::input(InputKind::Approval, text, Some(data)), ..history }
    }
}

/// A stored message's own event, and those of its notifications.
pub(in crate::runtime) fn event_count(message: &Message) -> usize {
    1 + Detail::of(message).map_or(0, |detail| detail.notifications.len())
}

/// Makes one message, with a hook's words, of the last `count`.
fn retell(messages: &mut Vec<Message>, count: usize, Told { text, is_withheld }: &Told) {
    let Some(text) = is_withheld.then_some(WITHHELD).or(text.as_deref()).filter(|_| count > 0) else {
        return;
    };
    let (mut detail, mut attachments, mut number) = (Detail::default(), Vec::new(), 0);
    for message in messages.split_off(messages.len().saturating_sub(count)) {
        let own = Detail::of(&message).cloned().unwrap_or_default();
        detail.notifications.extend(own.notifications);
        number = internal::number(&message);
        if !is_withheld {
            (detail.origin, detail.is_report) = (own.origin, own.is_report);
            detail.files.extend(own.files);
            attachments.extend_from_slice(message.attachments());
        }
    }
    messages.push(internal::stored(
        internal::message(Role::User, text.into(), Some(Arc::new(detail))),
        number,
        attachments,
    ));
}

/// Whether a history could have this event, which comes from outside.
pub(in crate::runtime) fn check_readable(name: &str, data: &str, detail: Option<&str>) -> Result<(), String> {
    let read = match name {
        Event::MESSAGE => serde_json::from_str::<MessageData>(data).map(drop),
        "summary" => serde_json::from_str::<Summary>(data).map(drop),
        TOLD_EVENT => serde_json::from_str::<Told>(data).map(drop),
        _ => serde_json::from_str::<Notification>(data).map(drop),
    };
    let detail = read
        .and(serde_json::from_str::<Detail>(detail.unwrap_or("{}")))
        .map_err(|error| error.to_string())?;
    let is_paired = detail.rounds.iter().all(|round| round.answer.calls.len() == round.results.len());
    (is_paired && detail.answer.is_none_or(|answer| answer.calls.is_empty()))
        .then_some(())
        .ok_or("each tool call needs one result".into())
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
            detail.map_or(message.content().into(), |detail| detail.around(message.content())),
            files,
        ),
    };
    let (before, after) =
        detail.map(|detail| (detail.rounds.as_slice(), detail.approved.as_slice())).unwrap_or_default();
    before.iter().map(PromptMessage::from).chain([own]).chain(after.iter().map(PromptMessage::from))
}

impl Detail {
    fn around<'a>(&self, mut words: &'a str) -> Cow<'a, str> {
        let context = self.origin.iter().flat_map(|origin| &origin.context);
        let mut lines: Vec<_> = self.notifications.iter().chain(context).map(Cow::from).collect();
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
        if self.is_report {
            lines.push(std::mem::take(&mut words).into());
        }
        if lines.is_empty() {
            return words.into();
        }
        // Escaped, so that no line can close the block.
        let block = format!("<notifications>\n{}\n</notifications>", lines.join("\n").replace('<', "&lt;"));
        if words.is_empty() { block } else { format!("{block}\n\n{words}") }.into()
    }
}
