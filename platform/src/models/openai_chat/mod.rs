//! OpenAI's Chat Completions, and the many servers that imitate it.

mod reader;
mod request;

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::CONTENT_TYPE;
use sse_stream::SseByteStream;

use super::{Answer, Attempt, ModelError};
use reader::Reader;

/// A stream spends some hundred bytes on each token.
const LARGEST_RESPONSE: usize = 64_000_000;
const LARGEST_ERROR: usize = 64_000;
/// Reading a stream to its very end lets its connection be used again, but is not worth a wait.
const WAIT_AFTER_DONE: Duration = Duration::from_millis(50);

pub(super) async fn answer(attempt: &mut Attempt<'_>) -> Result<Answer, ModelError> {
    let provider = &attempt.model.provider;
    let mut request = provider.http.post(format!("{}/chat/completions", provider.base_url));
    if let Some(key) = &provider.api_key {
        request = request.bearer_auth(key.expose());
    }
    let request = request.json(&request::body(attempt.model, attempt.prompt));
    let response =
        attempt.unless_silent(request.send()).await?.map_err(|error| attempt.connection_error(&error))?;

    let status = response.status();
    if !status.is_success() {
        let headers = response.headers().clone();
        let body = attempt.whole_body(response, LARGEST_ERROR).await.unwrap_or_default();
        return Err(ModelError::refusal(status.as_u16(), &headers, &body));
    }
    let mut reader = Reader::new(&attempt.model.id);
    // Some servers answer whole, or with an error, whatever was asked for.
    if response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
    {
        let body = attempt.whole_body(response, LARGEST_RESPONSE).await?;
        attempt.forward(reader.read(&String::from_utf8_lossy(&body))?);
    } else {
        read_stream(attempt, response, &mut reader).await?;
    }
    reader.finish()
}

async fn read_stream(
    attempt: &mut Attempt<'_>,
    response: reqwest::Response,
    reader: &mut Reader,
) -> Result<(), ModelError> {
    let mut size = 0;
    let bytes = response.bytes_stream().map(|chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        size += chunk.len();
        if size > LARGEST_RESPONSE {
            Err(std::io::Error::other("the answer is too large"))
        } else {
            Ok(chunk)
        }
    });
    let mut events = std::pin::pin!(SseByteStream::new(bytes));
    while let Some(event) = attempt.unless_silent(events.next()).await? {
        let event = event.map_err(|error| attempt.connection_error(&error))?;
        match (event.event.as_deref(), event.data.as_deref().map_or("", str::trim)) {
            (Some("error"), data) => return Err(reader::error_event(data)),
            (_, "[DONE]") => {
                reader.note_done();
                attempt.clock.timeout(WAIT_AFTER_DONE, events.next()).await;
                break;
            }
            (Some("ping"), _) | (_, "") => {}
            (_, data) => attempt.forward(reader.read(data)?),
        }
    }
    Ok(())
}

impl Attempt<'_> {
    async fn unless_silent<T>(&self, next: impl Future<Output = T>) -> Result<T, ModelError> {
        let silent = || ModelError::passing(format!("it sent nothing for {:?}", self.silence));
        self.clock.timeout(self.silence, next).await.ok_or_else(silent)
    }

    fn connection_error(&self, error: &(dyn std::error::Error + 'static)) -> ModelError {
        ModelError::connection(error, &self.model.provider.base_url)
    }

    async fn whole_body(&self, mut response: reqwest::Response, limit: usize) -> Result<Vec<u8>, ModelError> {
        let mut body = Vec::new();
        while let Some(chunk) =
            self.unless_silent(response.chunk()).await?.map_err(|error| self.connection_error(&error))?
        {
            body.extend_from_slice(&chunk);
            if body.len() > limit {
                return Err(ModelError::lasting("the answer is too large"));
            }
        }
        Ok(body)
    }

    fn forward(&mut self, text: &str) {
        if !text.is_empty() {
            self.has_streamed = true;
            self.listener.text(text);
        }
    }
}
