//! Verifying and reading Twilio's messages and status callbacks, which come to one address.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Url;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{Twilio, WHATSAPP, error};
use crate::channels::{file_label, phone, plain_id};
use crate::runtime::channel::{Act, Arrival, Attached, Person, Received, StatusUpdate, Update, Webhook};
use crate::store::TryStatus;

const MOST_FILES: usize = 10;

/// In the order in which it is signed.
struct Form(BTreeSet<(String, String)>);

impl Form {
    fn parse(text: &[u8]) -> Self {
        Self(form_urlencoded::parse(text).into_owned().collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, value)| key == name && !value.trim().is_empty())
            .map(|(_, value)| value.as_str())
    }
}

impl Twilio {
    pub(super) fn read_webhook(&self, webhook: &Webhook<'_>) -> Option<Received> {
        let query = Form::parse(webhook.query.as_bytes());
        // A body that is no form is signed through its hash in the address.
        let form = match query.get("bodySHA256") {
            Some(hash) => (hex::decode(hash).ok()? == Sha256::digest(webhook.body).as_slice())
                .then(|| Form::parse(b""))?,
            None => Form::parse(webhook.body),
        };
        if webhook.is_get || !self.is_signed(webhook, &form) {
            return None;
        }
        let update = match form.get("MessageStatus").or(form.get("SmsStatus")) {
            None | Some("received" | "receiving") => self.message(&form, webhook),
            Some(status) => status_update(status, &form, query.get("try")),
        };
        let update = update.unwrap_or_else(|| Update::ForStaff {
            cause: "A signed webhook cannot be read, or is for another kind of channel.".into(),
            media_type: "text/plain",
            content: webhook.body.to_vec(),
        });
        Some(Received {
            updates: vec![(self.around.channel_id.clone(), update)],
            answer: ("text/xml", "<Response/>".into()),
            ..Received::default()
        })
    }

    fn is_signed(&self, webhook: &Webhook<'_>, form: &Form) -> bool {
        let Some(signature) = (webhook.header)("x-twilio-signature")
            .and_then(|signature| STANDARD.decode(signature.trim()).ok())
        else {
            return false;
        };
        let Ok(url) = Url::parse(&self.around.webhook_url) else { return false };
        let (scheme, host, path) = (url.scheme(), url.host_str().unwrap_or_default(), url.path());
        let query = if webhook.query.is_empty() { String::new() } else { format!("?{}", webhook.query) };
        // Twilio signs with the port or without it, depending on the kind of callback.
        let ports = [format!(":{}", url.port_or_known_default().unwrap_or_default()), String::new()];
        self.config.auth_token.iter().flat_map(|token| ports.iter().map(move |port| (token, port))).any(
            |(token, port)| {
                Hmac::<Sha1>::new_from_slice(token.expose().as_bytes()).is_ok_and(|mac| {
                    let mac = mac.chain_update(format!("{scheme}://{host}{port}{path}{query}"));
                    form.0
                        .iter()
                        .fold(mac, |mac, (name, value)| mac.chain_update(name).chain_update(value))
                        .verify_slice(&signature)
                        .is_ok()
                })
            },
        )
    }

    fn message(&self, form: &Form, webhook: &Webhook<'_>) -> Option<Update> {
        let from = form.get("From")?;
        let mut person = match (from.strip_prefix(WHATSAPP), self.is_whatsapp) {
            (Some(from), true) => phone::whatsapp_person_at(from)?,
            (None, false) => phone::person_at(from)
                .or_else(|| Some(Person { handle: Some(plain_id(from)?), ..Person::default() }))?,
            _ => return None,
        };
        let handle = form.get("ExternalUserId").and_then(|id| plain_id(id.trim_start_matches(WHATSAPP)));
        (person.handle, person.name) = (handle.or(person.handle), form.get("ProfileName").map(str::to_owned));
        let id = plain_id(form.get("MessageSid").or(form.get("SmsSid"))?)?;
        Some(Update::Act { id, person, at: webhook.now, act: Act::Wrote(arrival(form).into()) })
    }
}

fn arrival(form: &Form) -> Arrival {
    let attached = |index| {
        let media_type = form.get(&format!("MediaContentType{index}")).unwrap_or_default();
        let name = ["image", "audio", "video"]
            .into_iter()
            .find(|kind| media_type.starts_with(kind))
            .unwrap_or("document");
        let source = form.get(&format!("MediaUrl{index}"))?.into();
        Some((
            file_label(name, None, None),
            Attached::Remote { name: name.into(), media_type: media_type.into(), source },
        ))
    };
    let (mut pieces, files): (Vec<_>, _) = (0..MOST_FILES).filter_map(attached).unzip();
    if let (Some(latitude), Some(longitude)) = (form.get("Latitude"), form.get("Longitude")) {
        pieces.push(format!("[location: {latitude}, {longitude}]"));
        pieces.extend(["Label", "Address"].into_iter().filter_map(|name| form.get(name)).map(str::to_owned));
    }
    pieces
        .extend(form.get("Body").or(form.get("ButtonText")).or(form.get("ButtonPayload")).map(str::to_owned));
    let ad: Vec<_> = ["ReferralHeadline", "ReferralBody", "ReferralSourceUrl"]
        .into_iter()
        .filter_map(|name| form.get(name))
        .collect();
    Arrival {
        is_unreadable: pieces.is_empty(),
        text: if pieces.is_empty() { "[a message that cannot be read]".into() } else { pieces.join(" ") },
        context: (!ad.is_empty())
            .then(|| format!("The user came by clicking on an ad: {ad:?}"))
            .into_iter()
            .collect(),
        refers_to: form.get("OriginalRepliedMessageSid").and_then(plain_id),
        opts_out: form
            .get("OptOutType")
            .filter(|kind| ["STOP", "START"].contains(kind))
            .map(|kind| kind == "STOP"),
        files,
        ..Arrival::default()
    }
}

fn status_update(status: &str, form: &Form, try_id: Option<&str>) -> Option<Update> {
    let status = match status {
        "accepted" | "scheduled" | "queued" | "sending" | "sent" => TryStatus::Sent,
        "delivered" => TryStatus::Delivered,
        "read" => TryStatus::Read,
        "undelivered" | "failed" | "canceled" => TryStatus::Failed,
        _ => return None,
    };
    let code =
        form.get("ErrorCode").and_then(|code| code.parse().ok()).filter(|_| status == TryStatus::Failed);
    Some(Update::Status(StatusUpdate {
        provider_id: plain_id(form.get("MessageSid").or(form.get("SmsSid"))?)?,
        try_id: try_id.and_then(plain_id),
        error: code.map(|code| error(code, None)),
        status,
    }))
}
