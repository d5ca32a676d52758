//! The fixed rules: phrases that raise a red flag with no model.

use std::ops::Range;

/// One line for each kind of emergency, written as [`plain_words`] leaves them.
const PHRASES: &[&str] = &[
    "chest pain, chest pains, pain in my chest, pain in the chest, pain in his chest, pain in her chest, \
     chest hurts, chest is tight, chest feels tight, tight chest, chest tightness, heart attack",
    "cant breathe, cannot breathe, can not breathe, cant breath, unable to breathe, hard to breathe, \
     struggling to breathe, not breathing, isnt breathing, stopped breathing, trouble breathing, \
     difficulty breathing, choking",
    "having a stroke, face is drooping, face drooping, drooping face, slurred speech, speech is slurred, \
     slurring, numb on one side, weak on one side",
    "heavy bleeding, severe bleeding, bleeding heavily, bleeding badly, bleeding a lot, wont stop bleeding, \
     bleeding wont stop, cant stop the bleeding, coughing up blood, vomiting blood",
    "unconscious, unresponsive, passed out, lost consciousness, collapsed, wont wake up",
    "overdose, overdosed, overdosing, too many pills, too many tablets, swallowed poison",
    "suicide, suicidal, kill myself, killing myself, end my life, ending my life, take my own life, \
     want to die, hurt myself on purpose",
    "throat swelling, throat is swelling, throat is swollen, swollen throat, throat closing, \
     throat is closing, tongue is swelling, anaphylaxis, anaphylactic",
    "seizure, seizures, convulsing, convulsions, having a fit",
];

/// Whether `text` has one of the phrases, in any case and with any punctuation.
///
/// "No chest pain" matches too. Reading negations would miss "no, chest pain", which is the worse mistake.
pub fn names_an_emergency(text: &str) -> bool {
    first_phrase(text).is_some()
}

/// The phrase that comes first in `text`, and the bytes in which it is written there.
pub(super) fn first_phrase(text: &str) -> Option<(&'static str, Range<usize>)> {
    let plain: String = plain_words(text).map(|(_, character)| character).collect();
    let found = phrases().filter_map(|phrase| Some((plain.find(&format!(" {phrase} "))?, phrase)));
    let (space_before, phrase) = found.min()?;
    let mut offsets =
        plain_words(text).map(|(offset, _)| offset).skip(plain[..=space_before].chars().count());
    Some((phrase, offsets.next()?..offsets.nth(phrase.chars().count() - 1)?))
}

fn phrases() -> impl Iterator<Item = &'static str> {
    PHRASES.iter().flat_map(|line| line.split(", "))
}

/// In lower case, with no apostrophes, and with one space around each word. Each character comes with its offset
/// in `text`.
fn plain_words(text: &str) -> impl Iterator<Item = (usize, char)> {
    let kept = text.char_indices().filter(|(_, character)| !['\'', '’', '‘', '`', '´'].contains(character));
    let lower =
        kept.flat_map(|(offset, character)| character.to_lowercase().map(move |lower| (offset, lower)));
    let spaced =
        lower.map(|(offset, character)| (offset, if character.is_alphanumeric() { character } else { ' ' }));
    let mut last = None;
    let padded = [(0, ' ')].into_iter().chain(spaced).chain([(text.len(), ' ')]);
    padded.filter(move |(_, character)| last.replace(*character) != Some(' ') || *character != ' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_can_match() {
        for phrase in phrases() {
            assert!(names_an_emergency(phrase), "{phrase:?}");
        }
    }

    #[test]
    fn case_spacing_and_punctuation_do_not_matter() {
        for text in
            ["CHEST\n  PAIN!!", "I can’t breathe", "chest-pain", "book Ana monday, she had a Seizure."]
        {
            assert!(names_an_emergency(text), "{text:?}");
        }
    }

    #[test]
    fn everyday_messages_do_not_match() {
        for text in ["", "book Ana monday 10:00", "I have a sore throat", "I want to diet", "a chest X-ray"] {
            assert!(!names_an_emergency(text), "{text:?}");
        }
    }
}
