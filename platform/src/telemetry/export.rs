//! Sending spans to a collector as OTLP's JSON over HTTP. Nothing waits for it: what does not fit in the queue is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::context::TraceContext;
use super::{Redactor, SpanKind};
use crate::config::TelemetryConfig;
use crate::outbound::{HttpClients, root_cause};

const QUEUED_SPANS: usize = 2048;
const SPANS_PER_REQUEST: usize = 256;
/// How long a span waits for others to share its request.
const GATHERING_TIME: Duration = Duration::from_millis(250);
const REQUEST_TIME: Duration = Duration::from_secs(10);
const FLUSH_TIME: Duration = Duration::from_secs(2);
const STATUS_ERROR: u8 = 2;

pub(super) struct Record {
    pub(super) name: String,
    pub(super) kind: SpanKind,
    pub(super) context: TraceContext,
    pub(super) parent: Option<TraceContext>,
    pub(super) began: SystemTime,
    pub(super) ended: SystemTime,
    /// Strings and whole numbers.
    pub(super) attributes: Vec<(&'static str, Value)>,
    pub(super) error: Option<String>,
}

pub(super) struct Tracer {
    pub(super) has_content: bool,
    /// How many spans found the queue full, and how many the collector did not take.
    pub(super) overflowed: AtomicUsize,
    pub(super) undelivered: Arc<AtomicUsize>,
    queue: mpsc::Sender<Record>,
    redactor: Redactor,
    stopping: CancellationToken,
}

impl Tracer {
    pub(super) fn start(config: &TelemetryConfig, redactor: &Redactor) -> Option<Arc<Self>> {
        let exporter = Exporter {
            url: config.traces_url()?,
            headers: config.headers.0.clone(),
            service_name: config.service_name.clone().unwrap_or_else(|| "deskbell".into()),
            http: HttpClients::default(),
            undelivered: Arc::default(),
            stopping: CancellationToken::new(),
        };
        let (queue, spans) = mpsc::channel(QUEUED_SPANS);
        let tracer = Self {
            has_content: config.content,
            overflowed: AtomicUsize::new(0),
            undelivered: exporter.undelivered.clone(),
            redactor: redactor.clone(),
            stopping: exporter.stopping.clone(),
            queue,
        };
        tokio::spawn(exporter.export(spans));
        Some(Arc::new(tracer))
    }

    /// It redacts before it cuts, since half a secret would no longer be found.
    pub(super) fn clean(&self, text: &str, longest: usize) -> String {
        let text = self.redactor.redact(text);
        text[..text.floor_char_boundary(longest)].to_owned()
    }

    pub(super) fn submit(&self, record: Record) {
        if self.queue.try_send(record).is_err() {
            self.overflowed.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) async fn stop(&self) {
        self.stopping.cancel();
        let _ = tokio::time::timeout(FLUSH_TIME, self.queue.closed()).await;
    }
}

struct Exporter {
    url: String,
    headers: HeaderMap,
    service_name: String,
    http: HttpClients,
    undelivered: Arc<AtomicUsize>,
    stopping: CancellationToken,
}

impl Exporter {
    /// Its end drops `spans`, which tells whoever waits for the flush.
    async fn export(self, mut spans: mpsc::Receiver<Record>) {
        let mut is_failing = false;
        loop {
            let first = tokio::select! {
                biased;
                first = spans.recv() => first,
                () = self.stopping.cancelled() => spans.try_recv().ok(),
            };
            let Some(first) = first else { return };
            if spans.len() < SPANS_PER_REQUEST {
                self.stopping.run_until_cancelled(tokio::time::sleep(GATHERING_TIME)).await;
            }
            let more = std::iter::from_fn(|| spans.try_recv().ok());
            let batch: Vec<_> = std::iter::once(first).chain(more).take(SPANS_PER_REQUEST).collect();
            let sent = self.send(&batch).await;
            if let Err(error) = &sent {
                if !is_failing {
                    tracing::warn!(%error, "spans are dropped until the collector takes them");
                }
                self.undelivered.fetch_add(batch.len(), Ordering::Relaxed);
            }
            is_failing = sent.is_err();
        }
    }

    async fn send(&self, batch: &[Record]) -> Result<(), String> {
        let cause = |error: reqwest::Error| root_cause(&error.without_url()).to_string();
        let request = self.http.for_url(&self.url).map_err(cause)?.post(&self.url);
        let request = request.headers(self.headers.clone()).timeout(REQUEST_TIME).json(&self.body(batch));
        let status = request.send().await.map_err(cause)?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }

    fn body(&self, batch: &[Record]) -> Value {
        let resource = [attribute("service.name", &self.service_name.as_str().into())];
        let scope = json!({ "name": "deskbell", "version": env!("CARGO_PKG_VERSION") });
        let spans: Vec<_> = batch.iter().map(span).collect();
        json!({ "resourceSpans": [{
            "resource": { "attributes": resource },
            "scopeSpans": [{ "scope": scope, "spans": spans }],
        }] })
    }
}

fn span(record: &Record) -> Value {
    let nanos = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos().to_string()
    };
    let attributes: Vec<_> = record.attributes.iter().map(|(key, value)| attribute(key, value)).collect();
    let status = record.error.as_ref().map(|message| json!({ "code": STATUS_ERROR, "message": message }));
    json!({
        "traceId": record.context.trace_id(),
        "spanId": record.context.span_id(),
        "parentSpanId": record.parent.map(TraceContext::span_id).unwrap_or_default(),
        "name": record.name,
        "kind": record.kind as u8,
        "startTimeUnixNano": nanos(record.began),
        "endTimeUnixNano": nanos(record.ended),
        "attributes": attributes,
        "status": status.unwrap_or_else(|| json!({})),
    })
}

fn attribute(key: &str, value: &Value) -> Value {
    match value {
        Value::Number(number) => json!({ "key": key, "value": { "intValue": number.to_string() } }),
        text => json!({ "key": key, "value": { "stringValue": text } }),
    }
}
