//! The one line of a mail such as "Hello, / Yes / Thanks, / Ana / Acme Ltd" that may be a choice or a STOP.
//!
//! A line that might say more, as in "Yes / but not Monday", leaves the whole mail to the agent.

use super::read::{greets, is_postscript};
use crate::runtime::channel::Person;

/// The words of closings, for lines that end with no comma to mark them.
const CLOSINGS: &str = "thanks thank you many very much cheers best kind warm regards wishes sincerely yours danke \
    vielen dank viele liebe grüße gruß mit freundlichen grüßen merci beaucoup cordialement gracias muchas saludos un \
    saludo obrigado obrigada cumprimentos grazie cordiali saluti bedankt groeten tack спасибо 谢谢";
/// With one of these a line says more, though it is in capitals as a signature is.
const QUALIFIERS: &str = "not no but only except unless if or also actually please cancel today tomorrow monday \
    tuesday wednesday thursday friday saturday sunday nicht aber nur bitte pas mais pero não mas non niet maar";
/// Words in lower case that titles and addresses have.
const JOINERS: &str = "of and at for the de da do du di del la van von der und et y e für";
const MOST_WORDS: usize = 5;
const MOST_CLOSING_LINES: usize = 3;
const MOST_SIGNATURE_LINES: usize = 12;

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn adds_thought(line: &str) -> bool {
    line.ends_with(['?', '？']) || is_postscript(line)
}

fn is_brief(line: &str) -> bool {
    words(line).nth(MOST_WORDS).is_none() && !line.contains(['?', '？'])
}

fn is_plain(line: &str) -> bool {
    !line.starts_with(char::is_lowercase) && !line.contains(char::is_numeric)
}

fn is_formula(line: &str) -> bool {
    line.ends_with([',', '，']) && is_plain(line)
}

/// Such as a title, a firm, an address or a number to call.
fn is_signature_line(line: &str) -> bool {
    let is_prose = |word: &&str| {
        word.starts_with(char::is_lowercase)
            && !word.trim_end_matches('.').contains(['@', '.', ':', '/'])
            && !is_among(word, JOINERS)
    };
    let is_time = |word: &str| word.split_once(':').is_some_and(|(hour, _)| hour.parse::<u8>().is_ok());
    // A script with no capitals gives no sign of prose.
    let has_no_case = line
        .contains(|letter: char| letter.is_alphabetic() && !letter.is_lowercase() && !letter.is_uppercase());
    !(adds_thought(line)
        || has_no_case
        || line.split_whitespace().any(|word| is_prose(&word) || is_time(word))
        || words(line).any(|word| is_among(&word, QUALIFIERS)))
}

/// If the lines open with a closing or a name, gives those under the name. Unless `is_name_due`, a name must be the
/// sender's or follow a closing.
fn under_name<'a>(
    mut lines: impl Iterator<Item = &'a str>,
    sender: &Person,
    mut is_name_due: bool,
) -> Option<Vec<&'a str>> {
    let mailbox = sender.address.as_deref().and_then(|address| address.split('@').next());
    let names: Vec<_> = sender.name.as_deref().into_iter().chain(mailbox).flat_map(words).take(20).collect();
    for (index, line) in lines.by_ref().enumerate() {
        if index == MOST_CLOSING_LINES || !is_brief(line) {
            return None;
        }
        if is_formula(line) || words(line).all(|word| is_among(&word, CLOSINGS)) {
            is_name_due = true;
            continue;
        }
        let is_known = words(line).all(|word| names.contains(&word) || is_among(&word, CLOSINGS));
        let is_name = is_known
            || (is_name_due
                && is_plain(line)
                && !line
                    .split(' ')
                    .any(|word| word.starts_with(char::is_lowercase) && !is_among(word, JOINERS))
                && !words(line).any(|word| is_among(&word, QUALIFIERS)));
        if !is_name {
            return None;
        }
        break;
    }
    Some(lines.collect())
}

/// The first line past any greeting, and the lines after it.
fn opening(text: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let mut lines = lines(text);
    let first = lines.next()?;
    let is_greeting = is_brief(first) && (is_formula(first) || greets(first));
    Some((if is_greeting { lines.next()? } else { first }, lines))
}

pub(super) fn gist(text: &str, sender: &Person) -> Option<String> {
    let (gist, rest) = opening(text)?;
    let signature = under_name(rest, sender, false)?;
    (signature.len() <= MOST_SIGNATURE_LINES && signature.into_iter().all(is_signature_line))
        .then(|| gist.to_owned())
}

/// The opening line and the subject, each if only a signature follows it. Missing a STOP is worse than missing a choice,
/// so any name will do, and so will a legal notice under it.
pub(super) fn consent_words(subject: &str, text: &str, sender: &Person) -> Vec<String> {
    let is_signature =
        |lines: Option<Vec<&str>>| lines.is_some_and(|lines| !lines.into_iter().any(adds_thought));
    let opening =
        opening(text).and_then(|(line, rest)| is_signature(under_name(rest, sender, true)).then_some(line));
    let subject = (!greets(text) && is_signature(under_name(lines(text), sender, true))).then_some(subject);
    opening.into_iter().chain(subject).map(str::to_owned).collect()
}
