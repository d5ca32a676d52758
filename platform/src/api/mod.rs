//! The HTTP door.

mod agents;
mod approvals;
mod calls;
mod channels;
mod chat;
mod client_address;
mod context;
mod events;
mod extract;
mod files;
mod health;
mod links;
mod list;
mod notices;
mod problem;
mod query;
mod receipts;
mod records;
mod routes;
mod runs;
mod signals;
mod snapshots;
mod stream;
mod submission;
mod threads;
mod turns;
mod usage;
mod users;
mod webhooks;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;

use crate::auth::{Caller, Keys, Rule};
use crate::runtime::Runtime;
pub(crate) use client_address::Peer;
use problem::Problem;
use routes::Route;

type Shared = State<Arc<Runtime>>;
type Answer<T> = Result<T, Problem>;

pub(crate) fn router(runtime: Arc<Runtime>, keys: Keys) -> Router {
    let (mut open, mut closed) = (Router::new(), Router::new());
    for Route { path, rule, handler, .. } in routes::all() {
        match rule {
            Rule::Open => open = open.route(path, handler),
            _ => closed = closed.route(path, handler.route_layer(from_fn_with_state(rule, authorize))),
        }
    }
    let closed = closed
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "route_not_found", "There is no such route."))
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(Arc::new(keys), authenticate));
    open.method_not_allowed_fallback(wrong_method).merge(closed).with_state(runtime)
}

async fn authorize(State(rule): State<Rule>, request: Request, next: Next) -> Answer<Response> {
    if !request.extensions().get::<Caller>().is_some_and(|caller| caller.may(rule)) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "forbidden",
            "This credential may not use this route.",
        ));
    }
    Ok(next.run(request).await)
}

async fn authenticate(State(keys): State<Arc<Keys>>, mut request: Request, next: Next) -> Answer<Response> {
    let authorization = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let caller = authorization
        .and_then(|authorization| keys.caller(authorization))
        .ok_or_else(Problem::unauthorized)?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn wrong_method() -> Problem {
    Problem::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "method_not_allowed",
        "This route does not take that method.",
    )
}

/// Whether a header that holds a list, such as `Accept` or `Prefer`, has `item` in it.
fn header_lists(headers: &HeaderMap, name: &str, item: &str) -> bool {
    header_items(headers, name).any(|listed| listed.eq_ignore_ascii_case(item))
}

fn header_items<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let values = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split([',', ';'])).map(str::trim)
}
