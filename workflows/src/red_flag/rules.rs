//! The fixed rules: phrases that raise a red flag with no model.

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
    let text = format!(" {} ", plain_words(text));
    phrases().any(|phrase| text.contains(&format!(" {phrase} ")))
}

fn phrases() -> impl Iterator<Item = &'static str> {
    PHRASES.iter().flat_map(|line| line.split(", "))
}

/// In lower case, with no apostrophes, and with one space between words.
fn plain_words(text: &str) -> String {
    let text = text.to_lowercase().replace(['\'', '’', '‘', '`', '´'], "");
    let words = text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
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
