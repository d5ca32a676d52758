//! The two routes that a page calls before it has a token.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, ORIGIN};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::gate::{check_origin, rate_limited, unlisted};
use crate::api::chat::check_name;
use crate::api::client_address::ClientAddress;
use crate::api::extract::{Document, Id};
use crate::api::users::check_profile;
use crate::api::{Answer, Problem, Shared};
use crate::clock::Timestamp;
use crate::config::Limits;
use crate::runtime::{Runtime, Widget};

const LARGEST_REQUEST: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::api) struct TokenRequest {
    /// An anonymous visitor's, to be renewed.
    token: Option<String>,
    /// The site's JWT.
    signed: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::api) struct Token {
    token: String,
    expires_at: Timestamp,
    /// The visitor's latest, if they have one.
    thread_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Widget")]
pub(in crate::api) struct WidgetView {
    id: String,
    agent: String,
    title: Option<String>,
    greeting: Option<String>,
    disclosure: Value,
    language: Option<String>,
    words: Value,
    anonymous: bool,
    person: bool,
    message_bytes: usize,
    file_bytes: usize,
}

type Uncached<T> = ([(HeaderName, &'static str); 1], Json<T>);

fn find<'a>(runtime: &'a Runtime, name: &str, headers: &HeaderMap) -> Answer<&'a Arc<Widget>> {
    let widget =
        runtime.widgets.get(name).ok_or_else(|| Problem::not_found("widget_not_found", "widget", name))?;
    check_origin(widget, headers).map(|()| widget)
}

pub(super) fn largest(Widget { config, .. }: &Widget, limits: &Limits) -> (usize, usize) {
    let file_bytes = if config.files { config.file_bytes.0.min(limits.file_bytes) } else { 0 };
    (config.message_bytes.0.min(limits.message_bytes), file_bytes)
}

pub(in crate::api) async fn describe(
    State(runtime): Shared,
    Id(name): Id,
    headers: HeaderMap,
) -> Answer<Uncached<WidgetView>> {
    let widget = find(&runtime, &name, &headers)?;
    let (config, (message_bytes, file_bytes)) = (&widget.config, largest(widget, &runtime.limits));
    let description = WidgetView {
        id: name,
        agent: config.agent.clone(),
        title: config.title.clone(),
        greeting: config.greeting.clone(),
        disclosure: json!(config.disclosure),
        language: config.language.clone(),
        words: json!(config.words),
        anonymous: config.anonymous,
        person: config.person,
        message_bytes,
        file_bytes,
    };
    Ok(([(CACHE_CONTROL, "no-cache")], Json(description)))
}

pub(in crate::api) async fn issue_token(
    State(runtime): Shared,
    Id(name): Id,
    client: ClientAddress,
    headers: HeaderMap,
    Document(request): Document<TokenRequest, LARGEST_REQUEST>,
) -> Answer<Uncached<Token>> {
    let widget = find(&runtime, &name, &headers)?;
    headers.get(ORIGIN).ok_or_else(unlisted)?;
    let refused = |detail: String| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail);
    let (token, visitor) = if let Some(jwt) = request.signed {
        let user = (widget.signed_in(&jwt, runtime.clock.now()))
            .map_err(|cause| refused(format!("The site's token is refused: {cause}.")))?;
        check_name("`sub`", &user.user)?;
        check_profile(&user.profile)?;
        runtime.signed_in_token(widget, user)?
    } else if widget.config.anonymous {
        // One that has lapsed is no fault: its holder starts afresh.
        let earlier = (request.token.and_then(|token| runtime.visitor(&token)))
            .filter(|earlier| earlier.is_anonymous() && earlier.widget.name == name);
        if earlier.is_none()
            && let Some(wait) = runtime.brake_token(widget, &client.to_string()).await?
        {
            return Err(rate_limited(wait));
        }
        runtime.anonymous_token(widget, earlier)?
    } else {
        return Err(refused("This widget is only for people who are signed in: send `signed`.".into()));
    };
    let thread_id = visitor.latest_thread(&mut runtime.store.read().await?).await?.map(|thread| thread.id);
    Ok(([(CACHE_CONTROL, "no-store")], Json(Token { token, expires_at: visitor.expires_at, thread_id })))
}
