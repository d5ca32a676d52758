//! Undoing the escapes of JSON, URLs and HTML, while keeping track of where each character came from.

use std::borrow::Cow;

pub(super) struct Reading<'a> {
    pub(super) text: Cow<'a, str>,
    /// For each byte and for the end, the place in the first text. Empty for that text itself.
    origins: Vec<usize>,
}

impl<'a> Reading<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        Self { text: text.into(), origins: Vec::new() }
    }

    pub(super) fn origin(&self, place: usize) -> usize {
        self.origins.get(place).copied().unwrap_or(place)
    }

    /// With one layer of escapes undone. `None` if there are none.
    pub(super) fn unescaped(&self) -> Option<Self> {
        self.text.find(['\\', '%', '&'])?;
        let (mut text, mut origins, mut rest) = (String::new(), Vec::new(), &*self.text);
        while let Some((character, after)) = escape(rest).or_else(|| first(rest)) {
            text.push(character);
            origins.resize(text.len(), self.origin(self.text.len() - rest.len()));
            rest = after;
        }
        origins.push(self.origin(self.text.len()));
        (text.len() < self.text.len()).then(|| Self { text: text.into(), origins })
    }
}

/// A character, and the text after it.
type Read<'a> = Option<(char, &'a str)>;

fn first(text: &str) -> Read<'_> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

fn escape(text: &str) -> Read<'_> {
    match first(text)? {
        ('\\', rest) => json(rest),
        ('%', _) => percent(text),
        ('&', rest) => entity(rest),
        _ => None,
    }
}

fn json(text: &str) -> Read<'_> {
    match first(text)? {
        (character @ ('"' | '\'' | '\\' | '/'), rest) => Some((character, rest)),
        ('n', rest) => Some(('\n', rest)),
        ('r', rest) => Some(('\r', rest)),
        ('t', rest) => Some(('\t', rest)),
        ('u', rest) => {
            let (unit, rest) = hex(rest, 4)?;
            char::from_u32(unit.into()).map(|character| (character, rest)).or_else(|| {
                let (low, rest) = hex(rest.strip_prefix("\\u")?, 4)?;
                Some((char::decode_utf16([unit, low]).next()?.ok()?, rest))
            })
        }
        _ => None,
    }
}

fn percent(mut text: &str) -> Read<'_> {
    let mut bytes = Vec::new();
    while bytes.len() < 4 {
        let (byte, rest) = hex(text.strip_prefix('%')?, 2)?;
        bytes.push(u8::try_from(byte).ok()?);
        if let Ok(character) = str::from_utf8(&bytes) {
            return Some((character.chars().next()?, rest));
        }
        text = rest;
    }
    None
}

fn entity(text: &str) -> Read<'_> {
    const LONGEST_NAME: usize = 8;
    let end = text.bytes().take(LONGEST_NAME + 1).position(|byte| byte == b';')?;
    let character = match text.get(..end)? {
        "amp" => '&',
        "lt" => '<',
        "gt" => '>',
        "quot" => '"',
        "apos" => '\'',
        name => {
            let number = name.strip_prefix('#')?;
            let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
            char::from_u32(u32::from_str_radix(digits, radix).ok()?)?
        }
    };
    Some((character, text.get(end + 1..)?))
}

fn hex(text: &str, length: usize) -> Option<(u16, &str)> {
    let (digits, rest) = text.split_at_checked(length).filter(|(digits, _)| !digits.starts_with('+'))?;
    Some((u16::from_str_radix(digits, 16).ok()?, rest))
}
