//! The metrics, and each request's id and span.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, Method};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::MethodRouter;

use super::answers::{OneOf, Text};
use super::{FOR_MONITORS, Shared};
use crate::runtime::Runtime;
use crate::store::new_id;
use crate::telemetry::{Id, Scope, SpanKind};

const REQUEST_ID: &str = "x-request-id";
const LONGEST_REQUEST_ID: usize = 128;
const DATABASE_TIME: Duration = Duration::from_secs(5);
const METHODS: [Method; 6] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE, Method::OPTIONS];

/// It answers without the database too, which is when it is needed most.
pub(super) async fn metrics(State(runtime): Shared) -> OneOf<Text> {
    let backlog = tokio::time::timeout(DATABASE_TIME, async { runtime.store.read().await?.backlog().await });
    let backlog = backlog.await.ok().and_then(|read| {
        read.inspect_err(|error| tracing::warn!(%error, "the queues cannot be measured")).ok()
    });
    let text = runtime.store.hub.metrics.render(backlog.as_ref(), &runtime.telemetry);
    OneOf::new(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

/// Adds nothing to a request's way unless JSON logs or tracing are on.
pub(super) fn observe_all(router: Router, runtime: &Arc<Runtime>) -> Router {
    if runtime.telemetry.is_on() {
        router.layer(from_fn_with_state(runtime.clone(), observe))
    } else {
        router
    }
}

/// Tells the route's pattern. The path itself may hold an address or a token.
pub(super) fn name_route(
    handler: MethodRouter<Arc<Runtime>>,
    pattern: &'static str,
    runtime: &Runtime,
) -> MethodRouter<Arc<Runtime>> {
    if runtime.telemetry.is_on() { handler.route_layer(from_fn_with_state(pattern, name)) } else { handler }
}

#[derive(Clone, Copy)]
struct Pattern(&'static str);

async fn name(State(pattern): State<&'static str>, request: Request, next: Next) -> Response {
    let scope = Scope::current();
    scope.rename(format_args!("{} {pattern}", request.method()));
    scope.set("http.route", pattern);
    let mut response = next.run(request).await;
    response.extensions_mut().insert(Pattern(pattern));
    response
}

async fn observe(State(runtime): Shared, request: Request, next: Next) -> Response {
    let id =
        header(&request, REQUEST_ID).filter(|id| is_sane(id)).map_or_else(|| new_id("request"), Into::into);
    let mut response = if FOR_MONITORS.contains(&request.uri().path()) {
        next.run(request).await
    } else {
        let method = if METHODS.contains(request.method()) { request.method().as_str() } else { "_OTHER" };
        let (method, parent, began) = (method.to_owned(), header(&request, "traceparent"), Instant::now());
        let span =
            runtime.telemetry.span(SpanKind::Server, &method, parent, &[(Id::Request, Some(id.as_str()))]);
        span.set("http.request.method", &method);
        let answer = async {
            let response = next.run(request).await;
            let (status, route) =
                (response.status(), response.extensions().get().map(|route: &Pattern| route.0));
            span.set_number("http.response.status_code", status.as_u16().into());
            if status.is_server_error() {
                span.fail(status.as_str(), "");
            }
            let millis = crate::clock::millis(began.elapsed());
            tracing::debug!(method, route, status = status.as_u16(), millis, "a request was answered");
            response
        };
        span.around(answer).await
    };
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

fn is_sane(id: &str) -> bool {
    (1..=LONGEST_REQUEST_ID).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:=-".contains(&byte))
}
