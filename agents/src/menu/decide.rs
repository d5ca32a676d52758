//! What the menu does next, as a pure function of its progress, the message and the time.

use deskbell_workflows::{Refusal, Visit};
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use super::answer::Answer;
use super::draft::{Draft, Question};
use super::words::{self, is_any};

/// Where a thread stands in the menu.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Progress {
    #[default]
    Choosing,
    Filling(Draft),
    /// Like `Choosing`, but if the run offers other slots, the patient can pick one without starting over.
    Requested {
        name: String,
    },
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    Greet,
    TellHours,
    Ask(Question),
    AskAgain(Question, Refusal),
    Book(Visit),
}

pub(super) fn decide(progress: Progress, text: &str, now: &ZonedDateTime) -> (Progress, Action) {
    let words = words::split(text);
    if words.first().is_some_and(|word| is_any(word, &["menu", "cancel"])) {
        return (Progress::Choosing, Action::Greet);
    }
    match progress {
        Progress::Choosing => choose(None, &words, now),
        Progress::Requested { name } => choose(Some(name), &words, now),
        // A message that opens with "book" starts over, whatever was asked.
        Progress::Filling(_) if words.first().is_some_and(|word| is_any(word, &["book"])) => {
            choose(None, &words, now)
        }
        Progress::Filling(draft) => {
            let answer = Answer::read(&words, Some(draft.question()), now.date());
            if answer.is_empty() && draft.question() == Question::Name {
                return (Progress::Filling(draft), Action::AskAgain(Question::Name, Refusal::NameMissing));
            }
            fill(draft, answer, now)
        }
    }
}

fn choose(last_name: Option<String>, words: &[&str], now: &ZonedDateTime) -> (Progress, Action) {
    if let Some(details) = booking_details(words) {
        let answer = Answer::read(details, None, now.date());
        // Asking is better than misreading "book a check-up the day after tomorrow".
        return fill(Draft::default(), if answer.has_prose() { Answer::default() } else { answer }, now);
    }
    if words == ["2"] || words.iter().any(|word| is_any(word, &["hours", "open", "opening"])) {
        return (Progress::Choosing, Action::TellHours);
    }
    // A date or a time alone asks for a visit. Among other words, as in "see you tomorrow", it does not.
    let answer = Answer::read(words, None, now.date());
    if answer.is_only_date_or_time() {
        return fill(Draft::named(last_name), answer, now);
    }
    (Progress::Choosing, Action::Greet)
}

/// The words after the one that asks for a visit, if there is one.
fn booking_details<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    match words {
        ["1", details @ ..] => Some(details),
        _ => words.iter().position(|word| is_any(word, &["book", "appointment"])).map(|at| &words[at + 1..]),
    }
}

fn fill(mut draft: Draft, answer: Answer, now: &ZonedDateTime) -> (Progress, Action) {
    let action = match (draft.take(answer, now), draft.visit()) {
        (Ok(()), Some(visit)) => {
            return (Progress::Requested { name: visit.name.clone() }, Action::Book(visit));
        }
        (Ok(()), None) => Action::Ask(draft.question()),
        (Err(refusal), _) => Action::AskAgain(draft.question(), refusal),
    };
    (Progress::Filling(draft), action)
}
