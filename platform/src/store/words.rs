//! What counts as a word in a search. It is decided here, so that both databases agree, and neither parses a user's text.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

/// In bytes. What is longer is known by its start.
const LONGEST_WORD: usize = 48;
const SHORTEST_PREFIX: usize = 3;
const FEWEST_DIGITS: usize = 4;
const MOST_TERMS: usize = 8;
/// In bytes. Only the start of a longer message is searched.
const LONGEST_TEXT: usize = 20_000;

/// Each word in lower case and without accents, with its offset.
fn words(text: &str) -> impl Iterator<Item = (usize, String)> {
    let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    // Unicode parts the scripts that have no spaces, but leaves `example.org` and `l'eau` whole.
    let pieces = text.unicode_word_indices().flat_map(|(offset, word)| {
        word.split(|letter: char| !letter.is_alphanumeric() && !is_combining_mark(letter))
            .map(move |piece| (offset, fold(piece)))
    });
    pieces.filter(|(_, word)| !word.is_empty())
}

fn fold(word: &str) -> String {
    let mut folded = match word.is_ascii() {
        true => word.to_ascii_lowercase(),
        // By way of upper case, in which `ß` is `SS`, and there is one sigma.
        false => (word.nfkd().filter(|letter| letter.is_alphanumeric() && !is_combining_mark(*letter)))
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .collect(),
    };
    folded.truncate(folded.floor_char_boundary(LONGEST_WORD));
    folded
}

/// The digits of a text that could be a phone number, or part of one.
fn digits(text: &str) -> Option<String> {
    let is_number = text.chars().all(|sign| sign.is_ascii_digit() || " +-().".contains(sign));
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    (is_number && (FEWEST_DIGITS..=LONGEST_WORD).contains(&digits.len())).then_some(digits)
}

/// Whether it is a thread's or a user's id of the platform's making.
pub(super) fn is_own_id(text: &str) -> bool {
    let rest = text.strip_prefix("thread_").or_else(|| text.strip_prefix("user_"));
    rest.is_some_and(|rest| rest.len() == 32 && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The words by which one part of a thread is found.
#[derive(Default)]
pub(super) struct Words(BTreeSet<String>);

impl Words {
    /// So many of the longest still fit in PostgreSQL's `tsvector`.
    const MOST: usize = 15_000;

    pub(super) fn add(&mut self, text: &str) {
        let room = Self::MOST.saturating_sub(self.0.len());
        self.0.extend(words(text).map(|(_, word)| word).take(room));
    }

    /// A number goes in with each of its endings, so that any part of it starts a word.
    pub(super) fn add_address(&mut self, address: &str) {
        self.add(address);
        if let Some(digits) = digits(address) {
            self.0.extend((0..=digits.len() - FEWEST_DIGITS).map(|start| digits[start..].to_owned()));
        }
    }

    pub(super) fn joined(self) -> String {
        Vec::from_iter(self.0).join(" ")
    }
}

/// A word that is sought. It holds only letters and digits.
pub(super) struct Term {
    pub(super) word: String,
    /// It may be the start of a word. A short one would be the start of too many.
    pub(super) is_prefix: bool,
}

impl Term {
    fn new(word: String) -> Self {
        Self { is_prefix: word.chars().count() >= SHORTEST_PREFIX, word }
    }
}

/// What somebody has typed into the search field.
pub(crate) struct Search {
    /// As it was typed, since it may be an id.
    pub(super) text: String,
    /// All of them must be there. The longest comes first.
    pub(super) terms: Vec<Term>,
    /// Or else this: the digits of a number that was typed in groups.
    pub(super) number: Option<Term>,
}

impl Search {
    pub(crate) fn new(text: &str) -> Self {
        let distinct: BTreeSet<_> = words(text).map(|(_, word)| word).filter(|_| !is_own_id(text)).collect();
        let mut terms: Vec<_> = distinct.into_iter().map(Term::new).collect();
        terms.sort_by_key(|term| std::cmp::Reverse(term.word.len()));
        terms.truncate(MOST_TERMS);
        let number = digits(text).filter(|_| terms.len() > 1).map(Term::new);
        Self { text: text.to_owned(), terms, number }
    }

    /// How many of the terms `text` has, and the offset of the first.
    pub(super) fn find_in(&self, text: &str) -> Option<(usize, usize)> {
        let words: Vec<_> = words(text).collect();
        let offsets = self.terms.iter().filter_map(|Term { word: sought, is_prefix }| {
            let fits = |word: &String| if *is_prefix { word.starts_with(sought) } else { word == sought };
            words.iter().find(|(_, word)| fits(word)).map(|(offset, _)| *offset)
        });
        let offsets: Vec<_> = offsets.collect();
        Some((offsets.len(), *offsets.iter().min()?))
    }
}
