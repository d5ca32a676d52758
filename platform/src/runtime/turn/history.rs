//! A thread's log as an agent and its model see it.

use std::sync::Arc;

use deskbell_sdk::{Message, Role, internal};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::clock::Timestamp;
use crate::models::{PromptMessage, Round};
use crate::store::{Event, LockedThread, MessageData, NewEvent, Result, StoreError, TurnClaim};

/// What waits in a thread's queue.
#[derive(Serialize, Deserialize)]
pub(crate) struct TurnInput {
    pub(crate) text: String,
    pub(crate) view: Option<Box<RawValue>>,
}

/// The part of a stored message that its user does not see.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Detail {
    /// Of a reply: the tool rounds that led to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rounds: Vec<Round>,
    /// Of a user's message: what they were looking at.
    #[serde(skip_serializing_if = "Option::is_none")]
    view: Option<Box<RawValue>>,
    /// Of a user's message: the notifications that came before it in the log.
    #[serde(skip)]
    notifications: Vec<String>,
}

impl Detail {
    pub(super) fn of_reply(rounds: Vec<Round>) -> Result<Option<String>> {
        Self { rounds, ..Self::default() }.stored()
    }

    fn stored(&self) -> Result<Option<String>> {
        let is_empty = self.rounds.is_empty() && self.view.is_none();
        Ok((!is_empty).then(|| serde_json::to_string(self)).transpose()?)
    }
}

/// The data of an event addressed to the agent.
#[derive(Serialize, Deserialize)]
pub(super) struct Notification {
    pub(super) line: String,
}

/// Makes a turn the thread's current one, and moves its input into the log. With a `node`, claims it too.
pub(crate) fn begin_turn(
    locked: &mut LockedThread,
    turn_id: &str,
    input: TurnInput,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    let detail = Detail { view: input.view, ..Detail::default() }.stored()?;
    locked.append(NewEvent::new("turn.started", &json!({}))?.of_turn(turn_id));
    locked.append(NewEvent::message(Role::User, &input.text)?.of_turn(turn_id).with_detail(detail));
    Ok(locked.set_turn(Some(turn_id.to_owned()), node))
}

/// The log up to a turn's input. It reads the same however often the turn is resumed.
pub(super) struct History {
    pub(super) messages: Vec<Message>,
    pub(super) input: Arc<str>,
    pub(super) input_event: i64,
    pub(super) began_at: Timestamp,
}

impl History {
    pub(super) fn new(events: Vec<Event>, turn_id: &str) -> Result<Self> {
        let (mut messages, mut notifications) = (Vec::with_capacity(events.len()), Vec::new());
        for event in events {
            if event.name != Event::MESSAGE {
                notifications.push(event.data::<Notification>()?.line);
                continue;
            }
            let MessageData { role, content } = event.data()?;
            let content = Arc::<str>::from(content);
            let mut detail = event.detail.as_deref().map(serde_json::from_str::<Detail>).transpose()?;
            if role == Role::User && !notifications.is_empty() {
                detail.get_or_insert_default().notifications = std::mem::take(&mut notifications);
            }
            messages.push(internal::message(
                role,
                content.clone(),
                detail.map(|detail| Arc::new(detail) as _),
            ));
            if event.turn_id.as_deref() == Some(turn_id) {
                return Ok(Self {
                    messages,
                    input: content,
                    input_event: event.id,
                    began_at: event.timestamp,
                });
            }
        }
        Err(StoreError::Malformed("the turn's message is not in the log".into()))
    }
}

/// Unfolds messages into all that the model is told of them.
pub(super) fn prompt_messages(messages: &[Message]) -> Vec<PromptMessage<'_>> {
    let mut prompt = Vec::with_capacity(messages.len());
    for message in messages {
        let mut content = message.content().into();
        if let Some(detail) = internal::detail(message).and_then(|detail| detail.downcast_ref::<Detail>()) {
            prompt.extend(detail.rounds.iter().map(PromptMessage::Round));
            if !detail.notifications.is_empty() {
                // Escaped, so that no line can close the block.
                let lines = detail.notifications.join("\n").replace('<', "&lt;");
                content = format!("<notifications>\n{lines}\n</notifications>\n\n{content}").into();
            }
        }
        prompt.push(PromptMessage::Text(message.role(), content));
    }
    prompt
}
