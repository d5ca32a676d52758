use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{HttpCall, StepHost};
use crate::operation::{Operation, awaitable};
use crate::{Result, json};

/// A request about to be sent, from [`Step::http`](crate::Step::http). Await it for the response.
///
/// It carries an `Idempotency-Key` that is the same on every try of its step. Redirects are not followed. A
/// status outside 2xx is an error: one to retry for 408, 425, 429 and 5xx, and a permanent one otherwise.
#[must_use = "the request is not sent until this is awaited"]
pub struct HttpRequest(Operation<'static, Result<HttpCall>, Result<HttpResponse>>);

impl HttpRequest {
    pub(crate) fn new(host: Arc<dyn StepHost>, method: &str, url: String) -> Self {
        let call = HttpCall {
            method: method.to_owned(),
            url,
            headers: Vec::new(),
            body: None,
            takes_any_status: false,
        };
        Self(Operation::new(Ok(call), async move |call| {
            let (status, body) = host.http(call?).await?;
            Ok(HttpResponse { status, body })
        }))
    }

    /// Sets a header.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|call| call.headers.push((name.into(), value.into())))
    }

    /// Sends these bytes as the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        self.with(|call| call.body = Some(body.into()))
    }

    /// Sends `value` as a JSON body.
    pub fn json<T: Serialize + ?Sized>(self, value: &T) -> Self {
        match json::encode(value) {
            Ok(body) => self.header("content-type", "application/json").body(body),
            Err(error) => Self(self.0.with(|call| *call = Err(error))),
        }
    }

    /// Gives the response whatever its status.
    pub fn any_status(self) -> Self {
        self.with(|call| call.takes_any_status = true)
    }

    fn with(self, change: impl FnOnce(&mut HttpCall)) -> Self {
        Self(self.0.with(|call| drop(call.as_mut().map(change))))
    }
}

awaitable!(impl for HttpRequest => Result<HttpResponse>);

/// The answer to an [`HttpRequest`]. Its body is at most `limits.value_bytes`.
#[derive(Clone, Debug)]
pub struct HttpResponse {
    status: u16,
    body: Vec<u8>,
}

impl HttpResponse {
    /// The status, such as 200.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The body as it came.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// The body as UTF-8 text, with a replacement character for anything else.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON. One that does not fit `T` is a permanent error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        json::decode(&self.text(), "the response")
    }
}
