//! A receiver of OTLP's JSON.

use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};
use tokio::net::TcpListener;

use super::*;

pub(super) struct Collector {
    url: String,
    spans: Arc<Mutex<Vec<Value>>>,
}

impl Collector {
    pub(super) async fn start() -> Result<Self> {
        let (listener, spans) =
            (TcpListener::bind("127.0.0.1:0").await?, Arc::<Mutex<Vec<Value>>>::default());
        let collector = Self { url: format!("http://{}", listener.local_addr()?), spans: spans.clone() };
        let receive = async move |headers: HeaderMap, Json(body): Json<Value>| {
            assert_eq!(headers["x-api-key"], "collector-key");
            let resource = &body["resourceSpans"][0];
            assert_eq!(attribute(&resource["resource"], "service.name"), Some("front-desk"));
            let batch = resource["scopeSpans"][0]["spans"].as_array().expect("spans").clone();
            spans.lock().expect("no panic").extend(batch);
            Json(json!({}))
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(receive))).into_future());
        Ok(collector)
    }

    /// More keys may follow.
    pub(super) fn table(&self) -> String {
        format!(
            "[telemetry]\nendpoint = '{}'\nservice_name = 'front-desk'\nheaders.x-api-key = 'collector-key'\n",
            self.url
        )
    }

    /// In the order in which they began.
    pub(super) fn spans(&self) -> Vec<Value> {
        let mut spans = self.spans.lock().expect("no panic").clone();
        spans.sort_by(|a, b| text(&a["startTimeUnixNano"]).cmp(text(&b["startTimeUnixNano"])));
        spans
    }

    pub(super) fn named(&self, name: &str) -> Vec<Value> {
        self.spans().into_iter().filter(|span| span["name"] == name).collect()
    }

    /// The spans of a trace that descend from `parent`, each indented under its own.
    pub(super) fn tree(&self, trace: &str, parent: &str) -> Vec<String> {
        let spans = self.spans();
        let children = spans.iter().filter(|span| span["traceId"] == trace && span["parentSpanId"] == parent);
        let lines = |span: &Value| {
            let below = self.tree(trace, text(&span["spanId"])).into_iter().map(|line| format!("  {line}"));
            [text(&span["name"]).to_owned()].into_iter().chain(below).collect::<Vec<_>>()
        };
        children.flat_map(lines).collect()
    }
}

pub(super) fn attribute<'a>(span: &'a Value, key: &str) -> Option<&'a str> {
    let value = &span["attributes"].as_array()?.iter().find(|attribute| attribute["key"] == key)?["value"];
    value["stringValue"].as_str().or(value["intValue"].as_str())
}
