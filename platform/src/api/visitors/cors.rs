//! Lets the pages of the widgets' origins, and no others, call the visitors' routes, and no others.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS,
    ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};

use crate::api::routes;
use crate::auth::Rule;
use crate::runtime::Runtime;

const REQUEST_HEADERS: &str =
    "authorization, content-type, idempotency-key, last-event-id, prefer, user-agent";

struct Sharing {
    runtime: Arc<Runtime>,
    routes: Vec<(Method, &'static str)>,
}

/// It goes around all else, since a preflight has no credential, and a page must be able to read a refusal.
pub(in crate::api) fn allow_origins(router: Router, runtime: Arc<Runtime>) -> Router {
    if runtime.widgets.is_empty() {
        return router;
    }
    let routes = (routes::all().into_iter())
        .filter(|route| matches!(route.rule, Rule::VisitorOr(_)) || route.path.starts_with("/v1/widgets/"))
        .map(|route| (route.method, route.path))
        .collect();
    router.layer(from_fn_with_state(Arc::new(Sharing { runtime, routes }), share))
}

async fn share(State(sharing): State<Arc<Sharing>>, request: Request, next: Next) -> Response {
    let Some(origin) = sharing.allowed_origin(&request) else { return next.run(request).await };
    let mut response = if request.method() == Method::OPTIONS {
        // Visitors only use GET and POST, which need not be listed.
        let allowed = [(ACCESS_CONTROL_ALLOW_HEADERS, REQUEST_HEADERS), (ACCESS_CONTROL_MAX_AGE, "7200")];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after"));
    headers.append(VARY, HeaderValue::from_static("origin"));
    response
}

impl Sharing {
    fn allowed_origin(&self, request: &Request) -> Option<HeaderValue> {
        let origin = request.headers().get(ORIGIN)?;
        let method = match *request.method() {
            Method::OPTIONS => request.headers().get(ACCESS_CONTROL_REQUEST_METHOD)?.to_str().ok()?,
            ref method => method.as_str(),
        };
        let is_allowed = self.runtime.widgets.values().any(|widget| widget.lists(origin.as_bytes()))
            && self.routes.iter().any(|route| route.0 == method && fits(route.1, request.uri().path()));
        is_allowed.then(|| origin.clone())
    }
}

fn fits(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    let fit =
        |expected: &str| segments.next().is_some_and(|found| found == expected || expected.starts_with('{'));
    pattern.split('/').all(fit) && segments.next().is_none()
}
