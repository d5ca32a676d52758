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
// rustfmt would give each word a line.
#[rustfmt::skip]
mod words;

pub(crate) use headers::Headers;
pub(crate) use mime::{Attachment, TooComplex};
pub(crate) use subject::Subject;

pub(crate) struct Mail<'a> {
    pub(crate) headers: Headers<'a>,
    pub(crate) subject: Subject,
    /// What the sender has written, without history and signature. It may be empty.
    pub(crate) text: String,
    pub(crate) attachments: Vec<Attachment>,
    /// All of its text, with the machine-readable parts of a report.
    pub(crate) whole_text: String,
}

impl<'a> Mail<'a> {
    /// Broken MIME is read as well as it can be. Text beyond `longest_text` bytes is left out.
    pub(crate) fn read(raw: &'a [u8], longest_text: usize) -> Result<Self, TooComplex> {
        let (headers, mut content) = mime::read(raw)?;
        content.text.truncate(content.text.floor_char_boundary(longest_text));
        let subject = Subject::new(&headers.subject());
        let is_reply = subject.is_reply || headers.has("in-reply-to") || headers.has("references");
        let text = match is_reply && !subject.is_forward {
            true => history::without_history(&content.text, &subject),
            // Whatever it quotes, the desk has not seen.
            false => signature::without_signature(&content.text),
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
            attachments: content.attachments,
            whole_text: content.text + &content.reports,
        })
    }
}
