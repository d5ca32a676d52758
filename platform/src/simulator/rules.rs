//! What Meta requires of a message's body. An error is Meta's code, and why.

use std::collections::HashSet;

use serde_json::Value;

use super::PhoneMessage;
use crate::config::WhatsAppConfig;

pub(super) type Refusal = (i64, String);

const TEMPLATE_BUTTON: &str = "Show message";

/// Gives the message as a phone would show it, but for its file.
pub(super) fn check(body: &Value, config: &WhatsAppConfig) -> Result<PhoneMessage, Refusal> {
    let kind = body["type"].as_str().unwrap_or("text");
    let (content, mut shown) = (&body[kind], PhoneMessage::default());
    if !body["biz_opaque_callback_data"].is_null() {
        text(body, "biz_opaque_callback_data", 512)?;
    }
    match kind {
        "text" => shown.text = text(content, "body", 4096)?,
        "image" | "document" if content["caption"].is_null() => {}
        "image" | "document" => shown.text = text(content, "caption", 1024)?,
        "interactive" => (shown.text, shown.buttons) = interactive(content)?,
        "template" => {
            let name = text(content, "name", 512)?;
            (shown.text, shown.buttons) = (template(&name, content, config)?, vec![TEMPLATE_BUTTON.into()]);
            shown.template = Some(name);
        }
        _ => return Err((100, format!("{kind} is not a type of message"))),
    }
    Ok(shown)
}

fn text(object: &Value, key: &str, longest: usize) -> Result<String, Refusal> {
    let text = object[key]
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .ok_or((131_008, format!("{key} is required")))?;
    if text.encode_utf16().count() > longest {
        return Err((131_009, format!("{key} is over {longest} characters")));
    }
    Ok(text.to_owned())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn interactive(content: &Value) -> Result<(String, Vec<String>), Refusal> {
    let action = &content["action"];
    let (choices, most, longest_body, longest_title, longest_id): (Vec<_>, _, _, _, _) =
        match content["type"].as_str() {
            Some("button") => {
                (items(&action["buttons"]).map(|button| &button["reply"]).collect(), 3, 1024, 20, 256)
            }
            Some("list") => {
                text(action, "button", 20)?;
                (
                    items(&action["sections"]).flat_map(|section| items(&section["rows"])).collect(),
                    10,
                    4096,
                    24,
                    200,
                )
            }
            _ => return Err((100, "this is not a type of interactive message".into())),
        };
    let ids: HashSet<_> =
        choices.iter().map(|choice| text(choice, "id", longest_id)).collect::<Result<_, _>>()?;
    let titles: Vec<_> =
        choices.iter().map(|choice| text(choice, "title", longest_title)).collect::<Result<_, _>>()?;
    if !(1..=most).contains(&choices.len())
        || ids.len() < choices.len()
        || titles.iter().collect::<HashSet<_>>().len() < choices.len()
    {
        return Err((131_009, format!("there must be 1 to {most} choices, all different")));
    }
    Ok((text(&content["body"], "text", longest_body)?, titles))
}

/// The templates that are approved, each with its variables.
pub(super) fn templates(config: &WhatsAppConfig) -> impl Iterator<Item = (&String, &[String])> {
    let others = config.templates.iter().map(|(name, variables)| (name, variables.as_slice()));
    others.chain(config.template.iter().map(|name| (name, &[][..])))
}

pub(super) fn language(config: &WhatsAppConfig) -> &str {
    config.language.as_deref().unwrap_or("en_US")
}

fn template(name: &str, content: &Value, config: &WhatsAppConfig) -> Result<String, Refusal> {
    let found = templates(config)
        .find(|(known, _)| *known == name)
        .filter(|_| content["language"]["code"] == language(config));
    let (_, variables) = found.ok_or((132_001, format!("there is no template {name} in this language")))?;
    let bodies = items(&content["components"]).filter(|component| component["type"] == "body");
    let parameters: Vec<_> = bodies.flat_map(|body| items(&body["parameters"])).collect();
    let is_given = |variable: &String| {
        variable.parse::<u32>().is_ok()
            || parameters.iter().any(|given| given["parameter_name"] == **variable)
    };
    if parameters.len() != variables.len() || !variables.iter().all(is_given) {
        return Err((132_000, format!("the template's variables are {variables:?}")));
    }
    let values: Vec<_> =
        parameters.iter().map(|parameter| text(parameter, "text", 1024)).collect::<Result<_, _>>()?;
    if values.iter().any(|value| value.contains(['\n', '\t']) || value.contains("     ")) {
        return Err((132_012, "a parameter has a line break, a tab or over four spaces in a row".into()));
    }
    Ok(values.join(", "))
}
