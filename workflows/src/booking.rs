//! The workflow that books a visit.

use std::time::SystemTime;

use deskbell_sdk::{Result, Run, Step, Workflow, workflow};
use jiff::civil::Time;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::diary::{Patient, free_slots_near, slot_key};
use crate::{Refusal, Slot, Visit, local_time, parse_date, parse_name, parse_time};

/// Reserves a slot, confirms it, and reminds the patient on the day before.
///
/// A visit that cannot be booked is no failure: the run says why, offers free slots, and is done.
pub fn booking() -> Workflow<Visit> {
    workflow("booking", async |run: Run, visit: Visit| {
        match run.step("reserve", async move |step| reserve(&step, &visit).await).await? {
            Outcome::Reserved { name, slot, remind_at } => {
                run.say("confirm", format!("Confirmed: {name} is booked for {slot}.")).await?;
                if let Some(time) = remind_at {
                    run.sleep_until("day-before", SystemTime::try_from(time)?).await?;
                    // Not "tomorrow", which would be wrong if downtime made the reminder late.
                    run.say("remind", format!("Reminder: {name} has a visit on {slot}.")).await?;
                }
                Ok(())
            }
            Outcome::AlreadyHeld { slot } => {
                run.say("already-held", format!("You already have the visit on {slot}. Nothing has changed."))
                    .await
            }
            Outcome::Refused { reason, offers } => run.say("refuse", apology(&reason, &offers)).await,
        }
    })
}

/// All that depends on the clock or the diary is recorded here, so that a replay takes the same path.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Reserved { name: String, slot: Slot, remind_at: Option<Timestamp> },
    AlreadyHeld { slot: Slot },
    Refused { reason: String, offers: Vec<Slot> },
}

async fn reserve(step: &Step, visit: &Visit) -> Result<Outcome> {
    let now = local_time(step.now(), step.env())?;
    let (name, slot) = match check(visit, &now) {
        Ok(checked) => checked,
        Err(refusal) => return refuse(step, visit, refusal, &now).await,
    };
    let patient = Patient { name: name.to_owned(), user_id: step.user_id().ok().map(str::to_owned) };

    // No lock is needed: if another run takes the slot first, this step runs again and finds it taken.
    let key = slot_key(slot);
    match step.records().get::<Patient>(&key).await? {
        None => {
            step.records().set(&key, &patient).await?;
            Ok(Outcome::Reserved { name: patient.name, slot, remind_at: slot.reminder_time(&now)? })
        }
        Some(holder) if holder.is(&patient) => Ok(Outcome::AlreadyHeld { slot }),
        Some(_) => refuse(step, visit, Refusal::Taken, &now).await,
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
fn apology(reason: &str, offers: &[Slot]) -> String {
    if offers.is_empty() {
        return format!("Sorry, I could not book that. {reason} Nothing is free in the coming year.");
    }
    let lines: Vec<_> = offers.iter().map(|slot| format!("- {slot}")).collect();
    format!("Sorry, I could not book that. {reason} These times are free:\n{}", lines.join("\n"))
}
