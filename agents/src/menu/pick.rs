//! Choosing one of the patient's visits, by its letter.

use deskbell_workflows::BookedVisit;
use serde::{Deserialize, Serialize};

use super::words::is_any;

/// What a visit is being picked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Purpose {
    Move,
    Cancel,
}

/// Asked even if there is only one visit, so that no single word cancels it.
pub(super) fn question(purpose: Purpose, visits: &[BookedVisit]) -> String {
    let verb = match purpose {
        Purpose::Move => "move",
        Purpose::Cancel => "cancel",
    };
    let lines: Vec<_> = lettered(visits).map(|(letter, visit)| format!("{letter}. {visit}")).collect();
    format!(
        "Which visit shall I {verb}? Reply with its letter, or \"menu\" to go back:\n{}",
        lines.join("\n")
    )
}

/// The visit whose letter is the whole message.
pub(super) fn picked<'a>(visits: &'a [BookedVisit], words: &[&str]) -> Option<&'a BookedVisit> {
    let [word] = words else { return None };
    lettered(visits).find(|(letter, _)| is_any(word, &[&letter.to_string()])).map(|(_, visit)| visit)
}

fn lettered(visits: &[BookedVisit]) -> impl Iterator<Item = (char, &BookedVisit)> {
    ('A'..='Z').zip(visits)
}
