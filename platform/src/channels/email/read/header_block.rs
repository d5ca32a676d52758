//! The banners and labelled lines that Outlook and its like put above history.

use super::markers::{LONGEST_LINE, banner, date_signs, has_address, has_any, is_quoted};
use super::words::{FROM, MESSAGE, ORIGINAL, SENT_OR_SUBJECT};

const LONGEST_BLOCK: usize = 16;

fn labelled(line: &str) -> Option<(String, &str)> {
    let (label, value) = line.split_once([':', '：']).filter(|_| !is_quoted(line))?;
    let label = label.trim_matches(|character: char| character == '*' || character.is_whitespace());
    let is_label = (1..=24).contains(&label.chars().count())
        && !label.contains(|character: char| character.is_ascii_digit());
    is_label.then(|| {
        (
            label.to_lowercase(),
            value.trim_matches(|character: char| character == '*' || character.is_whitespace()),
        )
    })
}

/// Whether `lines` start with a banner or with a block such as From, Sent, To and Subject. `topic` is the mail's own.
pub(super) fn is_header_block(lines: &[&str], is_after_rule: bool, topic: &str) -> bool {
    let Some(first) = lines.first() else { return false };
    if let Some(words) = banner(first) {
        return is_original(words);
    }
    // Samsung's client puts the banner, the block and the history on one line.
    let run_together =
        first.strip_prefix("--").and_then(|line| line.trim_start_matches('-').split_once("--"));
    let is_from =
        |rest: &str| labelled(rest.trim_start_matches('-')).is_some_and(|(label, _)| FROM.contains(&&*label));
    run_together.is_some_and(|(words, rest)| is_original(words) && is_from(rest))
        || is_block(lines, is_after_rule, topic)
}

/// The line that names the sender, with its rest if it wraps. In an unknown language that is the first.
pub(super) fn author_of_block(lines: &[&str]) -> String {
    let is_from = |line: &&str| labelled(line).is_some_and(|(label, _)| FROM.contains(&&*label));
    let start = lines.iter().take(6).position(is_from).unwrap_or(0);
    let wrapped =
        lines.get(start + 1).filter(|line| labelled(line).is_none() || banner(lines[start]).is_some());
    format!("{} {}", lines[start], wrapped.unwrap_or(&""))
}

fn is_original(words: &str) -> bool {
    words.chars().count() <= 40 && has_any(words, ORIGINAL) && has_any(words, MESSAGE)
}

fn is_block(lines: &[&str], is_after_rule: bool, topic: &str) -> bool {
    let Some((first_label, first_value)) = lines.first().and_then(|line| labelled(line)) else {
        return false;
    };
    // A long value wraps, and HTML may put a blank line after each.
    let (mut fields, mut unlabelled) = (Vec::new(), 0);
    for line in lines.iter().take(LONGEST_BLOCK) {
        let field = labelled(line).filter(|_| line.len() <= 10 * LONGEST_LINE);
        unlabelled = if field.is_some() { 0 } else { unlabelled + 1 };
        // A second sender belongs to another block.
        let is_from = |(label, _): &(String, &str)| FROM.contains(&label.as_str());
        if unlabelled > 1 || (field.as_ref().is_some_and(is_from) && fields.iter().any(is_from)) {
            break;
        }
        fields.extend(field);
    }
    let has_label = |labels: &[&str], within: usize| {
        fields.iter().take(within).any(|(label, _)| labels.contains(&label.as_str()))
    };
    let has_time = fields.iter().take(5).any(|(_, value)| date_signs(value) > 1);
    let repeats_topic = !topic.is_empty() && fields.iter().take(6).any(|(_, value)| value.ends_with(topic));
    // A line of the sender's own that happens to have a colon must not start the block.
    let starts_as_one = FROM.contains(&&*first_label)
        || SENT_OR_SUBJECT.contains(&&*first_label)
        || (is_after_rule && matches!(&*first_label, "date" | "to"));
    if !starts_as_one && has_label(FROM, 4) {
        return false;
    }
    // A parcel too is sent from somewhere.
    let is_of_a_mail = repeats_topic
        || (has_time && fields.len() >= 4)
        || fields.iter().take(4).any(|(_, value)| has_address(value));
    let by_words = has_label(FROM, 4)
        && ((has_label(SENT_OR_SUBJECT, 6) && is_of_a_mail) || (has_time && has_address(first_value)));
    let by_shape =
        fields.len() >= 3 && has_time && repeats_topic && (is_after_rule || has_address(first_value));
    by_words || by_shape
}
