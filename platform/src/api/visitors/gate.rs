//! What a visitor's request passes before any route sees it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::header::ORIGIN;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::middleware::Next;
use axum::response::Response;

use super::forbidden;
use crate::api::client_address::ClientAddress;
use crate::api::{Answer, Problem};
use crate::auth::Caller;
use crate::runtime::{Runtime, Visitor, Widget};
use crate::store::Event;

/// For each route that is open to visitors, with its `path`. Other callers pass untouched.
pub(in crate::api) async fn admit(
    State((runtime, path)): State<(Arc<Runtime>, &'static str)>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let Some(visitor) = request.extensions().get::<Caller>().and_then(Caller::visitor).cloned() else {
        return Ok(next.run(request).await);
    };
    let (mut parts, body) = request.into_parts();
    check_origin(&visitor.widget, &parts.headers)?;
    check_subject(&runtime, &visitor, path, &mut parts).await?;
    if path.ends_with("/person") && !visitor.widget.config.person {
        return Err(forbidden("This widget does not offer a person."));
    }
    // Neither of these two starts any work, and a visitor who is over a limit can still stop an answer.
    if parts.method == Method::POST && !path.ends_with("/view") && !path.ends_with("/cancel") {
        let client = ClientAddress::from_request_parts(&mut parts, &()).await?;
        if let Some(wait) = runtime.brake_message(&visitor, &client.to_string()).await? {
            return Err(rate_limited(wait));
        }
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
}

/// A browser leaves the header out only when a page reads from its own origin.
pub(super) fn check_origin(widget: &Widget, headers: &HeaderMap) -> Answer<()> {
    match headers.get(ORIGIN) {
        Some(origin) if !widget.lists(origin.as_bytes()) => Err(unlisted()),
        _ => Ok(()),
    }
}

pub(super) fn unlisted() -> Problem {
    forbidden("The request's `Origin` is not one of the widget's `origins`.")
}

pub(super) fn rate_limited(wait: Duration) -> Problem {
    Problem::rate_limited(wait, "Too many requests have come.")
}

/// What the path names must be the visitor's. If it is not, the answer is the same as if it did not exist.
async fn check_subject(runtime: &Runtime, visitor: &Visitor, path: &str, parts: &mut Parts) -> Answer<()> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await.ok();
    let id = parameters.iter().flatten().map(|(_, id)| id).next().filter(|id| !id.contains(char::is_control));
    let id = id.unwrap_or_default();
    let kind = path.split('/').nth(2);
    if kind == Some("agents") {
        let is_open = id == visitor.widget.config.agent;
        return is_open.then_some(()).ok_or_else(|| Problem::not_found("agent_not_found", "agent", id));
    }
    let mut connection = runtime.store.read().await?;
    let (thread_id, code, what) = match kind {
        Some("threads") => (Some(id.to_owned()), "thread_not_found", "thread"),
        Some("turns") => {
            (connection.turn(id).await?.map(|turn| turn.outcome.thread_id), "turn_not_found", "turn")
        }
        Some("files") => (connection.thread_of_file(id).await?, "file_not_found", "file"),
        _ => return Err(forbidden("This credential may not use this route.")),
    };
    match thread_id {
        Some(thread_id) if visitor.owns(&mut connection, &thread_id).await? => {}
        _ => return Err(Problem::not_found(code, what, id)),
    }
    if path.ends_with("/cancel")
        && connection.inputs_of_turn(id).await?.first().is_some_and(|input| input.name != Event::MESSAGE)
    {
        return Err(forbidden("A visitor may cancel only the turn of a message of their own."));
    }
    Ok(())
}
