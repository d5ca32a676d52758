//! The front desk without a model: a menu that asks for one thing at a time.

mod answer;
mod decide;
mod draft;
mod entry;
mod link;
mod pick;
#[cfg(test)]
mod tests;
mod words;

use deskbell_sdk::{Result, RunHandle, Turn};
use deskbell_workflows::{
    BookedVisit, BookingOutcome, MOVE_SIGNAL, OPENING_HOURS, Slot, booking, free_slots_on,
};
use jiff::ZonedDateTime;
use jiff::civil::Date;

use self::decide::{Action, Progress, decide};
use self::draft::Question;
use self::entry::ENTRIES;
use crate::run_key::{self, NO_SUCH_VISIT};

const PROGRESS_KEY: &str = "menu";

pub(crate) fn greeting(clinic: &str) -> String {
    format!("Welcome to {clinic}. {ENTRIES}")
}

/// Carries out what [`decide`] makes of the user's `message`.
pub(crate) async fn reply(
    turn: &Turn,
    message: &str,
    clinic: &str,
    visits: &[BookedVisit],
    now: &ZonedDateTime,
) -> Result<String> {
    if let Some(reply) = link::reply(turn, message).await? {
        return Ok(reply);
    }
    let progress: Progress = turn.state().get(PROGRESS_KEY).await?.unwrap_or_default();
    let (next, action) = decide(progress.clone(), message, visits, now);
    if next != progress {
        turn.state().set(PROGRESS_KEY, &next).await?;
    }

    Ok(match action {
        Action::Greet => greeting(clinic),
        Action::TellHours => format!("We are open {OPENING_HOURS}. {ENTRIES}"),
        Action::ListVisits => list(visits),
        Action::AskWhich(purpose) => pick::question(purpose, visits),
        Action::Ask(question) => ask(turn, question, now).await?,
        Action::AskAgain(question, refusal) => format!("{refusal} {}", ask(turn, question, now).await?),
        Action::Book(visit) => {
            let visit = visit.booked_from(turn.address());
            let key = run_key::for_request(turn.id(), &visit);
            turn.start("booking", booking(), visit).key(key).await?;
            // Only the run knows whether the slot is still free.
            "Thank you. I am checking that time, and will tell you in a moment.".to_owned()
        }
        Action::Move(slot, to) => match run_of(turn, visits, slot).await? {
            Some(run) => {
                run.signal(MOVE_SIGNAL, &to).await?;
                "Thank you. I am checking that time, and will tell you in the chat where you booked."
                    .to_owned()
            }
            None => NO_SUCH_VISIT.to_owned(),
        },
        Action::Cancel(slot) => match run_of(turn, visits, slot).await? {
            Some(run) => {
                run.cancel().await?;
                format!("I am cancelling the visit on {slot}.")
            }
            None => NO_SUCH_VISIT.to_owned(),
        },
    })
}

async fn run_of(
    turn: &Turn,
    visits: &[BookedVisit],
    slot: Slot,
) -> Result<Option<RunHandle<BookingOutcome>>> {
    let Some(id) = run_key::of_visit(visits, slot.date(), slot.time()) else { return Ok(None) };
    turn.find_run(booking(), id).await
}

fn list(visits: &[BookedVisit]) -> String {
    if visits.is_empty() {
        return format!("You have no visit booked. {ENTRIES}");
    }
    let lines: Vec<_> = visits.iter().map(|visit| format!("- {visit}")).collect();
    format!("Your visits:\n{}", lines.join("\n"))
}

async fn ask(turn: &Turn, question: Question, now: &ZonedDateTime) -> Result<String> {
    Ok(match question {
        Question::Name => "What is the patient's name? (Say \"menu\" at any point to go back.)".to_owned(),
        Question::Date => "Which date? Say today, tomorrow, a weekday or YYYY-MM-DD.".to_owned(),
        Question::Time(date) => offer_times(date, &free_slots_on(&turn.records(), date, now).await?),
    })
}

fn offer_times(date: Date, free: &[Slot]) -> String {
    let date = date.strftime("%A %Y-%m-%d");
    if free.is_empty() {
        return format!("Nothing is free on {date}. Which other date would suit you?");
    }
    let times: Vec<_> = free.iter().map(|slot| slot.time().strftime("%H:%M").to_string()).collect();
    format!("Which time on {date}? These are free: {}.", times.join(", "))
}
