//! Formatted text, and splitting it so that each part's marks are whole.

use std::ops::Range;

use super::split::{length, split};

/// Every kind of mark, opened at a part's start and closed at its end.
const ROOM_FOR_MARKS: usize = 2 * "*_~````".len();

pub(super) struct Marked {
    /// It may be added to.
    pub(super) text: String,
    /// In the order in which they open.
    spans: Vec<Span>,
}

/// In bytes, with the mark at both ends.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) mark: &'static str,
    pub(super) start: usize,
    pub(super) end: usize,
}

impl Marked {
    pub(super) fn trimmed(text: &str, mut spans: Vec<Span>) -> Self {
        let cut = text.len() - text.trim_start().len();
        for span in &mut spans {
            (span.start, span.end) = (span.start - cut, span.end - cut);
        }
        Self { text: text.trim().to_owned(), spans }
    }

    pub(super) fn split(&self, limit: usize) -> Vec<String> {
        let parts = self.mended_parts(limit);
        // Room is left only if it is needed, since it can cost a part.
        if parts.iter().all(|part| length(part) <= limit) {
            parts
        } else {
            self.mended_parts(limit - ROOM_FOR_MARKS)
        }
    }

    fn mended_parts(&self, limit: usize) -> Vec<String> {
        let (mut spans, mut cut, mut parts) = (self.spans.iter().peekable(), Vec::<Span>::new(), Vec::new());
        for part in split(&self.text, limit) {
            let start = part.as_ptr().addr() - self.text.as_ptr().addr();
            let end = start + part.len();
            cut.extend(std::iter::from_fn(|| spans.next_if(|span| span.start < end)));
            cut.retain(|span| span.end > start && (span.start < start || span.end > end));
            parts.push(if cut.is_empty() { part.to_owned() } else { self.mend(start..end, &cut) });
        }
        parts.retain(|part| !part.trim().is_empty());
        parts
    }

    /// Moves the marks of each span that is `cut` to the ends of what the part has of it, if it has any.
    fn mend(&self, part: Range<usize>, cut: &[Span]) -> String {
        let inside = |span: &Span| span.start + span.mark.len()..span.end - span.mark.len();
        let share = |span: &Span| {
            let share = inside(span).start.max(part.start)..inside(span).end.min(part.end);
            self.text.get(share.clone()).filter(|text| !text.trim().is_empty()).map(|_| (span.mark, share))
        };
        let (shares, mut mended): (Vec<_>, _) = (cut.iter().filter_map(share).collect(), String::new());
        for (offset, character) in self.text[part.clone()].char_indices() {
            let (at, next) = (part.start + offset, part.start + offset + character.len_utf8());
            let is_mark = |span: &Span| (span.start..span.end).contains(&at) && !inside(span).contains(&at);
            mended.extend(shares.iter().filter(|(_, share)| share.start == at).map(|(mark, _)| *mark));
            mended.extend((!cut.iter().any(is_mark)).then_some(character));
            mended.extend(shares.iter().rev().filter(|(_, share)| share.end == next).map(|(mark, _)| *mark));
        }
        mended
    }
}

#[cfg(test)]
mod tests {
    use super::length;
    use crate::channels::markup::Markup;

    #[test]
    fn marks_are_closed_and_opened_again_at_a_break() {
        for (markdown, parts) in [
            ("**one two three four five six** end", ["*one two three four five*", "*six* end"]),
            ("**one _two three four five six_**", ["*one _two three four five_*", "*_six_*"]),
            (
                "```\none two three\nfour_five_six_seven\n```",
                ["```one two three```", "```four_five_six_seven```"],
            ),
            ("2*3*4 is snake_case and so * is_this", ["2*3*4 is snake_case and so", "* is_this"]),
        ] {
            assert_eq!(Markup::WhatsApp.mark(markdown).split(27), parts);
        }
    }

    #[test]
    fn wherever_it_breaks_parts_fit_lose_nothing_and_have_pairs_of_marks() {
        let (words, word) = ("é🙂 word ".repeat(12), "x".repeat(90));
        let markdown =
            format!("**a _b ~~{words}c~~_** `{words}d`\n\n```\n  {word}\n{words}\n```\n**{word}**");
        let marked = Markup::WhatsApp.mark(&markdown);
        let letters = |text: &str| text.replace(['*', '_', '~', '`', ' ', '\n'], "");
        for limit in 24..400 {
            let parts = marked.split(limit);
            assert_eq!(letters(&parts.concat()), letters(&markdown));
            for part in &parts {
                let is_paired = |mark| part.matches(mark).count() % 2 == 0;
                assert!(length(part) <= limit && !letters(part).is_empty(), "{parts:?}");
                assert!(["*", "_", "~", "`", "```"].into_iter().all(is_paired), "{parts:?}");
            }
        }
    }
}
