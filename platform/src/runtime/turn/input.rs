//! What starts a turn, and putting it in a thread's queue.

use deskbell_sdk::hooks::BeforeTurn;
use deskbell_sdk::{InputKind, Role, Severity};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::detail::{Detail, Origin};
use crate::runtime::instances::awaken;
use crate::runtime::staff::hold_input;
use crate::runtime::{Agent, Runtime};
use crate::store::{
    Addressee, Connection, Event, FileData, LockedThread, MessageData, NewEvent, Result, ThreadStatus,
    TurnClaim,
};

/// The name of the event that logs an input which the user did not write.
pub(super) const INPUT_EVENT: &str = "input";

const LONGEST_QUOTE: usize = 300;

/// What waits in a thread's queue.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TurnInput {
    kind: InputKind,
    text: String,
    data: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileData>,
    #[serde(skip_serializing_if = "Option::is_none")]
    original: Option<String>,
    /// For a child: the thread that the person is in. It goes with each input, since a keyed child serves several.
    #[serde(skip_serializing_if = "Option::is_none")]
    root_id: Option<String>,
    detail: Detail,
}

/// What led to a turn that no person asked for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Provenance {
    /// How many runs, wakes and messages of agents.
    pub(crate) hops: i64,
    /// The agent and the thread of each turn that waits for it, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) chain: Vec<(String, String)>,
}

/// The data of an event addressed to the agent.
#[derive(Serialize, Deserialize)]
pub(super) struct Notification {
    /// What the model is told.
    pub(super) line: String,
    /// These two if it starts a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kind: Option<InputKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) data: Option<Box<RawValue>>,
}

impl TurnInput {
    /// `answers` is the run whose question the message has answered.
    pub(crate) fn from_user(text: String, view: Option<Box<RawValue>>, answers: Option<String>) -> Self {
        Self {
            kind: InputKind::Message,
            text,
            data: None,
            files: Vec::new(),
            original: None,
            root_id: None,
            detail: Detail { view, answers, ..Detail::default() },
        }
    }

    pub(crate) fn with_files(self, files: Vec<FileData>) -> Self {
        Self { files, ..self }
    }

    pub(crate) fn from_channel(message: MessageData, origin: Origin, answers: Option<String>) -> Self {
        let mut input = Self::from_user(message.content, None, answers);
        (input.files, input.original, input.detail.origin) = (message.files, message.original, Some(origin));
        input
    }

    pub(crate) fn reply_context(&self) -> Option<&serde_json::Value> {
        self.detail.origin.as_ref()?.reply_context.as_ref()
    }

    pub(super) fn burst(&self) -> Option<(i64, i64)> {
        self.detail.origin.as_ref()?.burst
    }

    pub(crate) fn from_run(kind: InputKind, text: String, data: Box<RawValue>, hops: i64) -> Self {
        Self { kind, data: Some(data), ..Self::call(text, Provenance { hops, chain: Vec::new() }) }
    }

    pub(crate) fn call(text: String, provenance: Provenance) -> Self {
        let detail = Detail {
            provenance: Some(provenance).filter(|provenance| provenance.hops > 0),
            ..Detail::default()
        };
        Self { detail, ..Self::from_user(text, None, None) }
    }

    pub(crate) fn named(name: &str, data: Box<RawValue>, provenance: Provenance) -> Self {
        Self { kind: InputKind::Named, data: Some(data), ..Self::call(name.to_owned(), provenance) }
    }

    pub(crate) fn set_chain(&mut self, chain: Vec<(String, String)>) {
        self.detail.provenance.get_or_insert_default().chain = chain;
    }

    pub(crate) fn with_root(self, root_id: Option<String>) -> Self {
        Self { root_id, ..self }
    }

    /// For words of the user's that are in the log already.
    pub(crate) fn unanswered(text: String) -> Self {
        Self {
            detail: Detail { is_repeated: true, ..Detail::default() },
            ..Self::from_user(text, None, None)
        }
    }

    /// What these events of a turn's stand for. An approved call is not made twice, so after that an approval is a wake.
    pub(crate) fn again(inputs: &[Event]) -> Result<Option<Self>> {
        let Some(first) = inputs.first() else { return Ok(None) };
        if first.name == Event::MESSAGE {
            let words = inputs
                .iter()
                .filter(|event| event.name == Event::MESSAGE)
                .map(|event| event.data().map(|MessageData { content, .. }| content));
            return Ok(Some(Self::unanswered(words.collect::<Result<Vec<_>>>()?.join("\n"))));
        }
        let Notification { line, kind, data } = first.data()?;
        Ok(Some(match kind.unwrap_or(InputKind::Wake) {
            InputKind::Message => Self::unanswered(line),
            InputKind::Approval if inputs.len() > 1 => {
                Self::from_run(InputKind::Wake, line, data.unwrap_or_default(), 0)
            }
            kind => Self::from_run(kind, line, data.unwrap_or_default(), 0),
        }))
    }

    pub(crate) fn is_message(&self) -> bool {
        self.kind == InputKind::Message
    }

    pub(super) fn is_repeated(&self) -> bool {
        self.detail.is_repeated
    }

    /// For a message that staff answer, or that was answered elsewhere. An agent that this node does not have may have a hook.
    pub(crate) fn event_without_turn(&self, agent: Option<&Agent>) -> Result<NewEvent> {
        let needs_hook = agent.is_none_or(Agent::has_hook::<BeforeTurn>);
        let detail = Detail { was_for_staff: true, needs_hook, answers: None, ..self.detail.clone() };
        Ok(NewEvent::message(&self.message())?.with_detail(detail.stored()?))
    }

    pub(crate) fn was_for_staff(message: &Event) -> bool {
        message
            .detail
            .as_deref()
            .and_then(|detail| serde_json::from_str::<Detail>(detail).ok())
            .is_some_and(|detail| detail.was_for_staff)
    }

    pub(crate) fn is_named(&self) -> bool {
        self.kind == InputKind::Named
    }

    pub(crate) fn message(&self) -> MessageData {
        MessageData {
            files: self.files.clone(),
            original: self.original.clone(),
            ..MessageData::new(Role::User, &self.text)
        }
    }

    pub(super) fn event(&self) -> Result<NewEvent> {
        let event = if self.is_message() && !self.is_repeated() {
            NewEvent::message(&self.message())?
        } else {
            let input =
                Notification { line: self.text.clone(), kind: Some(self.kind), data: self.data.clone() };
            let event = NewEvent::new(INPUT_EVENT, &input)?;
            if self.is_named() { event } else { event.to(Addressee::Agent) }
        };
        Ok(event.with_detail(self.detail.stored()?))
    }
}

/// Adds a turn to the thread's queue, unless staff have taken it over. On an idle thread it starts at once and, with a `node`, is claimed.
pub(crate) async fn enqueue(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    turn_id: &str,
    input: &TurnInput,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    if locked.thread.status == ThreadStatus::Terminated {
        let start: String = input.text.chars().take(LONGEST_QUOTE).collect();
        locked.append(NewEvent::notice(
            Severity::Warning,
            &format!("The thread is terminated, so this got no turn: {start}"),
        )?);
        return Ok(None);
    }
    if locked.thread.taken_by.is_some() && !input.is_named() {
        return hold_input(connection, runtime, locked, turn_id, input).await.map(|()| None);
    }
    // In the middle of a deploy, a channel may bring a message for a thread whose agent only other nodes have.
    let node = node.filter(|_| runtime.registry.agents.contains_key(&locked.thread.agent));
    let callback = awaken(connection, runtime, locked, node).await?;
    Ok(callback.or(push_turn(connection, locked, turn_id, input, node).await?))
}

/// The same, whatever the thread's status.
pub(in crate::runtime) async fn push_turn(
    connection: &mut Connection,
    locked: &mut LockedThread,
    turn_id: &str,
    input: &TurnInput,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    if locked.thread.turn_id.is_some() {
        // The only line that has both its id and its request's.
        tracing::debug!(thread_id = locked.thread.id, turn_id, "a turn is queued");
        connection.insert_turn(locked, turn_id, Some(&serde_json::to_string(input)?)).await?;
        return Ok(None);
    }
    connection.insert_turn(locked, turn_id, None).await?;
    begin_turn(locked, turn_id, input, node)
}

/// Makes a turn the thread's current one, and moves its input into the log.
pub(super) fn begin_turn(
    locked: &mut LockedThread,
    turn_id: &str,
    input: &TurnInput,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    locked.is_quiet = input.is_named();
    if !locked.is_quiet {
        locked.thread.root_id = input.root_id.clone().filter(|id| *id != locked.thread.id);
    }
    locked.append(NewEvent::new("turn.started", &json!({}))?.of_turn(turn_id));
    locked.input_event = locked.append(input.event()?.of_turn(turn_id));
    Ok(locked.set_turn(Some(turn_id.to_owned()), node))
}
