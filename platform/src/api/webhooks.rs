//! What providers send to channels.

use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};

use super::extract::{Id, read_bytes};
use super::{Answer, Problem, Shared};
use crate::runtime::channel::{Received, Webhook};

pub(super) async fn receive(
    State(runtime): Shared,
    Id((kind, name)): Id<(String, String)>,
    request: Request,
) -> Answer<Response> {
    let id = format!("{kind}.{name}");
    let channel =
        runtime.channels.get(&id).ok_or_else(|| Problem::not_found("channel_not_found", "channel", &id))?;
    let (request, body) = request.into_parts();
    let (body, is_get) =
        (read_bytes(body, channel.adapter.traits().largest_webhook).await?, request.method != Method::POST);
    let received = channel.adapter.receive(&Webhook {
        query: request.uri.query().unwrap_or_default(),
        header: &|name| request.headers.get(name)?.to_str().ok(),
        body: &body,
        now: runtime.clock.now(),
        is_get,
    });
    let Some(Received { updates, answer: (media_type, text) }) = received else {
        tracing::debug!(
            channel = id,
            "a webhook was refused: if it is the provider's, check the secret and `public_url`"
        );
        let status = if is_get { StatusCode::FORBIDDEN } else { StatusCode::UNAUTHORIZED };
        return Err(Problem::new(
            status,
            "invalid_signature",
            "The signature or the token is wrong or missing.",
        ));
    };
    // In a task, so that a provider which hangs up does not leave half of a batch.
    let stored = tokio::spawn(async move { runtime.receive(updates).await }).await;
    stored.map_err(|_| Problem::draining())??;
    Ok(([(CONTENT_TYPE, media_type), (X_CONTENT_TYPE_OPTIONS, "nosniff")], text).into_response())
}
