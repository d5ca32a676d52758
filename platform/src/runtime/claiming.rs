//! A write that stores work also claims it if a slot is free, which spares that work the dispatcher's commit.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::Runtime;
use super::admission::Ticket;
use super::lines::Place;
use super::slots::Slot;
use crate::store::{Result, RunClaim, StoreError, TurnClaim, WorkOf, Write};

pub(super) trait Claim: Send + 'static {
    const OF: WorkOf;

    fn work(self, runtime: Arc<Runtime>, slot: Slot) -> impl Future<Output = ()> + Send;
}

impl Claim for TurnClaim {
    const OF: WorkOf = WorkOf::Agent;

    fn work(self, runtime: Arc<Runtime>, slot: Slot) -> impl Future<Output = ()> + Send {
        runtime.work_on_thread(self, slot)
    }
}

impl Claim for RunClaim {
    const OF: WorkOf = WorkOf::Workflow;

    fn work(self, runtime: Arc<Runtime>, slot: Slot) -> impl Future<Output = ()> + Send {
        runtime.advance(self, slot)
    }
}

/// A write's right to go to the database. It lasts until the write has ended, even if the caller hangs up.
pub(super) struct Pass {
    /// The agent or the workflow whose work it stores.
    owner: String,
    place: Option<Place>,
    ticket: Option<Ticket>,
}

impl Pass {
    /// For a write that is never turned away.
    pub(super) fn free(owner: &str) -> Self {
        Self { owner: owner.to_owned(), place: None, ticket: None }
    }

    fn fail(self, error: &StoreError) {
        self.place.into_iter().for_each(|place| place.leave_with(error));
    }
}

/// What became of the work that a write was to store.
pub(super) enum Stored<C> {
    Claimed(C),
    Waiting,
    Nothing,
}

impl<C> Stored<C> {
    pub(super) fn of(claim: Option<C>) -> Self {
        claim.map_or(Self::Waiting, Self::Claimed)
    }
}

impl Runtime {
    /// Waits in `line`, and then for room if it `may_refuse`. `None` if too much of `owner`'s work waits already.
    pub(super) async fn pass_for(
        &self,
        (of, owner): (WorkOf, &str),
        line: Option<String>,
        may_refuse: bool,
    ) -> Result<Option<Pass>> {
        let mut pass = Pass::free(owner);
        if let Some(name) = line {
            pass.place = Some(self.workers.lines.join(name).await?);
        }
        if !may_refuse {
            return Ok(Some(pass));
        }
        match self.admit_work(of, owner).await {
            Ok(ticket) => Ok(ticket.map(|ticket| Pass { ticket: Some(ticket), ..pass })),
            Err(error) => {
                pass.fail(&error);
                Err(error)
            }
        }
    }

    /// Commits a write that may claim work, and does that work. `input` is told whether it may.
    pub(super) async fn write_and_work<Input, Output, C: Claim, F>(
        self: &Arc<Self>,
        mut pass: Pass,
        write: F,
        input: impl FnOnce(bool) -> Input + Send + 'static,
    ) -> Result<Output>
    where
        Input: Send + Sync + 'static,
        Output: Send + 'static,
        F: for<'a> Write<'a, Input, (Output, Stored<C>)> + Send + Sync + 'static,
    {
        let (caller, answer) = oneshot::channel();
        let is_ours = C::OF == WorkOf::Agent || self.driver.is_none();
        let slot = is_ours.then(|| self.slots_for(C::OF, false).take_for_newcomer(&pass.owner)).flatten();
        let runtime = self.clone();
        // In the task that will do the work, so that it makes no difference if the caller hangs up.
        self.workers.spawn(async move {
            let slot = slot.filter(|_| !runtime.is_draining());
            let (output, stored) = match Box::pin(runtime.store.write(write, input(slot.is_some()))).await {
                Ok(written) => written,
                Err(error) => {
                    pass.fail(&error);
                    return drop(caller.send(Err(error)));
                }
            };
            pass.ticket.iter_mut().for_each(|ticket| ticket.waits = matches!(stored, Stored::Waiting));
            drop(pass);
            let _ = caller.send(Ok(output));
            if let (Stored::Claimed(claim), Some(slot)) = (stored, slot) {
                claim.work(runtime, slot).await;
            }
        });
        answer.await.unwrap_or(Err(StoreError::Closed))
    }
}
