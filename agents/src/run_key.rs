//! The keys under which the front desk starts runs, and finds them again.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use deskbell_workflows::BookedVisit;
use jiff::civil::{Date, Time};

/// The same for the same request within a turn, so a model that repeats a call starts no second run. The
/// request is hashed because keys are short.
pub(crate) fn for_request(turn_id: &str, request: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    request.hash(&mut hasher);
    format!("{turn_id}/{:016x}", hasher.finish())
}

/// The key of the run that looks after the visit at that date and time.
pub(crate) fn of_visit(visits: &[BookedVisit], date: Date, time: Time) -> Result<&str, Unreachable> {
    let visit = visits.iter().find(|visit| visit.slot.date() == date && visit.slot.time() == time);
    visit.ok_or(Unreachable::NoSuchVisit)?.run_key.as_deref().ok_or(Unreachable::NoKey)
}

/// Why a visit cannot be changed from a chat. It displays as a sentence fit for a patient or a model.
#[derive(Debug)]
pub(crate) enum Unreachable {
    NoSuchVisit,
    /// Its run was started over HTTP with no key, and only that can reach it again.
    NoKey,
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoSuchVisit => "You have no visit at that date and time.",
            Self::NoKey => {
                "That visit was booked by our staff, and only they can change it. Please ask them."
            }
        })
    }
}

impl std::error::Error for Unreachable {}
