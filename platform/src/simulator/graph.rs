//! The routes of Meta's Graph API that a number uses.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use deskbell_sdk::File;
use serde_json::{Value, json};

use super::rules::{self, Refusal};
use super::whatsapp::Meta;
use super::{Mishap, PhoneMessage};
use crate::store::new_id;

const WINDOW: Duration = Duration::from_hours(24);
/// One message to a person every six seconds, and 45 at once. A second is allowed for the way here.
const PACE_MILLIS: i64 = 6000;
const BURST_MILLIS: i64 = 45 * PACE_MILLIS + 1000;
const LARGEST_IMAGE: usize = 5_000_000;

type Shared = State<Arc<Meta>>;

pub(super) fn router(meta: Arc<Meta>) -> Router {
    Router::new()
        .route("/v26.0/{id}", get(object))
        .route("/v26.0/{id}/messages", post(message))
        .route("/v26.0/{id}/message_templates", get(templates))
        .route("/media/{id}", get(media))
        .layer(from_fn_with_state(meta.clone(), authenticate))
        .with_state(meta)
}

fn error((code, details): &Refusal) -> Value {
    json!({ "message": format!("(#{code}) refused"), "type": "OAuthException", "code": code, "error_data": { "details": details } })
}

fn refuse(refusal: &Refusal) -> Response {
    let status = if refusal.0 == 190 { StatusCode::UNAUTHORIZED } else { StatusCode::BAD_REQUEST };
    (status, Json(json!({ "error": error(refusal) }))).into_response()
}

async fn authenticate(
    State(meta): Shared,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
    next: Next,
) -> Response {
    let token = meta.config.access_token.expose();
    if request.headers().get("authorization").is_none_or(|value| *value != format!("Bearer {token}")) {
        return refuse(&(190, "the access token is not valid".into()));
    }
    if query
        .get("appsecret_proof")
        .is_some_and(|proof| meta.sign(token.as_bytes()).ok().as_ref() != Some(proof))
    {
        return refuse(&(100, "appsecret_proof is not valid".into()));
    }
    next.run(request).await
}

fn no_such_object() -> Response {
    refuse(&(100, "there is no object with this id".into()))
}

async fn object(State(meta): Shared, Path(id): Path<String>) -> Response {
    if id == meta.config.phone_number_id {
        return Json(
            json!({ "id": id, "display_phone_number": "+1 202-555-0100", "verified_name": "Simulated" }),
        )
        .into_response();
    }
    let Some(file) = meta.state().media.get(&id).cloned() else { return no_such_object() };
    let (url, size) = (format!("{}/media/{id}", meta.url), file.bytes().len().to_string());
    Json(json!({ "id": id, "url": url, "mime_type": file.media_type(), "file_size": size })).into_response()
}

async fn media(State(meta): Shared, Path(id): Path<String>, headers: HeaderMap) -> Response {
    match meta.state().media.get(&id).filter(|_| headers.contains_key("user-agent")) {
        Some(file) => file.bytes().to_vec().into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn templates(
    State(meta): Shared,
    Path(id): Path<String>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    if Some(id) != meta.config.business_account_id {
        return no_such_object();
    }
    let like = rules::templates(&meta.config)
        .filter(|(name, _)| query.get("name").is_none_or(|part| name.contains(part)));
    let template = |(name, variables): (&String, &[String])| {
        let text: String = variables.iter().map(|variable| format!(" {{{{{variable}}}}}")).collect();
        let body = json!({ "type": "BODY", "text": format!("Hello{text}.") });
        json!({ "name": name, "language": rules::language(&meta.config), "status": "APPROVED", "components": [body] })
    };
    Json(json!({ "data": like.map(template).collect::<Vec<_>>() })).into_response()
}

async fn message(State(meta): Shared, Path(id): Path<String>, Json(body): Json<Value>) -> Response {
    if id != meta.config.phone_number_id || body["messaging_product"] != "whatsapp" {
        return no_such_object();
    }
    let is_receipt = body["status"] == "read" && body["message_id"].is_string();
    let admitted = if is_receipt { Ok(None) } else { admit(&meta, &body).await.map(Some) };
    meta.state().requests.push((body.clone(), admitted.as_ref().err().map(|(code, _)| *code)));
    let response = match admitted {
        Ok(Some((recipient, shown, mishap))) => carry(&meta, &recipient, shown, mishap).await,
        Ok(None) => Json(json!({ "success": true })).into_response(),
        Err(refusal) => refuse(&refusal),
    };
    meta.changed.send_replace(());
    response
}

async fn admit(meta: &Meta, body: &Value) -> Result<(String, PhoneMessage, Option<Mishap>), Refusal> {
    let is_number = |to: &&str| to.trim_start_matches('+').bytes().all(|byte| byte.is_ascii_digit());
    let recipient = match body["to"].as_str() {
        Some(to) => Some(to).filter(is_number),
        None => body["recipient"].as_str().filter(|id| !is_number(id)),
    };
    let recipient = recipient.ok_or((131_009, "`to` takes a number, and `recipient` an id".to_owned()))?;
    let mut shown =
        PhoneMessage { id: new_id("wamid"), request: body.clone(), ..rules::check(body, &meta.config)? };
    if let Some(kind @ ("image" | "document")) = body["type"].as_str() {
        let file = fetch(meta, &body[kind])
            .await
            .ok()
            .filter(|file| kind != "image" || file.bytes().len() <= LARGEST_IMAGE);
        shown.file = Some(file.ok_or((131_053, "the media cannot be fetched, or is too large".to_owned()))?);
    }
    let (mut state, now) = (meta.state(), meta.clock.now());
    let phone = state.phone(recipient);
    let (mishap, paced_until) = (phone.mishaps.pop_front(), phone.paced_until.max(now.0) + PACE_MILLIS);
    match mishap {
        Some(Mishap::Refused(code)) => return Err((code, "as the test asked".into())),
        None if shown.template.is_none() && phone.wrote_at.is_none_or(|at| at.after(WINDOW) < now) => {
            return Err((131_047, "over 24 hours have passed since the person last wrote".into()));
        }
        _ if paced_until > now.0 + BURST_MILLIS => {
            return Err((131_056, "too many messages to this person".into()));
        }
        _ => phone.paced_until = paced_until,
    }
    Ok((recipient.to_owned(), shown, mishap))
}

async fn fetch(meta: &Meta, media: &Value) -> deskbell_sdk::Result<File> {
    let link = media["link"].as_str().ok_or("no link")?;
    let response = meta.http.for_url(link)?.get(link).send().await?.error_for_status()?;
    let media_type = response.headers().get("content-type").ok_or("no type")?.to_str()?.to_owned();
    Ok(File::new(media["filename"].as_str().unwrap_or_default(), media_type, response.bytes().await?))
}

/// The status comes before the answer, as it may from Meta, so that a test need not wait for it.
async fn carry(meta: &Arc<Meta>, recipient: &str, shown: PhoneMessage, mishap: Option<Mishap>) -> Response {
    let (id, digits) = (shown.id.clone(), recipient.trim_start_matches('+'));
    let mut status = json!({ "id": id, "status": "delivered", "timestamp": (meta.clock.now().0 / 1000).to_string(), "recipient_id": digits });
    status["biz_opaque_callback_data"] = shown.request["biz_opaque_callback_data"].clone();
    let (arrives, has_status) = match mishap {
        Some(Mishap::Failed(code)) => {
            (status["status"], status["errors"]) =
                (json!("failed"), json!([error(&(code, "as the test asked".into()))]));
            (false, true)
        }
        Some(Mishap::NoStatus | Mishap::AnswerWaits) => (true, false),
        Some(Mishap::Unanswered { arrives, has_status }) => (arrives, arrives && has_status),
        Some(Mishap::Hangs) => {
            meta.changed.send_replace(());
            std::future::pending().await
        }
        _ => (true, true),
    };
    if arrives {
        meta.state().phone(recipient).messages.push(shown);
        meta.changed.send_replace(());
    }
    if has_status {
        let (tried, first_try) = tokio::sync::oneshot::channel();
        tokio::spawn(keep_delivering(
            Arc::downgrade(meta),
            meta.envelope(json!({ "statuses": [status] })),
            tried,
        ));
        let _ = first_try.await;
    }
    if matches!(mishap, Some(Mishap::AnswerWaits)) {
        meta.may_answer.notified().await;
    }
    if matches!(mishap, Some(Mishap::Unanswered { .. })) {
        return Body::from_stream(futures_util::stream::iter([Err::<&str, _>("the connection breaks")]))
            .into_response();
    }
    let contact = if digits.contains('.') {
        json!({ "input": recipient, "user_id": digits })
    } else {
        json!({ "input": recipient, "wa_id": digits })
    };
    Json(json!({ "messaging_product": "whatsapp", "contacts": [contact], "messages": [{ "id": id }] }))
        .into_response()
}

/// Until it is answered with 200, or the simulator has gone.
async fn keep_delivering(
    meta: std::sync::Weak<Meta>,
    webhook: String,
    tried: tokio::sync::oneshot::Sender<()>,
) {
    let mut tried = Some(tried);
    while let Some(meta) = meta.upgrade()
        && !matches!(meta.deliver(webhook.as_bytes()).await, Ok(200))
    {
        drop((meta, tried.take()));
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
