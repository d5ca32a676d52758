//! Why the clinic cannot take a visit.

use std::fmt;

use crate::OPENING_HOURS;
use crate::visit::MAX_NAME_CHARS;

/// Why a visit cannot be booked. It displays as a sentence fit for a patient or a model.
///
/// It never quotes the input, which can be of any length and say anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The name is empty.
    NameMissing,
    /// The name is too long.
    NameTooLong,
    /// The name has a control character.
    NameUnprintable,
    /// The date is not YYYY-MM-DD, or is not in the calendar.
    MalformedDate,
    /// The time is not HH:MM, or is not on the clock.
    MalformedTime,
    /// The phone number is not in international form.
    MalformedPhone,
    /// The clinic is closed on that day.
    ClosedDay,
    /// No visit starts at that time of day.
    ClosedTime,
    /// The slot has started, or the day's last slot has.
    Past,
    /// The date is more than a year away.
    TooFarAhead,
    /// Someone else has the slot.
    Taken,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NameMissing => write!(f, "The name is missing."),
            Self::NameTooLong => write!(f, "The name is longer than {MAX_NAME_CHARS} characters."),
            Self::NameUnprintable => write!(f, "The name must not contain control characters."),
            Self::MalformedDate => write!(f, "The date must be a real date, written as YYYY-MM-DD."),
            Self::MalformedTime => write!(f, "The time must be written as HH:MM, on the 24-hour clock."),
            Self::MalformedPhone => write!(f, "The phone number must start with + and the country's code."),
            Self::ClosedDay => write!(f, "We are closed on that day. We are open {OPENING_HOURS}."),
            Self::ClosedTime => write!(f, "Visits start on the hour or half hour, from 09:00 to 16:30."),
            Self::Past => write!(f, "That time is in the past."),
            Self::TooFarAhead => write!(f, "That date is more than a year away."),
            Self::Taken => write!(f, "That time is already taken."),
        }
    }
}

impl std::error::Error for Refusal {}
