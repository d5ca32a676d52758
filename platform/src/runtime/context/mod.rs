//! What agents are told besides instructions and messages: adding to it, wording it, and looking beyond it.

mod additions;
mod holders;
mod lookups;
mod news;
mod records;
mod standing;

pub(super) use additions::add;
pub(crate) use additions::{Audience, Author, ContextRefusal, NewAddition};
pub(super) use holders::{run_ended, run_signalled, run_started};
pub(super) use news::{News, read_news};
pub(super) use records::revise_by_step;
pub(crate) use records::{RecordEdit, Revising};
pub(crate) use standing::check_view;
pub(super) use standing::{holding_lines, pinned_lines, view_lines};

pub(super) const WHERE: &str = "where";
pub(super) const VIEW: &str = "view";
pub(super) const ACTIVITY: &str = "activity";
pub(super) const HOLDING: &str = "holding";
pub(super) const NOTIFICATIONS: &str = "notifications";
pub(super) const PINNED: &str = "pinned";
/// In the order in which they are told. An author's own follow.
pub(super) const BUILT_IN: [&str; 6] = [WHERE, VIEW, ACTIVITY, HOLDING, NOTIFICATIONS, PINNED];

/// In characters.
const LONGEST_LINE: usize = 300;
pub(super) const MOST_LINES: usize = 20;

/// One line of at most `LONGEST_LINE`, whatever was given.
pub(super) fn line(text: &str) -> String {
    let breaks = |character: char| character.is_control() || matches!(character, '\u{2028}' | '\u{2029}');
    let mut characters = text.trim().chars().map(|character| if breaks(character) { ' ' } else { character });
    let mut line: String = characters.by_ref().take(LONGEST_LINE).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The top lines, and a count of the rest and of `more`.
pub(super) fn top_lines<T: AsRef<str>>(lines: impl IntoIterator<Item = T>, more: usize) -> String {
    let mut lines = lines.into_iter().filter(|text| !text.as_ref().trim().is_empty());
    let mut top: Vec<_> = lines.by_ref().take(MOST_LINES).map(|text| line(text.as_ref())).collect();
    let rest = lines.count() + more;
    top.extend((rest > 0).then(|| format!("and {rest} more")));
    top.join("\n")
}

/// So that a name or a passage shows where it ends.
fn quoted(text: &str) -> serde_json::Value {
    text.into()
}
