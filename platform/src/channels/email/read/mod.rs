//! Reading a mail. It depends on nothing else in this crate, so that the fuzz target can include it.

mod attribution;
mod decode;
mod header_block;
mod headers;
mod history;
mod html;
mod markers;
mod mime;
mod signature;
mod subject;
#[cfg(test)]
mod tests;
mod third_party;
// rustfmt would give each word a line.
#[rustfmt::skip]
mod words;

pub(crate) use headers::Headers;
pub(crate) use markers::{greets, is_postscript};
pub(crate) use mime::{Attachment, TooComplex};
pub(crate) use subject::Subject;
use third_party::Parties;

pub(crate) struct Mail<'a> {
    pub(crate) headers: Headers<'a>,
    pub(crate) subject: Subject,
    /// What the sender has written, without history and signature. It may be empty.
    pub(crate) text: String,
    /// The mail that it answers, if that was cut though nothing marked it as a quote.
    pub(crate) unmarked_history: String,
    pub(crate) attachments: Vec<Attachment>,
    /// How many were left out as likely logos, though their names do not say so.
    pub(crate) small_images: usize,
    /// It accepts or declines an invitation.
    pub(crate) is_calendar_reply: bool,
    /// All of its text, with the machine-readable parts of a report.
    pub(crate) whole_text: String,
}

impl<'a> Mail<'a> {
    /// Broken MIME is read as well as it can be. Text beyond `longest_text` bytes is left out. `own` has the
    /// desk's addresses, in lower case and with no tags.
    pub(crate) fn read(raw: &'a [u8], longest_text: usize, own: &[String]) -> Result<Self, TooComplex> {
        let (headers, mut content) = mime::read(raw)?;
        content.text.truncate(content.text.floor_char_boundary(longest_text));
        let subject = Subject::new(&headers.subject());
        let is_reply = subject.is_reply || headers.has("in-reply-to") || headers.has("references");
        let (text, unmarked_history) = match is_reply && !subject.is_forward {
            true => history::without_history(&content.text, &subject, &Parties::new(&headers, &subject, own)),
            // Whatever it quotes, the desk has not seen.
            false => (signature::without_signature(&content.text), String::new()),
        };
        let mut text = [text]
            .into_iter()
            .chain(content.enclosed)
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n");
        text.truncate(text.floor_char_boundary(longest_text));
        Ok(Self {
            headers,
            subject,
            text,
            unmarked_history,
            attachments: content.attachments,
            small_images: content.small_images,
            is_calendar_reply: content.is_calendar_reply,
            whole_text: content.text + &content.reports,
        })
    }
}
