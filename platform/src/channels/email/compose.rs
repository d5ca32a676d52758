//! Writing a mail. No text of a user's or a model's sets a header, but for the subject, which is one encoded line.

use deskbell_sdk::File;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, MultiPart};
use lettre::{Address, Message};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

use super::Email;
use super::address::domain;
use super::arrival::Parent;
use super::read::Subject;
use crate::channels::markup::Markup;
use crate::channels::with_numbered_choices;
use crate::runtime::channel::Letter;

const LONGEST_LOCAL_PART: usize = 64;

/// All of a mail but its recipient.
#[derive(Serialize, Deserialize)]
pub(super) struct Draft {
    /// The same on every try.
    pub(super) id: String,
    subject: String,
    reply_to: Option<String>,
    in_reply_to: Option<String>,
    references: Vec<String>,
    is_reply: bool,
    text: String,
    html: String,
    files: Vec<File>,
}

impl Email {
    pub(super) fn draft(&self, letter: &Letter<'_>) -> Draft {
        let (address, token, phrases) = (&self.config.address, letter.thread_token, &self.around.phrases);
        let parent = letter.reply_context.as_ref().and_then(|context| Parent::deserialize(context).ok());
        let first_subject = letter.subject.map_or_else(
            || phrases.mail_subject.replace("{name}", self.config.name.as_ref().unwrap_or(address)),
            str::to_owned,
        );
        let subject = parent.as_ref().map_or(first_subject, |parent| format!("Re: {}", parent.topic));
        // Until they answer, our mails share a reference to none, by which clients keep them together.
        let Parent { id: in_reply_to, references, .. } = parent.unwrap_or(Parent {
            references: vec![format!("{token}@{}", domain(address))],
            ..Parent::default()
        });
        let tagged = address.replacen('@', &format!("+{token}@"), 1);
        let choices = with_numbered_choices(String::new(), letter, phrases);
        Draft {
            id: format!("{}.{token}@{}", letter.send_id, domain(address)),
            subject: Subject::new(&subject).line,
            reply_to: Some(tagged).filter(|tagged| {
                self.config.reply_tokens.unwrap_or(true) && tagged.find('@') <= Some(LONGEST_LOCAL_PART)
            }),
            is_reply: letter.is_reply && letter.reply_context.is_some(),
            text: Markup::Plain.render(letter.text) + &choices,
            html: html(letter.text, choices.trim()),
            files: letter.contents.clone(),
            in_reply_to,
            references,
        }
    }

    pub(super) fn compose(&self, draft: Draft, to: Address) -> Result<Message, Box<dyn std::error::Error>> {
        let name = self.config.name.as_deref().map(|name| Subject::new(name).line);
        let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into());
        let mut mail = (Message::builder()
            .from(Mailbox::new(name.clone(), self.config.address.parse()?))
            .to(to.into()))
        .subject(draft.subject)
        .message_id(Some(format!("<{}>", draft.id)))
        .raw_header(header("Auto-Submitted", if draft.is_reply { "auto-replied" } else { "auto-generated" }))
        .raw_header(header("X-Auto-Response-Suppress", "OOF, AutoReply, RN, NRN"));
        if let Some(address) = draft.reply_to {
            mail = mail.reply_to(Mailbox::new(name, address.parse()?));
        }
        if let Some(id) = draft.in_reply_to {
            mail = mail.in_reply_to(format!("<{id}>"));
        }
        if !draft.references.is_empty() {
            mail = mail.references(
                draft.references.iter().map(|id| format!("<{id}>")).collect::<Vec<_>>().join(" "),
            );
        }
        // Markdown can spell a lone carriage return, which some servers take for the end of a line and others refuse.
        let lines = |text: String| text.replace("\r\n", "\n").replace('\r', "\n");
        let mut body = MultiPart::alternative_plain_html(lines(draft.text), lines(draft.html));
        if !draft.files.is_empty() {
            body = MultiPart::mixed().multipart(body);
        }
        for file in draft.files {
            // Left to choose, lettre sends ASCII as it is, with line ends that servers refuse or change.
            let content = Body::new_with_encoding(file.bytes().to_vec(), ContentTransferEncoding::Base64)
                .map_err(|_| "a file cannot be encoded")?;
            let media_type = ContentType::parse(file.media_type())?;
            body = body.singlepart(Attachment::new(file.name().to_owned()).body(content, media_type));
        }
        Ok(mail.multipart(body)?)
    }
}

/// HTML in the text stays text. An image becomes a link, since loading it would tell its host of the reader.
fn html(markdown: &str, choices: &str) -> String {
    let is_safe = |url: &str| {
        ["https://", "http://", "mailto:", "tel:"].iter().any(|scheme| url.to_lowercase().starts_with(scheme))
    };
    let mut open_links = Vec::new();
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .filter_map(|event| match event {
            Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
            Event::SoftBreak => Some(Event::HardBreak),
            Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) => {
                open_links.push(is_safe(&dest_url));
                is_safe(&dest_url).then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                open_links.pop().filter(|is_shown| *is_shown).map(|_| Event::End(TagEnd::Link))
            }
            event => Some(event),
        });
    let choices = choices.lines().flat_map(|line| [Event::Text(line.into()), Event::HardBreak]);
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.chain(choices));
    format!("<!DOCTYPE html>\n<html><body>\n{html}</body></html>\n")
}
