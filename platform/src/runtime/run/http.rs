//! A step's requests to outside services. Errors name only the host, since the rest of a URL may be secret.

use deskbell_sdk::internal::{HttpCall, error};
use deskbell_sdk::{ErrorKind, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use sha2::{Digest, Sha256};

use crate::outbound::root_cause;
use crate::runtime::{Runtime, lasting};

const LONGEST_QUOTE: usize = 300;

/// The step's time-out bounds it.
pub(super) async fn send(runtime: &Runtime, call: HttpCall, key: String) -> Result<(u16, Vec<u8>)> {
    let invalid = |cause: String| lasting(ErrorKind::Invalid, cause);
    let url = Url::parse(&call.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| {
        invalid("a request's address must be a URL that starts with http:// or https://".into())
    })?;
    let method = Method::try_from(call.method.to_ascii_uppercase().as_str());
    let method = method.map_err(|_| invalid(format!("{:?} is not an HTTP method", call.method)))?;
    let mut headers = HeaderMap::new();
    // A hash, since a step's name need not be fit for a header.
    for (name, value) in
        [("idempotency-key".to_owned(), hex::encode(Sha256::digest(key)))].into_iter().chain(call.headers)
    {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or_else(|| {
            invalid(format!("the header {name:?} has a character that headers cannot carry"))
        })?;
        headers.try_insert(name, value).map_err(|_| invalid("the request has too many headers".into()))?;
    }

    let request = format!("{method} to {}", url.host_str().unwrap_or_default());
    let broken = |cause: reqwest::Error| {
        error(ErrorKind::Other, format!("the {request} failed: {}", root_cause(&cause.without_url())))
    };
    let builder = runtime.http.for_url(url.as_str()).map_err(broken)?.request(method, url).headers(headers);
    let mut response = call
        .body
        .into_iter()
        .fold(builder, |builder, body| builder.body(body))
        .send()
        .await
        .map_err(broken)?;
    let (status, mut body, limit) = (response.status(), Vec::new(), runtime.limits.value_bytes);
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
    let quote: String =
        runtime.redactor.redact(&String::from_utf8_lossy(&body)).chars().take(LONGEST_QUOTE).collect();
    let refused = error(ErrorKind::Other, format!("the {request} was answered {status}: {quote}"));
    Err(if matches!(status.as_u16(), 408 | 425 | 429 | 500..) { refused } else { refused.permanent() })
}
