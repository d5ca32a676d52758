//! A visit that the patient is still filling in.

use deskbell_workflows::{BookedVisit, Refusal, Slot, Visit, parse_name};
use jiff::ZonedDateTime;
use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use super::answer::Answer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Question {
    Name,
    Date,
    Time(Date),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Draft {
    name: Option<String>,
    date: Option<Date>,
    time: Option<Time>,
    /// Never asked for.
    phone: Option<String>,
    /// The slot that the visit has now, if this is a move.
    pub(super) moves: Option<Slot>,
}

impl Draft {
    pub(super) fn moving(visit: &BookedVisit) -> Self {
        Self { name: Some(visit.name.clone()), moves: Some(visit.slot), ..Self::default() }
    }

    pub(super) fn without_date_and_time(self) -> Self {
        Self { date: None, time: None, ..self }
    }

    /// Asks for the first field that is missing.
    pub(super) fn question(&self) -> Question {
        match (&self.name, self.date) {
            (None, _) => Question::Name,
            (_, None) => Question::Date,
            (_, Some(date)) => Question::Time(date),
        }
    }

    /// The visit, once no field is missing.
    pub(super) fn visit(&self) -> Option<Visit> {
        Some(Visit { phone: self.phone.clone(), ..Visit::new(self.name.as_ref()?, self.date?, self.time?) })
    }

    /// Keeps every good field of `answer`, and gives the reason against the first bad one.
    pub(super) fn take(&mut self, answer: Answer, now: &ZonedDateTime) -> Result<(), Refusal> {
        // Words that are not understood may change the meaning, as in "the day after tomorrow".
        let understood = answer.is_only_date_or_time() || answer.rest.is_empty() && answer.phone.is_some();
        let name = match self.question() {
            Question::Date if !understood => return Err(Refusal::MalformedDate),
            Question::Time(_) if !understood => return Err(Refusal::MalformedTime),
            Question::Name if !answer.rest.is_empty() => Some(check_name(&answer.rest)),
            _ => None,
        };
        let name = update(&mut self.name, name);
        let date = update(&mut self.date, answer.date);
        let time = update(&mut self.time, answer.time);
        let phone = update(&mut self.phone, answer.phone);
        name.and(date).and(time).and(phone).and(self.drop_unbookable(now))
    }

    /// Checks earlier answers too, since a draft can be left for days.
    fn drop_unbookable(&mut self, now: &ZonedDateTime) -> Result<(), Refusal> {
        let date = self.date.map_or(Ok(()), |date| Slot::check_date(date, now));
        self.date.take_if(|_| date.is_err());
        let time = match (self.date, self.time) {
            (Some(date), Some(time)) => Slot::new(date, time, now).map(drop),
            (None, Some(time)) => Slot::check_time(time),
            (_, None) => Ok(()),
        };
        self.time.take_if(|_| time.is_err());
        date.and(time)
    }
}

/// A number alone is more likely a stray menu choice than a name.
fn check_name(text: &str) -> Result<String, Refusal> {
    let name = parse_name(text)?;
    if name.contains(char::is_alphabetic) { Ok(name.to_owned()) } else { Err(Refusal::NameMissing) }
}

/// A bad value empties the field too: the patient no longer wants the old one.
fn update<T>(field: &mut Option<T>, given: Option<Result<T, Refusal>>) -> Result<(), Refusal> {
    if let Some(given) = given {
        *field = None;
        *field = Some(given?);
    }
    Ok(())
}
