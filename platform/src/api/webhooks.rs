//! What providers send to channels.

use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use serde::Deserialize;

use super::answers::{AnyMedia, OneOf};
use super::extract::{Id, read_start, too_large};
use super::{Answer, Problem, Shared};
use crate::clock::Timestamp;
use crate::runtime::channel::{Received, Webhook};
use crate::telemetry::Scope;

/// Reading a larger body takes long enough to hold up other requests.
const LARGEST_QUICK_BODY: usize = 200_000;

#[derive(Deserialize)]
pub(super) struct Route {
    kind: String,
    name: String,
    #[serde(default)]
    path: String,
}

pub(super) async fn receive(
    State(runtime): Shared,
    Id(Route { kind, name, path }): Id<Route>,
    request: Request,
) -> Answer<OneOf<AnyMedia>> {
    let id = format!("{kind}.{name}");
    let channel = runtime
        .channels
        .get(&id)
        .ok_or_else(|| Problem::not_here(&runtime, "channel_not_found", "channel", &id))?;
    let ((request, body), adapter) = (request.into_parts(), &channel.adapter);
    if !as_webhook(&request, &path, (&[], false), runtime.clock.now(), |webhook| adapter.admits(webhook)) {
        return Ok(refusal(&id, &request));
    }
    let limit = adapter.traits().largest_webhook;
    let (body, is_cut_off) = read_start(body, limit).await?;
    let read = || {
        as_webhook(&request, &path, (&body, is_cut_off), runtime.clock.now(), |webhook| {
            adapter.receive(webhook)
        })
    };
    let received = if body.len() > LARGEST_QUICK_BODY { tokio::task::block_in_place(read) } else { read() };
    let Some(Received { updates, answer: (media_type, text), status, nonce }) = received else {
        return if is_cut_off { Err(too_large(limit)) } else { Ok(refusal(&id, &request)) };
    };
    if let Some(nonce) = nonce
        && !runtime.spend_nonce(nonce).await?
    {
        return Ok(refusal(&id, &request));
    }
    // In a task, so that a provider which hangs up does not leave half of a batch.
    let stored = tokio::spawn(Scope::current().around(async move { runtime.receive(updates).await })).await;
    stored.map_err(|_| Problem::draining())???;
    match StatusCode::from_u16(status) {
        Ok(status) if !status.is_success() => {
            Err(Problem::new(status, "too_large", "It is past a limit on size, parts or nesting."))
        }
        _ => Ok(OneOf::new(([(CONTENT_TYPE, media_type), (X_CONTENT_TYPE_OPTIONS, "nosniff")], text))),
    }
}

fn as_webhook<T>(
    request: &Parts,
    path: &str,
    (body, is_cut_off): (&[u8], bool),
    now: Timestamp,
    read: impl FnOnce(&Webhook<'_>) -> T,
) -> T {
    read(&Webhook {
        is_get: request.method != Method::POST,
        query: request.uri.query().unwrap_or_default(),
        header: &|name| request.headers.get(name)?.to_str().ok(),
        path,
        body,
        is_cut_off,
        now,
    })
}

fn refusal(channel: &str, request: &Parts) -> OneOf<AnyMedia> {
    tracing::debug!(
        channel,
        "a webhook was refused: if it is the provider's, check the secret and `public_url`"
    );
    let status =
        if request.method == Method::POST { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN };
    let problem =
        Problem::new(status, "invalid_signature", "The signature or the secret is wrong or missing.");
    // Some providers send a password only when they are asked for it.
    OneOf::new(([(WWW_AUTHENTICATE, "Basic realm=\"webhooks\"")], problem))
}
