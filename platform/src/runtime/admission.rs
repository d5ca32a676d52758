//! Turning callers away while too much waits already. Each agent and each workflow has a room of its own, so a crowd in one
//! keeps nobody out of another.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::{Registry, Runtime};
use crate::config::Limits;
use crate::store::{Result, Store, StoreError, WorkOf};

/// Between counts of a room that is full, which all who ask meanwhile share.
const COUNTING_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Rooms {
    agents: HashMap<String, Arc<Room>>,
    workflows: HashMap<String, Arc<Room>>,
}

/// What waits is in the database, for all nodes. It is counted only once this node may have added a tenth of the limit.
struct Room {
    limit: usize,
    counted: AtomicUsize,
    counted_at: Mutex<Option<Instant>>,
    /// Since it was counted.
    added: AtomicUsize,
    /// Those that are being stored.
    entering: AtomicUsize,
    /// Keeps them from taking the connections that accepted work needs to finish.
    gate: Option<Arc<Semaphore>>,
}

/// The right to store one piece of work.
pub(super) struct Ticket {
    room: Arc<Room>,
    /// Whether it is left to wait, as opposed to being claimed at once.
    pub(super) waits: bool,
    passage: Option<OwnedSemaphorePermit>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.room.added.fetch_add(usize::from(self.waits), SeqCst);
        self.room.entering.fetch_sub(1, SeqCst);
    }
}

impl Rooms {
    pub(super) fn new(registry: &Registry, limits: &Limits, store: &Store) -> Self {
        let rooms = |names: Vec<String>, limit| {
            let room = |name| {
                let (counted, counted_at, added, entering) = Default::default();
                let gate = store.share_of_writes().map(|share| Arc::new(Semaphore::new(share)));
                (name, Arc::new(Room { limit, counted, counted_at, added, entering, gate }))
            };
            names.into_iter().map(room).collect()
        };
        Self {
            agents: rooms(registry.agent_ids(), limits.waiting_turns),
            workflows: rooms(registry.workflow_names(), limits.waiting_runs),
        }
    }
}

impl Room {
    fn try_enter(self: &Arc<Self>) -> Option<Ticket> {
        let waiting = self.counted.load(SeqCst) + self.added.load(SeqCst);
        self.entering
            .fetch_update(SeqCst, SeqCst, |entering| {
                (waiting + entering < self.limit).then_some(entering + 1)
            })
            .ok()?;
        Some(Ticket { room: self.clone(), waits: false, passage: None })
    }
}

impl Runtime {
    /// `None` if too much waits already.
    pub(super) async fn admit_work(&self, of: WorkOf, name: &str) -> Result<Option<Ticket>> {
        let rooms = if of == WorkOf::Agent { &self.rooms.agents } else { &self.rooms.workflows };
        let Some(room) = rooms.get(name) else { return Ok(None) };
        let mut ticket = (room.added.load(SeqCst) <= room.limit / 10).then(|| room.try_enter()).flatten();
        let limit = self.limits.database_time;
        if ticket.is_none() {
            let counted = tokio::time::timeout(limit, Box::pin(self.count_room(room, of, name))).await;
            counted.map_err(|_| StoreError::Silent(limit))??;
            ticket = room.try_enter();
        }
        let Some(mut ticket) = ticket else { return Ok(None) };
        if let Some(gate) = &room.gate {
            let passage =
                tokio::time::timeout(limit, gate.clone().acquire_many_owned(self.store.weight_of_write()))
                    .await;
            ticket.passage = passage.map_err(|_| StoreError::Silent(limit))?.ok();
        }
        Ok(Some(ticket))
    }

    /// As of this call, or later.
    async fn count_room(&self, room: &Room, of: WorkOf, name: &str) -> Result<()> {
        let asked_at = Instant::now();
        let mut counted_at = room.counted_at.lock().await;
        match *counted_at {
            Some(time) if time >= asked_at => return Ok(()),
            Some(time) if room.counted.load(SeqCst) + room.entering.load(SeqCst) >= room.limit * 9 / 10 => {
                tokio::time::sleep_until(time + COUNTING_PAUSE).await;
            }
            _ => {}
        }
        let (time, added) = (Instant::now(), room.added.load(SeqCst));
        room.counted.store(self.store.read().await?.count_waiting(of, name).await?, SeqCst);
        room.added.fetch_sub(added, SeqCst);
        *counted_at = Some(time);
        Ok(())
    }
}
