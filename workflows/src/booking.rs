//! The workflow that books a visit, and looks after it until it starts.

mod hold;
mod moving;
mod reminder;
mod reserve;
mod texting;

use deskbell_sdk::{Result, Run, Step, Workflow, workflow};
use serde::{Deserialize, Serialize};

use self::hold::Hold;
pub use self::moving::{MOVE_SIGNAL, NewTime};
use self::reserve::try_to_reserve;
use self::texting::tell;
use crate::{Slot, Visit};

/// Reserves a slot, confirms it, and asks on the day before whether the patient is coming.
///
/// Until the visit starts, the signal [`MOVE_SIGNAL`] moves it, and cancelling the run cancels it. A visit
/// that cannot be booked is no failure: the run says why, offers free slots, and ends as refused.
///
/// With a phone, all news of the visit is also texted, and the reminder is asked there if it can be delivered.
pub fn booking() -> Workflow<Visit, BookingOutcome> {
    workflow("booking", book)
        .on_cancel(async |run: Run, visit: Visit| cancel(&run, visit.phone.as_deref()).await)
}

/// The output of [`booking`]. With no thread, it is all that tells a booking from a refusal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum BookingOutcome {
    /// The visit was booked, and its time has come.
    Booked {
        /// When it was, after any moves.
        slot: Slot,
    },
    /// The patient gave the visit up, in answer to the reminder.
    Declined,
    /// The visit was never booked.
    Refused {
        /// A sentence fit for the patient.
        reason: String,
    },
}

/// What ends the wait for a slot.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    Moved,
    Declined,
    Started,
}

async fn book(run: Run, visit: Visit) -> Result<BookingOutcome> {
    let mut hold = match try_to_reserve(&run, "reserve", &visit, "Sorry, I could not book that.").await? {
        Ok(hold) => hold,
        Err(reason) => return Ok(BookingOutcome::Refused { reason }),
    };
    let phone = visit.phone.as_deref();
    let news = format!("Confirmed: {} is booked for {}.", hold.visit.name, hold.visit.slot);
    tell(&run, "confirm", &news, phone).await?;

    // One round for each slot that the visit has. A move ends the round, and so withdraws its reminder.
    for round in 1_u64.. {
        let race = run.race(format!("wait-{round}"));
        let race = race.or(moving::until_moved(&run, round, &hold));
        if let Change::Declined = race.or(reminder::until_visit(&run, round, &hold, phone)).await? {
            return cancel(&run, phone).await.map(|()| BookingOutcome::Declined);
        }
        let slot = hold.visit.slot;
        let Some(moved) = run.step(format!("leave-{round}"), |step| leave(step, &run, slot)).await? else {
            break;
        };
        hold = moved;
        let news = format!("Moved: {} is now booked for {}.", hold.visit.name, hold.visit.slot);
        tell(&run, &format!("moved-{round}"), &news, phone).await?;
    }
    Ok(BookingOutcome::Booked { slot: hold.visit.slot })
}

/// Gives the hold that has replaced `slot` or, if there is none, forgets the visit, which has started.
///
/// The records decide this, not the race: a move at the last moment may be stored and still lose.
async fn leave(step: Step, run: &Run, slot: Slot) -> Result<Option<Hold>> {
    let moved = Hold::find(&step, run).await?.filter(|hold| hold.visit.slot != slot);
    if moved.is_none() {
        Hold::release(&step, run).await?;
    }
    Ok(moved)
}

async fn cancel(run: &Run, phone: Option<&str>) -> Result<()> {
    let released = run.step("release", |step| async move { Hold::release(&step, run).await }).await?;
    // A run can be cancelled before it has reserved anything.
    let Some(visit) = released else {
        return run.say("cancelled", "Your request for a visit has been cancelled.").await;
    };
    let news = format!("Cancelled: {} is no longer booked for {}.", visit.name, visit.slot);
    tell(run, "cancelled", &news, phone).await
}
