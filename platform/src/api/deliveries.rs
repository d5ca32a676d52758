//! The admins' routes for outgoing webhooks. None shows a secret, or more of an address than its host.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Id;
use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared};
use crate::clock::Timestamp;
use crate::runtime::{Runtime, Webhook};
use crate::store::{OutboxRow, SendStatus};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Webhook")]
pub(super) struct WebhookView {
    id: String,
    origin: String,
    events: Vec<String>,
    is_disabled: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "WebhookDelivery")]
pub(super) struct Delivery {
    /// Its `webhook-id`.
    id: String,
    event: Option<String>,
    thread_id: Option<String>,
    status: SendStatus,
    tries: i64,
    error: Option<String>,
    next_try_at: Option<Timestamp>,
    queued_at: Timestamp,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    status: Option<SendStatus>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Resent {
    resent: usize,
}

pub(super) async fn webhooks(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<WebhookView>>> {
    let (after, mut connection, mut views) = (paging.by_id()?.after, runtime.store.read().await?, Vec::new());
    for webhook in &runtime.webhooks {
        if webhook.name.as_str() > after {
            let is_disabled = connection.relay_state(&webhook.id).await?.is_disabled;
            views.push(WebhookView {
                id: webhook.name.clone(),
                origin: webhook.table.url.0.origin().ascii_serialization(),
                events: webhook.table.events.0.clone(),
                is_disabled,
            });
        }
    }
    Ok(paging.list(views, |view| view.id.clone()))
}

pub(super) async fn list(
    State(runtime): Shared,
    Id(name): Id,
    ListQuery(paging, Filter { status }): ListQuery<Filter>,
) -> Answer<Json<List<Delivery>>> {
    let (webhook, page) = (find(&runtime, &name)?, paging.by_id()?);
    let sends = runtime.store.read().await?.relayed_sends(&webhook.id, status, page).await?;
    let view = |(send, tries): (OutboxRow, i64)| Delivery {
        id: send.id,
        event: send.terms.relayed,
        thread_id: Some(send.thread_id).filter(|id| !id.is_empty()),
        status: send.status,
        tries,
        error: send.error.map(|error| error.message),
        next_try_at: send.due_at,
        queued_at: send.created_at,
    };
    Ok(paging.list(sends.into_iter().map(view).collect(), |delivery: &Delivery| delivery.id.clone()))
}

pub(super) async fn resend_one(
    State(runtime): Shared,
    Id((name, id)): Id<(String, String)>,
) -> Answer<Json<Resent>> {
    let resent = runtime.resend_one(find(&runtime, &name)?, &id).await?;
    Ok(Json(Resent {
        resent: resent.ok_or_else(|| Problem::not_found("delivery_not_found", "delivery", &id))?,
    }))
}

pub(super) async fn resend_failed(State(runtime): Shared, Id(name): Id) -> Answer<Json<Resent>> {
    Ok(Json(Resent { resent: runtime.resend_failed(find(&runtime, &name)?).await? }))
}

fn find<'a>(runtime: &'a Runtime, name: &str) -> Answer<&'a Webhook> {
    let found = runtime.webhooks.iter().find(|webhook| webhook.name == name);
    Ok(found.ok_or_else(|| Problem::not_found("webhook_not_found", "webhook", name))?)
}
