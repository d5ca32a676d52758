//! From a message to the bodies of requests, within Meta's limits.

use deskbell_sdk::internal::Template;
use serde_json::{Value, json};

use crate::channels::markup::Markup;
use crate::channels::split::{length, split};
use crate::channels::{template_value, with_numbered_choices};
use crate::config::Phrases;
use crate::runtime::channel::Letter;
use crate::store::{FileData, QuestionData};

/// A larger one goes as a document.
const LARGEST_IMAGE: usize = 5_000_000;
const LONGEST_TEXT: usize = 4096;
const LONGEST_CAPTION: usize = 1024;
const LONGEST_BUTTONS_BODY: usize = 1024;
/// How many there may be, and how long each title.
const BUTTONS: (usize, usize) = (3, 20);
const LIST_ROWS: (usize, usize) = (10, 24);

/// Files go first, so that a question comes last.
pub(super) fn message(letter: &Letter<'_>, phrases: &Phrases) -> Vec<Value> {
    let mut marked = Markup::WhatsApp.mark(letter.text);
    let mut parts: Vec<_> = letter.files.iter().map(|(file, url)| attachment(file, url)).collect();
    if let (None, Some(Value::Object(first))) = (letter.question, parts.first_mut())
        && length(&marked.text) <= LONGEST_CAPTION
        && let Some(Value::Object(media)) = first.values_mut().find(|value| value.is_object())
    {
        media.insert("caption".into(), json!(marked.text));
        return parts;
    }
    let tappable = letter.question.filter(|question| fits(question, LIST_ROWS));
    if tappable.is_none() {
        marked.text = with_numbered_choices(marked.text, letter, phrases);
    }
    let mut texts = marked.split(LONGEST_TEXT);
    let last = tappable.and_then(|question| Some(interactive(&texts.pop()?, question, phrases)));
    parts.extend(
        texts
            .into_iter()
            .map(|body| json!({ "type": "text", "text": { "body": body, "preview_url": false } })),
    );
    parts.extend(last);
    parts
}

fn fits(question: &QuestionData, (most, longest): (usize, usize)) -> bool {
    question.choices.len() <= most && question.choices.iter().all(|choice| length(choice.trim()) <= longest)
}

fn interactive(body: &str, question: &QuestionData, phrases: &Phrases) -> Value {
    let rows =
        question.choices.iter().enumerate().map(
            |(index, choice)| json!({ "id": format!("{}:{index}", question.id), "title": choice.trim() }),
        );
    let (kind, action) = if fits(question, BUTTONS) && length(body) <= LONGEST_BUTTONS_BODY {
        (
            "button",
            json!({ "buttons": rows.map(|row| json!({ "type": "reply", "reply": row })).collect::<Vec<_>>() }),
        )
    } else {
        let label = split(phrases.choose.trim(), BUTTONS.1).first().copied();
        ("list", json!({ "button": label, "sections": [{ "rows": rows.collect::<Vec<_>>() }] }))
    };
    json!({ "type": "interactive", "interactive": { "type": kind, "body": { "text": body }, "action": action } })
}

/// The question that a button's or a row's id names.
pub(super) fn question_of(id: &str) -> Option<&str> {
    id.rsplit_once(':').map(|(question_id, _)| question_id)
}

fn attachment(file: &FileData, url: &str) -> Value {
    match file.media_type.as_str() {
        "image/jpeg" | "image/png" if file.size <= Some(LARGEST_IMAGE) => {
            json!({ "type": "image", "image": { "link": url } })
        }
        _ => json!({ "type": "document", "document": { "link": url, "filename": file.name } }),
    }
}

pub(super) fn template(template: &Template, language: &str) -> Value {
    let mut parameters: Vec<_> =
        template.parameters.iter().map(|(name, value)| (name.parse::<u32>().ok(), name, value)).collect();
    parameters.sort_by_key(|(position, ..)| *position);
    let parameters: Vec<_> = (parameters.into_iter())
        .map(|(position, name, value)| match position {
            Some(_) => json!({ "type": "text", "text": template_value(value) }),
            None => json!({ "type": "text", "parameter_name": name, "text": template_value(value) }),
        })
        .collect();
    let mut body = json!({ "name": template.name, "language": { "code": language } });
    if !parameters.is_empty() {
        body["components"] = json!([{ "type": "body", "parameters": parameters }]);
    }
    json!({ "type": "template", "template": body })
}
