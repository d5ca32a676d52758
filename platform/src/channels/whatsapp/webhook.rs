//! Verifying a webhook, and walking it. An item that cannot be read is kept for staff, and costs no other.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{WhatsApp, content, errors};
use crate::channels::{phone, plain_id};
use crate::clock::Timestamp;
use crate::runtime::channel::{Act, Person, Received, StatusUpdate, Update, Webhook};
use crate::store::{OptOut, TryStatus};

type Reader = fn(&Value, &Value, Timestamp) -> Option<Update>;

/// The lists that a change may hold, and how to read an item of each.
const LISTS: [(&str, Reader); 5] = [
    ("messages", message),
    ("message_echoes", echo),
    ("user_preferences", preference),
    ("statuses", status),
    ("errors", |_, _, _| None),
];

impl WhatsApp {
    pub(super) fn shake_hands(&self, query: &str) -> Option<Received> {
        let value = |name: &str| {
            form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
        };
        // Hashes are compared, so that the time which it takes gives nothing away.
        let given = Sha256::digest(&*value("hub.verify_token")?);
        let is_ours = self.config.verify_token.iter().any(|token| Sha256::digest(token.expose()) == given);
        let answer = ("text/plain", value("hub.challenge")?.into_owned());
        (is_ours && value("hub.mode")? == "subscribe").then_some(Received { answer, ..Received::default() })
    }

    pub(super) fn read_webhook(&self, webhook: &Webhook<'_>) -> Option<Received> {
        let signature =
            hex::decode((webhook.header)("x-hub-signature-256")?.trim().strip_prefix("sha256=")?).ok()?;
        self.config.app_secret.iter().find_map(|secret| {
            let mac = Hmac::<Sha256>::new_from_slice(secret.expose().as_bytes()).ok()?;
            mac.chain_update(webhook.body).verify_slice(&signature).ok()
        })?;

        let body: Value = (serde_json::from_slice(webhook.body))
            .or_else(|_| serde_json::from_str(&without_broken_characters(webhook.body)))
            .unwrap_or_default();
        let mut updates = Vec::new();
        for entry in items(&body["entry"]) {
            items(&entry["changes"]).for_each(|change| self.read_change(change, webhook.now, &mut updates));
            if items(&entry["changes"]).next().is_none() {
                updates.push((
                    self.around.channel_id.clone(),
                    for_staff("A webhook's entry cannot be read.".into(), entry),
                ));
            }
        }
        if updates.is_empty() {
            let (cause, content) = ("A signed webhook cannot be read.".into(), webhook.body.to_vec());
            updates.push((
                self.around.channel_id.clone(),
                Update::ForStaff { cause, media_type: "application/octet-stream", content },
            ));
        }
        updates.sort_by_key(
            |(_, update)| if let Update::Act { at, .. } = update { *at } else { Timestamp::NEVER },
        );
        Some(Received { updates, ..Received::default() })
    }

    fn read_change(&self, change: &Value, now: Timestamp, updates: &mut Vec<(String, Update)>) {
        let (value, own_id, before) = (&change["value"], &self.around.channel_id, updates.len());
        let number = match &value["metadata"]["phone_number_id"] {
            Value::Null => self.config.phone_number_id.clone(),
            Value::String(id) => id.clone(),
            other => other.to_string(),
        };
        let Some(channel_id) = self.channels_of_app.get(&number) else {
            let cause =
                format!("An update came for the number with the id {number:?}, which no channel has.");
            return updates.push((own_id.clone(), for_staff(cause, change)));
        };
        for (list, read) in LISTS {
            for item in items(&value[list]) {
                let cause = || match errors::read(item) {
                    Some(error) => format!("{error}."),
                    None => format!("One of a webhook's {list} cannot be read."),
                };
                updates.push((
                    channel_id.clone(),
                    read(item, &value["contacts"], now).unwrap_or_else(|| for_staff(cause(), item)),
                ));
            }
        }
        if updates.len() == before {
            updates.push((
                channel_id.clone(),
                for_staff(format!("Meta has sent an update on {}.", change["field"]), change),
            ));
        }
    }
}

/// What should be a list and is not counts as its one item, so that it is not passed over.
fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    match list {
        Value::Array(items) => items.iter(),
        Value::Null => [].iter(),
        other => std::slice::from_ref(other).iter(),
    }
}

fn for_staff(cause: String, what: &Value) -> Update {
    Update::ForStaff { cause, media_type: "application/json", content: what.to_string().into() }
}

/// Half of a surrogate pair, as in a name that was cut short, would make the whole batch unreadable.
fn without_broken_characters(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let escape = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), &*text);
    while let Some(start) = rest.find('\\') {
        let (before, after) = rest.split_at(start);
        let (length, replacement) = match (escape(after), after.get(6..).and_then(escape)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, None),
            (Some(0xD800..0xE000), _) => (6, Some("\u{FFFD}")),
            _ => (after.ceil_char_boundary(2), None),
        };
        mended.extend([before, replacement.unwrap_or(&after[..length])]);
        rest = &after[length..];
    }
    mended + rest
}

fn person(number: &Value, handle: &Value) -> Option<Person> {
    let number = number
        .as_str()
        .map(str::to_owned)
        .or(number.as_u64().map(|number| number.to_string()))
        .unwrap_or_default();
    let mut person = phone::person_with_digits(number.trim_start_matches('+')).unwrap_or_default();
    person.handle = handle.as_str().and_then(plain_id).or(phone::is_whatsapp_id(&number).then_some(number));
    (person.address.is_some() || person.handle.is_some()).then_some(person)
}

/// Adds what the change's `contacts` know of them.
fn described(mut sender: Person, contacts: &Value) -> Person {
    let known = items(contacts)
        .filter_map(|contact| Some((person(&contact["wa_id"], &contact["user_id"])?, &contact["profile"])));
    let is_sender = |other: &Person| match (&sender.handle, &other.handle) {
        (Some(handle), Some(other)) => handle == other,
        _ => sender.address.is_some() && sender.address == other.address,
    };
    if let Some((other, profile)) = known.into_iter().find(|(other, _)| is_sender(other)) {
        sender.handle = sender.handle.or(other.handle);
        sender.name = profile["name"].as_str().or(profile["username"].as_str()).map(str::to_owned);
    }
    sender
}

fn time(item: &Value, now: Timestamp) -> Timestamp {
    let seconds = item["timestamp"].as_i64().or_else(|| item["timestamp"].as_str()?.parse().ok());
    seconds.filter(|seconds| *seconds > 0).map_or(now, |seconds| Timestamp(seconds.saturating_mul(1000)))
}

fn id(item: &Value, key: &str) -> Option<String> {
    plain_id(item[key].as_str()?)
}

fn message(item: &Value, contacts: &Value, now: Timestamp) -> Option<Update> {
    let (kind, mut sender) =
        (item["type"].as_str().unwrap_or_default(), person(&item["from"], &item["from_user_id"]));
    let details = &item[kind];
    let act = match kind {
        "reaction" => {
            let emoji = details["emoji"].as_str().filter(|emoji| !emoji.is_empty()).map(str::to_owned);
            Act::Reacted { to: id(details, "message_id")?, emoji }
        }
        "revoke" => Act::Deleted { provider_id: id(details, "original_message_id")? },
        "system" => {
            sender = person(&item["from"], &details["previous_user_id"]);
            let number = if details["type"] == "user_changed_user_id" && details["wa_id"].is_null() {
                &item["from"]
            } else {
                &details["wa_id"]
            };
            Act::Moved(person(number, &details["user_id"])?)
        }
        _ => Act::Wrote(content::arrival(item).into()),
    };
    let person = if kind == "system" { sender? } else { described(sender?, contacts) };
    Some(Update::Act { id: id(item, "id")?, person, at: time(item, now), act })
}

fn echo(item: &Value, _: &Value, now: Timestamp) -> Option<Update> {
    let act = Act::WasWrittenTo { text: content::arrival(item).text };
    Some(Update::Act {
        id: id(item, "id")?,
        person: person(&item["to"], &item["to_user_id"])?,
        at: time(item, now),
        act,
    })
}

fn preference(item: &Value, contacts: &Value, now: Timestamp) -> Option<Update> {
    let is_out = match (item["category"].as_str()?, item["value"].as_str()?) {
        ("marketing_messages", "stop") => true,
        ("marketing_messages", "resume") => false,
        _ => return None,
    };
    let (person, act) = (
        described(person(&item["wa_id"], &item["user_id"])?, contacts),
        Act::Chose { scope: OptOut::Marketing, is_out },
    );
    Some(Update::Act { id: item.to_string(), person, at: time(item, now), act })
}

fn status(item: &Value, _: &Value, _: Timestamp) -> Option<Update> {
    let status = match item["status"].as_str()? {
        "sent" => TryStatus::Sent,
        "delivered" => TryStatus::Delivered,
        "read" | "played" => TryStatus::Read,
        "failed" => TryStatus::Failed,
        _ => return None,
    };
    let error = errors::read(&item["errors"][0]).filter(|_| status == TryStatus::Failed);
    Some(Update::Status(StatusUpdate {
        provider_id: id(item, "id")?,
        try_id: id(item, "biz_opaque_callback_data"),
        status,
        error,
    }))
}
