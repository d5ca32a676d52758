//! The lines by which mail clients introduce an earlier mail.
//!
//! Shapes count for more than words, so that other languages do as well: a date with an address, or a block of labelled
//! lines. Each test wants more than prose would offer by chance.

use super::words::{FORWARDED, GREETINGS};

/// No client's introduction has a longer line.
pub(super) const LONGEST_LINE: usize = 400;

pub(super) fn has_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}

/// Whether it has one of the phrases, from the start of a word.
pub(super) fn says(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    let mut found = phrases.iter().flat_map(|words| text.match_indices(words));
    // Not every script has spaces.
    found.any(|(start, words)| {
        !words.starts_with(char::is_lowercase) || !text[..start].ends_with(char::is_alphabetic)
    })
}

/// Whether its first word is a greeting's.
pub(crate) fn greets(line: &str) -> bool {
    let mut words = line.split(|character: char| !character.is_alphanumeric());
    words.find(|word| !word.is_empty()).is_some_and(|word| GREETINGS.contains(&&*word.to_lowercase()))
}

pub(super) fn has_address(text: &str) -> bool {
    text.split_once('@').is_some_and(|(before, after)| {
        before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)
    })
}

/// How many of a year, a time of day and a numeric date it has.
pub(super) fn date_signs(text: &str) -> usize {
    let numbers = || text.split(|character: char| !character.is_ascii_digit() && !":./-".contains(character));
    let parts =
        |number: &str, marks: &[char]| number.split(marks).filter(|part| part.parse::<u16>().is_ok()).count();
    let has_year = text
        .split(|character: char| !character.is_ascii_digit())
        .any(|digits| digits.len() == 4 && ("1990".."2100").contains(&digits));
    let has_time = numbers()
        .any(|number| parts(number, &[':']) >= 2 || (parts(number, &['.', ':']) == 2 && number.len() <= 6));
    [has_year, has_time, numbers().any(|number| parts(number, &['.', '/', '-']) == 3)]
        .into_iter()
        .filter(|sign| *sign)
        .count()
}

pub(super) fn has_date_or_address(text: &str) -> bool {
    date_signs(text) > 0 || has_address(text)
}

pub(super) fn is_quoted(line: &str) -> bool {
    // In a mailbox file, a line that starts with `From ` is escaped so.
    line.trim_start().starts_with('>') && !line.starts_with(">From ")
}

/// Some clients quote with `|`. A table's row also ends with one.
pub(super) fn is_barred(line: &str) -> bool {
    line.trim_end() == "|" || (line.starts_with("| ") && !line.trim_end().ends_with('|'))
}

/// A line of dashes or the like.
pub(super) fn is_rule(line: &str) -> bool {
    line.trim().chars().count() >= 3 && line.trim().chars().all(|character| "-_=*—─ ".contains(character))
}

/// The words of a line such as `--- Original Message ---`.
pub(super) fn banner(line: &str) -> Option<&str> {
    // Bold text comes between asterisks.
    let (line, marks) = (line.trim().trim_matches('*'), ['-', '_', '=', '—']);
    let words = line.trim_matches(marks).trim();
    (line.len() <= LONGEST_LINE
        && !words.is_empty()
        && line.chars().take(2).chain(line.chars().rev().take(2)).all(|end| marks.contains(&end)))
    .then_some(words)
}

pub(super) fn is_forward_banner(line: &str) -> bool {
    let line = line.trim_start_matches(['>', ' ']).trim_end();
    let words = banner(line).or(line.strip_suffix(':')).filter(|words| words.chars().count() <= 60);
    words.is_some_and(|words| has_any(words, FORWARDED))
}

/// `P.S.` and the like.
pub(crate) fn is_postscript(line: &str) -> bool {
    let start = line.trim_start().split([' ', ':', '：', ',', '-']).next().unwrap_or_default();
    start.len() <= 12
        && matches!(
            &*start.replace('.', "").to_lowercase(),
            "ps" | "pps" | "pd" | "nb" | "зы" | "追伸" | "추신" | "附言"
        )
}
