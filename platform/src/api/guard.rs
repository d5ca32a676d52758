//! What every closed route's request passes: who is calling, whether they may, and the audit trail.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;

use super::clients::Protocol;
use super::{Answer, Problem, audit, cookie};
use crate::auth::{self, Caller, Keys, Rule, Scope};
use crate::runtime::{Agent, Runtime};

/// How long a stream may outlive its credential.
const RECHECK_TIME: Duration = Duration::from_secs(3);

pub(super) struct Door {
    pub(super) runtime: Arc<Runtime>,
    pub(super) keys: Keys,
}

pub(super) struct Guard {
    pub(super) runtime: Arc<Runtime>,
    pub(super) rule: Rule,
    pub(super) summary: &'static str,
}

pub(super) async fn authenticate(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    let protocol = Protocol::of(request.uri().path());
    let response = identify(&door, request, next).await.into_response();
    protocol.into_iter().fold(response, |response, protocol| protocol.reword(response))
}

async fn identify(door: &Door, mut request: Request, next: Next) -> Answer<Response> {
    let caller = match authorization(request.headers()).and_then(|value| door.caller(value)) {
        Some(caller) => caller,
        // Boxed, so that the requests that need no database do not carry its futures.
        None => Box::pin(door.look_up(request.method(), request.headers())).await?,
    };
    let removed = door.keys.until_removed(&caller);
    request.extensions_mut().insert(caller);
    let response = next.run(request).await;
    Ok(match removed {
        Some(removed) => ending_stream_with(response, || removed),
        None => response,
    })
}

fn ending_stream_with<End: Future<Output = ()> + Send + 'static>(
    response: Response,
    end: impl FnOnce() -> End,
) -> Response {
    if response.headers().get(CONTENT_TYPE).is_none_or(|value| value != "text/event-stream") {
        return response;
    }
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(end())))
}

fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}

impl Door {
    fn caller(&self, authorization: &str) -> Option<Caller> {
        let visitor = || self.runtime.visitor(auth::bearer(authorization)?).map(Caller::of_visitor);
        self.keys.caller(authorization).or_else(visitor)
    }

    async fn look_up(&self, method: &Method, headers: &HeaderMap) -> Answer<Caller> {
        let (runtime, key) = (&self.runtime, authorization(headers).and_then(auth::bearer));
        let caller = match (key, cookie::token(runtime, headers)) {
            (Some(key), _) => Caller::with_stored_key(&runtime.store, key).await?,
            (None, Some(token)) => {
                cookie::check_request(runtime, method, headers)?;
                Caller::with_session(&runtime.store, token).await?
            }
            (None, None) => None,
        };
        caller.ok_or_else(Problem::unauthorized)
    }
}

pub(super) async fn authorize(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let (rule, is_reading) = (guard.rule, request.method().is_safe());
    let caller = request.extensions().get::<Caller>().filter(|caller| caller.may(rule, is_reading));
    let caller = caller.ok_or_else(|| lacking(rule, "route"))?;
    let is_recorded = is_recorded(caller, rule, is_reading);
    if !is_recorded && !caller.is_revocable() {
        return Ok(next.run(request).await);
    }
    let (runtime, caller) = (guard.runtime.clone(), caller.clone());
    let mut response = match is_recorded {
        true => audit::record(runtime.clone(), caller.clone(), guard.summary, request, next).await?,
        false => next.run(request).await,
    };
    // A shared cache keeps away from what a key has fetched, but not from what a cookie has.
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(if caller.is_revocable() {
        ending_stream_with(response, || revoked(runtime, caller))
    } else {
        response
    })
}

/// Whether the audit trail gets an entry.
pub(super) fn is_recorded(caller: &Caller, rule: Rule, is_reading: bool) -> bool {
    let is_for_staff = matches!(rule, Rule::Needs(Scope::Staff | Scope::Admin));
    !is_reading && rule != Rule::ByField && (is_for_staff || caller.staff_name().is_some())
}

/// Also ends when that cannot be checked. The client then connects again.
async fn revoked(runtime: Arc<Runtime>, caller: Caller) {
    // A task of its own: a stream whose client has stopped reading is not polled, and would keep a connection to the database.
    let watch = tokio::spawn(async move {
        loop {
            runtime.clock.sleep(RECHECK_TIME).await;
            if caller.is_revoked(&runtime.store).await.unwrap_or(true) {
                break;
            }
        }
    });
    let _ = tokio_util::task::AbortOnDropHandle::new(watch).await;
}

/// Such an agent looks up everybody's data.
pub(super) fn check_agent(caller: &Caller, agent: &Agent) -> Answer<()> {
    if agent.definition.is_staff_only && !caller.has(Scope::Staff) {
        return Err(forbidden("This agent is for staff only, so a key needs the scope `staff`."));
    }
    Ok(())
}

pub(super) fn lacking(rule: Rule, what: &str) -> Problem {
    forbidden(&match rule {
        Rule::Needs(scope) | Rule::VisitorOr(scope) => {
            format!("This {what} needs the scope {}, which this credential lacks.", serde_json::json!(scope))
        }
        Rule::SignedIn => format!("This {what} is for a member of staff who is signed in."),
        Rule::Open | Rule::ByField => format!("This credential may not use this {what}."),
    })
}

fn forbidden(detail: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "forbidden", detail)
}
