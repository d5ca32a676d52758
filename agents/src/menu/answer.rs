//! Finds a date, a time, a phone number and a name in what a patient wrote.

use deskbell_workflows::{Refusal, parse_date, parse_phone};
use jiff::civil::{Date, Time, Weekday};

use super::draft::Question;
use super::words::{
    is_any, is_month, is_number, looks_like_phone, looks_like_time, read_date, read_time, read_weekday,
};

/// Words that add nothing to an answer.
const FILLERS: &[&str] = &[
    "appointment",
    "at",
    "for",
    "me",
    "next",
    "ok",
    "on",
    "phone",
    "please",
    "thanks",
    "this",
    "visit",
    "yes",
];
/// Phrases that can come before a name. Their words are no fillers, since An and My are names too.
const OPENERS: &[&[&str]] =
    &[&["a", "visit"], &["an", "appointment"], &["my", "name", "is"], &["i", "am"], &["i'm"]];
/// Words that mark a sentence rather than a name.
const PROSE: &[&str] = &["a", "after", "an", "before", "in", "my", "not", "or", "the", "to", "week", "with"];

/// The fields that one message gave. An error is something that looks like the field and cannot be read.
#[derive(Default)]
pub(super) struct Answer {
    pub(super) date: Option<Result<Date, Refusal>>,
    pub(super) time: Option<Result<Time, Refusal>>,
    pub(super) phone: Option<Result<String, Refusal>>,
    /// The other words: a name, or something that the menu does not understand.
    pub(super) rest: String,
}

impl Answer {
    pub(super) fn read(words: &[&str], asked: Option<Question>, today: Date) -> Self {
        // Joe Friday, asked for his name, is not giving a date.
        let only_a_name =
            asked == Some(Question::Name) && words.len() > 1 && !words.iter().any(|w| is_number(w));
        let (mut answer, mut weekday, mut rest) = (Self::default(), None, Vec::new());
        let (mut unread, mut previous) = (words, "");

        while let [word, after @ ..] = without_opener(unread) {
            unread = after;
            let next = after.first().copied().unwrap_or_default();
            let hour_expected = is_any(previous, &["at"]) || matches!(asked, Some(Question::Time(_)));
            if looks_like_phone(word) {
                let groups;
                (groups, unread) = after.split_at(groups_of_phone(word, after));
                give(
                    &mut answer.phone,
                    parse_phone(&format!("{word}{}", groups.concat())),
                    Refusal::MalformedPhone,
                );
            } else if is_day_and_month(previous, word) || is_day_and_month(word, next) {
                answer.date = Some(Err(Refusal::MalformedDate));
            } else if is_number(word) && is_any(next, &["am", "pm"]) {
                give(&mut answer.time, read_time(&format!("{word}{next}")), Refusal::MalformedTime);
                unread = &after[1..];
            } else if looks_like_time(word) || is_number(word) && hour_expected && !word.contains(['-', '/'])
            {
                give(&mut answer.time, read_time(word), Refusal::MalformedTime);
            } else if let Some(date) = read_date(word, today) {
                give(&mut answer.date, date, Refusal::MalformedDate);
            } else if let Some(day) = read_weekday(word).filter(|_| !only_a_name) {
                give(&mut weekday, Ok(day), Refusal::MalformedDate);
            } else if !is_any(word, FILLERS) {
                rest.push(*word);
            }
            previous = word;
        }

        if let Some(weekday) = weekday {
            answer.date = Some(weekday.and_then(|weekday| date_on(weekday, answer.date, today)));
        }
        Self { rest: rest.join(" "), ..answer }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty() && self.date.is_none() && self.time.is_none()
    }

    /// Minds the case, so that "An" and "My" stay names.
    pub(super) fn has_prose(&self) -> bool {
        self.rest.split(' ').any(|word| PROSE.contains(&word))
    }

    pub(super) fn is_only_date_or_time(&self) -> bool {
        self.rest.is_empty() && !self.is_empty()
    }
}

fn without_opener<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let strip = |opener: &&[&str]| {
        let (head, tail) = words.split_at_checked(opener.len())?;
        head.iter().zip(*opener).all(|(word, wanted)| word.eq_ignore_ascii_case(wanted)).then_some(tail)
    };
    OPENERS.iter().find_map(strip).unwrap_or(words)
}

/// How many of the words `after` belong to the number that starts with `first`, as in "+351 912 345 678".
fn groups_of_phone(first: &str, after: &[&str]) -> usize {
    let is_group = |&(index, word): &(usize, &&str)| {
        let next = after.get(index + 1).copied().unwrap_or_default();
        let tells_when = parse_date(word).is_ok() || is_any(next, &["am", "pm"]) || is_month(next);
        word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') && !tells_when
    };
    if parse_phone(first).is_ok() { 0 } else { after.iter().enumerate().take_while(is_group).count() }
}

/// Two different values, as in "Monday or Tuesday", are refused rather than chosen between.
fn give<T: PartialEq>(field: &mut Option<Result<T, Refusal>>, value: Result<T, Refusal>, unclear: Refusal) {
    let conflicts = field.as_ref().is_some_and(|earlier| *earlier != value);
    *field = Some(if conflicts { Err(unclear) } else { value });
}

/// "4 January" has no year, so it is refused, but it must not end up in the name.
fn is_day_and_month(first: &str, second: &str) -> bool {
    // No longer than "24th": in "Ana May 2027-01-04", May is a name.
    let is_day = |word: &str| is_number(word) && word.len() <= 4 && !looks_like_time(word);
    is_day(first) && is_month(second) || is_month(first) && is_day(second)
}

/// A weekday alone is the next one after today. Beside a date, it must agree with that date.
fn date_on(weekday: Weekday, given: Option<Result<Date, Refusal>>, today: Date) -> Result<Date, Refusal> {
    let date = given.unwrap_or_else(|| today.nth_weekday(1, weekday).map_err(|_| Refusal::TooFarAhead))?;
    if date.weekday() == weekday { Ok(date) } else { Err(Refusal::MalformedDate) }
}
