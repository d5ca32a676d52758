//! A thread's log as an agent and its model see it.

use std::ops::Range;
use std::sync::Arc;

use deskbell_sdk::{Input, InputKind, Message, Role, internal};
use schemars::JsonSchema;
use serde::Serialize;

use super::arrival::LONGEST_BURST;
use super::detail::{Detail, Origin, prompt_messages};
use super::input::{INPUT_EVENT, Notification, Provenance};
use super::told::{TOLD_EVENT, Told, ToldBlock};
use crate::clock::Timestamp;
use crate::models::{PromptMessage, Round};
use crate::runtime::dialogue::{Summary, summary_message};
use crate::runtime::{Runtime, lock};
use crate::store::{Connection, Event, FileData, MessageData, Result, StoreError, TurnClaim};

pub(in crate::runtime) const WITHHELD: &str = "[This message was withheld.]";
/// The name of the event that stands in for the reply of a turn that gave none.
pub(super) const SILENT_EVENT: &str = "turn.silent";

/// Reading a longer thread would keep other writes waiting.
const MOST_EVENTS_AHEAD: i64 = 100;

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
    /// The blocks as the earlier messages leave them with the model.
    pub(super) standing: Vec<ToldBlock>,
    pub(super) last_told_at: Option<Timestamp>,
    /// The number and the words of each message that came during a takeover, and is withheld until a hook has seen it.
    pub(super) unscreened: Vec<(i64, String)>,
}

/// Reads events in order.
#[derive(Default)]
struct Reader {
    messages: Vec<Message>,
    /// The turn that is yet to be told, and which of the messages are its input.
    last_input: Option<(String, Range<usize>)>,
    standing: Vec<ToldBlock>,
    last_told_at: Option<Timestamp>,
    unscreened: Vec<(i64, String)>,
    /// Of messages that came during a takeover.
    unchecked_files: Vec<(i64, FileData)>,
    /// Of the turn that it is read for.
    own: Option<History>,
}

impl Reader {
    fn read(events: impl IntoIterator<Item = Event>, turn_id: Option<&str>) -> Result<Self> {
        let mut reader = Self::default();
        for event in events {
            if event.name != TOLD_EVENT {
                let is_input = turn_id.is_some() && event.turn_id.as_deref() == turn_id;
                reader.read_message(event, is_input)?;
            } else if let Some((_, input)) =
                reader.last_input.take_if(|(id, _)| event.turn_id.as_ref() == Some(id))
            {
                let told: Told = event.data()?;
                told.update(&mut reader.standing);
                reader.last_told_at = Some(event.timestamp);
                reader.unscreened.retain(|_| told.is_withheld);
                // A message that gets no turn, such as STOP, may have come during this one.
                let later = reader.messages.split_off(input.end);
                retell(&mut reader.messages, input.len(), told, None);
                reader.messages.extend(later);
            }
        }
        Ok(reader)
    }

    /// For the message of this turn's that is added next. Whatever came between those of a burst is left out.
    fn note_place(&mut self, turn_id: String, role: Role) {
        let begun = self.last_input.take().filter(|(id, _)| *id == turn_id);
        if role == Role::User {
            let input = begun.map_or(self.messages.len()..self.messages.len(), |(_, input)| input);
            self.messages.truncate(input.end);
            self.last_input = Some((turn_id, input.start..input.end + 1));
        }
    }

    fn read_message(&mut self, event: Event, is_input: bool) -> Result<()> {
        let (role, text, kind, data, mut files) = match event.name.as_str() {
            Event::MESSAGE => {
                let MessageData { role, content, files, is_notification: false, .. } = event.data()? else {
                    return Ok(());
                };
                let said = files.iter().filter_map(|file| file.transcript.as_deref());
                (role, said.fold(content, |text, said| format!("{text}\n{said}")), None, None, files)
            }
            INPUT_EVENT => {
                let Notification { line, kind, data } = event.data()?;
                (Role::User, line, kind, data, Vec::new())
            }
            SILENT_EVENT | Event::WITHDRAWN => {
                (Role::Assistant, internal::SILENCE.into(), None, None, Vec::new())
            }
            _ => return Ok(()),
        };
        let mut text = Arc::<str>::from(text);
        let mut detail = event.detail.as_deref().map(serde_json::from_str::<Detail>).transpose()?;
        if let Some(detail) = &mut detail {
            // The provider's own form of a reply has the words that were withdrawn or edited.
            detail.answer.take_if(|answer| *answer.text != *text);
            if detail.was_for_staff {
                self.unchecked_files.extend(
                    files.iter().filter(|file| !file.is_checked).map(|file| (event.id, file.clone())),
                );
            }
            if detail.needs_hook {
                self.unscreened.push((event.id, std::mem::replace(&mut text, WITHHELD.into()).to_string()));
                (*detail, files) = (Detail::default(), Vec::new());
            }
        }
        if let Some(turn_id) = event.turn_id.filter(|_| kind != Some(InputKind::Named)) {
            self.note_place(turn_id, role);
        }
        if role == Role::User {
            let detail = detail.get_or_insert_default();
            detail.is_report = kind.is_some();
            detail.files.clone_from(&files);
        }
        let usable = files.iter().filter(|file| file.refusal.is_none() && file.size.is_some());
        let attachments = usable
            .map(|file| internal::attachment(file.id.clone(), file.name.clone(), file.media_type.clone()))
            .collect();
        if is_input {
            let Detail { provenance, answers, origin, view, .. } = detail.clone().unwrap_or_default();
            let this = History {
                messages: Vec::new(),
                input: internal::input(
                    kind.unwrap_or(InputKind::Message),
                    text.clone(),
                    data.or(view).map(|data| data.get().to_owned()),
                ),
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
                standing: Vec::new(),
                last_told_at: None,
                unscreened: Vec::new(),
            };
            self.own = Some(match self.own.take() {
                Some(earlier) => earlier.joined_by(this),
                None => this,
            });
        }
        if kind != Some(InputKind::Named) {
            let message = internal::message(role, text, detail.map(|detail| Arc::new(detail) as _));
            self.messages.push(internal::stored(message, event.id, attachments));
        }
        Ok(())
    }
}

impl History {
    pub(super) async fn read(
        connection: &mut Connection,
        claim: &TurnClaim,
        most_messages: usize,
    ) -> Result<Self> {
        let named = match claim.named_input {
            Some(number) => Some(connection.event(&claim.thread_id, number).await?),
            None => None,
        };
        // A handler gets no messages, since they may lie behind any number of its own events. A lifecycle's name has a dot.
        if let Some(input) = &named
            && !input.data::<Notification>()?.line.contains('.')
        {
            return Self::new(None, named, &claim.turn_id);
        }
        let summary = match claim.summary {
            (0, _) => None,
            (number, _) => Some(connection.event(&claim.thread_id, number).await?.data()?),
        };
        let events = read_events(connection, claim, most_messages).await?;
        Self::new(summary, events.into_iter().chain(named), &claim.turn_id)
    }

    /// From what was [read ahead](read_ahead), once.
    pub(super) fn take(claim: &TurnClaim) -> Result<Option<Self>> {
        let events = lock(&claim.history).take();
        events.map(|events| Self::new(None, events, &claim.turn_id)).transpose()
    }

    fn new(summary: Option<Summary>, events: impl IntoIterator<Item = Event>, turn_id: &str) -> Result<Self> {
        let Reader { mut messages, standing, last_told_at, unscreened, mut unchecked_files, own, .. } =
            Reader::read(events, Some(turn_id))?;
        messages.splice(..0, summary.as_ref().map(summary_message));
        let mut own =
            own.ok_or_else(|| StoreError::Malformed("the turn's input is not in the log".into()))?;
        unchecked_files.append(&mut own.unchecked_files);
        Ok(Self { messages, standing, last_told_at, unscreened, unchecked_files, ..own })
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

    pub(super) fn as_told(&self, told: Told) -> Self {
        let mut history = self.clone();
        if let Some(text) = &told.text {
            history.input = internal::with_text(history.input, text);
        }
        let in_full = (!told.unchanged.is_empty()).then(|| told.in_full(&self.standing));
        retell(&mut history.messages, self.inputs, told, in_full);
        history
    }

    /// The same, once the call that an approval let through has run. `data` is the input's, with the result.
    pub(super) fn with_approved(&self, round: Round, data: String) -> Self {
        let mut history = self.clone();
        if let Some(last) = history.messages.last_mut() {
            Detail::change(last, |detail| detail.approved = Some(round));
        }
        Self { input: internal::input(InputKind::Approval, self.input.text().into(), Some(data)), ..history }
    }
}

async fn read_events(
    connection: &mut Connection,
    claim: &TurnClaim,
    most_messages: usize,
) -> Result<Vec<Event>> {
    // With room beyond the count at which a thread is summed up, so that nothing is left out before that. A message may
    // come with the event that says how it was told.
    connection.history(claim.thread_pk, claim.summary.1, false, most_messages * 2 + LONGEST_BURST).await
}

/// In the commit that claims a turn, whose connection has the thread at hand. The turn then needs none until it ends.
pub(in crate::runtime) async fn read_ahead(
    connection: &mut Connection,
    runtime: &Runtime,
    claim: &mut TurnClaim,
    last_event: i64,
) -> Result<()> {
    let needs_no_more = claim.named_input.is_none() && claim.summary.0 == 0 && claim.contact_id.is_none();
    if needs_no_more && last_event <= MOST_EVENTS_AHEAD {
        claim.history = Some(read_events(connection, claim, runtime.limits.history_messages).await?).into();
    }
    Ok(())
}

/// Puts the blocks before the last `count` messages. With a hook's words, it makes one message of those.
fn retell(messages: &mut Vec<Message>, count: usize, told: Told, in_full: Option<Told>) {
    for (number, text) in &told.screened {
        for message in messages.iter_mut().filter(|message| internal::number(message) == *number) {
            let words =
                internal::message(Role::User, text.as_str().into(), internal::detail(message).cloned());
            *message = internal::stored(words, *number, Vec::new());
        }
    }
    let first = messages.len().saturating_sub(count);
    if let Some(text) = told.is_withheld.then_some(WITHHELD).or(told.text.as_deref()).filter(|_| count > 0) {
        let (mut detail, mut attachments, mut number) = (Detail::default(), Vec::new(), 0);
        for message in messages.split_off(first) {
            number = internal::number(&message);
            if !told.is_withheld {
                let own = Detail::of(&message).cloned().unwrap_or_default();
                (detail.origin, detail.is_report, detail.is_repeated) =
                    (own.origin, own.is_report, own.is_repeated);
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
    if let Some(message) = messages.get_mut(first) {
        Detail::change(message, |detail| {
            (detail.told, detail.in_full) = (Some(Arc::new(told)), in_full.map(Arc::new))
        });
    }
}

/// What the user and the assistant have said in these events, as far as a model may know it.
pub(in crate::runtime) fn logged_messages(events: Vec<Event>) -> Result<Vec<Message>> {
    Ok(Reader::read(
        events.into_iter().filter(|event| event.name == Event::MESSAGE || event.name == TOLD_EVENT),
        None,
    )?
    .messages)
}

/// What a turn told its model.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Telling {
    blocks: Vec<ToldBlock>,
    unchanged: Vec<String>,
    /// Each message of its input, as the model got it.
    messages: Vec<String>,
}

impl Telling {
    /// It has blocks once the turn has ended.
    pub(crate) async fn of(connection: &mut Connection, turn_id: &str) -> Result<Self> {
        let mut inputs = Reader::read(connection.history_of_turn(turn_id).await?, None)?.messages;
        // After its reply come only the copies that restores have made.
        inputs.truncate(inputs.iter().take_while(|message| message.role() == Role::User).count());
        let told = inputs
            .first()
            .and_then(|message| Detail::of(message)?.told.as_deref().cloned())
            .unwrap_or_default();
        let messages = inputs.iter().flat_map(|message| prompt_messages(message, &[])).filter_map(
            |message| match message {
                PromptMessage::Text(_, text, _) => Some(text.into_owned()),
                PromptMessage::Answer(..) => None,
            },
        );
        Ok(Self { blocks: told.blocks, unchanged: told.unchanged, messages: messages.collect() })
    }
}

/// Whether a history could have this event, which comes from outside.
pub(in crate::runtime) fn check_readable(name: &str, data: &str, detail: Option<&str>) -> Result<(), String> {
    let read = match name {
        Event::MESSAGE => serde_json::from_str::<MessageData>(data).map(drop),
        "summary" => serde_json::from_str::<Summary>(data).map(drop),
        TOLD_EVENT => serde_json::from_str::<Told>(data).map(drop),
        SILENT_EVENT | Event::WITHDRAWN => Ok(()),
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
