//! A write that stores work also claims it if a slot is free, which spares that work the dispatcher's commit.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::Runtime;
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

impl Runtime {
    /// Commits a write that may claim work of `owner`, an agent or a workflow, and does that work. `input` is told whether it
    /// may. Also gives whether it did.
    pub(super) async fn write_and_work<Input, Output, C: Claim, F>(
        self: &Arc<Self>,
        write: F,
        owner: &str,
        input: impl FnOnce(bool) -> Input + Send + 'static,
    ) -> Result<(Output, bool)>
    where
        Input: Send + Sync + 'static,
        Output: Send + 'static,
        F: for<'a> Write<'a, Input, (Output, Option<C>)> + Send + Sync + 'static,
    {
        let (caller, answer) = oneshot::channel();
        let is_ours = C::OF == WorkOf::Agent || self.driver.is_none();
        let slot = is_ours.then(|| self.slots_for(C::OF, false).take_for_newcomer(owner)).flatten();
        let runtime = self.clone();
        // In the task that will do the work, so that it makes no difference if the caller hangs up.
        self.workers.spawn(async move {
            let slot = slot.filter(|_| !runtime.is_draining());
            let mut written = runtime.store.write(write, input(slot.is_some())).await;
            let claim = written.iter_mut().find_map(|(_, claim)| claim.take());
            let _ = caller.send(written.map(|(output, _)| (output, claim.is_some())));
            if let Some((claim, slot)) = claim.zip(slot) {
                claim.work(runtime, slot).await;
            }
        });
        answer.await.unwrap_or(Err(StoreError::Closed))
    }
}
