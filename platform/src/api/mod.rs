//! The HTTP door.

mod agents;
mod answers;
mod approvals;
mod audit;
mod calls;
mod channels;
mod chat;
mod client_address;
mod clients;
mod context;
mod cookie;
mod deliveries;
mod envelopes;
mod events;
mod extract;
mod files;
mod graphql;
mod guard;
mod health;
mod inbox;
mod keys;
mod links;
mod list;
mod notices;
mod openapi;
mod pages;
mod playgrounds;
mod problem;
mod query;
mod receipts;
mod records;
mod routes;
mod runs;
mod sessions;
mod signals;
mod snapshots;
mod staff;
mod stats;
mod stream;
mod submission;
mod takeover;
mod telemetry;
mod threads;
mod turns;
mod usage;
mod users;
mod visitors;
mod webhooks;
mod work;
mod workflows;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn, from_fn_with_state};

use crate::auth::{Keys, Rule};
use crate::config::Only;
use crate::runtime::Runtime;
pub(crate) use client_address::Peer;
use guard::{Door, Guard, authenticate, authorize};
use problem::Problem;
use routes::Route;

/// Monitors ask for these all day.
const FOR_MONITORS: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

type Shared = State<Arc<Runtime>>;
type Answer<T> = Result<T, Problem>;

pub(crate) fn router(runtime: Arc<Runtime>, keys: Keys) -> Router {
    let (mut open, mut closed) = (Router::new(), Router::new());
    for Route { path, rule, handler, summary, .. } in routes::all() {
        let handler = match runtime.only {
            Some(Only::Work) if !FOR_MONITORS.contains(&path) => handler.route_layer(from_fn(only_works)),
            _ => handler,
        };
        let guard = Arc::new(Guard { runtime: runtime.clone(), rule, summary });
        let handler = match rule {
            Rule::VisitorOr(_) if !runtime.widgets.is_empty() => {
                handler.route_layer(from_fn_with_state((runtime.clone(), path), visitors::admit))
            }
            _ => handler,
        };
        let named = |handler| telemetry::name_route(handler, path, &runtime);
        match rule {
            Rule::Open => open = open.route(path, named(handler)),
            _ => {
                closed = closed.route(path, named(handler.route_layer(from_fn_with_state(guard, authorize))))
            }
        }
    }
    let closed = closed
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "route_not_found", "There is no such route."))
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(Arc::new(Door { runtime: runtime.clone(), keys }), authenticate));
    let router = open.method_not_allowed_fallback(wrong_method).merge(closed).with_state(runtime.clone());
    telemetry::observe_all(visitors::allow_origins(router, runtime.clone()), &runtime)
}

/// Each route's method and path.
pub(crate) fn route_names() -> Vec<String> {
    routes::all().iter().map(|route| format!("{} {}", route.method, route.path)).collect()
}

async fn only_works(_: Request, _: Next) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "wrong_node", "This node only works. Ask one that serves.")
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
