//! Replaying unfinished runs against today's code, with no effect.

use std::sync::Arc;

use deskbell_sdk::ErrorKind;

use super::host::ActiveRun;
use super::{Stop, driver};
use crate::runtime::{Runtime, lock};
use crate::store::{self, Page, Run, RunClaim, Topic};

const RUNS_PER_READ: i64 = 500;

impl Runtime {
    /// Tells `report` of each unfinished run that no longer fits, and why. Gives how many there were in all.
    ///
    /// One that failed for not fitting counts as unfinished, so that a mend can be tried before the retry.
    pub(crate) async fn check_runs(
        self: &Arc<Self>,
        mut report: impl FnMut(&Run, String),
    ) -> store::Result<usize> {
        let (mut after, mut count) = (String::new(), 0);
        loop {
            let runs =
                self.store.read().await?.resumable_runs(Page { after: &after, limit: RUNS_PER_READ }).await?;
            let Some(last) = runs.last() else { return Ok(count) };
            after = last.id.clone();
            let is_checked =
                |run: &Run| run.error.as_ref().is_none_or(|error| error.kind == ErrorKind::Replay);
            for run in runs.into_iter().filter(is_checked) {
                count += 1;
                let claim = Arc::new(RunClaim { run, fence: -1, attempts: 0, is_fresh: false });
                if let Err(error) = self.replay(&claim).await {
                    report(&claim.run, self.failure(&error).message);
                }
            }
        }
    }

    async fn replay(self: &Arc<Self>, claim: &Arc<RunClaim>) -> deskbell_sdk::Result<()> {
        let changes = self.store.hub.subscribe(Topic::Run(claim.run.id.clone()));
        let run = Arc::new(ActiveRun::load(self.clone(), claim.clone(), true).await?);
        if let Stop::Ended(Err(error)) = driver::drive(&run, self.function_of(&run)?, changes).await? {
            return Err(error);
        }
        let journal = lock(&run.journal);
        let unvisited =
            journal.entries.values().filter(|recorded| !journal.used_names.contains(&recorded.name));
        let Some(lost) = unvisited.min_by_key(|recorded| recorded.position) else { return Ok(()) };
        let (kind, name) = (lost.entry.kind, &lost.name);
        Err(match &journal.frontier {
            Some(new) => format!("it has recorded the {kind} `{name}`, but the code now comes to `{new}` first, which would be done afresh"),
            None => format!("it has recorded the {kind} `{name}`, which the code no longer comes to"),
        }
        .into())
    }
}
