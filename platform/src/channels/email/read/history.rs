//! Taking quoted history out of a reply. Where there is doubt the text stays, since losing new text is worse than
//! keeping old.

use super::attribution::{attribution, text_before};
use super::header_block::is_header_block;
use super::markers::{
    banner, date_signs, greets, has_address, is_barred, is_forward_banner, is_postscript, is_quoted, is_rule,
    says,
};
use super::signature::without_signature;
use super::subject::Subject;
use super::third_party::Parties;
use super::words::{ANSWERS_WITHIN, BELOW};

/// How much of a quote stays above an answer to it.
const CONTEXT_LINES: usize = 10;
/// In lines.
const LONGEST_POSTSCRIPT: usize = 6;
const LONGEST_COMPARED: usize = 500;
const FOLDED_LENGTH: usize = 70;

enum Block<'a> {
    Written(Vec<&'a str>),
    Quote { is_attributed: bool, lines: Vec<&'a str> },
}

/// Also gives the latest mail of any history that it cut and that had no `>`, since answers may hide there.
pub(super) fn without_history(text: &str, subject: &Subject, parties: &Parties<'_>) -> (String, String) {
    let lines: Vec<_> = text.lines().collect();
    let (blocks, rest) = blocks(&lines, parties.unseen_lines(&lines, &subject.topic), &subject.topic);
    let kept = keep(&blocks, !rest.is_empty());
    let is_forward = rest.first().is_some_and(|line| is_forward_banner(line));
    if kept.is_empty() && !is_forward {
        // The news may be anywhere: within the history, or in the subject.
        let is_blank = without_signature(text).is_empty() && !text.lines().any(is_quoted);
        let whole = format!("Subject: {}\n\n{}", subject.line, text.trim());
        return (if is_blank { String::new() } else { whole }, String::new());
    }
    let is_hail = kept.ends_with(['!', '！']) && greets(&kept) && kept.split_whitespace().count() <= 3;
    let is_only_greeting = (is_hail || kept.ends_with([',', '，'])) && !kept.contains('\n');
    let points_within = || kept.ends_with([':', '：']) || says(&kept, ANSWERS_WITHIN) || says(&kept, BELOW);
    let start = if is_forward || is_only_greeting || points_within() {
        0
    } else {
        let tail = rest.len().saturating_sub(LONGEST_POSTSCRIPT);
        (tail..rest.len()).find(|index| is_postscript(rest[*index])).unwrap_or(rest.len())
    };
    let text = format!("{kept}\n\n{}", rest[start..].join("\n")).trim().to_owned();
    (text, latest_mail(&rest[..start], &subject.topic).join("\n"))
}

/// With the lines that introduce it.
fn latest_mail<'a, 'b>(history: &'b [&'a str], topic: &str) -> &'b [&'a str] {
    let history = &history[..history.len().min(LONGEST_COMPARED)];
    let introduces = |index: &usize| {
        is_header_block(&history[*index..], false, topic)
            || attribution(&history[*index..], |_| false).is_some()
    };
    let is_text = |index: &usize| history[*index].contains(char::is_alphanumeric) && !introduces(index);
    let body = (0..history.len()).find(is_text).unwrap_or(history.len());
    &history[..(body..history.len()).find(introduces).unwrap_or(history.len())]
}

/// Also gives the lines from where a forward, or history with no `>`, begins. The first `unseen` lines are no history.
fn blocks<'a, 'b>(lines: &'b [&'a str], unseen: usize, topic: &str) -> (Vec<Block<'a>>, &'b [&'a str]) {
    let (mut blocks, mut index, mut is_after_rule) = (Vec::new(), unseen, false);
    blocks.extend((unseen > 0).then(|| Block::Written(lines[..unseen].to_vec())));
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

/// As in `>50 guests` and `> 140 on Monday`, but not in a quoted list or date.
fn is_comparison(line: &str) -> bool {
    let Some(rest) = line.strip_prefix('>') else { return false };
    let is_amount =
        |text: &str| text.starts_with(|first: char| first.is_ascii_digit() || "=$€£".contains(first));
    let word = rest.split_whitespace().next().unwrap_or_default();
    is_amount(rest) || (is_amount(word) && !word.ends_with(['.', ')']) && date_signs(rest) < 2)
}

/// Whether a `>` right under the block is the sender's own. A client would leave a gap, or say whose words follow.
fn runs_on(block: &Block<'_>, written: &str) -> bool {
    let Block::Written(lines) = block else { return false };
    // One word, such as "Yes", is an answer in itself. A line with an address may be an attribution of an unknown shape.
    lines
        .last()
        .is_some_and(|line| line.trim().contains(' ') && !has_address(line) && written.ends_with(line.trim()))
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
        let is_run_on =
            first_attributed.is_none() && index > 0 && runs_on(&blocks[index - 1], &written[index - 1]);
        let is_pasted = history_start.is_some_and(|start| index < start);
        let lines: Vec<_> =
            lines.iter().copied().filter(|line| !line.trim_matches(['>', ' ']).is_empty()).collect();
        if is_shown || is_run_on || is_answered || is_pasted || holds_answers {
            let start =
                if *is_attributed && !holds_answers { lines.len().saturating_sub(CONTEXT_LINES) } else { 0 };
            kept.push(lines[start..].join("\n"));
        }
    }
    kept.join("\n\n").trim().to_owned()
}
