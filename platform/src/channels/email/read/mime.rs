//! Walking a mail's parts, within limits.
//!
//! mail-parser reads the headers and the charsets. Its own walk has no limit on depth, and a mail nested deeply enough
//! would overflow the stack.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use mail_parser::decoders::charsets::map::charset_decoder;
use mail_parser::{ContentType, HeaderValue, Message, MessageParser, MimeHeaders};

use super::html;

const MOST_PARTS: usize = 500;
const DEEPEST_NESTING: usize = 20;
const LARGEST_HEADERS: usize = 500_000;
/// A smaller image that the HTML shows in place is a logo or an icon.
const LARGEST_DECORATION: usize = 15_000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TooComplex {
    #[error("it has over {MOST_PARTS} parts")]
    Parts,
    #[error("its parts are nested over {DEEPEST_NESTING} deep")]
    Nesting,
    #[error("its headers are over {LARGEST_HEADERS} bytes")]
    Headers,
}

pub(crate) struct Attachment {
    pub(crate) name: String,
    pub(crate) media_type: String,
    pub(crate) bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Content {
    pub(super) text: String,
    /// Mails that are attached, as text.
    pub(super) enclosed: Vec<String>,
    pub(super) reports: String,
    pub(super) attachments: Vec<Attachment>,
}

/// Those of a mail or of one part.
pub(crate) struct Headers<'a> {
    pub(crate) parsed: Message<'a>,
    raw: &'a [u8],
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
        let parsed =
            MessageParser::default().parse_headers(&[block, b"\r\n\r\n"].concat()).map(Message::into_owned);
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

    pub(super) fn subject(&self) -> String {
        match self.values("subject").find_map(HeaderValue::as_text) {
            Some(subject) if !subject.contains('\u{FFFD}') => subject.to_owned(),
            _ => self.all("subject").next().unwrap_or_default(),
        }
    }

    fn content_type(&self) -> Option<&ContentType<'a>> {
        self.values("content-type").find_map(HeaderValue::as_content_type)
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.content_type()?.attribute(name)
    }

    fn media_type(&self) -> String {
        let named =
            self.content_type().and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)));
        named.map_or("text/plain".into(), |media_type| media_type.to_lowercase())
    }
}

fn starts_with_field(rest: &[u8]) -> bool {
    let name = rest.iter().take(80).take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
    name > 0 && rest.get(name..name + 2) == Some(b": ")
}

pub(super) fn read(raw: &[u8]) -> Result<(Headers<'_>, Content), TooComplex> {
    let (headers, body) = Headers::split(raw)?;
    let content = Walk { parts: 0 }.part(&headers, body, 0)?;
    Ok((headers, content))
}

struct Walk {
    parts: usize,
}

impl Walk {
    fn part(&mut self, headers: &Headers<'_>, body: &[u8], depth: usize) -> Result<Content, TooComplex> {
        self.parts += 1;
        if self.parts > MOST_PARTS {
            return Err(TooComplex::Parts);
        }
        if depth > DEEPEST_NESTING {
            return Err(TooComplex::Nesting);
        }
        let (media_type, mut content) = (headers.media_type(), Content::default());
        if media_type.starts_with("multipart/") {
            let sections = sections(body, headers.attribute("boundary"));
            if !sections.is_empty() {
                return self.multipart(&sections, media_type == "multipart/alternative", depth);
            }
        }
        let bytes = decode_transfer(body, &headers.get("content-transfer-encoding").unwrap_or_default());
        let name = headers.parsed.parts.first().and_then(MimeHeaders::attachment_name);
        let is_attached = headers
            .get("content-disposition")
            .is_some_and(|disposition| disposition.starts_with("attachment"));
        let text =
            || decode_text(&bytes, headers.attribute("charset")).replace("\r\n", "\n").replace('\r', "\n");
        match media_type.split_once('/').unwrap_or_default() {
            ("message", "rfc822" | "global") => return self.enclosed(&bytes, depth),
            ("message", _) | ("text", "rfc822-headers") => content.reports = format!("\n{}", text()),
            ("text", "html") if !is_attached => content.text = html::to_text(&text()),
            ("text", "plain") | ("multipart", _) if !is_attached || (depth == 0 && name.is_none()) => {
                let is_set = |name, value: &str| {
                    headers.attribute(name).is_some_and(|set| set.eq_ignore_ascii_case(value))
                };
                content.text =
                    if is_set("format", "flowed") { unflow(&text(), is_set("delsp", "yes")) } else { text() };
            }
            (_, "pgp-signature" | "pkcs7-signature" | "x-pkcs7-signature") => {}
            ("image", _)
                if !is_attached && headers.has("content-id") && bytes.len() <= LARGEST_DECORATION => {}
            _ if bytes.is_empty() => {}
            (kind, _) => {
                let name = name.unwrap_or(kind).to_owned();
                content.attachments.push(Attachment { name, media_type, bytes: bytes.into_owned() });
            }
        }
        Ok(content)
    }

    fn multipart(
        &mut self,
        sections: &[&[u8]],
        are_alternatives: bool,
        depth: usize,
    ) -> Result<Content, TooComplex> {
        let mut whole = Content::default();
        for section in sections {
            let (headers, body) = Headers::split(section)?;
            let Content { text, enclosed, reports, attachments } = self.part(&headers, body, depth + 1)?;
            // The plain text comes first, and is the better unless it only says to look at the HTML.
            let is_stub = || {
                whole.text.trim().is_empty()
                    || (whole.text.len() < 300 && whole.text.to_lowercase().contains("html"))
            };
            if !are_alternatives || (is_stub() && !text.contains(whole.text.trim())) {
                whole.text.extend([
                    if whole.text.is_empty() || whole.text.ends_with('\n') { "" } else { "\n" },
                    &text,
                ]);
            } else if whole.text.trim().is_empty() {
                whole.text = text;
            }
            whole.enclosed.extend(enclosed);
            whole.reports.push_str(&reports);
            whole.attachments.extend(attachments);
        }
        Ok(whole)
    }

    fn enclosed(&mut self, raw: &[u8], depth: usize) -> Result<Content, TooComplex> {
        let (headers, body) = Headers::split(raw)?;
        let mut content = self.part(&headers, body, depth + 1)?;
        let (from, text) =
            (headers.all("from").next().unwrap_or_default(), std::mem::take(&mut content.text));
        content.enclosed.insert(
            0,
            format!("[an attached mail]\nFrom: {from}\nSubject: {}\n\n{}", headers.subject(), text.trim()),
        );
        content.reports.push_str(&format!("\n{}", String::from_utf8_lossy(headers.raw)));
        Ok(content)
    }
}

/// A last boundary may be missing. With no boundary named, the first line that looks like one is taken.
fn sections<'a>(body: &'a [u8], boundary: Option<&str>) -> Vec<&'a [u8]> {
    let mut boundary = boundary.map(|boundary| boundary.trim().as_bytes());
    let (mut sections, mut start, mut position) = (Vec::new(), None, 0);
    for line in body.split_inclusive(|byte| *byte == b'\n') {
        let marked = line.trim_ascii_end().strip_prefix(b"--").filter(|mark| !mark.is_empty());
        let ending = marked.and_then(|mark| mark.strip_prefix(*boundary.get_or_insert(mark)));
        if let Some(ending @ (b"" | b"--")) = ending {
            // The line break before a boundary belongs to the boundary.
            let section = start
                .map(|start| &body[start..position])
                .map(|section: &[u8]| section.strip_suffix(b"\n").unwrap_or(section));
            sections.extend(section.map(|section| section.strip_suffix(b"\r").unwrap_or(section)));
            if ending == b"--" || sections.len() > MOST_PARTS {
                return sections;
            }
            start = Some(position + line.len());
        }
        position += line.len();
    }
    sections.extend(start.map(|start| &body[start..]));
    sections
}

fn decode_transfer<'a>(body: &'a [u8], encoding: &str) -> Cow<'a, [u8]> {
    if encoding.contains("quoted-printable") {
        return decode_quoted_printable(body).into();
    }
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    // Text that only claims to be base64 has spaces between its words.
    let is_base64 = || {
        body.trim_ascii_start()
            .split(|byte| *byte == b'\n')
            .next()
            .is_some_and(|line| !line.trim_ascii().contains(&b' '))
    };
    if !encoding.contains("base64") || !is_base64() {
        return body.into();
    }
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let (engine, mut bytes) = (GeneralPurpose::new(&base64::alphabet::STANDARD, lenient), Vec::new());
    // Some senders pad each line.
    for run in body.split(|byte| *byte == b'=') {
        let mut digits: Vec<u8> = run.iter().copied().filter(is_digit).collect();
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
        bytes.extend(engine.decode(digits).unwrap_or_default());
    }
    bytes.into()
}

/// An `=` that escapes nothing stays as it is.
fn decode_quoted_printable(body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(body.len());
    for line in body.split_inclusive(|byte| *byte == b'\n') {
        let mut rest = line.trim_ascii_end().strip_suffix(b"=").unwrap_or(line);
        while let [first, after @ ..] = rest {
            let digit = |index: usize| {
                u8::try_from(char::from(*after.get(index).filter(|_| *first == b'=')?).to_digit(16)?).ok()
            };
            let escaped = digit(0).zip(digit(1)).map(|(high, low)| high * 16 + low);
            bytes.push(escaped.unwrap_or(*first));
            rest = &after[if escaped.is_some() { 2 } else { 0 }..];
        }
    }
    bytes
}

/// Bytes that are good UTF-8 hardly ever mean anything else, whatever their label. Unlabelled ones that are not are
/// most often Windows-1252.
fn decode_text(bytes: &[u8], charset: Option<&str>) -> String {
    let decoder = charset.and_then(|charset| charset_decoder(charset.trim().as_bytes()));
    let text = match (std::str::from_utf8(bytes), decoder) {
        (Ok(text), _) if !text.is_ascii() && !text.contains('\0') => text.to_owned(),
        (_, Some(decode)) => decode(bytes),
        (Ok(text), None) => text.to_owned(),
        (Err(_), None) if bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
        (Err(_), None) => charset_decoder(b"windows-1252").map(|decode| decode(bytes)).unwrap_or_default(),
    };
    text.replace(['\0', '\u{FEFF}'], "")
}

/// A line that ends with a space goes on in the next, if that is quoted as deeply.
fn unflow(text: &str, deletes_space: bool) -> String {
    let (mut joined, mut open_depth) = (String::with_capacity(text.len()), None);
    for line in text.split('\n') {
        let words = line.trim_start_matches('>');
        let (depth, words) = (line.len() - words.len(), words.strip_prefix(' ').unwrap_or(words));
        if open_depth != Some(depth) || words == "-- " {
            joined.extend([
                if open_depth.is_some() { "\n" } else { "" },
                &line[..depth],
                if depth > 0 { " " } else { "" },
            ]);
        }
        open_depth = (words.ends_with(' ') && words != "-- ").then_some(depth);
        joined.push_str(if open_depth.is_some() && deletes_space {
            &words[..words.len() - 1]
        } else {
            words
        });
        joined.extend(open_depth.is_none().then_some('\n'));
    }
    joined
}
