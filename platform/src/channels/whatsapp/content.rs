//! Every type of message, in words that a model can read.

use serde_json::Value;

use super::{errors, render};
use crate::channels::{file_label, plain_id};
use crate::runtime::channel::{Arrival, Attached};

const LONGEST_CONTEXT: usize = 1000;

pub(super) fn arrival(item: &Value) -> Arrival {
    let is_edit = item["type"] == "edit";
    let message = if is_edit { &item["edit"]["message"] } else { item };
    let kind = message["type"].as_str().unwrap_or_default();
    let mut arrival = content(kind, &message[kind]).unwrap_or_else(|| unreadable(kind, item));
    let context = &item["context"];
    let referred = if is_edit { &item["edit"]["original_message_id"] } else { &context["id"] };
    (arrival.is_edit, arrival.refers_to) = (is_edit, referred.as_str().and_then(plain_id));
    if context["forwarded"] == true || context["frequently_forwarded"] == true {
        arrival.context.push("This message was forwarded: somebody else wrote it.".into());
    }
    for (intro, source, keys) in [
        (
            "The user came by clicking on",
            &item["referral"],
            &["source_type", "headline", "body", "source_url", "source_id"][..],
        ),
        (
            "The user is asking about the product",
            &context["referred_product"],
            &["product_retailer_id", "catalog_id"],
        ),
    ] {
        let facts: Vec<_> = keys
            .iter()
            .filter(|key| text(&source[**key]).is_some())
            .map(|key| format!("{key} {}", source[*key]))
            .collect();
        if !facts.is_empty() {
            arrival
                .context
                .push(format!("{intro}: {}", facts.join(", ")).chars().take(LONGEST_CONTEXT).collect());
        }
    }
    arrival
}

fn content(kind: &str, content: &Value) -> Option<Arrival> {
    let words = match kind {
        "text" => text(&content["body"])?,
        "image" | "video" | "document" | "audio" | "sticker" => return media(kind, content),
        "location" => {
            let place = joined([&content["name"], &content["address"], &content["url"]], ", ");
            let label = format!(
                "[location: {}, {}] {place}",
                text(&content["latitude"])?,
                text(&content["longitude"])?
            );
            label.trim_end().to_owned()
        }
        "contacts" => {
            content.as_array()?.iter().map(card).reduce(|cards, card| format!("{cards}\n{card}"))?
        }
        "button" => text(&content["text"]).or(text(&content["payload"]))?,
        "interactive" => return interactive(content),
        "order" => order(content)?,
        _ => return None,
    };
    Some(Arrival { text: words, ..Arrival::default() })
}

fn unreadable(kind: &str, item: &Value) -> Arrival {
    let kind = item["unsupported"]["type"].as_str().unwrap_or(kind);
    let kind: String = kind
        .chars()
        .filter(|character| character.is_ascii_alphanumeric() || *character == '_')
        .take(40)
        .collect();
    let of_kind = if matches!(kind.as_str(), "" | "unsupported") {
        String::new()
    } else {
        format!(" of the type {kind}")
    };
    let cause = errors::read(&item["errors"][0]).map(|error| format!(" ({error})")).unwrap_or_default();
    Arrival {
        text: format!("[a message{of_kind} that cannot be read]"),
        is_unreadable: true,
        context: vec![format!(
            "WhatsApp did not pass on what this message says{cause}. Ask the user to send it again as text."
        )],
        ..Arrival::default()
    }
}

/// A string or a number, unless it is blank.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn joined<'a>(values: impl IntoIterator<Item = &'a Value>, separator: &str) -> String {
    values.into_iter().filter_map(text).collect::<Vec<_>>().join(separator)
}

fn media(kind: &str, content: &Value) -> Option<Arrival> {
    let kind = if content["voice"] == true { "voice message" } else { kind };
    let (name, caption, source) =
        (text(&content["filename"]), text(&content["caption"]), text(&content["id"]));
    let attached = |source| Attached::Remote {
        name: name.clone().unwrap_or_else(|| kind.to_owned()),
        media_type: text(&content["mime_type"]).unwrap_or_default(),
        source,
    };
    (source.is_some() || caption.is_some()).then(|| Arrival {
        text: file_label(kind, name.as_deref(), caption.as_deref()),
        files: source.map(attached).into_iter().collect(),
        ..Arrival::default()
    })
}

fn card(contact: &Value) -> String {
    let all = |list: &'static str, key: &'static str| {
        contact[list].as_array().into_iter().flatten().map(move |item| &item[key])
    };
    let facts = [&contact["name"]["formatted_name"], &contact["org"]["company"]]
        .into_iter()
        .chain(all("phones", "phone"))
        .chain(all("emails", "email"));
    format!("[contact: {}]", joined(facts, ", "))
}

fn interactive(content: &Value) -> Option<Arrival> {
    let kind = content["type"].as_str()?;
    let reply = &content[kind];
    if kind == "nfm_reply" {
        return Some(Arrival {
            text: format!("[a form's answers] {}", text(&reply["response_json"])?),
            ..Arrival::default()
        });
    }
    Some(Arrival {
        text: text(&reply["title"])?,
        context: text(&reply["description"])
            .map(|_| format!("The chosen row also says: {}", reply["description"]))
            .into_iter()
            .collect(),
        question_id: reply["id"].as_str().and_then(render::question_of).and_then(plain_id),
        ..Arrival::default()
    })
}

fn order(content: &Value) -> Option<String> {
    let mut lines =
        vec![format!("[an order from the catalogue {}]", text(&content["catalog_id"]).unwrap_or_default())];
    for item in content["product_items"].as_array()? {
        let (what, price) = (
            joined([&item["quantity"], &item["product_retailer_id"]], " x "),
            joined([&item["item_price"], &item["currency"]], " "),
        );
        lines.push(format!("- {what}, at {price} each"));
    }
    lines.extend(text(&content["text"]));
    Some(lines.join("\n"))
}
