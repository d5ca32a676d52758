//! The keys under which the front desk starts runs, and how it finds them again.

use std::hash::{DefaultHasher, Hash, Hasher};

use deskbell_workflows::BookedVisit;
use jiff::civil::{Date, Time};

/// A sentence fit for a patient or a model.
pub(crate) const NO_SUCH_VISIT: &str = "You have no visit at that date and time.";

/// The same for the same request within a turn, so a model that repeats a call starts no second run. The
/// request is hashed because keys are short.
pub(crate) fn for_request(turn_id: &str, request: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    request.hash(&mut hasher);
    format!("{turn_id}/{:016x}", hasher.finish())
}

/// The id of the run that looks after the visit at that date and time. Not every run has a key.
pub(crate) fn of_visit(visits: &[BookedVisit], date: Date, time: Time) -> Option<&str> {
    let visit = visits.iter().find(|visit| visit.slot.date() == date && visit.slot.time() == time)?;
    Some(&visit.run_id)
}
