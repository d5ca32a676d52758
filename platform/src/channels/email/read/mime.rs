//! Walking a mail's parts, within limits.
//!
//! mail-parser reads the headers and the charsets. Its own walk has no limit on depth, and a mail nested deeply enough
//! would overflow the stack.

use mail_parser::MimeHeaders;

use super::decode::{decode_text, decode_transfer, unflow};
use super::headers::{Headers, LARGEST_HEADERS};
use super::html;
use super::markers::has_any;
use super::words::{ORNAMENTS, PASTED_IMAGES};

const MOST_PARTS: usize = 500;
const DEEPEST_NESTING: usize = 20;
/// A smaller image that the HTML shows in place is a logo or an icon, unless its name says otherwise.
const LARGEST_DECORATION: usize = 15_000;
const LONGEST_STUB: usize = 300;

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
    pub(super) small_images: usize,
    pub(super) is_calendar_reply: bool,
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
        let charset = || {
            headers
                .attribute("charset")
                .or_else(|| (media_type == "text/html").then(|| html::charset(&bytes))?)
        };
        let text = || decode_text(&bytes, charset()).replace("\r\n", "\n").replace('\r', "\n");
        let is_named = |words| name.is_some_and(|name| has_any(name, words));
        let is_small = !is_attached && headers.has("content-id") && bytes.len() <= LARGEST_DECORATION;
        content.is_calendar_reply = media_type == "text/calendar"
            && !is_attached
            && headers.attribute("method").is_some_and(|method| method.eq_ignore_ascii_case("reply"));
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
            ("image", _) if is_small && is_named(ORNAMENTS) => {}
            ("image", _) if is_small && !is_named(PASTED_IMAGES) => content.small_images = 1,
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
            let Content { text, enclosed, reports, attachments, small_images, is_calendar_reply } =
                self.part(&headers, body, depth + 1)?;
            // The plain text comes first, and is the better unless it only says to look at the HTML.
            let is_stub = || {
                whole.text.len() < LONGEST_STUB
                    && whole.text.to_lowercase().contains("html")
                    && !text.contains(whole.text.trim())
            };
            if !text.trim().is_empty() && (!are_alternatives || whole.text.is_empty() || is_stub()) {
                whole.text.extend([
                    if whole.text.is_empty() || whole.text.ends_with('\n') { "" } else { "\n" },
                    &text,
                ]);
            }
            whole.enclosed.extend(enclosed);
            whole.reports.push_str(&reports);
            whole.attachments.extend(attachments);
            whole.small_images += small_images;
            whole.is_calendar_reply |= is_calendar_reply;
        }
        Ok(whole)
    }

    fn enclosed(&mut self, raw: &[u8], depth: usize) -> Result<Content, TooComplex> {
        let (headers, body) = Headers::split(raw)?;
        let mut content = self.part(&headers, body, depth + 1)?;
        let (from, text) = (headers.sender(), std::mem::take(&mut content.text));
        content.is_calendar_reply = false;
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
