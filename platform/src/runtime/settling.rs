//! Waiting until nothing is left to do, for tests and the simulator.

use std::time::Duration;

use super::Runtime;
use crate::clock::Timestamp;
use crate::store::{Result, WorkOf};

const SETTLE_POLL: Duration = Duration::from_millis(2);

impl Runtime {
    /// Waits until nothing is left that this node could work on now.
    pub(crate) async fn settle(&self) -> Result<()> {
        while !self.is_idle().await? {
            tokio::time::sleep(SETTLE_POLL).await;
        }
        Ok(())
    }

    /// Moves a settable clock, stopping to settle at each time at which something is due.
    pub(crate) async fn let_time_pass(&self, duration: Duration) -> Result<()> {
        let end = self.clock.now().after(duration);
        loop {
            self.settle().await?;
            if self.clock.now() >= end {
                return Ok(());
            }
            self.clock.set(self.next_due().await?.min(end).max(self.clock.now()));
        }
    }

    async fn is_idle(&self) -> Result<bool> {
        let (agents, workflows) = (self.registry.agent_ids(), self.registry.workflow_names());
        let next_reminder = self.store.read().await?.next_reminder().await?;
        Ok(self.next_schedule().min(self.next_suspension().await?).min(next_reminder) > self.clock.now()
            && self.store.read().await?.is_idle(&agents, &workflows, &self.outlet_ids()).await?)
    }

    /// When a run, a schedule, a suspension, a reminder or a send is next due.
    async fn next_due(&self) -> Result<Timestamp> {
        let mut times = vec![Some(self.next_suspension().await?)];
        let mut connection = self.store.read().await?;
        let runs = connection.waiting(WorkOf::Workflow, &self.registry.workflow_names()).await?;
        times.extend(
            runs.into_iter().map(|runs| runs.due_at).chain([Some(connection.next_reminder().await?)]),
        );
        for id in self.outlet_ids() {
            times.push(connection.next_send(&id).await?);
        }
        Ok(times.into_iter().flatten().fold(self.next_schedule(), Timestamp::min))
    }
}
