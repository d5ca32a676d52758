//! The `Idempotency-Key` header.

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::chat::check_name;
use super::{Answer, Problem};
use crate::auth::Caller;
use crate::store::Receipt;

/// The key counts only for this caller and `scope`. The fingerprint of the `request` ignores how its JSON was spelt.
pub(super) fn from_header(
    headers: &HeaderMap,
    caller: &Caller,
    scope: Value,
    request: impl FnOnce() -> Value,
) -> Answer<Option<Receipt>> {
    from_key(key_in(headers)?, caller, scope, request)
}

pub(super) fn key_in(headers: &HeaderMap) -> Answer<Option<&str>> {
    let key = headers.get("idempotency-key").map(|key| key.to_str());
    key.transpose().map_err(|_| Problem::invalid("Idempotency-Key must be ASCII."))
}

/// For a request that sends several messages, each of which needs a key of its own.
pub(super) fn key_of_part(headers: &HeaderMap, part: &str) -> Answer<Option<String>> {
    let Some(key) = key_in(headers)? else { return Ok(None) };
    check_name("Idempotency-Key", key)?;
    Ok(Some(hex::encode(Sha256::digest(json!([key, part]).to_string()))))
}

pub(super) fn from_key(
    key: Option<&str>,
    caller: &Caller,
    scope: Value,
    request: impl FnOnce() -> Value,
) -> Answer<Option<Receipt>> {
    let Some(key) = key else { return Ok(None) };
    check_name("Idempotency-Key", key)?;
    let hash = |mut parts: Value| {
        parts.sort_all_objects();
        hex::encode(Sha256::digest(parts.to_string()))
    };
    Ok(Some(Receipt {
        key: hash(json!([hex::encode(caller.key_hash), scope, key])),
        fingerprint: hash(request()),
    }))
}

pub(super) fn reused() -> Problem {
    Problem::new(
        StatusCode::UNPROCESSABLE_ENTITY,
        "idempotency_key_reused",
        "This Idempotency-Key was used with another request.",
    )
}
