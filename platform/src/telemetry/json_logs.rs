//! A log of one JSON object a line, with the ids of the work that wrote it.

use std::fmt::Debug;
use std::io::Write;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::{Redactor, Scope};

/// The field for words that may quote a user, such as an author's or a provider's error.
const CONTENT_FIELD: &str = "detail";

pub(super) struct JsonLogs {
    pub(super) redactor: Redactor,
    pub(super) has_content: bool,
}

impl<S: Subscriber> Layer<S> for JsonLogs {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line { logs: self, fields: Map::new() };
        line.put("time", jiff::Timestamp::now().to_string().into());
        line.put("level", event.metadata().level().as_str().to_ascii_lowercase().into());
        event.record(&mut line);
        for (name, id) in Scope::current().log_fields() {
            line.put_text(name, &id);
        }
        // In one write, so that no other line gets into it.
        let _ = std::io::stderr().write_all(format!("{}\n", Value::Object(line.fields)).as_bytes());
    }
}

struct Line<'a> {
    logs: &'a JsonLogs,
    fields: Map<String, Value>,
}

impl Line<'_> {
    fn put(&mut self, name: &str, value: Value) {
        if name != CONTENT_FIELD || self.logs.has_content {
            self.fields.entry(name).or_insert(value);
        }
    }

    /// Each value is redacted by itself, since a secret that matched the line's syntax would break it.
    fn put_text(&mut self, name: &str, text: &str) {
        self.put(name, self.logs.redactor.redact(text).into());
    }
}

impl Visit for Line<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.put_text(field.name(), &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put_text(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field.name(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field.name(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field.name(), value.into());
    }
}
