//! Splitting a long text into as few parts as fit, and among those ways at the most natural breaks.

use unicode_segmentation::UnicodeSegmentation;

/// Providers do not say what they count as a character. UTF-16 units are the most that they could.
pub(super) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    WithinWord,
    WithinCode,
    Word,
    Sentence,
    Line,
    Paragraph,
}

/// What is kept together: where it starts and ends in bytes and in units, and how good a break after it is.
struct Piece {
    bytes: (usize, usize),
    units: (usize, usize),
    rank: Rank,
}

pub(super) fn split(text: &str, limit: usize) -> Vec<&str> {
    if length(text) <= limit {
        return vec![text];
    }
    let pieces = pieces(text, limit);
    // Filling parts from the end shows the earliest piece at which each can start.
    let (mut earliest_starts, mut end) = (Vec::new(), pieces.len());
    while end > 0 {
        let units = pieces[end - 1].units.1;
        end = pieces[..end].partition_point(|piece| units - piece.units.0 > limit).min(end - 1);
        earliest_starts.push(end);
    }
    let (mut parts, mut start) = (Vec::new(), 0);
    for earliest_next in earliest_starts.into_iter().rev().skip(1).chain([pieces.len()]) {
        let Some(first) = pieces.get(start) else { break };
        let furthest = pieces.partition_point(|piece| piece.units.1 <= first.units.0 + limit);
        let last = (earliest_next.max(start + 1) - 1..furthest)
            .max_by_key(|index| pieces[*index].rank)
            .unwrap_or(start);
        parts.push(&text[first.bytes.0..pieces[last].bytes.1]);
        start = last + 1;
    }
    // Providers refuse a part that has only spaces, of any script.
    parts.retain(|part| !part.trim().is_empty());
    parts
}

/// Words and, of those too long to keep whole, their letters.
fn pieces(text: &str, limit: usize) -> Vec<Piece> {
    let (mut pieces, mut byte, mut unit, mut is_code) = (Vec::<Piece>::new(), 0, 0, false);
    let mut line_breaks = 0;
    for chunk in text
        .split_inclusive(|character: char| character.is_ascii_whitespace() || "。！？".contains(character))
    {
        let word = chunk.trim_ascii_end();
        is_code ^= word.matches("```").count() % 2 == 1;
        let letters =
            || word.graphemes(true).flat_map(|letter| letter.split_inclusive(move |_| letter.len() > limit));
        let kept_together: Vec<_> = if length(word) > limit / 2 { letters().collect() } else { vec![word] };
        for piece in kept_together.into_iter().filter(|piece| !piece.is_empty()) {
            let (bytes, units) = ((byte, byte + piece.len()), (unit, unit + length(piece)));
            pieces.push(Piece { bytes, units, rank: Rank::WithinWord });
            (byte, unit, line_breaks) = (bytes.1, units.1, 0);
        }
        line_breaks += usize::from(chunk.ends_with('\n'));
        (byte, unit) = (byte + chunk.len() - word.len(), unit + chunk.len() - word.len());
        if let Some(last) = pieces.last_mut() {
            last.rank = last.rank.max(match line_breaks {
                _ if is_code => Rank::WithinCode,
                0 if word.ends_with(['.', '!', '?', '。', '！', '？']) => Rank::Sentence,
                0 => Rank::Word,
                1 => Rank::Line,
                _ => Rank::Paragraph,
            });
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::{length, split};

    #[test]
    fn the_best_break_is_taken_unless_it_costs_a_part() {
        assert_eq!(split("One two.\n\nThree. Four five six", 20), ["One two.", "Three. Four five six"]);
        assert_eq!(split("One.\n\nTwo. Three four five six", 20), ["One.\n\nTwo.", "Three four five six"]);
        assert_eq!(
            split("One.\n\nTwo three four five six seven", 20),
            ["One.\n\nTwo three four", "five six seven"]
        );
        assert_eq!(split("👩‍👩‍👧👩‍👩‍👧👩‍👩‍👧", 20), ["👩‍👩‍👧👩‍👩‍👧", "👩‍👩‍👧"]);
    }

    #[test]
    fn parts_fit_lose_nothing_and_are_as_few_as_filling_each_gives() {
        let mut random = fastrand::Rng::with_seed(4);
        let words = ["a", "word", "end.", "é🙂", "好。", "```", "longer-word", "\n", "\n\n"];
        for _ in 0..500 {
            let text: Vec<_> = (0..random.usize(1..80)).map(|_| words[random.usize(..words.len())]).collect();
            let text = format!("a {} z", text.join(" "));
            let parts = split(&text, 30);
            assert!(parts.iter().all(|part| (1..=30).contains(&length(part))), "{parts:?}");
            assert!(
                parts.iter().flat_map(|part| part.split_whitespace()).eq(text.split_whitespace()),
                "{parts:?}"
            );
            let (mut fewest, mut rest) = (0, text.as_str());
            while !rest.is_empty() {
                let ends = rest.match_indices([' ', '\n']).map(|(index, _)| index).chain([rest.len()]);
                let end = ends.take_while(|end| length(&rest[..*end]) <= 30).last().expect("a word fits");
                (fewest, rest) = (fewest + 1, rest[end..].trim_start());
            }
            assert_eq!(parts.len(), fewest, "{parts:?}");
        }
    }
}
