//! What a visitor may see of their own thread. Whatever is not listed here stays hidden, also if it is new.

use serde_json::json;
use serde_json::value::to_raw_value;

use crate::store::{Event, FileData, MessageData};

pub(super) const DISCLOSURE: &str = "disclosure";

pub(crate) fn shown_event(event: Event) -> Option<Event> {
    let field = |name| event.data::<serde_json::Value>().ok().and_then(|data| data.get(name).cloned());
    let data = match event.name.as_str() {
        Event::MESSAGE => to_raw_value(&shown_message(event.data().ok()?)?),
        "takeover" | "handback" => to_raw_value(&json!({ "author": field("author") })),
        "turn.started" | "turn.done" | "turn.refused" | "turn.failed" | "turn.cancelled" | "person.asked"
        | "thread.restored" | "thread.terminated" | DISCLOSURE => to_raw_value(&json!({})),
        _ => return None,
    };
    let Event { id, name, thread_id, turn_id, timestamp, .. } = event;
    let data = data.ok()?;
    Some(Event { id, name, thread_id, turn_id, run_id: None, addressee: None, data, detail: None, timestamp })
}

pub(crate) fn shown_message(message: MessageData) -> Option<MessageData> {
    let file = |FileData { id, name, media_type, size, .. }| FileData {
        id,
        name,
        media_type,
        size,
        ..FileData::default()
    };
    message.unanswered.is_none().then(|| MessageData {
        author: message.author,
        question: message.question,
        files: message.files.into_iter().map(file).collect(),
        ..MessageData::new(message.role, &message.content)
    })
}
