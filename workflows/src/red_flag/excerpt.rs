//! The part of a long message that staff see in the notice. The thread has the rest.

use super::rules::first_phrase;

const MOST_CHARS: usize = 500;
/// On each side of the phrase.
const CONTEXT_CHARS: usize = 200;
const LONGEST_PHRASE: usize = 80;

/// Keeps the first phrase that names an emergency, so the excerpt names one whenever `text` does.
pub(super) fn excerpt(text: &str) -> String {
    if text.chars().nth(MOST_CHARS).is_none() {
        return text.to_owned();
    }
    let Some((phrase, span)) = first_phrase(text) else { return head(text, MOST_CHARS) };
    // Any amount of punctuation can stand between its words.
    let written = if span.len() > LONGEST_PHRASE { phrase } else { &text[span.clone()] };
    format!("{}{written}{}", tail(&text[..span.start], CONTEXT_CHARS), head(&text[span.end..], CONTEXT_CHARS))
}

fn head(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}…", &text[..cut]))
}

fn tail(text: &str, chars: usize) -> String {
    match text.char_indices().nth_back(chars) {
        Some((cut, last_left_out)) => format!("…{}", &text[cut + last_left_out.len_utf8()..]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names_an_emergency;

    #[test]
    fn an_excerpt_is_short_and_still_names_the_emergency() {
        let (filler, gap) = ("İé Ⱥ l'eau ".repeat(300), "'. ".repeat(900));
        for text in [
            format!("Chest pain {filler}"),
            format!("{filler}I can’t BREATHE"),
            format!("{filler}'seizure' {filler}"),
            format!("{filler}chest{gap}pain{gap}"),
        ] {
            let short = excerpt(&text);
            assert!(names_an_emergency(&short) && short.chars().count() <= MOST_CHARS, "{short}");
        }
    }
}
