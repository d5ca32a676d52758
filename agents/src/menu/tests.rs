mod changes;

use deskbell_workflows::{BookedVisit, Refusal, Visit};
use jiff::civil::date;

use super::decide::{Action, Progress, decide};
use super::draft::Question;

const FRIDAY_NOON: &str = "2027-01-01T12:00[Europe/Lisbon]";
const MONDAY: Question = Question::Time(date(2027, 1, 4));

/// What the menu does with the last of `messages`.
fn after(messages: &[&str]) -> Action {
    after_with(&[], messages)
}

/// The same, for a patient who has `visits`.
fn after_with(visits: &[BookedVisit], messages: &[&str]) -> Action {
    let now = FRIDAY_NOON.parse().unwrap();
    messages
        .iter()
        .fold((Progress::default(), Action::Greet), |(progress, _), text| {
            decide(progress, text, visits, &now)
        })
        .1
}

fn books(name: &str, date: &str, time: &str) -> Action {
    Action::Book(Visit { name: name.into(), date: date.into(), time: time.into(), phone: None })
}

#[test]
fn anything_else_gets_the_greeting() {
    for text in ["hello", "", "6", "???", "see you tomorrow at 10:00"] {
        assert_eq!(after(&[text]), Action::Greet, "{text:?}");
    }
}

#[test]
fn options_are_chosen_by_letter_number_or_word() {
    for text in ["A", "1.", "BOOK", "I would like to book an appointment, please", "I need an appointment"] {
        assert_eq!(after(&[text]), Action::Ask(Question::Name), "{text:?}");
    }
    for text in ["b", "2", "hours", "When are you open?"] {
        assert_eq!(after(&[text]), Action::TellHours, "{text:?}");
    }
}

#[test]
fn it_asks_for_name_date_and_time_in_turn() {
    assert_eq!(after(&["1", "Ana Silva"]), Action::Ask(Question::Date));
    assert_eq!(after(&["1", "Ana Silva", "2027-01-04"]), Action::Ask(MONDAY));
    assert_eq!(after(&["1", "Ana Silva", "2027-01-04", "9:00"]), books("Ana Silva", "2027-01-04", "09:00"));
}

#[test]
fn fields_can_come_early_and_in_any_order() {
    let conversations: [&[&str]; 5] = [
        &["book Ana Silva 2027-01-04 10:00"],
        &["Please book a visit for Ana Silva on Monday at 10."],
        &["book 10:00 monday", "My name is Ana Silva"],
        &["1", "Ana Silva, 2027-01-04, 10:00"],
        &["book Ana Silva", "10am", "Monday 2027-01-04"],
    ];
    for messages in conversations {
        assert_eq!(after(messages), books("Ana Silva", "2027-01-04", "10:00"), "{messages:?}");
    }
}

#[test]
fn a_phone_number_may_come_along() {
    let visit = Visit::new("Ana", date(2027, 1, 4), jiff::civil::time(10, 0, 0, 0));
    let texted = Action::Book(Visit { phone: Some("+12025550101".into()), ..visit });
    let conversations: [&[&str]; 5] = [
        &["book Ana monday 10:00 +12025550101"],
        &["book Ana +1 (202) 555-0101 2027-01-04 10:00"],
        &["book Ana, phone +1 202 555 0101, 10 am monday"],
        &["book Ana 0012025550101", "monday", "10"],
        &["book Ana monday 10:00 2025550101", "+12025550101"],
    ];
    for messages in conversations {
        assert_eq!(after(messages), texted, "{messages:?}");
    }
    assert_eq!(after(&["book Ana monday 10:00 +1202"]), Action::AskAgain(MONDAY, Refusal::MalformedPhone));
}

#[test]
fn days_can_be_named() {
    assert_eq!(after(&["book Ana", "today"]), Action::Ask(Question::Time(date(2027, 1, 1))));
    assert_eq!(after(&["book Ana", "Friday"]), Action::Ask(Question::Time(date(2027, 1, 8))));
    assert_eq!(after(&["book Ana", "tomorrow"]), Action::AskAgain(Question::Date, Refusal::ClosedDay));
}

#[test]
fn times_can_use_the_twelve_hour_clock() {
    for (text, time) in [("2pm", "14:00"), ("2:30 PM", "14:30"), ("12 pm", "12:00"), ("9", "09:00")] {
        assert_eq!(after(&["book Ana monday", text]), books("Ana", "2027-01-04", time));
    }
}

#[test]
fn a_name_may_look_like_other_words() {
    for name in ["Joe Friday", "An Nguyen", "April May", "Ana Book", "José O'Neil-Sá", "李明"] {
        assert_eq!(after(&["1", name, "monday 10:00"]), books(name, "2027-01-04", "10:00"));
    }
    assert_eq!(after(&["book Ana May 2027-01-04 9:00"]), books("Ana May", "2027-01-04", "09:00"));
}

#[test]
fn a_sentence_is_not_taken_for_a_name() {
    for text in ["book a check-up monday 10:00", "book Ana the week after monday 10:00"] {
        assert_eq!(after(&[text]), Action::Ask(Question::Name), "{text:?}");
    }
}

#[test]
fn an_unclear_date_is_never_guessed() {
    let again = Action::AskAgain(Question::Date, Refusal::MalformedDate);
    for text in
        ["01/02", "1.2.2027", "01-02-2027", "4 January", "Jan 4th", "monday tuesday", "Tuesday 2027-01-04"]
    {
        assert_eq!(after(&["book Ana", text]), again, "{text:?}");
        assert_eq!(
            after(&[&format!("book Ana {text} 10:00"), "monday"]),
            books("Ana", "2027-01-04", "10:00")
        );
    }
    for text in ["", "4", "not monday", "the day after tomorrow"] {
        assert_eq!(after(&["book Ana", text]), again, "{text:?}");
    }
}

#[test]
fn a_bad_answer_gets_the_reason_and_the_question_again() {
    assert_eq!(after(&["1", "?"]), Action::AskAgain(Question::Name, Refusal::NameMissing));
    assert_eq!(after(&["1", "1"]), Action::AskAgain(Question::Name, Refusal::NameMissing));
    assert_eq!(after(&["1", &"a".repeat(101)]), Action::AskAgain(Question::Name, Refusal::NameTooLong));
    assert_eq!(after(&["book Ana", "2026-12-31"]), Action::AskAgain(Question::Date, Refusal::Past));
    assert_eq!(after(&["book Ana", "2029-01-01"]), Action::AskAgain(Question::Date, Refusal::TooFarAhead));
    assert_eq!(after(&["book Ana monday", "soon"]), Action::AskAgain(MONDAY, Refusal::MalformedTime));
    assert_eq!(after(&["book Ana monday", "17:00"]), Action::AskAgain(MONDAY, Refusal::ClosedTime));
    let today = Question::Time(date(2027, 1, 1));
    assert_eq!(after(&["book Ana today 09:00"]), Action::AskAgain(today, Refusal::Past));
}

#[test]
fn the_date_can_change_while_the_time_is_asked() {
    assert_eq!(after(&["book Ana monday", "2027-01-05", "10:00"]), books("Ana", "2027-01-05", "10:00"));
    assert_eq!(
        after(&["book Ana monday", "sunday 10:00"]),
        Action::AskAgain(Question::Date, Refusal::ClosedDay)
    );
}

#[test]
fn a_date_that_passed_while_the_patient_was_away_is_asked_again() {
    let (progress, _) = decide(Progress::default(), "book Ana monday", &[], &FRIDAY_NOON.parse().unwrap());
    let (_, action) = decide(progress, "10:00", &[], &"2027-01-05T08:00[Europe/Lisbon]".parse().unwrap());
    assert_eq!(action, Action::AskAgain(Question::Date, Refusal::Past));
}

#[test]
fn going_back_forgets_the_draft() {
    for text in ["menu", "Cancel!", "cancel that booking"] {
        assert_eq!(after(&["book Ana monday", text]), Action::Greet);
        assert_eq!(after(&["book Ana monday", text, "1"]), Action::Ask(Question::Name));
    }
}

#[test]
fn an_offered_slot_can_be_picked_without_giving_the_name_again() {
    let request = "book Ana monday 10:00";
    assert_eq!(after(&[request, "- Monday 2027-01-04 at 10:30"]), books("Ana", "2027-01-04", "10:30"));
    assert_eq!(after(&[request, "book monday 10:30"]), Action::Ask(Question::Name));
    assert_eq!(after(&[request, "thanks, see you Monday at 10:00"]), Action::Greet);
}
