//! The visits that a user has booked, kept in their memory under keys such as `visit/2027-01-04/10:00`.

use std::fmt;

use deskbell_sdk::{ReadRecords, Result, Step};
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use crate::Slot;

const PREFIX: &str = "visit/";

/// A visit that has its slot. It displays as `Monday 2027-01-04 at 10:00, for Ana Silva`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BookedVisit {
    /// The patient's name. One user can book for a whole family.
    pub name: String,
    /// When the visit is.
    pub slot: Slot,
    /// The run of `booking` that looks after it.
    pub run_id: String,
}

impl fmt::Display for BookedVisit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, for {}", self.slot, self.name)
    }
}

/// The visits in a user's `memory` that have not started, soonest first.
pub async fn upcoming_visits(memory: &ReadRecords, now: &ZonedDateTime) -> Result<Vec<BookedVisit>> {
    let visits = memory.list::<BookedVisit>(PREFIX).await?.into_iter().map(|(_, visit)| visit);
    // A run forgets its visit when that starts, but after downtime it may be late in doing so.
    Ok(visits.filter(|visit| !visit.slot.has_started(now)).collect())
}

pub(crate) async fn remember(step: &Step, visit: &BookedVisit) -> Result<()> {
    if has_user(step) { step.user().set(&key(visit), visit).await } else { Ok(()) }
}

pub(crate) async fn forget(step: &Step, visit: &BookedVisit) -> Result<()> {
    if has_user(step) { step.user().remove(&key(visit)).await } else { Ok(()) }
}

/// A run that was started with no thread has none.
fn has_user(step: &Step) -> bool {
    step.user_id().is_ok()
}

fn key(visit: &BookedVisit) -> String {
    format!("{PREFIX}{}/{}", visit.slot.date(), visit.slot.time().strftime("%H:%M"))
}
