//! The entries of the menu, and how a patient names one.

use super::pick::Purpose;
use super::words::is_any;

/// Letters, because an open reminder takes "1" for Yes and "2" for No before the menu sees them.
pub(super) const ENTRIES: &str = "Reply with a letter:\nA. Book a visit\nB. Opening hours\nC. My visits\nD. Move a visit\nE. Cancel a visit";

const MOVE_WORDS: &[&str] = &["move", "reschedule", "change", "postpone"];
const CANCEL_WORDS: &[&str] =
    &["cancel", "cancelled", "canceled", "cancelling", "cancellation", "delete", "remove"];
/// The words by which a request for a visit may open. Any other may turn it round, as in "don't book".
const REQUEST_WORDS: &str = "a afternoon an can could get good hello hi i i'd i’d like make may me morning need new \
                             ok please schedule the to want we would yes you";

pub(super) enum Entry<'a> {
    /// With the words that follow, which may give the name, the date and the time.
    Book(&'a [&'a str]),
    Hours,
    List,
    Pick(Purpose),
}

impl<'a> Entry<'a> {
    /// Takes an entry's letter, its place in the list, or a word for it.
    pub(super) fn read(words: &'a [&'a str]) -> Option<Self> {
        let is_only = |labels: [&str; 2]| matches!(words, [word] if is_any(word, &labels));
        let find = |wanted: &[&str]| words.iter().position(|word| is_any(word, wanted));
        let booking = find(&["book", "appointment"]).or((words.first() == Some(&"1")).then_some(0));
        // "Book Ana List" is a booking.
        let leads =
            |wanted: &[&str]| find(wanted).is_some_and(|at| booking.is_none_or(|booking| at < booking));

        if is_only(["d", "4"]) || find(MOVE_WORDS).is_some() {
            Some(Self::Pick(Purpose::Move))
        } else if is_only(["e", "5"]) || mentions_cancelling(words) {
            Some(Self::Pick(Purpose::Cancel))
        } else if is_only(["c", "3"]) || leads(&["list", "visits", "appointments"]) {
            Some(Self::List)
        } else if let Some(at) = booking.or(is_only(["a", "1"]).then_some(0)) {
            let is_request = |word: &&str| REQUEST_WORDS.split(' ').any(|known| is_any(word, &[known]));
            Some(Self::Book(if words[..at].iter().all(is_request) { &words[at + 1..] } else { &[] }))
        } else {
            (is_only(["b", "2"]) || find(&["hours", "open", "opening"]).is_some()).then_some(Self::Hours)
        }
    }
}

pub(super) fn mentions_cancelling(words: &[&str]) -> bool {
    words.iter().any(|word| is_any(word, CANCEL_WORDS))
}
