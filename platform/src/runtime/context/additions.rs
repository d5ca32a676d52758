//! Adding to a thread's context, from an author's code or over HTTP, and waking its agent.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::internal::{self, Addition, Recipient};
use deskbell_sdk::{Error, ErrorKind, InputKind, Severity, Subject};
use serde_json::json;
use serde_json::value::to_raw_value;
use sha2::{Digest, Sha256};

use super::holders::tell_holders;
use super::{check_view, line};
use crate::runtime::names::{check_id, check_key};
use crate::runtime::run::control::check_hops;
use crate::runtime::run::lifecycle::is_within_reach;
use crate::runtime::staff::ask_for_person;
use crate::runtime::turn::{TurnInput, enqueue};
use crate::runtime::{Refusal, Runtime, lasting};
use crate::store::{
    Activity, Addressee, Connection, ContextKind, LockedThread, Mark, NewEvent, Outgoing, Receipt, Result,
    ThreadStatus, new_id,
};

const LONGEST_TEXT: usize = 16_000;
const MOST_HOLDINGS: i64 = 100;
const MOST_PINS: i64 = 20;
/// Over HTTP, for each thread, user or subject.
const MOST_PER_MINUTE: i64 = 600;

#[derive(Clone)]
pub(crate) struct Author {
    pub(crate) name: String,
    /// One of the staff, who thereby is present.
    pub(crate) is_staff: bool,
    /// Of a turn that it starts.
    pub(crate) hops: i64,
}

/// An addition that has been checked.
#[derive(Clone)]
pub(crate) struct NewAddition {
    addition: Addition,
    author: Author,
    /// Under which it is added once.
    pub(crate) receipt: Option<Receipt>,
}

pub(crate) enum Audience {
    Thread(String),
    /// These two take only activity.
    User(String),
    Holders,
}

/// Why nothing was added or changed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ContextRefusal {
    #[error("there is no such thread")]
    NoSuchThread,
    #[error("there is no such user")]
    NoSuchUser,
    #[error("there is no such run within this user's reach")]
    NoSuchRun,
    #[error("there is no such record")]
    NoSuchRecord,
    #[error("the record is at version {0} now")]
    OtherVersion(i64),
    #[error("the thread has {0} {1} already")]
    Full(i64, &'static str),
    #[error("more than {MOST_PER_MINUTE} have come within a minute")]
    Flood,
    #[error(transparent)]
    Thread(Refusal),
}

/// The id of the turn that it started, if any.
pub(super) type Added = Result<Result<Option<String>, ContextRefusal>>;

impl Runtime {
    pub(crate) fn new_addition(&self, addition: Addition, author: Author) -> Result<NewAddition, Error> {
        check_key("an author's name", &author.name)?;
        let invalid = |cause: String| lasting(ErrorKind::Invalid, cause);
        match &addition {
            Addition::Notification { to: Recipient::User | Recipient::Staff, wakes: true, .. } => {
                return Err(invalid("only a notification for the agent can wake it".into()));
            }
            Addition::Activity { line, about, wakes } => {
                about.iter().try_for_each(|subject| check_subject(subject))?;
                check_text("the line", line)?;
                check_hops(if *wakes { author.hops } else { 0 })?;
            }
            Addition::Notification { line, wakes, .. } => {
                check_text("the line", line)?;
                check_hops(if *wakes { author.hops } else { 0 })?;
            }
            Addition::Notice { message, .. } => check_text("the message", message)?,
            Addition::Note { text } => {
                check_text("the note", text)?;
                check_hops(if text.contains('@') { author.hops } else { 0 })?;
            }
            Addition::Holding { subject, why } => {
                check_subject(subject)?;
                why.iter().try_for_each(|why| check_text("the reason", why))?;
            }
            Addition::Pin { name, text } => {
                check_id("a pin", name).map_err(invalid)?;
                text.iter().try_for_each(|text| check_text("the text", text))?;
            }
            Addition::View(view) => check_view(view)?,
            Addition::Person { reason, .. } => check_text("the reason", reason)?,
        }
        Ok(NewAddition { addition, author, receipt: None })
    }

    pub(crate) async fn add_context(self: &Arc<Self>, audience: Audience, addition: NewAddition) -> Added {
        self.store.write(add_from_outside, (self.clone(), audience, addition)).await
    }
}

pub(super) fn check_text(what: &str, text: &str) -> Result<(), Error> {
    if text.trim().is_empty() {
        return Err(lasting(ErrorKind::Invalid, format!("{what} is empty")));
    }
    if text.len() > LONGEST_TEXT {
        return Err(lasting(ErrorKind::Limit, format!("{what} is over {LONGEST_TEXT} bytes")));
    }
    Ok(())
}

fn check_subject(subject: &str) -> Result<(), Error> {
    let name = internal::subject(subject).and(subject.split_once(':')).map(|(_, name)| name);
    let unknown =
        || lasting(ErrorKind::Invalid, "a subject starts with `run:`, `record:`, `memory:` or `reference:`");
    check_key("the name in a subject", name.ok_or_else(unknown)?)
}

/// Counts one more for `whom`. Its name may be personal, and the count outlast an erasure.
pub(super) async fn is_flood(connection: &mut Connection, whom: &str) -> Result<bool> {
    let name = format!("added:{}", hex::encode(&Sha256::digest(whom)[..16]));
    Ok(connection.count_within(&name, Duration::from_mins(1)).await? > MOST_PER_MINUTE)
}

async fn add_from_outside(
    connection: &mut Connection,
    (runtime, audience, new): &(Arc<Runtime>, Audience, NewAddition),
) -> Added {
    let id = match audience {
        Audience::Thread(id) => id,
        Audience::User(id) => return add_beyond_thread(connection, runtime, Some(id), new).await,
        Audience::Holders => return add_beyond_thread(connection, runtime, None, new).await,
    };
    let Some(mut locked) = connection.lock_thread(id).await? else {
        return Ok(Err(ContextRefusal::NoSuchThread));
    };
    if is_flood(connection, &format!("thread:{id}")).await? {
        return Ok(Err(ContextRefusal::Flood));
    }
    let added = add(connection, runtime, &mut locked, new).await?;
    if added.is_ok() {
        connection.save_thread(locked).await?;
    }
    Ok(added)
}

async fn add_beyond_thread(
    connection: &mut Connection,
    runtime: &Runtime,
    user_id: Option<&str>,
    new: &NewAddition,
) -> Added {
    let Addition::Activity { line, about, wakes } = &new.addition else {
        return Ok(Err(ContextRefusal::NoSuchThread));
    };
    if let Some(id) = user_id
        && !connection.has_user(id).await?
    {
        return Ok(Err(ContextRefusal::NoSuchUser));
    }
    if let Some(earlier) = earlier_outcome(connection, new).await? {
        return Ok(earlier);
    }
    if is_flood(connection, user_id.or(about.as_deref()).unwrap_or_default()).await? {
        return Ok(Err(ContextRefusal::Flood));
    }
    let mark = Mark {
        subject: about.as_deref().unwrap_or_default(),
        owner: user_id,
        author: &new.author.name,
        is_comment: false,
        by_thread: None,
    };
    tell_holders(connection, runtime, &mark, line, (user_id, *wakes)).await?;
    keep_receipt(connection, new, None).await
}

async fn earlier_outcome(
    connection: &mut Connection,
    new: &NewAddition,
) -> Result<Option<Result<Option<String>, ContextRefusal>>> {
    let Some(receipt) = &new.receipt else { return Ok(None) };
    Ok(connection.find_receipt(&receipt.key).await?.map(|(fingerprint, turn_id)| {
        match fingerprint == receipt.fingerprint {
            true => Ok(Some(turn_id).filter(|id| !id.is_empty())),
            false => Err(ContextRefusal::Thread(Refusal::KeyReused)),
        }
    }))
}

async fn keep_receipt(connection: &mut Connection, new: &NewAddition, turn_id: Option<String>) -> Added {
    if let Some(receipt) = &new.receipt {
        connection.insert_receipt(receipt, turn_id.as_deref().unwrap_or_default()).await?;
    }
    Ok(Ok(turn_id))
}

/// Every refusal comes before the first change. The caller saves the thread.
pub(in crate::runtime) async fn add(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    new: &NewAddition,
) -> Added {
    if let Some(earlier) = earlier_outcome(connection, new).await? {
        return Ok(earlier);
    }
    let (author, thread_id) = (&new.author, locked.thread.id.clone());
    let added = match &new.addition {
        Addition::Activity { line, about, wakes } => {
            let event =
                NewEvent::new("activity", &json!({ "line": line, "about": about, "author": author.name }))?;
            let added =
                tell(connection, runtime, locked, (event, line, about), wakes.then_some(author.hops)).await?;
            if let (Ok(_), Some(subject)) = (&added, about) {
                let owner = Some(locked.thread.user_id.as_str());
                connection
                    .mark_holdings(&Mark {
                        subject,
                        owner,
                        author: &author.name,
                        is_comment: false,
                        by_thread: None,
                    })
                    .await?;
            }
            added
        }
        Addition::Notification { line, to, wakes } => {
            notify(connection, runtime, locked, (line, *to), wakes.then_some(author.hops)).await?
        }
        Addition::Notice { severity, message } => {
            locked.append(NewEvent::notice(*severity, message)?);
            Ok(None)
        }
        Addition::Note { text } => note(connection, runtime, locked, text, author).await?,
        Addition::Holding { subject, why: Some(why) } => hold(connection, locked, subject, why).await?,
        Addition::Holding { subject, why: None } => {
            Ok(connection.remove_context(&thread_id, ContextKind::Holding, subject).await.map(|()| None)?)
        }
        Addition::Pin { name, text: Some(text) } => {
            put(connection, locked, (ContextKind::Pin, MOST_PINS, "pins"), name, text).await?
        }
        Addition::Pin { name, text: None } => {
            Ok(connection.remove_context(&thread_id, ContextKind::Pin, name).await.map(|()| None)?)
        }
        Addition::Person { reason, is_users_wish } => {
            let wish = (reason.as_str(), *is_users_wish);
            // Nobody reads a child's own thread.
            match locked.thread.root_id.clone() {
                Some(root_id) => {
                    if let Some(mut root) = connection.lock_thread(&root_id).await? {
                        ask_for_person(connection, runtime, &mut root, wish, false).await?;
                        connection.save_thread(root).await?;
                    }
                }
                None => ask_for_person(connection, runtime, locked, wish, false).await?,
            }
            Ok(None)
        }
        Addition::View(view) => {
            Ok(connection.put_context(locked, ContextKind::View, "", view).await.map(|()| None)?)
        }
    };
    match added {
        Ok(turn_id) => keep_receipt(connection, new, turn_id).await,
        refused => Ok(refused),
    }
}

/// Logs an event that is told as activity or, with `wake_hops`, as the input of a turn.
async fn tell(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    (event, text, about): (NewEvent, &str, &Option<String>),
    wake_hops: Option<i64>,
) -> Added {
    let Some(hops) = wake_hops else {
        locked.append(event.with_activity(&Activity {
            line: line(text),
            about: about.clone(),
            is_named: true,
        })?);
        return Ok(Ok(None));
    };
    wake(connection, runtime, locked, (event, text), hops).await
}

/// Logs `event`, and queues a turn that is told `text`.
pub(super) async fn wake(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    (event, text): (NewEvent, &str),
    hops: i64,
) -> Added {
    // Half of the queue stays free for the user's own messages.
    let most = runtime.limits.queued_messages.div_ceil(2);
    if locked.thread.status == ThreadStatus::Terminated {
        return Ok(Err(ContextRefusal::Thread(Refusal::Terminated)));
    }
    let held = if locked.thread.taken_by.is_some() { connection.count_held_back(locked).await? } else { 0 };
    if usize::try_from(held).is_ok_and(|held| held >= most)
        || connection.has_queued_messages(locked, most).await?
    {
        return Ok(Err(ContextRefusal::Thread(Refusal::QueueFull(most))));
    }
    locked.append(event);
    let told = format!(
        "{}\nThe user has not written. Tell them what they need to know of this or, if that is nothing, answer only {}",
        line(text),
        internal::SILENCE
    );
    let (turn_id, input) =
        (new_id("turn"), TurnInput::from_run(InputKind::Notification, told, to_raw_value(text)?, hops));
    // So that what a child says of it reaches the person.
    let input = input.with_root(locked.thread.root_id.clone());
    enqueue(connection, runtime, locked, &turn_id, &input, None).await?;
    Ok(Ok(Some(turn_id)))
}

async fn notify(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    (line, to): (&str, Recipient),
    wake_hops: Option<i64>,
) -> Added {
    let event = NewEvent::new("notification", &json!({ "line": line }))?;
    match (to, wake_hops) {
        (Recipient::Agent, Some(hops)) => {
            return wake(connection, runtime, locked, (event, line), hops).await;
        }
        (Recipient::Agent, None) => drop(locked.append(event.to(Addressee::Agent))),
        (Recipient::Staff, _) => drop(locked.append(NewEvent::notice(Severity::Info, line)?)),
        (Recipient::User, _) => {
            let mut outgoing = Outgoing::new(line);
            outgoing.message.is_notification = true;
            // Nobody reads a child's own thread.
            if let Some(root_id) = &locked.thread.root_id
                && let Some(mut root) = connection.lock_thread(root_id).await?
            {
                connection.say(&mut root, &outgoing).await?;
                connection.save_thread(root).await?;
            } else {
                connection.say(locked, &outgoing).await?;
            }
        }
    }
    Ok(Ok(None))
}

async fn note(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    text: &str,
    author: &Author,
) -> Added {
    let event = NewEvent::new("note", &json!({ "text": text, "author": author.name }))?;
    let told = format!("A private note, not for the user's eyes, from {}: {text}", author.name);
    let wake_hops = names_agent(text, &locked.thread.agent).then_some(author.hops);
    // A note is kept even if it can get no turn.
    let mut added = tell(connection, runtime, locked, (event.clone(), &told, &None), wake_hops).await?;
    if added.is_err() {
        added = tell(connection, runtime, locked, (event, &told, &None), None).await?;
    }
    if author.is_staff {
        connection.put_context(locked, ContextKind::Presence, &author.name, &()).await?;
    }
    Ok(added)
}

/// `ana@agent.example` names nobody.
fn names_agent(text: &str, agent: &str) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || "@-_".contains(character);
    let mut names = text.split(|character| !is_in_word(character)).filter_map(|word| word.strip_prefix('@'));
    names.any(|name| name.eq_ignore_ascii_case("agent") || name.eq_ignore_ascii_case(agent))
}

async fn hold(connection: &mut Connection, locked: &mut LockedThread, subject: &str, why: &str) -> Added {
    if let Some(Subject::Run(id)) = internal::subject(subject)
        && connection
            .run(&id)
            .await?
            .is_none_or(|run| run.is_approval() || !is_within_reach(&run, &locked.thread.user_id))
    {
        return Ok(Err(ContextRefusal::NoSuchRun));
    }
    put(connection, locked, (ContextKind::Holding, MOST_HOLDINGS, "holdings"), subject, why).await
}

async fn put(
    connection: &mut Connection,
    locked: &mut LockedThread,
    (kind, most, plural): (ContextKind, i64, &'static str),
    name: &str,
    text: &str,
) -> Added {
    if connection.count_other_context(&locked.thread.id, kind, name).await? >= most {
        return Ok(Err(ContextRefusal::Full(most, plural)));
    }
    connection.put_context(locked, kind, name, text).await.map(|()| Ok(None))
}
