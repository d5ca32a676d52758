//! Listing, moving and cancelling.

use deskbell_workflows::{BookedVisit, NewTime, Slot};
use jiff::civil::{date, time};

use super::{Action, FRIDAY_NOON, Question, after, after_with, books};
use crate::menu::pick::Purpose;

fn monday_at(hour: i8) -> Slot {
    Slot::new(date(2027, 1, 4), time(hour, 0, 0, 0), &FRIDAY_NOON.parse().unwrap()).unwrap()
}

fn with_two_visits(messages: &[&str]) -> Action {
    let visit = |hour| BookedVisit { name: "Ana".into(), slot: monday_at(hour), run_id: "run".into() };
    after_with(&[visit(9), visit(10)], messages)
}

#[test]
fn a_word_in_a_sentence_names_an_entry() {
    assert_eq!(with_two_visits(&["my visits"]), Action::ListVisits);
    assert_eq!(with_two_visits(&["Can I move my appointment?"]), Action::AskWhich(Purpose::Move));
    assert_eq!(with_two_visits(&["cancel my appointment"]), Action::AskWhich(Purpose::Cancel));
    assert_eq!(with_two_visits(&["book Ana List monday 11:00"]), books("Ana List", "2027-01-04", "11:00"));
}

#[test]
fn with_no_visit_there_is_nothing_to_pick() {
    for text in ["c", "d", "e"] {
        assert_eq!(after(&[text]), Action::ListVisits, "{text:?}");
    }
}

#[test]
fn only_a_letter_by_itself_picks_a_visit() {
    assert_eq!(with_two_visits(&["e", "b."]), Action::Cancel(monday_at(10)));
    assert_eq!(with_two_visits(&["e", "menu"]), Action::Greet);
    for text in ["", "c", "1", "a moment"] {
        assert_eq!(with_two_visits(&["e", text]), Action::AskWhich(Purpose::Cancel), "{text:?}");
    }
}

#[test]
fn a_move_asks_for_date_and_time_and_can_take_up_an_offer() {
    let moves = |hour| Action::Move(monday_at(9), NewTime::new(date(2027, 1, 5), time(hour, 0, 0, 0)));
    assert_eq!(with_two_visits(&["d", "a"]), Action::Ask(Question::Date));
    assert_eq!(with_two_visits(&["d", "a", "tuesday", "11"]), moves(11));
    assert_eq!(with_two_visits(&["d", "a", "tuesday 11:00", "tuesday 12:00"]), moves(12));
}
