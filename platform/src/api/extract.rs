//! Reading a request within limits, and refusing it with a problem document.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::{Answer, Problem};
use crate::runtime::Runtime;

const DEEPEST_NESTING: usize = 32;
const BODY_TIME: Duration = Duration::from_secs(60);
/// JSON may spell one byte of text with six.
const BYTES_PER_ESCAPED_BYTE: usize = 6;
const ROOM_FOR_OTHER_FIELDS: usize = 128_000;
/// A client that is cut off while it still writes sees a broken connection instead of the refusal.
const MOST_BYTES_DISCARDED: usize = 64_000_000;

/// The parameter of a route's path or, as a tuple, several.
pub(super) struct Id<T = String>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let raw = axum::extract::RawPathParams::from_request_parts(parts, state).await;
        let is_text = raw.is_ok_and(|raw| raw.iter().all(|(_, value)| !value.contains(char::is_control)));
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(id) if is_text => Ok(Self(id.0)),
            _ => Err(Problem::invalid("The id in the path must be UTF-8 with no control characters.")),
        }
    }
}

/// A body that is one JSON object, whatever its `Content-Type` says.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Arc<Runtime>> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, runtime: &Arc<Runtime>) -> Answer<Self> {
        parse_object(&read_json_text(request, usual_limit(runtime)).await?).map(Self)
    }
}

/// As [`Body`], but it may be larger if it has `files`.
pub(super) struct BodyWithFiles<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Arc<Runtime>> for BodyWithFiles<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, runtime: &Arc<Runtime>) -> Answer<Self> {
        #[derive(serde::Deserialize)]
        struct Files {
            files: Vec<IgnoredAny>,
        }
        let has_files = |bytes| serde_json::from_slice(bytes).is_ok_and(|Files { files }| !files.is_empty());
        let limit = usual_limit(runtime);
        let bytes = read_json_text(request, limit + runtime.limits.file_bytes.div_ceil(3) * 4).await?;
        if bytes.len() > limit && !has_files(&bytes) {
            return Err(too_large(limit));
        }
        parse_object(&bytes).map(Self)
    }
}

/// As [`Body`], of up to `LIMIT` bytes and of any depth, for a document that the server itself has written.
pub(super) struct Document<T, const LIMIT: usize>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Document<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        parse_deep(&read_json_text(request, LIMIT).await?).map(Self)
    }
}

/// A body that is any JSON value. An empty one is `null`.
pub(super) struct AnyJson(pub(super) Box<RawValue>);

impl FromRequest<Arc<Runtime>> for AnyJson {
    type Rejection = Problem;

    async fn from_request(request: Request, runtime: &Arc<Runtime>) -> Answer<Self> {
        let bytes = read_json_text(request, usual_limit(runtime)).await?;
        if bytes.trim_ascii().is_empty() { Ok(Self(Box::default())) } else { parse(&bytes).map(Self) }
    }
}

fn usual_limit(Runtime { limits, .. }: &Runtime) -> usize {
    (limits.message_bytes * BYTES_PER_ESCAPED_BYTE).max(limits.value_bytes) + ROOM_FOR_OTHER_FIELDS
}

async fn read_json_text(request: Request, limit: usize) -> Answer<Vec<u8>> {
    let (bytes, false) = read_start(request.into_body(), limit).await? else { return Err(too_large(limit)) };
    Ok(bytes.strip_prefix("\u{FEFF}".as_bytes()).map(<[u8]>::to_vec).unwrap_or(bytes))
}

fn malformed(detail: String) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "invalid_json", detail)
}

/// Gives up to `limit` bytes, and whether there were more.
pub(super) async fn read_start(body: axum::body::Body, limit: usize) -> Answer<(Vec<u8>, bool)> {
    let too_slow = |_| {
        Problem::new(StatusCode::REQUEST_TIMEOUT, "body_too_slow", "The body took over a minute to arrive.")
    };
    tokio::time::timeout(BODY_TIME, read_body(body, limit)).await.map_err(too_slow)?
}

async fn read_body(body: axum::body::Body, limit: usize) -> Answer<(Vec<u8>, bool)> {
    let (mut chunks, mut body, mut size) = (body.into_data_stream(), Vec::new(), 0);
    while size <= limit + MOST_BYTES_DISCARDED
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|_| Problem::invalid("The body broke off."))?;
        size += chunk.len();
        body.extend_from_slice(&chunk[..chunk.len().min(limit - body.len())]);
    }
    Ok((body, size > limit))
}

pub(super) fn too_large(limit: usize) -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", format!("The body is over {limit} bytes."))
}

fn parse_object<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(malformed("The body must be a JSON object, in UTF-8.".into()));
    }
    parse(body)
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    if nesting(body) > DEEPEST_NESTING {
        return Err(malformed(format!("The body is nested more than {DEEPEST_NESTING} levels deep.")));
    }
    parse_deep(body)
}

fn parse_deep<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    let not_json = |error: &serde_json::Error| malformed(format!("The body is not valid JSON: {error}."));
    let mut deserializer = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        match error.inner().is_data() {
            true => Problem::invalid(format!("The body does not fit this route: {error}.")),
            false => not_json(error.inner()),
        }
    })?;
    deserializer.end().map_err(|error| not_json(&error))?;
    Ok(value)
}

/// serde_json's own limit is passed over by values that are kept as raw text.
fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => drop(bytes.next()),
            (false, b'{' | b'[') => depth += 1,
            (false, b'}' | b']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
