//! The slot that a run holds. The diary and the user's memory change only here, so they always agree.

use deskbell_sdk::{Result, Run, Step};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diary::{Patient, slot_key};
use crate::{BookedVisit, memory};

/// Kept in the app's records, because the clean-up sees only the run's input, and the visit may have moved.
#[derive(Serialize, Deserialize)]
pub(super) struct Hold {
    pub(super) visit: BookedVisit,
    pub(super) remind_at: Option<Timestamp>,
    pub(super) starts_at: Timestamp,
}

impl Hold {
    pub(super) async fn find(step: &Step, run: &Run) -> Result<Option<Self>> {
        step.records().get(&hold_key(run)).await
    }

    /// Takes the slot, and gives back the one that the run held before, if any.
    pub(super) async fn take(&self, step: &Step, run: &Run) -> Result<()> {
        Self::release(step, run).await?;
        step.personal_records().set(&hold_key(run), self).await?;
        step.personal_records().set(&slot_key(self.visit.slot), &Patient::of(step, &self.visit.name)).await?;
        memory::remember(step, &self.visit).await
    }

    /// Frees the run's slot, if it has one, and gives the visit that it was for.
    pub(super) async fn release(step: &Step, run: &Run) -> Result<Option<BookedVisit>> {
        let Some(Self { visit, .. }) = Self::find(step, run).await? else { return Ok(None) };
        step.records().remove(&hold_key(run)).await?;
        step.records().remove(&slot_key(visit.slot)).await?;
        memory::forget(step, &visit).await?;
        Ok(Some(visit))
    }
}

fn hold_key(run: &Run) -> String {
    format!("hold/{}", run.id())
}
