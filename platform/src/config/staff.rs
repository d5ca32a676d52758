//! The `[staff]` table: when people are there, and how they are reached.

use std::time::Duration;

use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Period;
use crate::clock::Timestamp;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct StaffConfig {
    /// Mail addresses and numbers.
    pub(crate) alert: Vec<String>,
    /// With none, staff are always there.
    pub(crate) hours: Vec<OpeningHours>,
    /// A message that is only one of these asks for a person.
    pub(crate) words: Vec<String>,
    pub(crate) wait_time: Period,
    pub(crate) remind_time: Period,
    pub(crate) repeat_time: Period,
}

impl Default for StaffConfig {
    fn default() -> Self {
        Self {
            alert: Vec::new(),
            hours: Vec::new(),
            words: vec!["HUMAN".into()],
            wait_time: Period(Duration::from_mins(10)),
            remind_time: Period(Duration::from_mins(30)),
            repeat_time: Period(Duration::from_mins(15)),
        }
    }
}

/// Such as `Mon-Fri 09:00-17:00`. Hours that end before they begin run into the next day.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct OpeningHours {
    days: (Weekday, Weekday),
    from: Time,
    until: Time,
}

impl TryFrom<String> for OpeningHours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let day = |name: &str| {
            let index = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
                .iter()
                .position(|day| day.eq_ignore_ascii_case(name))?;
            Weekday::from_monday_zero_offset(i8::try_from(index).ok()?).ok()
        };
        let time = |text: &str| Time::strptime("%H:%M", if text == "24:00" { "00:00" } else { text }).ok();
        let parse = || {
            let (days, times) = text.trim().split_once(' ')?;
            let ((first, last), (from, until)) =
                (days.split_once('-').unwrap_or((days, days)), times.split_once('-')?);
            Some(Self {
                days: (day(first)?, day(last)?),
                from: time(from.trim())?,
                until: time(until.trim())?,
            })
        };
        parse().ok_or("expected days and times such as \"Mon-Fri 09:00-17:00\" or \"Sat 09:00-12:00\"")
    }
}

impl StaffConfig {
    /// `now` if staff are there, and otherwise when they next are.
    pub(crate) fn next_opening(&self, now: Timestamp, zone: &TimeZone) -> Timestamp {
        let today = zone.to_datetime(jiff::Timestamp::from_millisecond(now.0).unwrap_or_default()).date();
        let dates = || std::iter::successors(today.yesterday().ok(), |date| date.tomorrow().ok()).take(9);
        let instant = |time| Some(Timestamp(zone.to_timestamp(time).ok()?.as_millisecond()));
        let openings = self.hours.iter().flat_map(|&OpeningHours { days: (first, last), from, until }| {
            dates().filter(move |date| date.weekday().since(first) <= last.since(first)).filter_map(
                move |date| {
                    let last_date = if until <= from { date.tomorrow().ok()? } else { date };
                    (instant(last_date.to_datetime(until))? > now)
                        .then_some(instant(date.to_datetime(from))?.max(now))
                },
            )
        });
        openings.min().unwrap_or(now)
    }
}
