//! This node's capacity, and the work that it has in hand.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::lines::Lines;
use super::lock;
use crate::config::Limits;
use crate::store::{Claimed, Hub};
use crate::telemetry::Scope;

const CONCURRENT_FETCHES: usize = 16;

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
    pub(super) fn new(limits: &Limits, hub: Arc<Hub>) -> Self {
        let slots = |count| {
            Arc::new(Slots {
                free: Arc::new(Semaphore::new(count)),
                has_backlog: AtomicBool::new(false),
                hub: hub.clone(),
            })
        };
        Self {
            turns: slots(limits.concurrent_turns),
            runs: slots(limits.concurrent_runs),
            suspects: slots(1),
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

pub(super) struct Slots {
    free: Arc<Semaphore>,
    /// Whether work may be waiting in the database for a slot. Only then does a freed slot wake the dispatcher.
    has_backlog: AtomicBool,
    hub: Arc<Hub>,
}

impl Slots {
    /// For work that has only just arrived, which must not overtake a backlog.
    pub(super) fn take_for_newcomer(self: &Arc<Self>) -> Option<Slot> {
        if self.has_backlog() { None } else { self.take() }
    }

    /// For the dispatcher, which hands what it did not need to `give_back`.
    pub(super) fn take_up_to(self: &Arc<Self>, count: usize) -> Vec<Slot> {
        let mut slots: Vec<_> = std::iter::from_fn(|| self.take()).take(count).collect();
        if slots.len() < count {
            self.has_backlog.store(true, Ordering::SeqCst);
            // One that was freed just before the flag was set has woken nobody.
            slots.extend(self.take());
        }
        slots
    }

    /// Slots left over show that there is no backlog.
    pub(super) fn give_back(&self, unused: Vec<Slot>) {
        if !unused.is_empty() {
            self.has_backlog.store(false, Ordering::SeqCst);
        }
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.has_backlog.load(Ordering::SeqCst)
    }

    fn take(self: &Arc<Self>) -> Option<Slot> {
        Some(Slot { permit: Some(self.free.clone().try_acquire_owned().ok()?), slots: self.clone() })
    }
}

pub(super) struct Slot {
    permit: Option<OwnedSemaphorePermit>,
    slots: Arc<Slots>,
}

impl Slot {
    /// Whether other work is waiting for this slot.
    pub(super) fn is_wanted(&self) -> bool {
        self.slots.has_backlog()
    }
}

/// Lets a turn that only waits give its place to the work that it waits for.
pub(super) struct Lender {
    slots: Arc<Slots>,
    loan: Mutex<Weak<Loan>>,
}

impl Lender {
    pub(super) fn of(slot: &Slot) -> Self {
        Self { slots: slot.slots.clone(), loan: Mutex::default() }
    }

    /// Waits that overlap share one loan, since there is only one slot to lend.
    pub(super) fn lend(&self) -> Arc<Loan> {
        let mut current = lock(&self.loan);
        current.upgrade().unwrap_or_else(|| {
            self.slots.free.add_permits(1);
            self.slots.hub.work.notify_one();
            let loan = Arc::new(Loan(self.slots.free.clone()));
            *current = Arc::downgrade(&loan);
            loan
        })
    }
}

pub(super) struct Loan(Arc<Semaphore>);

impl Drop for Loan {
    fn drop(&mut self) {
        if self.0.forget_permits(1) == 0
            && let Ok(runtime) = Handle::try_current()
        {
            let next_free = self.0.clone().acquire_owned();
            runtime.spawn(async { next_free.await.map(OwnedSemaphorePermit::forget) });
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        drop(self.permit.take());
        if self.is_wanted() {
            self.slots.hub.work.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_runs_with_the_server_even_if_the_writers_thread_starts_it() {
        let workers = Workers::new(&Limits::default(), Arc::default());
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
