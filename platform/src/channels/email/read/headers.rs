use mail_parser::{Addr, ContentType, HeaderValue, Message, MessageParser};

use super::decode::decode_text;
use super::mime::TooComplex;

pub(super) const LARGEST_HEADERS: usize = 500_000;
/// Each may continue a parameter, as in `name*1=`, and mail-parser joins those in quadratic time.
const MOST_ASTERISKS: usize = 256;

/// Those of a mail or of one part.
pub(crate) struct Headers<'a> {
    pub(crate) parsed: Message<'a>,
    pub(super) raw: &'a [u8],
}

impl<'a> Headers<'a> {
    /// Gives the body too.
    pub(crate) fn split(raw: &'a [u8]) -> Result<(Self, &'a [u8]), TooComplex> {
        let raw = raw.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(raw);
        let (mut end, mut gap) = (0, 0);
        for line in raw.split_inclusive(|byte| *byte == b'\n') {
            let name = line.split(|byte| *byte == b':').next().filter(|name| name.len() < line.len());
            let is_field = name.is_some_and(|name| {
                !name.is_empty() && name.trim_ascii_end().iter().all(u8::is_ascii_graphic)
            });
            let is_blank = matches!(line, b"\n" | b"\r\n");
            // Text that follows with no blank line is the body, unless there are headers enough to doubt it.
            let is_stray = !is_field
                && !line.starts_with(b"From ")
                && !line.first().is_some_and(u8::is_ascii_whitespace);
            if is_blank || (is_stray && !starts_with_field(&raw[end + line.len()..])) {
                gap = if is_blank { line.len() } else { 0 };
                break;
            }
            end += line.len();
            if end > LARGEST_HEADERS {
                return Err(TooComplex::Headers);
            }
        }
        let (block, body) = (&raw[..end], &raw[end + gap..]);
        let mut tamed = [block, b"\r\n\r\n"].concat();
        tamed.iter_mut().filter(|byte| **byte == b'*').skip(MOST_ASTERISKS).for_each(|byte| *byte = b'_');
        let parsed = MessageParser::default().parse_headers(&tamed).map(Message::into_owned);
        Ok((Self { parsed: parsed.unwrap_or_default(), raw: block }, body))
    }

    /// Each value of a header as it was written, unfolded, from the top.
    pub(crate) fn all(&self, name: &'a str) -> impl Iterator<Item = String> {
        let headers = self
            .parsed
            .parts
            .iter()
            .flat_map(|part| &part.headers)
            .filter(move |header| header.name().eq_ignore_ascii_case(name));
        headers.map(|header| {
            let (start, end) = (header.offset_start as usize, self.raw.len().min(header.offset_end as usize));
            decode_text(self.raw.get(start..end).unwrap_or_default(), None)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        })
    }

    /// The topmost value, in lower case.
    pub(crate) fn get(&self, name: &'a str) -> Option<String> {
        self.all(name).next().map(|value| value.to_lowercase())
    }

    pub(crate) fn has(&self, name: &'a str) -> bool {
        self.all(name).next().is_some()
    }

    /// Every value of a header, as mail-parser reads it.
    pub(crate) fn values(&self, name: &'a str) -> impl Iterator<Item = &HeaderValue<'a>> {
        let headers = self.parsed.parts.iter().flat_map(|part| &part.headers);
        headers.filter(move |header| header.name().eq_ignore_ascii_case(name)).map(|header| &header.value)
    }

    pub(crate) fn addresses(&self, name: &'a str) -> impl Iterator<Item = &Addr<'a>> {
        let lists = self.values(name).filter_map(HeaderValue::as_address);
        lists.flat_map(|list| list.iter()).filter(|address| address.address.is_some())
    }

    pub(super) fn subject(&self) -> String {
        match self.values("subject").find_map(HeaderValue::as_text) {
            Some(subject) if !subject.contains('\u{FFFD}') => subject.to_owned(),
            _ => self.all("subject").next().unwrap_or_default(),
        }
    }

    /// For showing. It proves nothing.
    pub(super) fn sender(&self) -> String {
        let from = self.values("from").find_map(HeaderValue::as_address).and_then(|from| from.first());
        match from.and_then(|from| from.name().zip(from.address())) {
            Some((name, address)) => format!("{name} <{address}>"),
            None => self.all("from").next().unwrap_or_default(),
        }
    }

    fn content_type(&self) -> Option<&ContentType<'a>> {
        self.values("content-type").find_map(HeaderValue::as_content_type)
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.content_type()?.attribute(name)
    }

    pub(super) fn media_type(&self) -> String {
        let named =
            self.content_type().and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)));
        named.map_or("text/plain".into(), |media_type| media_type.to_lowercase())
    }
}

fn starts_with_field(rest: &[u8]) -> bool {
    let name = rest.iter().take(80).take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
    name > 0 && rest.get(name..name + 2) == Some(b": ")
}
