//! Moving a visit to another slot.

use std::time::Duration;

use deskbell_sdk::{Result, Run};
use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use super::Change;
use super::hold::Hold;
use super::reserve::try_to_reserve;
use crate::Visit;

/// The signal that asks a run of `booking` to move its visit. Its value is a [`NewTime`].
pub const MOVE_SIGNAL: &str = "move";

/// Further off than any visit can be, so the visit's start ends the wait first.
const WAIT: Duration = Duration::from_hours(400 * 24);
const SORRY: &str = "Sorry, I could not move your visit, so it stays as it was.";

/// Where a visit is to move.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTime {
    /// The date, as YYYY-MM-DD.
    pub date: String,
    /// The start time, as HH:MM on the 24-hour clock.
    pub time: String,
}

impl NewTime {
    /// With the date as YYYY-MM-DD and the time as HH:MM.
    pub fn new(date: Date, time: Time) -> Self {
        Self { date: date.to_string(), time: time.strftime("%H:%M").to_string() }
    }
}

/// Takes requests until one succeeds. One that is refused does not end the race, so an open reminder stays open.
pub(super) async fn until_moved(run: &Run, round: u64, hold: &Hold) -> Result<Change> {
    let mut request = 0_u64;
    loop {
        request += 1;
        let name = format!("move-{round}-{request}");
        let signal = run.signal(MOVE_SIGNAL, WAIT).named(format!("{name}-asked"));
        let Some(NewTime { date, time }) = signal.await? else { continue };
        let visit = Visit { name: hold.visit.name.clone(), date, time, phone: None };
        if try_to_reserve(run, &name, &visit, SORRY).await?.is_ok() {
            return Ok(Change::Moved);
        }
    }
}
