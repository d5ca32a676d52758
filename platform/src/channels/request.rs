//! Requests to providers, and what their failures mean for a send.

use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;

use crate::outbound::root_cause;
use crate::store::{Fault, SendError};

const LARGEST_ANSWER: usize = 1_000_000;
/// Some providers refuse a request that has none.
const USER_AGENT: &str = concat!("deskbell/", env!("CARGO_PKG_VERSION"));

pub(super) async fn send(request: reqwest::Result<RequestBuilder>) -> Result<Response, SendError> {
    let response = async { request?.header("user-agent", USER_AGENT).send().await };
    response.await.map_err(|error| {
        // Without a connection, nothing can have arrived.
        let fault = if error.is_connect() || error.is_builder() { Fault::Temporary } else { Fault::Unknown };
        SendError::new(fault, format!("the provider cannot be reached: {}", root_cause(&error)))
    })
}

/// Gives a good answer's JSON. `explain` reads the provider's own error from a bad one.
pub(super) async fn json(
    request: reqwest::Result<RequestBuilder>,
    explain: fn(&Value) -> Option<SendError>,
) -> Result<Value, SendError> {
    let response = send(request).await?;
    let status = response.status();
    let body = read(response, LARGEST_ANSWER)
        .await
        .ok()
        .and_then(|body| serde_json::from_slice::<Value>(&body).ok());
    match body {
        Some(body) if status.is_success() => Ok(body),
        None if status.is_success() => {
            Err(SendError::new(Fault::Unknown, "the provider's answer cannot be read"))
        }
        body => {
            let by_status = by_status(status);
            Err(match body.as_ref().and_then(explain) {
                // A code that we do not know says less than the status.
                Some(error) if error.kind == Fault::Undeliverable && status.as_u16() >= 429 => {
                    SendError { kind: by_status.kind, ..error }
                }
                error => error.unwrap_or(by_status),
            })
        }
    }
}

/// Gives a good answer's body.
pub(super) async fn download(response: Response, limit: usize) -> Result<Vec<u8>, SendError> {
    if !response.status().is_success() {
        return Err(by_status(response.status()));
    }
    read(response, limit).await
}

pub(super) fn too_large(limit: usize) -> SendError {
    SendError::new(Fault::Undeliverable, format!("it is over the limit of {limit} bytes"))
}

async fn read(mut response: Response, limit: usize) -> Result<Vec<u8>, SendError> {
    let broke_off = |error: reqwest::Error| {
        SendError::new(Fault::Unknown, format!("the answer broke off: {}", root_cause(&error)))
    };
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
        if body.len() + chunk.len() > limit {
            return Err(too_large(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn by_status(status: StatusCode) -> SendError {
    let fault = match status.as_u16() {
        401 | 403 => Fault::Setup,
        504 => Fault::Unknown,
        408 | 429 | 500.. => Fault::Temporary,
        _ => Fault::Undeliverable,
    };
    SendError::new(fault, format!("the provider answered {status}"))
}
