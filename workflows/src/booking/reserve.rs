//! Taking a slot, for a new visit or for one that moves.

use deskbell_sdk::{Result, Run, Step};
use jiff::ZonedDateTime;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use super::hold::Hold;
use crate::diary::{Patient, free_slots_near, slot_key};
use crate::{BookedVisit, Refusal, Slot, Visit, local_time, parse_date, parse_name, parse_time};

/// Takes the slot of `visit` in a step called `name`. If it cannot be had, nothing changes, the patient is
/// told why, after `sorry`, and the inner error is that reason.
pub(super) async fn try_to_reserve(
    run: &Run,
    name: &str,
    visit: &Visit,
    sorry: &str,
) -> Result<Result<Hold, String>> {
    let (words, reason) = match run.step(name, |step| reserve(step, run, visit)).await? {
        Outcome::Reserved(hold) => return Ok(Ok(hold)),
        Outcome::AlreadyHeld { slot } => {
            let reason = format!("You already have the visit on {slot}.");
            (format!("{reason} Nothing has changed."), reason)
        }
        Outcome::Refused { reason, offers } => (apology(sorry, &reason, &offers), reason),
    };
    run.say(format!("{name}-refused"), words).await?;
    Ok(Err(reason))
}

/// All that depends on the clock or the diary is recorded here, so that a replay takes the same path.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Reserved(Hold),
    AlreadyHeld { slot: Slot },
    Refused { reason: String, offers: Vec<Slot> },
}

async fn reserve(step: Step, run: &Run, visit: &Visit) -> Result<Outcome> {
    let now = local_time(step.now(), step.env())?;
    let (name, slot) = match check(visit, &now) {
        Ok(checked) => checked,
        Err(refusal) => return refuse(&step, visit, refusal, &now).await,
    };

    // No lock is needed: if another run takes the slot first, this step runs again and finds it taken.
    match step.records().get::<Patient>(&slot_key(slot)).await? {
        None => {
            let visit = BookedVisit { name: name.to_owned(), slot, run_id: run.id().to_owned() };
            let hold =
                Hold { visit, remind_at: slot.reminder_time(&now)?, starts_at: slot.start_time(&now)? };
            hold.take(&step, run).await?;
            Ok(Outcome::Reserved(hold))
        }
        Some(holder) if holder.is(&Patient::of(&step, name)) => Ok(Outcome::AlreadyHeld { slot }),
        Some(_) => refuse(&step, visit, Refusal::Taken, &now).await,
    }
}

fn check<'a>(visit: &'a Visit, now: &ZonedDateTime) -> Result<(&'a str, Slot), Refusal> {
    Ok((parse_name(&visit.name)?, Slot::new(parse_date(&visit.date)?, parse_time(&visit.time)?, now)?))
}

async fn refuse(step: &Step, visit: &Visit, refusal: Refusal, now: &ZonedDateTime) -> Result<Outcome> {
    // Where a field cannot be read, the soonest slots are the best offer.
    let date = parse_date(&visit.date).unwrap_or(now.date());
    let time = parse_time(&visit.time).unwrap_or(Time::midnight());
    let offers = free_slots_near(&step.records(), date.to_datetime(time), now).await?;
    Ok(Outcome::Refused { reason: refusal.to_string(), offers })
}

/// Repeats nothing of the request, so that nobody who skims it takes it for a confirmation.
fn apology(sorry: &str, reason: &str, offers: &[Slot]) -> String {
    if offers.is_empty() {
        return format!("{sorry} {reason} Nothing is free in the coming year.");
    }
    let lines: Vec<_> = offers.iter().map(|slot| format!("- {slot}")).collect();
    format!("{sorry} {reason} These times are free:\n{}", lines.join("\n"))
}
