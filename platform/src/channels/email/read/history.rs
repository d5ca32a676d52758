//! Taking quoted history out of a reply. Where there is doubt the text stays, since losing new text is worse than
//! keeping old.

use super::markers::{attribution, is_barred, is_forward_banner, is_header_block, is_quoted, is_rule};
use super::signature::without_signature;

/// By these a sender says that their answers are within the history, where nothing marks them.
const ANSWERS_WITHIN: &[&str] = &[
    "inline",
    "in-line",
    "in line",
    "below",
    "in red",
    "in blue",
    "in bold",
    "in caps",
    "unten",
    "im text",
    "in rot",
    "ci-dessous",
    "dans le texte",
    "en rouge",
    "abajo",
    "entre líneas",
    "en rojo",
    "abaixo",
    "qui sotto",
    "di seguito",
    "hieronder",
    "nedan",
    "nedenfor",
    "poniżej",
    "ниже",
];
/// How much of a quote stays above an answer to it.
const CONTEXT_LINES: usize = 10;

const FOLDED_LENGTH: usize = 70;

enum Block<'a> {
    Written(Vec<&'a str>),
    Quote { is_attributed: bool, lines: Vec<&'a str> },
}

pub(super) fn without_history(text: &str, topic: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    let (blocks, rest) = blocks(&lines, topic);
    let mut kept = keep(&blocks);
    let points_within = || ANSWERS_WITHIN.iter().any(|words| kept.to_lowercase().contains(words));
    if rest.first().is_some_and(|line| is_forward_banner(line))
        || (!rest.is_empty() && (kept.is_empty() || points_within()))
    {
        kept = format!("{kept}\n\n{}", rest.join("\n"));
    }
    if kept.trim().is_empty() { text.trim() } else { kept.trim() }.to_owned()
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
        let is_marked = is_quoted(line) || (is_within_quote && is_barred(line));
        match (blocks.last_mut(), is_marked, line.trim().is_empty()) {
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
        is_after_rule = is_rule(line) || (is_after_rule && line.trim().is_empty());
        index += 1;
    }
    (blocks, &[])
}

fn keep(blocks: &[Block<'_>]) -> String {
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
        let lines: Vec<_> =
            lines.iter().copied().filter(|line| !line.trim_matches(['>', ' ']).is_empty()).collect();
        if is_shown || is_answered {
            let start = if *is_attributed { lines.len().saturating_sub(CONTEXT_LINES) } else { 0 };
            kept.push(lines[start..].join("\n"));
        }
    }
    kept.join("\n\n").trim().to_owned()
}
