//! Reads single words as people write them.

use deskbell_workflows::{Refusal, parse_date, parse_time};
use jiff::ToSpan;
use jiff::civil::{Date, Time, Weekday};

/// Far more than any answer needs. It bounds the work that a huge message can cause.
const MAX_WORDS: usize = 200;

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: &str = "january february march april may june july august september october november december";

/// The words of `text`, without the punctuation around them.
pub(super) fn split(text: &str) -> Vec<&str> {
    text.split(|character: char| character.is_whitespace() || character == ',')
        .map(|word| word.trim_matches(['.', '!', '?', ':', ';', '"', '(', ')', '-']))
        .filter(|word| !word.is_empty())
        .take(MAX_WORDS)
        .collect()
}

pub(super) fn is_any(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| word.eq_ignore_ascii_case(choice))
}

pub(super) fn is_number(word: &str) -> bool {
    word.starts_with(|character: char| character.is_ascii_digit())
}

pub(super) fn is_month(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    MONTHS.split(' ').any(|month| word == month || word == month[..3])
}

pub(super) fn looks_like_time(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    is_number(&word) && (word.contains(':') || word.ends_with("am") || word.ends_with("pm"))
}

/// Also one with no country's code, which must not end up in the name.
pub(super) fn looks_like_phone(word: &str) -> bool {
    word.strip_prefix('+').is_some_and(is_number)
        || word.len() > 8 && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Takes `10`, `2pm` and `2:30pm` as well as HH:MM.
pub(super) fn read_time(word: &str) -> Result<Time, Refusal> {
    let word = word.to_ascii_lowercase();
    let clock = word.strip_suffix("am").or(word.strip_suffix("pm")).unwrap_or(&word);
    let time = if clock.contains(':') { parse_time(clock) } else { parse_time(&format!("{clock}:00")) }?;
    let half_a_day_off =
        word.ends_with("pm") && time.hour() < 12 || word.ends_with("am") && time.hour() == 12;
    Ok(if half_a_day_off { time.wrapping_add(12.hours()) } else { time })
}

pub(super) fn read_date(word: &str, today: Date) -> Option<Result<Date, Refusal>> {
    match word.to_ascii_lowercase().as_str() {
        "today" => Some(Ok(today)),
        "tomorrow" => Some(Ok(today.saturating_add(1.day()))),
        _ => (is_number(word) && word.contains(['-', '/', '.'])).then(|| parse_date(word)),
    }
}

pub(super) fn read_weekday(word: &str) -> Option<Weekday> {
    let mut days = WEEKDAYS.iter().zip(Weekday::Monday.cycle_forward());
    days.find(|(name, _)| word.eq_ignore_ascii_case(name)).map(|(_, day)| day)
}
