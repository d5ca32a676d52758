//! Only the `-- ` line and clients' stock footers are safe to cut at. A closing with a name may hold the request.

use super::header_block::is_header_block;
use super::markers::{greets, is_forward_banner, is_postscript, is_quoted, is_rule};
use super::words::{DEVICES, FOOTER_ENDS, FOOTER_VERBS};

const LONGEST_SIGNATURE: usize = 15;
const LONGEST_FOOTER: usize = 9;

pub(super) fn without_signature(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let nearest = lines.len().saturating_sub(2 * LONGEST_SIGNATURE);
    if let Some(start) =
        (nearest..lines.len()).find(|index| starts_signature(&lines[*index..]) && !is_awaited(&lines, *index))
    {
        lines.truncate(start);
    }
    while lines.pop_if(|line| line.trim().is_empty() || is_rule(line) || is_footer(line)).is_some() {}
    lines.join("\n").trim().to_owned()
}

/// Whether the text above the dashes at `index` is unfinished, as "Please book these:" or a bare greeting is.
fn is_awaited(lines: &[&str], index: usize) -> bool {
    let mut above = lines[..index].iter().rev().map(|line| line.trim()).filter(|line| !line.is_empty());
    above.next().is_some_and(|last| {
        let is_greeting = greets(last) && last.split_whitespace().count() <= 2 && above.next().is_none();
        last.ends_with([':', '：']) || (lines[index] == "--" && is_greeting)
    })
}

fn starts_signature(lines: &[&str]) -> bool {
    let [first @ ("--" | "-- " | "--\u{A0}"), rest @ ..] = lines else { return false };
    let filled = || rest.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    // Some servers strip the space, and people also use two dashes to part their own thoughts.
    let is_thought = |line: &str| {
        let has_clause = line.split_whitespace().count() >= 3
            && line.split_whitespace().skip(1).any(|word| word.chars().all(char::is_lowercase));
        let is_item = ["- ", "* ", "• ", "1. ", "1) "].iter().any(|mark| line.starts_with(mark));
        (has_clause || is_item || is_sentence(line)) && !is_footer(line)
    };
    let is_afterthought = |line: &str| line.ends_with(['?', '？', '؟']) || is_postscript(line);
    let mut later_paragraphs = rest
        .iter()
        .map(|line| line.trim())
        .skip_while(|line| line.is_empty())
        .skip_while(|line| !line.is_empty());
    // Some clients sign above what they forward.
    let has_mail = (0..rest.len()).any(|index| {
        is_forward_banner(rest[index]) || is_quoted(rest[index]) || is_header_block(&rest[index..], false, "")
    });
    let has_news = (*first == "--" && filled().next().is_some_and(is_thought))
        || filled().any(is_afterthought)
        || later_paragraphs.any(|line| is_sentence(line) && !is_footer(line));
    filled().count() <= LONGEST_SIGNATURE && !(has_news || has_mail)
}

fn is_sentence(line: &str) -> bool {
    (line.ends_with(['.', '!']) && line.split_whitespace().count() >= 4) || line.ends_with(['。', '！'])
}

fn is_footer(line: &str) -> bool {
    if line.len() > 200 {
        return false;
    }
    // Without the link that may follow it.
    let line = line.split(['<', '(']).next().unwrap_or_default().trim().trim_end_matches('.');
    let lower = line.to_lowercase();
    let is_at_an_end = |verb: &&str| lower.starts_with(verb) || lower.ends_with(verb);
    let is_one_clause =
        line.split_whitespace().count() <= LONGEST_FOOTER && !line.contains([',', '?', '!', ':', ';']);
    // "Sent from my phone by mistake" goes on after its device.
    let is_stock = |word: &str| {
        !word.starts_with(char::is_lowercase) || FOOTER_ENDS.contains(&word) || FOOTER_VERBS.contains(&word)
    };
    is_one_clause
        && FOOTER_VERBS.iter().any(is_at_an_end)
        && line
            .split_whitespace()
            .rev()
            .find(|word| is_device(word) || !is_stock(word))
            .is_some_and(is_device)
}

fn is_device(word: &str) -> bool {
    let word = word.to_lowercase();
    let mut found = DEVICES.iter().flat_map(|device| word.match_indices(device));
    found.any(|(start, _)| !word[..start].ends_with(|before: char| before.is_ascii_alphabetic()))
}
