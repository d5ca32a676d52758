//! A thread's life: created, suspended when idle, resumed, terminated. Each callback is a named message in its queue.

use std::collections::BTreeMap;
use std::sync::Arc;

use deskbell_sdk::{Lifecycle, internal};
use serde_json::json;
use serde_json::value::RawValue;

use super::Runtime;
use super::accept::{Destination, Refusal, admit};
use super::run::approval;
use super::staff::stop_waiting;
use super::turn::{Provenance, TurnInput, push_turn, recorded_changes};
use crate::store::{
    Connection, LockedThread, NewEvent, RecordScope, Result, Thread, ThreadStatus, TurnClaim, new_id,
};

const SUSPENSIONS_PER_PASS: usize = 64;

impl Runtime {
    /// Opening one that is there already changes nothing.
    pub(crate) async fn open_instance(
        self: &Arc<Self>,
        destination: Destination,
    ) -> Result<Result<Thread, Refusal>> {
        self.store.write(open, (self.clone(), destination)).await
    }

    /// The turns that it has accepted are still taken. `None` if there is no such thread.
    pub(crate) async fn terminate(self: &Arc<Self>, thread_id: &str) -> Result<Option<Thread>> {
        self.store.write(terminate, (self.clone(), thread_id.to_owned())).await
    }

    /// With what the running turn's tools have recorded, since that is kept however the turn ends.
    pub(crate) async fn state_of(&self, thread: &Thread) -> Result<BTreeMap<String, Box<RawValue>>> {
        let mut connection = self.store.read().await?;
        let scope = RecordScope::thread(&thread.id);
        let changes = recorded_changes(&mut connection, thread.turn_id.as_deref()).await?;
        let mut state = connection.all_records(&scope).await?;
        if connection.thread(&thread.id).await?.is_none_or(|now| now.turn_id != thread.turn_id) {
            // The turn has ended meanwhile, perhaps after that read, and the state must not seem to go back.
            return connection.all_records(&scope).await;
        }
        for (key, value) in changes {
            match value {
                Some(value) => state.insert(key, RawValue::from_string(value)?),
                None => state.remove(&key),
            };
        }
        Ok(state)
    }
}

/// Before any turn: queues the callback of a thread that is new or was suspended.
pub(super) async fn awaken(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    locked.suspend_at = None;
    if locked.thread.status == ThreadStatus::Suspended {
        return enter(connection, runtime, locked, (ThreadStatus::Active, Lifecycle::Resumed), node).await;
    }
    if locked.last_turn == 0 {
        call_back(connection, runtime, locked, Lifecycle::Created, node).await
    } else {
        Ok(None)
    }
}

/// Starts the wait for suspension, if the thread has no turn and its agent cares.
pub(super) fn rest(connection: &Connection, runtime: &Runtime, locked: &mut LockedThread) {
    let Thread { agent, status, turn_id, .. } = &locked.thread;
    let agent = runtime
        .registry
        .agents
        .get(agent)
        .filter(|agent| turn_id.is_none() && *status == ThreadStatus::Active && agent.suspends());
    locked.suspend_at = agent.map(|agent| connection.now().after(agent.definition.idle_time));
}

pub(super) async fn suspend_idle(connection: &mut Connection, runtime: &Runtime) -> Result<()> {
    for mut locked in
        connection.lock_idle_threads(&runtime.registry.suspending_agents(), SUSPENSIONS_PER_PASS).await?
    {
        enter(connection, runtime, &mut locked, (ThreadStatus::Suspended, Lifecycle::Suspended), None)
            .await?;
        connection.save_thread(locked).await?;
    }
    Ok(())
}

async fn enter(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    (status, stage): (ThreadStatus, Lifecycle),
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    (locked.thread.status, locked.suspend_at) = (status, None);
    locked.append(NewEvent::new(internal::lifecycle_name(stage), &json!({}))?);
    call_back(connection, runtime, locked, stage, node).await
}

async fn call_back(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    stage: Lifecycle,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    let Some(callback) =
        runtime.registry.agents.get(&locked.thread.agent).and_then(|agent| agent.callback(stage))
    else {
        return Ok(None);
    };
    let input = TurnInput::named(&callback.name, Box::default(), Provenance::default());
    push_turn(connection, locked, &new_id("turn"), &input, node).await
}

async fn open(
    connection: &mut Connection,
    (runtime, destination): &(Arc<Runtime>, Destination),
) -> Result<Result<Thread, Refusal>> {
    let found = connection.lock_thread(&destination.thread_id).await?;
    let is_new = found.is_none();
    let mut locked = match admit(connection, runtime, found, destination, true).await? {
        Ok(locked) => locked,
        Err(refusal) => return Ok(Err(refusal)),
    };
    if is_new {
        awaken(connection, runtime, &mut locked, None).await?;
        rest(connection, runtime, &mut locked);
    }
    let thread = locked.thread.clone();
    connection.save_thread(locked).await.map(|()| Ok(thread))
}

async fn terminate(
    connection: &mut Connection,
    (runtime, thread_id): &(Arc<Runtime>, String),
) -> Result<Option<Thread>> {
    let Some(mut locked) = connection.lock_thread(thread_id).await? else { return Ok(None) };
    if locked.thread.status != ThreadStatus::Terminated {
        enter(connection, runtime, &mut locked, (ThreadStatus::Terminated, Lifecycle::Terminated), None)
            .await?;
        stop_waiting(connection, &mut locked).await?;
    }
    let thread = locked.thread.clone();
    connection.save_thread(locked).await?;
    approval::close_all(connection, runtime, thread_id).await.map(|()| Some(thread))
}
