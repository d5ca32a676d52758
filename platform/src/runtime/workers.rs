//! This node's capacity, and the work that it has in hand.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::lines::Lines;
use super::slots::Slots;
use super::{Registry, lock};
use crate::config::Limits;
use crate::store::{Claimed, Hub};
use crate::telemetry::Scope;

const CONCURRENT_FETCHES: usize = 16;
/// The one owner of the slot for suspects.
pub(super) const SUSPECTS: &str = "suspects";

pub(super) struct Workers {
    pub(super) turns: Arc<Slots>,
    pub(super) runs: Arc<Slots>,
    /// One slot, for work that may be what keeps killing the process.
    pub(super) suspects: Arc<Slots>,
    in_hand: Mutex<HashSet<Claimed>>,
    tasks: TaskTracker,
    /// Where tasks run. What a write owns may be dropped on SQLite's writer, whose runtime has no timers and outlives this one.
    home: Handle,
    /// Apart from the other tasks, since what those say as they finish is still to be sent.
    pub(super) senders: TaskTracker,
    /// Cancelled once only senders are left.
    pub(super) last_words_said: CancellationToken,
    /// Files are held in memory while they are fetched.
    pub(super) fetches: Semaphore,
    pub(super) lines: Lines,
}

impl Workers {
    pub(super) fn new(limits: &Limits, registry: &Registry, has_slots: bool, hub: Arc<Hub>) -> Self {
        let slots = |count, owners| Slots::new(if has_slots { count } else { 0 }, owners, hub.clone());
        Self {
            turns: slots(limits.concurrent_turns, registry.agent_ids()),
            runs: slots(limits.concurrent_runs, registry.workflow_names()),
            suspects: slots(1, vec![SUSPECTS.to_owned()]),
            in_hand: Mutex::default(),
            tasks: TaskTracker::new(),
            home: Handle::current(),
            senders: TaskTracker::new(),
            last_words_said: CancellationToken::new(),
            fetches: Semaphore::new(CONCURRENT_FETCHES),
            lines: Lines::default(),
        }
    }

    /// Starts a task that draining waits for.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(Scope::current().around(task), &self.home);
    }

    pub(super) async fn finished(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        self.last_words_said.cancel();
        self.senders.close();
        self.senders.wait().await;
    }

    /// Notes that a task is working on the claim, until the guard is dropped.
    pub(super) fn take_in_hand(&self, id: &str, fence: i64) -> InHand<'_> {
        let claim = Claimed { id: id.to_owned(), fence };
        lock(&self.in_hand).insert(claim.clone());
        InHand { workers: self, claim }
    }

    pub(super) fn has_in_hand(&self, claim: &Claimed) -> bool {
        lock(&self.in_hand).contains(claim)
    }
}

pub(super) struct InHand<'a> {
    workers: &'a Workers,
    claim: Claimed,
}

impl Drop for InHand<'_> {
    fn drop(&mut self) {
        lock(&self.workers.in_hand).remove(&self.claim);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_runs_with_the_server_even_if_the_writers_thread_starts_it() {
        let workers = Workers::new(&Limits::default(), &Registry::default(), true, Arc::default());
        let (tell, told) = tokio::sync::oneshot::channel();
        let task = async move { tell.send(std::thread::current().id()).unwrap() };
        std::thread::scope(|threads| {
            threads.spawn(|| {
                let writer = tokio::runtime::Builder::new_current_thread().build().unwrap();
                writer.block_on(async { workers.spawn(task) });
            });
        });

        assert_eq!(told.await, Ok(std::thread::current().id()));
    }
}
