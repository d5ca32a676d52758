//! Taking quoted history out of a reply. Where there is doubt the text stays, since losing new text is worse than
//! keeping old.

use super::attribution::{attribution, text_before};
use super::header_block::is_header_block;
use super::markers::{banner, is_barred, is_forward_banner, is_postscript, is_quoted, is_rule};
use super::signature::without_signature;
use super::subject::Subject;
use super::words::{ANSWERS_WITHIN, BELOW};

/// How much of a quote stays above an answer to it.
const CONTEXT_LINES: usize = 10;
/// In lines.
const LONGEST_POSTSCRIPT: usize = 6;
const FOLDED_LENGTH: usize = 70;

enum Block<'a> {
    Written(Vec<&'a str>),
    Quote { is_attributed: bool, lines: Vec<&'a str> },
}

pub(super) fn without_history(text: &str, subject: &Subject) -> String {
    let lines: Vec<_> = text.lines().collect();
    let (blocks, rest) = blocks(&lines, &subject.topic);
    let kept = keep(&blocks, !rest.is_empty());
    let is_forward = rest.first().is_some_and(|line| is_forward_banner(line));
    if kept.is_empty() && !is_forward {
        // The news may be anywhere: within the history, or in the subject.
        let is_blank = without_signature(text).is_empty() && !text.lines().any(is_quoted);
        return if is_blank {
            String::new()
        } else {
            format!("Subject: {}\n\n{}", subject.line, text.trim())
        };
    }
    let is_only_greeting = kept.ends_with([',', '，']) && !kept.contains('\n');
    let points_within = || kept.ends_with([':', '：']) || says(&kept, ANSWERS_WITHIN) || says(&kept, BELOW);
    let start = if is_forward || is_only_greeting || points_within() {
        0
    } else {
        let tail = rest.len().saturating_sub(LONGEST_POSTSCRIPT);
        (tail..rest.len()).find(|index| is_postscript(rest[*index])).unwrap_or(rest.len())
    };
    format!("{kept}\n\n{}", rest[start..].join("\n")).trim().to_owned()
}

fn says(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    let mut found = phrases.iter().flat_map(|words| text.match_indices(words));
    found.any(|(start, _)| !text[..start].ends_with(char::is_alphabetic))
}

/// Also gives the lines from where a forward, or history with no `>`, begins.
fn blocks<'a, 'b>(lines: &'b [&'a str], topic: &str) -> (Vec<Block<'a>>, &'b [&'a str]) {
    let (mut blocks, mut index, mut is_after_rule) = (Vec::new(), 0, false);
    while let rest @ [line, ..] = &lines[index..] {
        let is_before_quote = |count: usize| {
            rest[count..]
                .iter()
                .take(4)
                .find(|line| !line.trim().is_empty())
                .is_some_and(|line| is_quoted(line) || is_barred(line))
        };
        let is_within_quote = matches!(blocks.last(), Some(Block::Quote { .. }));
        if is_forward_banner(line) && !(is_within_quote && is_quoted(line)) {
            return (blocks, rest);
        }
        if let Some(count) = attribution(rest, is_before_quote) {
            match (blocks.last_mut(), text_before(line)) {
                (_, "") => {}
                (Some(Block::Written(lines)), text) => lines.push(text),
                (_, text) => blocks.push(Block::Written(vec![text])),
            }
            if !is_before_quote(count) {
                return (blocks, rest);
            }
            blocks.push(Block::Quote { is_attributed: true, lines: Vec::new() });
            index += count;
            continue;
        }
        if is_header_block(rest, is_after_rule, topic) {
            let length =
                rest.iter().take_while(|line| !line.trim().is_empty() && !is_quoted(line)).take(20).count();
            if !is_before_quote(length) {
                return (blocks, rest);
            }
            blocks.push(Block::Quote { is_attributed: true, lines: Vec::new() });
            index += length;
            continue;
        }
        let is_marked = match blocks.last() {
            Some(Block::Quote { lines, .. }) => {
                is_quoted(line) || (is_barred(line) && lines.first().is_none_or(|first| is_barred(first)))
            }
            _ => is_quoted(line) && !is_comparison(line),
        };
        match (blocks.last_mut(), is_marked, line.trim().is_empty()) {
            (Some(Block::Quote { lines, .. }), _, true) if lines.is_empty() => {}
            (Some(Block::Quote { lines, .. }), true, _)
            | (Some(Block::Quote { lines, .. }), _, true)
            | (Some(Block::Written(lines)), false, _) => lines.push(line),
            (_, true, _) => {
                // Apple Mail quotes its own attribution.
                let is_attributed = attribution(&[line.trim_start_matches(['>', ' '])], |_| true).is_some();
                blocks.push(Block::Quote {
                    is_attributed,
                    lines: if is_attributed { Vec::new() } else { vec![line] },
                });
            }
            (_, false, _) => blocks.push(Block::Written(vec![line])),
        }
        // A banner with unknown words may be a heading of the sender's, so it stays.
        is_after_rule = is_rule(line) || banner(line).is_some() || (is_after_rule && line.trim().is_empty());
        index += 1;
    }
    (blocks, &[])
}

/// As in `>50 guests`.
fn is_comparison(line: &str) -> bool {
    line.strip_prefix('>')
        .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit() || first == '='))
}

fn keep(blocks: &[Block<'_>], has_unmarked_history: bool) -> String {
    let written: Vec<_> = (blocks.iter())
        .map(|block| {
            if let Block::Written(lines) = block {
                without_signature(&lines.join("\n"))
            } else {
                String::new()
            }
        })
        .collect();
    let is_written = |index: usize| written.get(index).is_some_and(|text| !text.is_empty());
    let first_attributed =
        blocks.iter().position(|block| matches!(block, Block::Quote { is_attributed: true, .. }));
    let history_start = first_attributed.or(has_unmarked_history.then_some(blocks.len()));
    // Answers that are announced, and stand nowhere else, were typed into the quote.
    let holds_answers =
        is_written(0) && !(1..blocks.len()).any(is_written) && says(&written[0], ANSWERS_WITHIN);
    let mut kept = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let Block::Quote { is_attributed, lines } = block else {
            kept.extend(is_written(index).then(|| written[index].clone()));
            continue;
        };
        let goes_on = matches!(blocks.get(index + 2), Some(Block::Quote { is_attributed: false, .. }));
        // A relay that folds long lines leaves their ends with no `>`. They stay, but answer nothing.
        let is_folded = lines.last().is_some_and(|line| {
            line.len() >= FOLDED_LENGTH && line.trim_end().ends_with(char::is_alphabetic)
        });
        let is_answered = is_written(index + 1) && !is_folded && (goes_on || !is_attributed);
        // As in "This is what it says:".
        let is_shown = !is_attributed && index > 0 && written[index - 1].ends_with([':', '：']);
        let is_pasted = history_start.is_some_and(|start| index < start);
        let lines: Vec<_> =
            lines.iter().copied().filter(|line| !line.trim_matches(['>', ' ']).is_empty()).collect();
        if is_shown || is_answered || is_pasted || holds_answers {
            let start =
                if *is_attributed && !holds_answers { lines.len().saturating_sub(CONTEXT_LINES) } else { 0 };
            kept.push(lines[start..].join("\n"));
        }
    }
    kept.join("\n\n").trim().to_owned()
}
