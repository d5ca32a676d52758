//! How much a node does at once, and whose work gets a slot that is free. An owner is an agent or a workflow.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;

use super::lock;
use crate::store::Hub;

/// For each owner.
const CLAIMS_PER_PASS: usize = 64;

pub(super) struct Slots {
    size: usize,
    /// The most that one owner takes. The rest is for the others, should all of its work hang.
    pub(super) share: usize,
    /// Into `State::owners`.
    indexes: HashMap<String, usize>,
    state: Mutex<State>,
    freed: Notify,
    hub: Arc<Hub>,
}

struct State {
    all: Count,
    owners: Vec<Owner>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    taken: usize,
    lent: usize,
}

impl Count {
    fn in_use(self) -> usize {
        self.taken.saturating_sub(self.lent)
    }
}

#[derive(Clone, Default)]
struct Owner {
    count: Count,
    /// Whether its work may be waiting in the database for a slot. Only then does a freed slot wake the dispatcher.
    has_backlog: bool,
}

impl State {
    fn change(&mut self, owner: usize, change: impl Fn(&mut Count)) {
        change(&mut self.all);
        change(&mut self.owners[owner].count);
    }
}

impl Slots {
    pub(super) fn new(size: usize, owners: Vec<String>, hub: Arc<Hub>) -> Arc<Self> {
        let state = State { all: Count::default(), owners: vec![Owner::default(); owners.len()] };
        Arc::new(Self {
            size,
            share: if owners.len() > 1 { size - size / 10 } else { size },
            indexes: owners.into_iter().zip(0..).collect(),
            state: state.into(),
            freed: Notify::new(),
            hub,
        })
    }

    /// For work that has only just arrived, which must not overtake a backlog.
    pub(super) fn take_for_newcomer(self: &Arc<Self>, owner: &str) -> Option<Slot> {
        let (owner, mut state) = (*self.indexes.get(owner)?, lock(&self.state));
        let is_open = !self.is_wanted(&state, owner) && self.has_room(&state, owner, false);
        is_open.then(|| self.take(&mut state, owner))
    }

    /// Never ends for an owner that this node does not have.
    pub(super) async fn wait_for_one(self: &Arc<Self>, owner: &str) -> Slot {
        loop {
            let freed = self.freed.notified();
            if let Some(slot) = self.take_for_newcomer(owner) {
                return slot;
            }
            freed.await;
        }
    }

    /// Gives each slot that is free to whichever of the owners with `waiting` work has fewest, and of equals to the earlier.
    /// Each comes with whether some of its work is urgent. The dispatcher hands what it did not need to `give_back`.
    pub(super) fn share_out(self: &Arc<Self>, waiting: &[(&str, bool)]) -> Vec<Share> {
        let mut state = lock(&self.state);
        let share = |&(name, is_urgent): &(&str, bool)| {
            let owner = self.indexes.get(name).copied();
            let is_full = owner.is_some_and(|owner| state.owners[owner].count.taken >= self.share);
            (owner, Share { slots: Vec::new(), is_for_urgent: is_urgent && is_full })
        };
        let mut shares: Vec<_> = waiting.iter().map(share).collect();
        loop {
            let wanting = shares.iter_mut().filter_map(|(owner, share)| Some(((*owner)?, share)));
            let wanting = wanting.filter(|(owner, share)| {
                share.slots.len() < CLAIMS_PER_PASS && self.has_room(&state, *owner, share.is_for_urgent)
            });
            let Some((owner, share)) = wanting.min_by_key(|(owner, _)| state.owners[*owner].count.in_use())
            else {
                break;
            };
            share.slots.push(self.take(&mut state, owner));
        }
        for (index, owner) in state.owners.iter_mut().enumerate() {
            owner.has_backlog = shares
                .iter()
                .any(|(owner, share)| *owner == Some(index) && share.slots.len() < CLAIMS_PER_PASS);
        }
        // A backlog that has ended may be all that kept them waiting.
        self.freed.notify_waiters();
        shares.into_iter().map(|(_, share)| share).collect()
    }

    /// Slots left over show that their owner has no backlog.
    pub(super) fn give_back(&self, unused: Vec<Slot>) {
        for mut slot in unused {
            slot.was_used = false;
            lock(&self.state).owners[slot.owner].has_backlog = false;
        }
    }

    /// What an owner has lent it gets back only for urgent work, or it would begin more turns for each that waits, without end.
    fn has_room(&self, state: &State, owner: usize, is_urgent: bool) -> bool {
        let count = state.owners[owner].count;
        state.all.in_use() < self.size && (if is_urgent { count.in_use() } else { count.taken }) < self.share
    }

    fn take(self: &Arc<Self>, state: &mut State, owner: usize) -> Slot {
        state.change(owner, |count| count.taken += 1);
        Slot { slots: self.clone(), owner, was_used: true }
    }

    /// Whether work waits that could have a slot in place of this owner's.
    fn is_wanted(&self, state: &State, owner: usize) -> bool {
        let could_take = |other: &Owner| other.has_backlog && other.count.in_use() < self.share;
        state.owners[owner].has_backlog || state.owners.iter().any(could_take)
    }
}

/// What the dispatcher may claim for one owner.
pub(super) struct Share {
    pub(super) slots: Vec<Slot>,
    pub(super) is_for_urgent: bool,
}

pub(super) struct Slot {
    slots: Arc<Slots>,
    owner: usize,
    was_used: bool,
}

impl Slot {
    /// Whether other work is waiting for this slot.
    pub(super) fn is_wanted(&self) -> bool {
        self.slots.is_wanted(&lock(&self.slots.state), self.owner)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.slots.state).change(self.owner, |count| count.taken -= 1);
        self.slots.freed.notify_waiters();
        if self.was_used && self.is_wanted() {
            self.slots.hub.work.notify_one();
        }
    }
}

/// Lets a turn that only waits give its place to the work that it waits for.
pub(super) struct Lender {
    slots: Arc<Slots>,
    owner: usize,
    loan: Mutex<Weak<Loan>>,
}

impl Lender {
    pub(super) fn of(slot: &Slot) -> Self {
        Self { slots: slot.slots.clone(), owner: slot.owner, loan: Mutex::default() }
    }

    /// Waits that overlap share one loan, since there is only one slot to lend.
    pub(super) fn lend(&self) -> Arc<Loan> {
        let mut current = lock(&self.loan);
        current.upgrade().unwrap_or_else(|| {
            lock(&self.slots.state).change(self.owner, |count| count.lent += 1);
            self.slots.hub.work.notify_one();
            let loan = Arc::new(Loan { slots: self.slots.clone(), owner: self.owner });
            *current = Arc::downgrade(&loan);
            loan
        })
    }
}

pub(super) struct Loan {
    slots: Arc<Slots>,
    owner: usize,
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&self.slots.state).change(self.owner, |count| count.lent -= 1);
    }
}
