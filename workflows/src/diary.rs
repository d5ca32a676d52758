//! Who has which slot, kept in the app's records under keys such as `slot/2027-01-04/10:00`.

use deskbell_sdk::{ReadRecords, Result, Step};
use jiff::civil::{Date, DateTime};
use jiff::{ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::Slot;
use crate::slot::coming_year;

/// How many free slots are offered in place of one that was refused.
const OFFERS: usize = 3;

/// The person whom a slot is for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Patient {
    pub(crate) name: String,
    /// Who asked for the slot. A run without a thread has no user.
    pub(crate) user_id: Option<String>,
}

impl Patient {
    /// The patient called `name`, for whom the step's user is asking.
    pub(crate) fn of(step: &Step, name: &str) -> Self {
        Self { name: name.to_owned(), user_id: step.user_id().ok().map(str::to_owned) }
    }

    /// Both must match: two users can share a name, and one user can book for a whole family.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.user_id.is_some()
            && self.user_id == other.user_id
            && self.name.to_lowercase() == other.name.to_lowercase()
    }
}

/// The key of the [`Patient`] who has `slot`.
pub(crate) fn slot_key(slot: Slot) -> String {
    format!("{}{}", day_prefix(slot.date()), slot.time().strftime("%H:%M"))
}

fn day_prefix(date: Date) -> String {
    format!("slot/{date}/")
}

/// The slots of `date` that are neither past nor taken, in order.
pub async fn free_slots_on(records: &ReadRecords, date: Date, now: &ZonedDateTime) -> Result<Vec<Slot>> {
    let mut slots = Slot::all_on(date, now);
    if !slots.is_empty() {
        for (taken, _) in records.list::<Patient>(&day_prefix(date)).await? {
            slots.retain(|slot| slot_key(*slot) != taken);
        }
    }
    Ok(slots)
}

/// A few free slots, in order: from the days nearest to `wanted`, those nearest to its time of day.
pub(crate) async fn free_slots_near(
    records: &ReadRecords,
    wanted: DateTime,
    now: &ZonedDateTime,
) -> Result<Vec<Slot>> {
    let mut offers = Vec::new();
    for date in dates_nearest_first(wanted.date(), now) {
        let mut free = free_slots_on(records, date, now).await?;
        free.sort_by_key(|slot| slot.time().duration_since(wanted.time()).abs());
        offers.extend(free.into_iter().take(OFFERS - offers.len()));
        if offers.len() == OFFERS {
            break;
        }
    }
    offers.sort();
    Ok(offers)
}

fn dates_nearest_first(wanted: Date, now: &ZonedDateTime) -> Vec<Date> {
    let year = coming_year(now);
    let mut dates: Vec<_> = year.start().series(1.day()).take_while(|date| year.contains(date)).collect();
    dates.sort_by_key(|date| date.duration_since(wanted).abs());
    dates
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn the_search_spreads_out_from_the_wanted_date_within_the_coming_year() {
        let now = "2027-01-04T12:00[UTC]".parse().unwrap();
        let nearest = |wanted| dates_nearest_first(wanted, &now)[..3].to_vec();
        assert_eq!(nearest(date(2027, 2, 10)), [date(2027, 2, 10), date(2027, 2, 9), date(2027, 2, 11)]);
        assert_eq!(nearest(Date::MIN), [date(2027, 1, 4), date(2027, 1, 5), date(2027, 1, 6)]);
        assert_eq!(nearest(Date::MAX), [date(2028, 1, 4), date(2028, 1, 3), date(2028, 1, 2)]);
    }

    #[test]
    fn a_patient_is_one_user_and_one_name() {
        let patient =
            |name: &str, user: Option<&str>| Patient { name: name.into(), user_id: user.map(Into::into) };
        let ana = patient("Ana Silva", Some("1"));
        assert!(ana.is(&patient("ana silva", Some("1"))));
        assert!(!ana.is(&patient("Ana Silva", Some("2"))));
        assert!(!ana.is(&patient("Rui Silva", Some("1"))));
        assert!(!patient("Ana Silva", None).is(&patient("Ana Silva", None)));
    }
}
