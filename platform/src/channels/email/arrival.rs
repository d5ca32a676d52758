//! From a raw mail to what the runtime stores.

use deskbell_sdk::File;
use mail_parser::{Addr, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::address::{self, leads_to, message_id, stored_id, token_in, untagged};
use super::gist::{consent_words, gist};
use super::read::{Attachment, Headers, Mail};
use super::robots;
use super::sender::Sender;
use crate::channels::file_label;
use crate::clock::Timestamp;
use crate::config::{Config, EmailConfig};
use crate::runtime::channel::{Act, Arrival, Attached, Person, StatusUpdate, Threading, Update};
use crate::store::TryStatus;

const MEDIA_TYPE: &str = "message/rfc822";
const MOST_ATTACHMENTS: usize = 20;
const MOST_REFERENCES: usize = 20;
/// Of a mail that is too large, staff get the start.
const KEPT_OF_OVERSIZED: usize = 64_000;

/// What an answer needs of the mail that it answers.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parent {
    pub(super) topic: String,
    pub(super) id: Option<String>,
    /// With its own id last.
    pub(super) references: Vec<String>,
}

/// A mail that is past a limit. The update tells staff.
pub(super) struct Refused(pub(super) Box<Update>);

/// Reads the mail of one mailbox.
pub(super) struct Reader {
    pub(super) channel_id: String,
    pub(super) config: EmailConfig,
    /// Those of every mailbox.
    own_addresses: Vec<String>,
    pub(super) largest_mail: usize,
    longest_text: usize,
}

impl Reader {
    pub(super) fn new(channel_id: String, table: &EmailConfig, config: &Config) -> Self {
        let own_addresses =
            config.email.values().flat_map(|table| table.aliases.iter().chain([&table.address]));
        Self {
            channel_id,
            config: table.clone(),
            own_addresses: own_addresses.map(|address| untagged(address)).collect(),
            largest_mail: config.limits.file_bytes,
            longest_text: config.limits.message_bytes,
        }
    }

    /// The length of the longest of its addresses that this one leads to. Mailboxes may differ only in a tag.
    pub(super) fn closeness(&self, address: &str) -> Option<usize> {
        let own = self.config.aliases.iter().chain([&self.config.address]);
        own.filter(|own| leads_to(address, own)).map(String::len).max()
    }

    fn is_own(&self, address: &str) -> bool {
        self.closeness(address).is_some()
    }

    /// `start` may be all of it.
    pub(super) fn refuse(&self, start: &[u8], cause: &str) -> Refused {
        let content = start[..start.len().min(KEPT_OF_OVERSIZED)].to_vec();
        let from = Headers::split(&content)
            .ok()
            .and_then(|(headers, _)| Some(headers.addresses("from").next()?.address()?.to_owned()));
        let from = from
            .and_then(|from| address::canonical(&from))
            .map(|from| format!(" from {from}"))
            .unwrap_or_default();
        Refused(Box::new(Update::ForStaff {
            cause: format!("A mail{from} was refused, since {cause}. Only its start is kept."),
            media_type: MEDIA_TYPE,
            content,
        }))
    }

    pub(super) fn too_large(&self, start: &[u8]) -> Refused {
        self.refuse(start, &format!("it is over {} bytes", self.largest_mail))
    }

    /// `recipient` is the envelope's, if that is known.
    pub(super) fn read(
        &self,
        raw: &[u8],
        recipient: Option<&str>,
        now: Timestamp,
    ) -> Result<Vec<Update>, Refused> {
        if raw.len() > self.largest_mail {
            return Err(self.too_large(raw));
        }
        let mail = Mail::read(raw, self.longest_text, &self.own_addresses)
            .map_err(|cause| self.refuse(raw, &cause.to_string()))?;
        let bounce = robots::bounce(&mail).map(|(provider_id, error)| {
            Update::Status(StatusUpdate {
                provider_id,
                try_id: None,
                status: TryStatus::Failed,
                error: Some(error),
            })
        });
        let message = self.message(mail, raw, recipient, now).unwrap_or_else(|| Update::ForStaff {
            cause: "A mail has no sender who could be answered.".into(),
            media_type: MEDIA_TYPE,
            content: raw.to_vec(),
        });
        Ok(bounce.into_iter().chain([message]).collect())
    }

    fn message(&self, mail: Mail<'_>, raw: &[u8], recipient: Option<&str>, now: Timestamp) -> Option<Update> {
        let headers = &mail.headers;
        let Sender { person, is_verified, is_by_relay, doubt } = Sender::of(headers, &self.config)?;
        let sender = person.address.clone()?;

        let (id, in_reply_to, references) = (
            ids(headers, "message-id").next(),
            ids(headers, "in-reply-to").next(),
            recent_references(headers),
        );
        let cited: Vec<_> = in_reply_to.iter().chain(references.iter().rev()).collect();
        let listed = ["to", "cc", "delivered-to", "x-original-to"]
            .into_iter()
            .flat_map(|name| headers.all(name))
            .collect::<Vec<_>>()
            .join(",");
        let ours = recipient
            .into_iter()
            .chain(listed.split([',', ' ']).map(address::bare).filter(|address| self.is_own(address)));
        let tokens: Vec<_> = ours
            .take(MOST_REFERENCES)
            .chain(cited.iter().map(|id| id.as_str()))
            .filter_map(token_in)
            .collect();

        let is_listed =
            |name| headers.addresses(name).filter_map(Addr::address).any(|address| self.is_own(address));
        let reasons = [
            (self.own_addresses.contains(&untagged(&sender)), "it is from one of our own addresses"),
            (
                is_listed("cc") && !is_listed("to") && headers.has("to") && tokens.is_empty(),
                "the desk is only in copy",
            ),
        ];
        let set_aside = reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason);
        let set_aside = set_aside
            .or(doubt)
            .or_else(|| robots::why_automatic(&mail, self.config.is_group).filter(|_| !is_by_relay))
            .or_else(|| robots::why_unwelcome(&mail, &sender));

        let fingerprint = fingerprint(raw, headers, &sender, is_verified);
        let threading = Threading {
            counted_as: untagged(&sender),
            sender,
            is_verified,
            tokens,
            cited: cited.into_iter().map(|id| stored_id(id).to_owned()).collect(),
            known_as: id.clone(),
            // With no text, the subject takes its place.
            subject: Some(mail.subject.line.clone()).filter(|line| !line.is_empty() && !mail.text.is_empty()),
            unmarked_history: mail.unmarked_history.clone(),
            reply_context: json!(Parent {
                topic: mail.subject.topic.clone(),
                references: if references.is_empty() {
                    in_reply_to.iter().chain(&id).cloned().collect()
                } else {
                    references.iter().chain(&id).cloned().collect()
                },
                id,
            }),
        };
        let arrival = Arrival {
            refers_to: in_reply_to.as_deref().map(|id| stored_id(id).to_owned()),
            threading: Some(threading),
            original: Some(File::new("mail.eml", MEDIA_TYPE, raw)),
            set_aside,
            ..content(mail, &person)
        };
        Some(Update::Act { id: fingerprint, person, at: now, act: Act::Wrote(arrival.into()) })
    }
}

/// Of the mail as it came, so that no change to the reader makes an old mail new. It leaves out what differs between
/// deliveries: most headers, and the form of line ends. It has the body, since some senders use one id twice.
fn fingerprint(raw: &[u8], headers: &Headers<'_>, sender: &str, is_verified: bool) -> String {
    let [id, date, parent, subject] =
        ["message-id", "date", "in-reply-to", "subject"].map(|name| headers.all(name).next());
    let names = json!([
        sender,
        is_verified,
        id.filter(|id| id.contains(char::is_alphanumeric)).or(date),
        parent,
        subject
    ]);
    let body = Headers::split(raw).map_or(raw, |(_, body)| body).trim_ascii_end();
    let hash = body
        .split(|byte| *byte == b'\r')
        .fold(Sha256::new_with_prefix(names.to_string()), Sha256::chain_update);
    hex::encode(hash.finalize())
}

fn ids<'a>(headers: &Headers<'a>, name: &'a str) -> impl Iterator<Item = String> {
    headers.values(name).filter_map(HeaderValue::as_text_list).flatten().filter_map(|id| message_id(id))
}

/// The first, which names the thread, and the latest.
fn recent_references(headers: &Headers<'_>) -> Vec<String> {
    let mut references: Vec<_> = ids(headers, "references").collect();
    if references.len() > MOST_REFERENCES {
        references.drain(1..=references.len() - MOST_REFERENCES);
    }
    references
}

fn content(Mail { subject, text, mut attachments, small_images, .. }: Mail<'_>, sender: &Person) -> Arrival {
    let consent_words = consent_words(&subject.line, &text, sender);
    let words = if text.is_empty() { subject.line } else { text };
    let left_out = attachments.len().saturating_sub(MOST_ATTACHMENTS);
    attachments.truncate(MOST_ATTACHMENTS);
    let label = |file: &Attachment| {
        file_label("attachment", Some(&file.name.chars().take(200).collect::<String>()), None)
    };
    let mut lines: Vec<_> = Some(words.clone())
        .filter(|words| !words.is_empty())
        .into_iter()
        .chain(attachments.iter().map(label))
        .collect();
    lines.extend((left_out > 0).then(|| format!("[{left_out} more attachments]")));
    let is_unreadable = lines.is_empty();
    lines.extend(
        (small_images > 0).then(|| format!("[small images left out, perhaps logos: {small_images}]")),
    );
    Arrival {
        is_unreadable,
        text: if lines.is_empty() { "[an empty mail]".into() } else { lines.join("\n") },
        gist: gist(&words, sender),
        files: attachments
            .into_iter()
            .map(|file| Attached::Here(File::new(file.name, file.media_type, file.bytes)))
            .collect(),
        consent_words,
        ..Arrival::default()
    }
}
