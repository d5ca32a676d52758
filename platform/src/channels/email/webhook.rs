//! Mail by webhook: raw, or as Postmark, SendGrid or Mailgun wraps it.

use std::collections::HashMap;
use std::convert::Infallible;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{FutureExt, stream};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Email;
use super::address::bare;
use super::arrival::{Reader, Refused};
use crate::runtime::channel::{Received, Update, Webhook};

/// Mailgun tries again for eight hours.
const OLDEST_SIGNATURE_SECONDS: u64 = 9 * 3600;
const MOST_FIELDS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Provider {
    Raw,
    Postmark,
    SendGrid,
    Mailgun,
}

impl Provider {
    fn at(path: &str) -> Option<Self> {
        Some(match path {
            "" => Self::Raw,
            "postmark" => Self::Postmark,
            "sendgrid" => Self::SendGrid,
            // Mailgun sends the raw mail only to an address that ends in `mime`.
            "mailgun/mime" | "mailgun" => Self::Mailgun,
            _ => return None,
        })
    }

    /// The status after which it does not try again. SendGrid's pages disagree about any but 200.
    fn final_refusal(self) -> u16 {
        match self {
            Self::Raw => 413,
            Self::Postmark => 403,
            Self::SendGrid => 200,
            Self::Mailgun => 406,
        }
    }

    fn how_to_get_raw_mail(self) -> &'static str {
        match self {
            Self::Raw => "the body must be the raw mail",
            Self::Postmark => "have Postmark include the raw email content",
            Self::SendGrid => "have SendGrid post the raw, full MIME message",
            Self::Mailgun => "give Mailgun the address that ends in /mailgun/mime",
        }
    }
}

type Fields = HashMap<String, Vec<u8>>;

impl Email {
    /// A signature can only be checked against the body.
    pub(super) fn may_be_genuine(&self, webhook: &Webhook<'_>) -> bool {
        match Provider::at(webhook.path).filter(|_| !webhook.is_get) {
            Some(Provider::Mailgun) => self.config.mailgun_signing_key.is_some(),
            Some(Provider::SendGrid) if self.config.sendgrid_public_key.is_some() => true,
            Some(_) => self.has_password(webhook).unwrap_or(false),
            None => false,
        }
    }

    fn has_password(&self, webhook: &Webhook<'_>) -> Option<bool> {
        let (_, encoded) = (webhook.header)("authorization")?
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
        let decoded = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
        // Hashes are compared, so that the time which it takes gives nothing away.
        let given = Sha256::digest(decoded.split_once(':')?.1);
        Some(
            self.config
                .webhook_secret
                .as_ref()?
                .iter()
                .any(|secret| Sha256::digest(secret.expose()) == given),
        )
    }

    pub(super) fn read_webhook(&self, webhook: &Webhook<'_>) -> Option<Received> {
        let provider = Provider::at(webhook.path).filter(|_| self.may_be_genuine(webhook))?;
        let mut fields = match provider {
            Provider::Raw => form(webhook.query.replace('+', "%2B").as_bytes()),
            Provider::Postmark => json_fields(webhook.body),
            Provider::SendGrid | Provider::Mailgun => {
                multipart(webhook).unwrap_or_else(|| form(webhook.body))
            }
        };
        let text = |name: &str| fields.get(name).map(|value| String::from_utf8_lossy(value).into_owned());
        let (raw_field, sender, recipients) = match provider {
            Provider::Raw => ("", None, text("to")),
            Provider::Postmark => ("RawEmail", None, text("OriginalRecipient")),
            Provider::SendGrid => {
                let envelope: Value =
                    text("envelope").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
                let recipients = envelope["to"].as_array().into_iter().flatten().filter_map(Value::as_str);
                (
                    "email",
                    envelope["from"].as_str().map(str::to_owned),
                    Some(recipients.collect::<Vec<_>>().join(",")),
                )
            }
            Provider::Mailgun => ("body-mime", text("sender"), text("recipient")),
        };
        let is_genuine = match (provider, &self.config.sendgrid_public_key) {
            (Provider::Mailgun, _) => self.is_signed_by_mailgun(&fields, webhook),
            (Provider::SendGrid, Some(key)) => is_signed_by_sendgrid(key, webhook),
            _ => Some(()),
        };
        if is_genuine.is_none() {
            // The signature was not among what has been read, and trying again cannot help.
            return webhook
                .is_cut_off
                .then(|| Received { status: provider.final_refusal(), ..Received::default() });
        }
        let token = text("token").filter(|_| provider == Provider::Mailgun);
        let mut unwrapped = fields.remove(raw_field);
        if let Some(raw) = unwrapped.as_mut().filter(|raw| !raw.is_empty())
            && sender.is_some_and(|sender| bare(&sender).is_empty())
        {
            // As a server does on delivery. These providers tell of a null sender only beside the mail.
            raw.splice(..0, *b"Return-Path: <>\r\n");
        }
        let raw = if provider == Provider::Raw { Some(webhook.body) } else { unwrapped.as_deref() }
            .filter(|raw| !raw.is_empty());
        let whole = raw.unwrap_or(webhook.body);
        let mut recipients =
            recipients.iter().flat_map(|list| list.split(',')).map(bare).take(MOST_FIELDS).peekable();
        let first = recipients.peek().copied();
        let (reader, recipient) = recipients
            .find_map(|address| Some((self.reader_for(address, provider)?, Some(address))))
            .unwrap_or((&self.reader, first));
        let read = match raw {
            _ if webhook.is_cut_off => Err(reader.too_large(whole)),
            Some(raw) => reader.read(raw, recipient, webhook.now),
            None => {
                let cause = format!("A webhook had no raw mail: {}.", provider.how_to_get_raw_mail());
                Ok(vec![Update::ForStaff {
                    cause,
                    media_type: "application/octet-stream",
                    content: webhook.body.to_vec(),
                }])
            }
        };
        let (updates, status) = read.map_or_else(
            |Refused(notice)| (vec![*notice], provider.final_refusal()),
            |updates| (updates, 200),
        );
        Some(Received {
            updates: updates.into_iter().map(|update| (reader.channel_id.clone(), update)).collect(),
            // Mailgun's signature does not cover the mail, so it must not be good for another.
            nonce: token.map(|token| (token, hex::encode(Sha256::digest(whole)))),
            status,
            ..Received::default()
        })
    }

    /// A provider may have one webhook for a whole domain. It serves the mailboxes that share its credential.
    fn reader_for(&self, recipient: &str, provider: Provider) -> Option<&Reader> {
        let credential = |reader: &Reader| match (provider, &reader.config) {
            (Provider::Mailgun, config) => {
                config.mailgun_signing_key.as_ref().map(|key| key.first().expose().to_owned())
            }
            (Provider::SendGrid, config) if config.sendgrid_public_key.is_some() => {
                config.sendgrid_public_key.clone()
            }
            (_, config) => config.webhook_secret.as_ref().map(|secret| secret.first().expose().to_owned()),
        };
        // Of equals the last wins, which is this webhook's own.
        (self.siblings.iter().chain([&self.reader]))
            .filter(|reader| credential(reader) == credential(&self.reader))
            .filter_map(|reader| Some((reader.closeness(recipient)?, reader)))
            .max_by_key(|(closeness, _)| *closeness)
            .map(|(_, reader)| reader)
    }

    fn is_signed_by_mailgun(&self, fields: &Fields, webhook: &Webhook<'_>) -> Option<()> {
        let (timestamp, signature) = (fields.get("timestamp")?, hex::decode(fields.get("signature")?).ok()?);
        self.config.mailgun_signing_key.as_ref()?.iter().find_map(|key| {
            let mac = Hmac::<Sha256>::new_from_slice(key.expose().as_bytes()).ok()?;
            mac.chain_update(timestamp).chain_update(fields.get("token")?).verify_slice(&signature).ok()
        })?;
        let age = std::str::from_utf8(timestamp).ok()?.parse::<i64>().ok()?.abs_diff(webhook.now.0 / 1000);
        (age <= OLDEST_SIGNATURE_SECONDS).then_some(())
    }
}

fn is_signed_by_sendgrid(public_key: &str, webhook: &Webhook<'_>) -> Option<()> {
    let signature = STANDARD.decode((webhook.header)("x-twilio-email-event-webhook-signature")?).ok()?;
    let signed =
        [(webhook.header)("x-twilio-email-event-webhook-timestamp")?.as_bytes(), webhook.body].concat();
    sendgrid_key(public_key)?.verify_sig(&signed, &signature).ok()
}

pub(super) fn sendgrid_key(text: &str) -> Option<ParsedPublicKey> {
    ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, STANDARD.decode(text.trim()).ok()?).ok()
}

/// As bytes, since a raw mail need not be UTF-8.
fn form(body: &[u8]) -> Fields {
    let decode = |text: &[u8]| {
        let spaced: Vec<_> = text.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
        percent_encoding::percent_decode(&spaced).collect::<Vec<_>>()
    };
    let field = |pair: &[u8]| {
        let mut halves = pair.splitn(2, |byte| *byte == b'=');
        Some((String::from_utf8(decode(halves.next()?)).ok()?, decode(halves.next()?)))
    };
    body.split(|byte| *byte == b'&').take(MOST_FIELDS).filter_map(field).collect()
}

fn json_fields(body: &[u8]) -> Fields {
    let object: serde_json::Map<String, Value> = serde_json::from_slice(body).unwrap_or_default();
    object
        .into_iter()
        .filter_map(
            |(name, value)| {
                if let Value::String(text) = value { Some((name, text.into_bytes())) } else { None }
            },
        )
        .collect()
}

/// The fields up to any fault. `None` if the body is no such form.
fn multipart(webhook: &Webhook<'_>) -> Option<Fields> {
    let boundary = multer::parse_boundary((webhook.header)("content-type")?).ok()?;
    let (mut form, mut fields) = (
        multer::Multipart::new(stream::iter([Ok::<_, Infallible>(webhook.body.to_vec())]), boundary),
        Fields::new(),
    );
    // The whole body is at hand, so nothing waits.
    for _ in 0..MOST_FIELDS {
        let Some(Ok(Some(field))) = form.next_field().now_or_never() else { break };
        let name = field.name().unwrap_or_default().to_owned();
        let Some(Ok(value)) = field.bytes().now_or_never() else { break };
        fields.insert(name, value.to_vec());
    }
    Some(fields)
}
