//! What a task is working on: the ids for its log lines, and its span.
//!
//! With neither JSON logs nor tracing every scope is empty, and nothing here allocates or formats.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::task::futures::TaskLocalFuture;

use super::Redactor;
use super::context::TraceContext;
use super::export::{Record, Tracer};
use crate::config::{LogFormat, TelemetryConfig};

const LONGEST_NAME: usize = 256;
const LONGEST_CONTENT: usize = 4000;

tokio::task_local! {
    static SCOPE: Scope;
}

/// With OTLP's numbers.
#[derive(Clone, Copy)]
pub(crate) enum SpanKind {
    Internal = 1,
    Server = 2,
    Client = 3,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Id {
    Request,
    Thread,
    Turn,
    Run,
    Send,
}

impl Id {
    /// In a log line, and in a span.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Request => ("request_id", "deskbell.request.id"),
            Self::Thread => ("thread_id", "gen_ai.conversation.id"),
            Self::Turn => ("turn_id", "deskbell.turn.id"),
            Self::Run => ("run_id", "deskbell.run.id"),
            Self::Send => ("send_id", "deskbell.send.id"),
        }
    }
}

type Ids = Arc<[(Id, String)]>;

/// One server's source of spans.
pub(crate) struct Telemetry {
    has_json_logs: bool,
    pub(super) tracer: Option<Arc<Tracer>>,
}

impl Telemetry {
    pub(crate) fn new(config: &TelemetryConfig, redactor: &Redactor) -> Self {
        Self { has_json_logs: config.log_format == LogFormat::Json, tracer: Tracer::start(config, redactor) }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.has_json_logs || self.is_tracing()
    }

    pub(crate) fn is_tracing(&self) -> bool {
        self.tracer.is_some()
    }

    /// A span for work that came from outside or from the database, under the `traceparent` that came with it.
    /// The first of `ids` is the work's own.
    pub(crate) fn span(
        &self,
        kind: SpanKind,
        name: impl Display,
        traceparent: Option<&str>,
        ids: &[(Id, Option<&str>)],
    ) -> Span {
        if !self.is_on() {
            return Span(Scope(None));
        }
        let own_id = ids.first().filter(|(id, _)| *id != Id::Request).and_then(|(_, value)| *value);
        let ids: Ids = ids.iter().filter_map(|(id, value)| Some((*id, (*value)?.to_owned()))).collect();
        let traced = self.tracer.as_ref().map(|tracer| {
            let parent = traceparent.and_then(TraceContext::parse);
            let context =
                parent.map_or_else(|| TraceContext::root(own_id.unwrap_or_default()), TraceContext::child);
            Traced::begin(tracer, (kind, &name), (context, parent), &ids)
        });
        Span(Scope(Some(Arc::new(Inner { ids, traced }))))
    }

    /// Exports the spans that wait, for a short time at most.
    pub(crate) async fn flush(&self) {
        if let Some(tracer) = &self.tracer {
            tracer.stop().await;
        }
    }
}

/// It follows its work into other tasks and into writes, and does not keep its span open.
#[derive(Clone, Default)]
pub(crate) struct Scope(Option<Arc<Inner>>);

struct Inner {
    ids: Ids,
    traced: Option<Traced>,
}

struct Traced {
    tracer: Arc<Tracer>,
    context: TraceContext,
    /// None once it has ended, or if its trace is not sampled.
    record: Mutex<Option<Record>>,
}

impl Traced {
    fn begin(
        tracer: &Arc<Tracer>,
        (kind, name): (SpanKind, &dyn Display),
        (context, parent): (TraceContext, Option<TraceContext>),
        ids: &Ids,
    ) -> Self {
        let clean = |text: &str| tracer.clean(text, LONGEST_NAME);
        let record = context.is_sampled.then(|| Record {
            name: clean(&name.to_string()),
            attributes: ids.iter().map(|(id, value)| (id.names().1, clean(value).into())).collect(),
            error: None,
            began: SystemTime::now(),
            ended: SystemTime::UNIX_EPOCH,
            kind,
            context,
            parent,
        });
        Self { tracer: tracer.clone(), context, record: Mutex::new(record) }
    }
}

impl Scope {
    pub(crate) fn current() -> Self {
        SCOPE.try_with(Self::clone).unwrap_or_default()
    }

    pub(crate) fn around<F: Future>(&self, work: F) -> TaskLocalFuture<Self, F> {
        SCOPE.scope(self.clone(), work)
    }

    pub(crate) fn child(&self, kind: SpanKind, name: impl Display) -> Span {
        Span(Self(self.0.as_ref().map(|inner| {
            let traced = inner.traced.as_ref().map(|Traced { tracer, context, .. }| {
                Traced::begin(tracer, (kind, &name), (context.child(), Some(*context)), &inner.ids)
            });
            Arc::new(Inner { ids: inner.ids.clone(), traced })
        })))
    }

    /// To store with work that goes on later. None unless tracing is on.
    pub(crate) fn traceparent(&self) -> Option<String> {
        Some(self.traced()?.context.to_string())
    }

    pub(crate) fn request_id(&self) -> Option<&str> {
        self.0.as_ref()?.ids.iter().find(|(id, _)| *id == Id::Request).map(|(_, value)| value.as_str())
    }

    pub(super) fn log_fields(&self) -> Vec<(&'static str, String)> {
        let ids = self.0.iter().flat_map(|inner| inner.ids.iter());
        let trace = self.traced().into_iter().flat_map(|Traced { context, .. }| {
            [("trace_id", context.trace_id()), ("span_id", context.span_id())]
        });
        ids.map(|(id, value)| (id.names().0, value.clone())).chain(trace).collect()
    }

    pub(crate) fn rename(&self, name: impl Display) {
        self.change(|tracer, record| record.name = tracer.clean(&name.to_string(), LONGEST_NAME));
    }

    /// Never for what a user wrote.
    pub(crate) fn set(&self, key: &'static str, value: &str) {
        self.change(|tracer, record| record.attributes.push((key, tracer.clean(value, LONGEST_NAME).into())));
    }

    pub(crate) fn set_number(&self, key: &'static str, value: i64) {
        self.change(|_, record| record.attributes.push((key, value.into())));
    }

    /// Only if the configuration asks for content.
    pub(crate) fn set_content(&self, key: &'static str, text: &str) {
        self.content(key, text, Value::from);
    }

    /// The same, as the GenAI conventions write messages.
    pub(crate) fn set_input(&self, text: &str) {
        self.content("gen_ai.input.messages", text, |text| {
            json!([{ "role": "user", "parts": [{ "type": "text", "content": text }] }]).to_string().into()
        });
    }

    pub(crate) fn set_output(&self, text: &str, finish_reason: &str) {
        self.content("gen_ai.output.messages", text, |text| {
            let parts = json!([{ "type": "text", "content": text }]);
            json!([{ "role": "assistant", "parts": parts, "finish_reason": finish_reason }])
                .to_string()
                .into()
        });
    }

    /// `kind` is a name or an enum's variant. `message` may quote a user, so it counts as content.
    pub(crate) fn fail(&self, kind: impl Serialize, message: impl Display) {
        self.change(|tracer, record| {
            let message = tracer.has_content.then(|| tracer.clean(&message.to_string(), LONGEST_CONTENT));
            if record.error.replace(message.unwrap_or_default()).is_none() {
                record.attributes.push(("error.type", serde_json::to_value(kind).unwrap_or_default()));
            }
        });
    }

    fn content(&self, key: &'static str, text: &str, shape: impl FnOnce(String) -> Value) {
        self.change(|tracer, record| {
            if tracer.has_content {
                record.attributes.push((key, shape(tracer.clean(text, LONGEST_CONTENT))));
            }
        });
    }

    fn traced(&self) -> Option<&Traced> {
        self.0.as_ref()?.traced.as_ref()
    }

    fn change(&self, change: impl FnOnce(&Tracer, &mut Record)) {
        if let Some(Traced { tracer, record, .. }) = self.traced()
            && let Some(record) = record.lock().unwrap_or_else(PoisonError::into_inner).as_mut()
        {
            change(tracer, record);
        }
    }
}

/// Ends when it is dropped, so work that is cut off has its span too.
pub(crate) struct Span(Scope);

impl Deref for Span {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.0
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(Traced { tracer, record, .. }) = self.traced()
            && let Some(record) = record.lock().unwrap_or_else(PoisonError::into_inner).take()
        {
            tracer.submit(Record { ended: SystemTime::now().max(record.began), ..record });
        }
    }
}
