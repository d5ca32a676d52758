//! Events that an author's code publishes, and who gets them.

use std::time::Duration;

use deskbell_sdk::internal::Interest;
use deskbell_sdk::{ErrorKind, Severity};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::names::{check_id, check_thread_id};
use super::run::control::check_hops;
use super::run::lifecycle::{self, NewSignal, RunRefusal};
use super::turn::{Provenance, TurnInput, enqueue};
use super::{Runtime, lasting};
use crate::store::{Connection, NewEvent, Result, RunStatus, Subscriber, ThreadStatus, new_id};

/// The platform's other events have a dot in their names, which an author's cannot.
const OWN_NAMES: [&str; 15] = [
    "message",
    "input",
    "summary",
    "text",
    "notice",
    "notification",
    "activity",
    "note",
    "delivery",
    "reaction",
    "takeover",
    "handback",
    "disclosure",
    "opted_in",
    "opted_out",
];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Published {
    name: String,
    data: Box<RawValue>,
    /// Of the turns that it starts.
    hops: i64,
}

impl Published {
    pub(super) fn event(&self) -> Result<NewEvent> {
        NewEvent::new(&self.name, &self.data)
    }
}

impl Runtime {
    pub(super) fn new_published(
        &self,
        name: String,
        data: String,
        hops: i64,
    ) -> deskbell_sdk::Result<Published> {
        check_name(&name)?;
        self.check_size("the event's data", &data)?;
        Ok(Published { name, data: RawValue::from_string(data)?, hops: hops + 1 })
    }
}

/// Whether an event of this name comes from an author's code.
pub(crate) fn is_published(name: &str) -> bool {
    !name.contains('.') && !OWN_NAMES.contains(&name)
}

fn check_name(name: &str) -> deskbell_sdk::Result<()> {
    let taken = OWN_NAMES
        .contains(&name)
        .then(|| format!("the platform has an event called `{name}`; choose another name"));
    taken.or(check_id("an event", name).err()).map_or(Ok(()), |cause| Err(lasting(ErrorKind::Invalid, cause)))
}

pub(super) fn check_interest(Interest { source, name }: &Interest) -> deskbell_sdk::Result<()> {
    check_thread_id(source)
        .map_err(|cause| lasting(ErrorKind::Invalid, format!("the id of a thread or a run {cause}")))?;
    check_name(name)
}

/// Hands an event to the subscribers of its thread and of its run. No thread that is locked may be unsaved.
pub(super) async fn deliver(
    connection: &mut Connection,
    runtime: &Runtime,
    sources: [Option<&str>; 2],
    event: &Published,
) -> Result<()> {
    for source in sources.into_iter().flatten() {
        let interest = Interest { source: source.to_owned(), name: event.name.clone() };
        for subscriber in connection.subscribers(&interest).await? {
            let delivery = match subscriber.is_run {
                true => to_run(connection, &subscriber, event).await?,
                false => to_thread(connection, runtime, &subscriber, event).await?,
            };
            match delivery {
                Delivery::Made => {}
                Delivery::Gone => connection.subscribe(&interest, &subscriber, false).await?,
                Delivery::Failed(cause) => tell_staff(connection, &interest, &subscriber, &cause).await?,
            }
        }
    }
    Ok(())
}

enum Delivery {
    Made,
    Gone,
    Failed(String),
}

async fn to_run(connection: &mut Connection, subscriber: &Subscriber, event: &Published) -> Result<Delivery> {
    let signal = NewSignal {
        run_id: subscriber.id.clone(),
        name: event.name.clone(),
        value: event.data.get().to_owned(),
        receipt: None,
    };
    Ok(match lifecycle::signal(connection, &signal).await? {
        Ok(()) => Delivery::Made,
        // One that has failed may yet be retried.
        Err(refusal @ (RunRefusal::TooManySignals | RunRefusal::Ended(RunStatus::Failed))) => {
            Delivery::Failed(refusal.to_string())
        }
        Err(_) => Delivery::Gone,
    })
}

async fn to_thread(
    connection: &mut Connection,
    runtime: &Runtime,
    subscriber: &Subscriber,
    event: &Published,
) -> Result<Delivery> {
    let locked = connection.lock_thread(&subscriber.id).await?;
    let Some(mut locked) = locked.filter(|locked| locked.thread.status != ThreadStatus::Terminated) else {
        return Ok(Delivery::Gone);
    };
    if let Err(cause) = check_hops(event.hops) {
        return Ok(Delivery::Failed(cause.to_string()));
    }
    if usize::try_from(locked.thread.queued)
        .is_ok_and(|queued| queued >= runtime.limits.queued_named_messages)
    {
        return Ok(Delivery::Failed("its queue is full".into()));
    }
    let provenance = Provenance { hops: event.hops, chain: Vec::new() };
    let input = match runtime.registry.agents.get(&locked.thread.agent) {
        Some(agent) => match runtime.named_input(agent, &event.name, event.data.get().to_owned(), provenance)
        {
            Ok(input) => input,
            Err(cause) => return Ok(Delivery::Failed(runtime.failure(&cause).message)),
        },
        // Another node has it.
        None => TurnInput::named(&event.name, event.data.clone(), provenance),
    };
    enqueue(connection, runtime, &mut locked, &new_id("turn"), &input, None).await?;
    connection.save_thread(locked).await.map(|()| Delivery::Made)
}

async fn tell_staff(
    connection: &mut Connection,
    Interest { source, name }: &Interest,
    Subscriber { id, .. }: &Subscriber,
    cause: &str,
) -> Result<()> {
    if connection.count_within(&format!("undelivered:{id}"), Duration::from_hours(1)).await? > 1 {
        return Ok(());
    }
    let notice = format!(
        "The event `{name}` of {source} is in its log, and did not reach the subscriber {id}: {cause}."
    );
    connection.insert_loose_event(NewEvent::notice(Severity::Warning, &notice)?).await
}
