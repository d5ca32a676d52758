//! Finding the numbers in a text that could be a code.

use std::ops::Range;

const REDACTED: &str = "[code]";

/// Six digits that stand alone, also as `123 456` or `123-456`, each with its place. Parts of longer numbers, of phone
/// numbers and of words do not count.
pub(super) fn find(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let mut numerals = numerals(text).peekable();
    let chains = std::iter::from_fn(move || {
        // Groups of digits with single spaces between them may be one number.
        let mut chain = vec![numerals.next()?];
        while let Some(last) = chain.last().filter(|last| is_plain(&text[(*last).clone()]))
            && let Some(next) = numerals.next_if(|next| {
                matches!(&text[last.end..next.start], " " | "\u{A0}") && is_plain(&text[next.clone()])
            })
        {
            chain.push(next);
        }
        Some(chain)
    });
    let places = chains.flat_map(|chain| match &chain[..] {
        [first, ..] if text[..first.start].ends_with('+') => Vec::new(),
        [first, second] if first.len() == 3 && second.len() == 3 => {
            std::iter::once(first.start..second.end).collect()
        }
        _ => chain.into_iter().filter(|place| is_code(&text[place.clone()])).collect(),
    });
    let is_letter = |character: char| character.is_ascii_alphabetic();
    places
        .filter(move |place| {
            !text[..place.start].ends_with(is_letter) && !text[place.end..].starts_with(is_letter)
        })
        .map(|place| (place.clone(), text[place].chars().filter(char::is_ascii_digit).collect()))
}

pub(super) fn redact(text: &str, is_secret: impl Fn(&str) -> bool) -> String {
    let (mut redacted, mut copied) = (String::with_capacity(text.len()), 0);
    for (place, _) in find(text).filter(|(_, digits)| is_secret(digits)) {
        redacted.extend([&text[copied..place.start], REDACTED]);
        copied = place.end;
    }
    redacted + &text[copied..]
}

/// Runs of digits, with the marks within them that make a date, a time or a fraction.
fn numerals(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(u8::is_ascii_digit)?;
        end = start;
        while let [b'0'..=b'9', ..] | [b'-' | b'.' | b':' | b'/', b'0'..=b'9', ..] = bytes[end..] {
            end += 1;
        }
        Some(start..end)
    })
}

fn is_plain(numeral: &str) -> bool {
    numeral.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_code(numeral: &str) -> bool {
    match numeral.split_once('-') {
        Some((first, second)) => [first, second].iter().all(|half| half.len() == 3 && is_plain(half)),
        None => numeral.len() == 6 && is_plain(numeral),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_six_digits_that_stand_alone_could_be_a_code() {
        for (text, redacted) in [
            ("123456", "[code]"),
            ("It is 123 456. Or 123-456?", "It is [code]. Or [code]?"),
            ("code:012345, *654321* 111111 222222", "code:[code], *[code]* [code] [code]"),
            ("验证码123456。 123\u{A0}456", "验证码[code]。 [code]"),
            ("At 10:00 123 456", "At 10:00 [code]"),
        ] {
            assert_eq!(super::redact(text, |_| true), redacted);
        }
        for text in [
            "12345 or 1234567",
            "+351 912 345 678",
            "912 345 678",
            "+44 7700 900123",
            "202-555-0101",
            "A123456",
            "0.123456",
        ] {
            assert_eq!(super::redact(text, |_| true), text);
        }
    }
}
