//! Steps' and tools' requests to outside services. Errors name only the host, since the rest of a URL may be secret.

use deskbell_sdk::internal::{HttpCall, error};
use deskbell_sdk::{ErrorKind, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use sha2::{Digest, Sha256};

use super::lasting;
use crate::outbound::{HttpClients, root_cause};
use crate::telemetry::Redactor;

const LONGEST_QUOTE: usize = 300;

pub(crate) struct Requests {
    pub(super) clients: HttpClients,
    pub(super) redactor: Redactor,
    pub(super) largest_answer: usize,
}

/// A hash, since the name of a step or a call need not be fit for a header.
pub(super) fn header_key(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}

impl Requests {
    pub(crate) fn new(redactor: Redactor, largest_answer: usize) -> Self {
        Self { clients: HttpClients::default(), redactor, largest_answer }
    }

    /// The start of a service's complaint, which often repeats the address that it was asked at.
    pub(super) fn quote(&self, complaint: &str, url: &Url) -> String {
        let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
        let values = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let address = [url.as_str(), url.path()].into_iter().chain(url.query()).chain(url.password());
        self.redactor.with(address.chain(values)).redact(complaint).chars().take(LONGEST_QUOTE).collect()
    }

    /// The caller's time-out bounds it.
    pub(crate) async fn send(&self, call: HttpCall, key: &str) -> Result<(u16, Vec<u8>)> {
        let invalid = |cause: String| lasting(ErrorKind::Invalid, cause);
        let url = Url::parse(&call.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            invalid("a request's address must be a URL that starts with http:// or https://".into())
        })?;
        let method = Method::try_from(call.method.to_ascii_uppercase().as_str());
        let method = method.map_err(|_| invalid(format!("{:?} is not an HTTP method", call.method)))?;
        let mut headers = HeaderMap::new();
        for (name, value) in [("idempotency-key".to_owned(), header_key(key))].into_iter().chain(call.headers)
        {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header.ok_or_else(|| {
                invalid(format!("the header {name:?} has a character that headers cannot carry"))
            })?;
            headers
                .try_insert(name, value)
                .map_err(|_| invalid("the request has too many headers".into()))?;
        }

        let request = format!("{method} to {}", url.host_str().unwrap_or_default());
        let broken = |cause: reqwest::Error| {
            error(ErrorKind::Other, format!("the {request} failed: {}", root_cause(&cause.without_url())))
        };
        let builder =
            self.clients.for_url(url.as_str()).map_err(broken)?.request(method, url.clone()).headers(headers);
        let mut response = call
            .body
            .into_iter()
            .fold(builder, |builder, body| builder.body(body))
            .send()
            .await
            .map_err(broken)?;
        let (status, mut body, limit) = (response.status(), Vec::new(), self.largest_answer);
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > limit {
                return Err(lasting(
                    ErrorKind::Limit,
                    format!("the answer to the {request} is over {limit} bytes"),
                ));
            }
        }
        if status.is_success() || call.takes_any_status {
            return Ok((status.as_u16(), body));
        }
        let quote = self.quote(&String::from_utf8_lossy(&body), &url);
        let refused = error(ErrorKind::Other, format!("the {request} was answered {status}: {quote}"));
        Err(if matches!(status.as_u16(), 408 | 425 | 429 | 500..) { refused } else { refused.permanent() })
    }
}
