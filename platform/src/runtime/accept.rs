//! Accepting a message: one commit that drops a duplicate, finds or makes the user and the thread, and
//! queues the message. On an idle thread the same commit starts and claims its turn.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Role;
use serde_json::value::RawValue;

use super::Runtime;
use super::answers::take_answer;
use super::claiming::Stored;
use super::linking::{Writer, take_codes};
use super::turn::{TurnInput, enqueue, read_ahead};
use crate::store::{
    self, Address, Connection, ContextKind, LockedThread, MessageData, NewEvent, Profile, Receipt,
    ThreadStatus, TurnClaim, WorkOf,
};

/// In the line for a slot, a turn goes this far back for each other turn of its user's. So others pass, and it still comes.
const HANDICAP: Duration = Duration::from_secs(5);

/// A message that a door has verified and parsed.
pub(crate) struct Incoming {
    /// Chosen beforehand, so that the door can listen for the turn before it exists.
    pub(crate) turn_id: String,
    pub(crate) to: Destination,
    pub(crate) content: Content,
    pub(crate) receipt: Option<Receipt>,
}

/// A thread, which is made if it is unknown.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) agent: String,
    pub(crate) thread_id: String,
    pub(crate) owner: Owner,
}

#[derive(Clone)]
pub(crate) enum Owner {
    /// A new thread gets a user of its own, and a known one goes on with its user.
    Anyone,
    Address(Address),
    User(String),
    Visitor(Arc<super::Visitor>),
}

impl Owner {
    fn address(&self) -> Option<&Address> {
        match self {
            Self::Address(address) => Some(address),
            Self::Visitor(visitor) => Some(&visitor.address),
            Self::Anyone | Self::User(_) => None,
        }
    }
}

pub(crate) enum Content {
    Words {
        text: String,
        files: Vec<deskbell_sdk::File>,
        view: Option<Box<RawValue>>,
        /// The question whose button was pressed.
        question_id: Option<String>,
        /// What the app says of the user.
        profile: Profile,
        /// What was said elsewhere before. Only a thread that has not begun takes it.
        history: Vec<MessageData>,
    },
    /// A call or a named message, which answers no question.
    Input(Box<TurnInput>),
}

/// A message that is on disk. For a duplicate, these are the first one's ids.
pub(crate) struct Accepted {
    pub(crate) thread_id: String,
    /// With none, staff have taken the thread over, and the message is in the log.
    pub(crate) turn_id: Option<String>,
    /// The turn's events all come after this one. Unknown for a duplicate.
    pub(crate) after_event: Option<i64>,
}

/// Why a message was not stored.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("this thread belongs to another agent")]
    OtherAgent,
    #[error("this user has no such thread")]
    OtherUser,
    #[error("this thread belongs to a channel, where only its user writes")]
    OtherChannel,
    #[error("this thread is terminated")]
    Terminated,
    #[error("{0} messages already wait in this thread")]
    QueueFull(usize),
    #[error("this user has turns in {0} other threads")]
    UserBusy(usize),
    #[error("too much is waiting already")]
    Overloaded,
    #[error("staff have taken this thread over")]
    TakenOver,
    #[error("a turn is running in this thread")]
    Busy,
    #[error("a thread has this id already")]
    Exists,
    #[error("this call would close a cycle of agents that wait for each other: {0}")]
    Cycle(String),
    #[error("this Idempotency-Key was used with another request")]
    KeyReused,
    #[error("the server is shutting down")]
    Draining,
}

struct Acceptance {
    runtime: Arc<Runtime>,
    incoming: Incoming,
    may_claim: bool,
}

type Decision = (Result<Accepted, Refusal>, Stored<TurnClaim>);

impl Runtime {
    pub(crate) async fn accept(
        self: &Arc<Self>,
        incoming: Incoming,
    ) -> store::Result<Result<Accepted, Refusal>> {
        let line = match incoming.to.owner.address() {
            Some(Address { kind, address }) => Some(format!("{kind} {address}")),
            // SQLite's one writer is a line already, and gathers it into one commit.
            None => self.store.is_shared().then(|| incoming.to.thread_id.clone()),
        };
        let pass = self.pass_for((WorkOf::Agent, &incoming.to.agent), line, !self.is_draining()).await?;
        let pass = match pass {
            _ if self.is_draining() => return Ok(Err(Refusal::Draining)),
            None => return Ok(Err(Refusal::Overloaded)),
            Some(pass) => pass,
        };
        let runtime = self.clone();
        self.write_and_work(pass, accept, |may_claim| Acceptance { runtime, incoming, may_claim }).await
    }
}

/// Every refusal comes before the first change, so a refused message stores nothing.
async fn accept(connection: &mut Connection, acceptance: &Acceptance) -> store::Result<Decision> {
    let Acceptance { runtime, incoming, may_claim } = acceptance;
    let found = connection.lock_thread(&incoming.to.thread_id).await?;
    if let Some(receipt) = &incoming.receipt
        && let Some((fingerprint, turn_id)) = connection.find_receipt(&receipt.key).await?
    {
        // With no turn, the receipt names the thread.
        let accepted = match connection.turn(&turn_id).await? {
            Some(first) => {
                Accepted { thread_id: first.outcome.thread_id, turn_id: Some(turn_id), after_event: None }
            }
            None => Accepted { thread_id: turn_id, turn_id: None, after_event: None },
        };
        return Ok((
            if fingerprint == receipt.fingerprint { Ok(accepted) } else { Err(Refusal::KeyReused) },
            Stored::Nothing,
        ));
    }
    let is_named = matches!(&incoming.content, Content::Input(input) if input.is_named());
    let is_idle = found.as_ref().is_none_or(|found| found.thread.turn_id.is_none());
    let other_turns = match incoming.to.owner.address().filter(|_| is_idle) {
        Some(address) => connection.threads_at_work(address).await?,
        None => 0,
    };
    if other_turns >= runtime.limits.turns_per_user {
        return Ok((Err(Refusal::UserBusy(other_turns)), Stored::Nothing));
    }
    let mut locked = match admit(connection, runtime, found, &incoming.to, is_named).await? {
        Ok(locked) => locked,
        Err(refusal) => return Ok((Err(refusal), Stored::Nothing)),
    };

    let Incoming { turn_id, to: Destination { thread_id, .. }, content, receipt } = incoming;
    let has_turn = is_named || locked.thread.taken_by.is_none();
    if !has_turn && matches!(content, Content::Input(_)) {
        return Ok((Err(Refusal::TakenOver), Stored::Nothing));
    }
    if let Some(receipt) = receipt {
        connection.insert_receipt(receipt, if has_turn { turn_id } else { thread_id }).await?;
    }
    if is_idle {
        locked.handicap = HANDICAP.saturating_mul(u32::try_from(other_turns).unwrap_or(u32::MAX));
    }
    let after_event = Some(locked.thread.last_event);
    let written;
    let input = match content {
        Content::Input(input) => &**input,
        Content::Words { text, files, view, question_id, profile, history } => {
            let agent = runtime.registry.agents.get(&locked.thread.agent);
            for message in if locked.thread.last_event == 0 { history.as_slice() } else { &[] } {
                locked.append(match message.role {
                    Role::User => {
                        TurnInput::from_user(message.content.clone(), None, None).event_without_turn(agent)?
                    }
                    _ => NewEvent::message(message)?,
                });
            }
            let profile = profile.clone().or(&locked.profile);
            if profile != locked.profile {
                connection.set_profile(&locked.thread.user_id, &profile).await?;
                locked.profile = profile;
            }
            if let Some(view) = view {
                connection.put_context(&mut locked, ContextKind::View, "", view).await?;
            }
            let writer = Writer { address: None, may_redeem: true, may_quote: false };
            let codes = take_codes(connection, runtime, &mut locked, &[text], writer).await?;
            let mut text = text.clone();
            codes.redact(&mut text);
            // Here, not in its turn: the question might run out while the message waits in the queue.
            let answers = match codes.were_typed() {
                true => None,
                false => take_answer(connection, &locked, &text, question_id.as_deref(), None).await?,
            };
            let files = connection.insert_files(thread_id, files).await?;
            written = TurnInput::from_user(text, view.clone(), answers).with_files(files);
            &written
        }
    };
    let mut claim =
        enqueue(connection, runtime, &mut locked, turn_id, input, may_claim.then_some(&runtime.node)).await?;
    let last_event = locked.thread.last_event;
    connection.save_thread(locked).await?;
    if let Some(claim) = claim.as_mut().filter(|claim| claim.turn_id == *turn_id) {
        claim.accepted_at = Some(connection.now());
        read_ahead(connection, runtime, claim, last_event).await?;
    }
    Ok((
        Ok(Accepted {
            thread_id: thread_id.clone(),
            turn_id: has_turn.then(|| turn_id.clone()),
            after_event,
        }),
        Stored::of(claim),
    ))
}

/// Checks that a message may join the thread that was `found`, or makes the thread.
pub(super) async fn admit(
    connection: &mut Connection,
    runtime: &Runtime,
    found: Option<LockedThread>,
    to: &Destination,
    is_named: bool,
) -> store::Result<Result<LockedThread, Refusal>> {
    let mut admitted = check_or_make(connection, runtime, found, to, is_named).await?;
    if let (Ok(locked), Owner::Visitor(visitor)) = (&mut admitted, &to.owner) {
        visitor.record_arrival(connection, locked).await?;
    }
    Ok(admitted)
}

async fn check_or_make(
    connection: &mut Connection,
    runtime: &Runtime,
    found: Option<LockedThread>,
    Destination { agent, thread_id, owner }: &Destination,
    is_named: bool,
) -> store::Result<Result<LockedThread, Refusal>> {
    let address = owner.address();
    let user_id = match (owner, address) {
        (Owner::User(id), _) => Some(id.clone()),
        (_, Some(address)) => connection.find_user(address).await?,
        _ => None,
    };
    let Some(locked) = found else {
        let user_id = match user_id {
            Some(user_id) => user_id,
            None => connection.insert_user(address).await?,
        };
        return connection.insert_thread(thread_id, agent, &user_id, None).await.map(Ok);
    };
    let (thread, limits) = (&locked.thread, &runtime.limits);
    Ok(if !matches!(owner, Owner::Anyone) && user_id.as_ref() != Some(&thread.user_id) {
        Err(Refusal::OtherUser)
    } else if thread.channel.is_some() && !is_named {
        Err(Refusal::OtherChannel)
    } else if thread.agent != *agent {
        Err(Refusal::OtherAgent)
    } else if thread.status == ThreadStatus::Terminated {
        Err(Refusal::Terminated)
    } else if is_named
        && usize::try_from(thread.queued).is_ok_and(|queued| queued >= limits.queued_named_messages)
    {
        Err(Refusal::QueueFull(limits.queued_named_messages))
    } else if !is_named && connection.has_queued_messages(&locked, limits.queued_messages).await? {
        Err(Refusal::QueueFull(limits.queued_messages))
    } else {
        Ok(locked)
    })
}
