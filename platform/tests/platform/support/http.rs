use deskbell_sdk::Result;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::RequestBuilder;
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

/// The answer must be one that `/openapi.json` describes.
pub(crate) async fn send(request: RequestBuilder) -> Result<(u16, Value)> {
    let (client, request) = request.build_split();
    let request = request?;
    let (method, path) = (request.method().clone(), request.url().path().to_owned());
    let response = client.execute(request).await?;
    let (status, body) = (response.status().as_u16(), response.json().await?);
    super::described::check(&method, &path, status, &body).await?;
    Ok((status, body))
}

/// The body of an answer that must be a 200.
pub(crate) async fn ok(request: RequestBuilder) -> Result<Value> {
    let (status, body) = send(request).await?;
    assert_eq!(status, 200, "{body}");
    Ok(body)
}

/// The status and the code, as in `404 agent_not_found`, of an answer that must be a problem document.
pub(crate) async fn refusal(request: RequestBuilder) -> Result<String> {
    let response = request.send().await?;
    let status = response.status();
    assert_eq!(response.headers()["content-type"], "application/problem+json", "{status}");
    let problem: Value = response.json().await?;
    assert_eq!(problem["status"], status.as_u16());
    assert_eq!(problem["title"].as_str(), status.canonical_reason());
    Ok(format!("{} {}", status.as_u16(), text(&problem["code"])))
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// One field of each item.
pub(crate) fn column(items: &[Value], field: &str) -> Value {
    items.iter().map(|item| item[field].clone()).collect()
}

/// A stream of server-sent events.
pub(crate) struct Events(BoxStream<'static, Result<Sse, sse_stream::Error>>);

impl Events {
    pub(crate) async fn open(request: RequestBuilder) -> Result<Self> {
        let response = request.header("accept", "text/event-stream").send().await?.error_for_status()?;
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Ok(Self(SseByteStream::new(response.bytes_stream()).boxed()))
    }

    async fn next(&mut self) -> Result<Option<Value>> {
        while let Some(Sse { event: name, id, data, .. }) = self.0.next().await.transpose()? {
            if let Some(data) = data {
                let event: Value = serde_json::from_str(&data)?;
                assert_eq!(name.as_deref(), event["name"].as_str());
                assert_eq!(id, event.get("id").map(Value::to_string));
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The events up to and including the next one called `name`.
    pub(crate) async fn until(&mut self, name: &str) -> Result<Vec<Value>> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|last| last["name"] != name) {
            let event = self.next().await?;
            events.push(event.ok_or_else(|| format!("the stream ended before `{name}`: {events:?}"))?);
        }
        Ok(events)
    }

    /// The events until the server ends the stream.
    pub(crate) async fn rest(mut self) -> Result<Vec<Value>> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await? {
            events.push(event);
        }
        Ok(events)
    }
}
