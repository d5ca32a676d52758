//! What the menu does next, as a pure function of its progress, the message, the visits and the time.

use deskbell_workflows::{BookedVisit, NewTime, Refusal, Slot, Visit};
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use super::answer::Answer;
use super::draft::{Draft, Question};
use super::entry::{Entry, mentions_cancelling};
use super::pick::{Purpose, picked};
use super::words::{self, is_any};

/// Where a thread stands in the menu.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Progress {
    #[default]
    Choosing,
    /// Keeps the visits as they were shown, so that each letter keeps its meaning.
    Picking(Purpose, Vec<BookedVisit>),
    Filling(Draft),
    /// Like `Choosing`, but if the run offers other slots, the patient can pick one without starting over.
    Requested(Draft),
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    Greet,
    TellHours,
    ListVisits,
    AskWhich(Purpose),
    Ask(Question),
    AskAgain(Question, Refusal),
    Book(Visit),
    Move(Slot, NewTime),
    Cancel(Slot),
}

pub(super) fn decide(
    progress: Progress,
    text: &str,
    visits: &[BookedVisit],
    now: &ZonedDateTime,
) -> (Progress, Action) {
    let words = words::split(text);
    let opens_with = |wanted: &str| words.first().is_some_and(|word| is_any(word, &[wanted]));
    match progress {
        _ if opens_with("menu") => (Progress::Choosing, Action::Greet),
        // A message that opens with "book" starts over, whatever was asked.
        _ if opens_with("book") => choose(Draft::default(), &words, visits, now),
        Progress::Choosing => choose(Draft::default(), &words, visits, now),
        Progress::Requested(last) => choose(last, &words, visits, now),
        Progress::Picking(purpose, shown) => match (picked(&shown, &words), purpose) {
            (Some(visit), Purpose::Move) => {
                (Progress::Filling(Draft::moving(visit)), Action::Ask(Question::Date))
            }
            (Some(visit), Purpose::Cancel) => (Progress::Choosing, Action::Cancel(visit.slot)),
            (None, _) => ask_which(purpose, visits),
        },
        // In the middle of a request, "cancel" means that request.
        Progress::Filling(_) if mentions_cancelling(&words) => (Progress::Choosing, Action::Greet),
        Progress::Filling(draft) => {
            let answer = Answer::read(&words, Some(draft.question()), now.date());
            if draft.question() == Question::Name && (answer.is_empty() || is_a_sentence(&words, &answer)) {
                return (Progress::Filling(draft), Action::AskAgain(Question::Name, Refusal::NameMissing));
            }
            fill(draft, answer, now)
        }
    }
}

/// A name can be any words, so a remark about some other visit could otherwise book one.
fn is_a_sentence(words: &[&str], answer: &Answer) -> bool {
    let tells_when = answer.date.is_some() || answer.time.is_some();
    match Entry::read(words) {
        Some(Entry::Pick(_)) => true,
        Some(Entry::Book([])) => tells_when,
        _ => tells_when && answer.has_prose(),
    }
}

fn choose(last: Draft, words: &[&str], visits: &[BookedVisit], now: &ZonedDateTime) -> (Progress, Action) {
    match Entry::read(words) {
        Some(Entry::Book(details)) => {
            let answer = Answer::read(details, None, now.date());
            // Asking is better than misreading "book a check-up the day after tomorrow".
            fill(Draft::default(), if answer.has_prose() { Answer::default() } else { answer }, now)
        }
        Some(Entry::Hours) => (Progress::Choosing, Action::TellHours),
        Some(Entry::List) => (Progress::Choosing, Action::ListVisits),
        Some(Entry::Pick(purpose)) => ask_which(purpose, visits),
        // A date or a time alone asks for a visit. Among other words, as in "see you tomorrow", it does not.
        None => match Answer::read(words, None, now.date()) {
            answer if answer.is_only_date_or_time() => fill(last, answer, now),
            _ => (Progress::Choosing, Action::Greet),
        },
    }
}

fn ask_which(purpose: Purpose, visits: &[BookedVisit]) -> (Progress, Action) {
    if visits.is_empty() {
        return (Progress::Choosing, Action::ListVisits);
    }
    (Progress::Picking(purpose, visits.to_vec()), Action::AskWhich(purpose))
}

fn fill(mut draft: Draft, answer: Answer, now: &ZonedDateTime) -> (Progress, Action) {
    let action = match (draft.take(answer, now), draft.visit()) {
        (Ok(()), Some(visit)) => {
            let request = match draft.moves {
                Some(slot) => Action::Move(slot, NewTime { date: visit.date, time: visit.time }),
                None => Action::Book(visit),
            };
            return (Progress::Requested(draft.without_date_and_time()), request);
        }
        (Ok(()), None) => Action::Ask(draft.question()),
        (Err(refusal), _) => Action::AskAgain(draft.question(), refusal),
    };
    (Progress::Filling(draft), action)
}
