//! A client of the HTTP routes, for the command line and the test kit.

use deskbell_sdk::{Error, Result, Role};
use futures_util::{Stream, StreamExt};
use reqwest::header::ACCEPT;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sse_stream::SseByteStream;

use crate::config::Secret;
use crate::outbound::{HttpClients, root_cause};

pub(crate) struct Client {
    http: reqwest::Client,
    url: String,
    key: Secret,
}

#[derive(Deserialize)]
pub(crate) struct ListedMessage {
    pub(crate) id: i64,
    pub(crate) role: Role,
    pub(crate) content: String,
    pub(crate) turn_id: Option<String>,
    pub(crate) question: Option<Value>,
}

#[derive(Deserialize)]
struct List<T> {
    data: Vec<T>,
    next: Option<String>,
}

impl Client {
    pub(crate) fn new(url: String, key: Secret) -> Result<Self> {
        Ok(Self { http: HttpClients::default().for_url(&url)?, url, key })
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url)).bearer_auth(self.key.expose())
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url)).bearer_auth(self.key.expose()).json(body)
    }

    pub(crate) fn delete(&self, path: &str) -> RequestBuilder {
        self.http.delete(format!("{}{path}", self.url)).bearer_auth(self.key.expose())
    }

    /// `None` for a 404. Any other refusal is an error with the problem's detail.
    pub(crate) async fn find<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<Option<T>> {
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        Ok(Some(successful(response).await?.json().await?))
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response> {
        successful(request.send().await.map_err(|error| self.unreachable(&error))?).await
    }

    /// Every page of a list, from the cursor `after`.
    pub(crate) async fn list<T: DeserializeOwned>(&self, path: &str, after: &str) -> Result<Vec<T>> {
        let (mut items, mut next) = (Vec::new(), Some(after.to_owned()));
        while let Some(after) = next {
            let page: List<T> = self
                .send(self.get(path).query(&[("limit", "1000"), ("after", &after)]))
                .await?
                .json()
                .await?;
            items.extend(page.data);
            next = page.next;
        }
        Ok(items)
    }

    pub(crate) async fn messages(&self, thread_id: &str, after: i64) -> Result<Vec<ListedMessage>> {
        self.list(&format!("/v1/threads/{thread_id}/messages"), &after.to_string()).await
    }

    /// The events of a stream, until it ends or breaks.
    pub(crate) async fn stream(
        &self,
        request: RequestBuilder,
    ) -> Result<impl Stream<Item = Value> + Unpin + use<>> {
        let response = self.send(request.header(ACCEPT, "text/event-stream")).await?;
        let events =
            SseByteStream::new(response.bytes_stream()).take_while(|event| std::future::ready(event.is_ok()));
        Ok(Box::pin(events.filter_map(async |event| serde_json::from_str(&event.ok()?.data?).ok())))
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = root_cause(error);
        format!("cannot reach {}: {cause}", self.url).into()
    }
}

async fn successful(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let problem: Value = response.json().await.unwrap_or_default();
    Err(format!("the server answered {status}. {}", problem["detail"].as_str().unwrap_or_default()).into())
}
