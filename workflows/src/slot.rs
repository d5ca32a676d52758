//! When the clinic sees patients.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use deskbell_sdk::{Env, Result};
use jiff::civil::{Date, DateTime, Time, Weekday, time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::Refusal;

/// The opening hours, in words.
pub const OPENING_HOURS: &str = "Monday to Friday, 09:00 to 17:00";

const FIRST_START: Time = time(9, 0, 0, 0);
const LAST_START: Time = time(16, 30, 0, 0);

/// `now` on the clinic's own clock, in the configured time zone.
pub fn local_time(now: SystemTime, env: &Env) -> Result<ZonedDateTime> {
    Ok(Timestamp::try_from(now)?.in_tz(env.timezone())?)
}

/// Half an hour within the opening hours, by the clinic's clock. It displays as
/// `Monday 2027-01-04 at 10:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot(DateTime);

impl Slot {
    /// The slot that starts then, if the clinic is open and it lies within the coming year.
    pub fn new(date: Date, time: Time, now: &ZonedDateTime) -> Result<Self, Refusal> {
        Self::check_date(date, now)?;
        Self::check_time(time)?;
        let slot = Self(date.to_datetime(time));
        if slot.has_started(now) { Err(Refusal::Past) } else { Ok(slot) }
    }

    /// Checks that `date` has a slot still to come, for when the time is not known yet.
    pub fn check_date(date: Date, now: &ZonedDateTime) -> Result<(), Refusal> {
        if date.to_datetime(LAST_START) <= now.datetime() {
            Err(Refusal::Past)
        } else if !coming_year(now).contains(&date) {
            Err(Refusal::TooFarAhead)
        } else if matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday) {
            Err(Refusal::ClosedDay)
        } else {
            Ok(())
        }
    }

    /// Checks that slots start at `time`, for when the date is not known yet.
    pub fn check_time(time: Time) -> Result<(), Refusal> {
        if start_times().any(|start| start == time) { Ok(()) } else { Err(Refusal::ClosedTime) }
    }

    /// The day that it is on.
    pub fn date(self) -> Date {
        self.0.date()
    }

    /// When it starts.
    pub fn time(self) -> Time {
        self.0.time()
    }

    /// The slots of `date` that are still to come, taken or not, in order.
    pub(crate) fn all_on(date: Date, now: &ZonedDateTime) -> Vec<Self> {
        start_times().filter_map(|time| Self::new(date, time, now).ok()).collect()
    }

    pub(crate) fn has_started(self, now: &ZonedDateTime) -> bool {
        self.0 <= now.datetime()
    }

    /// The moment at which it starts, in the time zone of `now`.
    pub(crate) fn start_time(self, now: &ZonedDateTime) -> Result<Timestamp> {
        Ok(self.0.to_zoned_datetime(now.time_zone().clone())?.timestamp())
    }

    /// The same time on the day before, unless that has passed. When the clocks change in between, this
    /// is not 24 hours earlier.
    pub(crate) fn reminder_time(self, now: &ZonedDateTime) -> Result<Option<Timestamp>> {
        let day_before = self.0.yesterday()?.to_zoned_datetime(now.time_zone().clone())?.timestamp();
        Ok((day_before > now.timestamp()).then_some(day_before))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%A %Y-%m-%d at %H:%M").fmt(f)
    }
}

/// The dates for which the clinic takes bookings.
pub(crate) fn coming_year(now: &ZonedDateTime) -> RangeInclusive<Date> {
    now.date()..=now.date().saturating_add(1.year())
}

fn start_times() -> impl Iterator<Item = Time> {
    FIRST_START.series(30.minutes()).take_while(|start| *start <= LAST_START)
}

#[cfg(test)]
mod tests;
