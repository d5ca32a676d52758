//! The front desk without a model: a menu that asks for one thing at a time.

mod answer;
mod decide;
mod draft;
#[cfg(test)]
mod tests;
mod words;

use deskbell_sdk::{Reply, Result, Turn};
use deskbell_workflows::{OPENING_HOURS, Slot, booking, free_slots_on};
use jiff::ZonedDateTime;
use jiff::civil::Date;

use self::decide::{Action, Progress, decide};
use self::draft::Question;

const PROGRESS_KEY: &str = "menu";
const OPTIONS: &str = "Reply with a number:\n1. Book a visit\n2. Opening hours";

/// Carries out what [`decide`] makes of the turn's message.
pub(crate) async fn reply(turn: &Turn, clinic: &str, now: &ZonedDateTime) -> Result<Reply> {
    let progress: Progress = turn.state().get(PROGRESS_KEY).await?.unwrap_or_default();
    let (next, action) = decide(progress.clone(), turn.input().text(), now);
    if next != progress {
        turn.state().set(PROGRESS_KEY, &next).await?;
    }

    Ok(Reply::new(match action {
        Action::Greet => format!("Welcome to {clinic}. {OPTIONS}"),
        Action::TellHours => format!("We are open {OPENING_HOURS}. {OPTIONS}"),
        Action::Ask(question) => ask(turn, question, now).await?,
        Action::AskAgain(question, refusal) => format!("{refusal} {}", ask(turn, question, now).await?),
        Action::Book(visit) => {
            turn.start("booking", booking(), visit).await?;
            // Only the run knows whether the slot is still free.
            "Thank you. I am checking that time, and will tell you in a moment.".to_owned()
        }
    }))
}

async fn ask(turn: &Turn, question: Question, now: &ZonedDateTime) -> Result<String> {
    Ok(match question {
        Question::Name => "What is the patient's name? (Say \"cancel\" at any point to go back.)".to_owned(),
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
