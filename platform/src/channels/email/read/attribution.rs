//! Lines such as `On 2 March 2026, Ana wrote:`.

use super::markers::{LONGEST_LINE, banner, date_signs, has_address, has_any, is_quoted};
use super::words::{FILLERS, OPENERS, WROTE};

const NARROWEST_WRAP: usize = 64;

/// How many lines, from the first of `lines`, say who wrote what follows. `is_before_quote` tells whether `>` follows
/// that many.
pub(super) fn attribution(lines: &[&str], is_before_quote: impl Fn(usize) -> bool) -> Option<usize> {
    let first = lines.first()?;
    let is_part = |line: &&&str| !line.trim().is_empty() && !is_quoted(line) && line.len() <= LONGEST_LINE;
    let available = lines.iter().take(3).take_while(is_part).count();
    let is_whole = |from: usize, to: usize| is_attribution(&lines[from..to].join(" "), is_before_quote(to));
    // A client wraps the line after its date, and never after a full stop. Text just above must not be taken with it.
    let is_wrap = |index: usize, count: usize| {
        let (above, line) = (lines[index - 1], lines[index]);
        let next_word = line.split_whitespace().next().unwrap_or_default();
        let starts_with_name = !has_address(next_word) && after_date(line).next().is_some();
        let is_full = above.len() + next_word.len() >= NARROWEST_WRAP;
        !above.trim_end().ends_with(['.', '!', '?', ':', '。'])
            && !starts_afresh(line)
            && (is_full || !starts_with_name || !is_whole(index, count))
    };
    let may_wrap = |count: usize| {
        let last = lines[count - 1];
        first.chars().count() >= 30
            && date_signs(first) > 0
            && (starts_with_date(first) || has_address(first) || has_any(first, WROTE))
            && after_date(first).filter(is_lower_case).count() < 2
            && (last.contains([':', '：']) || has_any(last, WROTE))
            && (1..count).all(|index| is_wrap(index, count))
    };
    (1..=available).find(|count| (*count == 1 || may_wrap(*count)) && is_whole(0, *count))
}

/// The sender's own text at the start of an attribution's line, where a client has run the two together.
pub(super) fn text_before(line: &str) -> &str {
    let openers = OPENERS.iter().flat_map(|opener| line.match_indices(opener));
    let opener = openers.map(|(start, _)| start).filter(|start| opens(&line[*start..])).max();
    let sentences = || line.trim_end_matches(|character| !"!?。！？".contains(character));
    opener
        .map_or_else(sentences, |start| &line[..start])
        .trim_matches(|character: char| character.is_whitespace() || "-_=—*".contains(character))
}

/// As `On Monday, March 2` does.
fn opens(text: &str) -> bool {
    let mut words = text.split_whitespace();
    words.next().is_some_and(|word| OPENERS.contains(&word)) && words.take(3).any(has_digit)
}

fn starts_with_date(text: &str) -> bool {
    text.split_whitespace().take(4).any(has_digit)
}

fn has_digit(word: &str) -> bool {
    word.contains(|character: char| character.is_ascii_digit())
}

fn is_lower_case(word: &&str) -> bool {
    word.starts_with(char::is_lowercase)
}

/// The words that in an attribution would be the author's name.
fn after_date(text: &str) -> impl Iterator<Item = &str> {
    let words =
        text.split_whitespace().rev().filter(|word| !word.contains('@')).take_while(|word| !has_digit(word));
    words
        .map(|word| word.trim_matches(|character: char| !character.is_alphabetic()))
        .filter(|word| !word.is_empty() && !FILLERS.contains(&&*word.to_lowercase()) && !has_any(word, WROTE))
}

fn starts_afresh(line: &str) -> bool {
    opens(line) || (date_signs(line) > 1 && line.trim_start().starts_with(char::is_alphanumeric))
}

fn is_attribution(text: &str, is_before_quote: bool) -> bool {
    let text = banner(text).map_or(text.trim().to_owned(), |words| format!("{words}:"));
    let text = text.trim_end_matches(['*', '\u{200E}', '\u{200F}', '\u{202C}', ' ']);
    let (has_colon, has_address) = (text.ends_with([':', '：']), has_address(text));
    if !has_colon && !has_address {
        return false;
    }
    // As in "On 3 May 2026 at 10:30 the pharmacy wrote:".
    let names_nobody = after_date(text).count() > 1 && after_date(text).any(|word| is_lower_case(&word));
    if names_nobody && !(has_address && text.contains('<')) {
        return false;
    }
    let (dates, has_verb) = (date_signs(text), has_any(text, WROTE));
    let ends_with_address = text.trim_end_matches([':', '：', ' ']).ends_with('>') && has_address;
    if is_before_quote {
        let is_name_and_verb = has_verb && text.split_whitespace().count() <= 5;
        let is_only_dated = dates > 1 && starts_with_date(text);
        (has_colon && (is_name_and_verb || (has_verb && (dates > 0 || has_address)) || is_only_dated))
            || (ends_with_address && (has_colon || dates > 1))
    } else {
        // All that follows would go, and a person may well write "On 3 May 2026 my doctor wrote:".
        let is_only_sender = text.contains('<') && has_address && text.split_whitespace().count() <= 6;
        let is_enough = dates > 1 || (dates > 0 && has_address) || is_only_sender;
        (has_verb && ((has_colon && is_enough) || (dates > 1 && has_address && text.contains('<'))))
            || (has_colon && dates > 1 && ends_with_address)
    }
}
