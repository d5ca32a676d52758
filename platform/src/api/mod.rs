//! The HTTP door.

mod agents;
mod approvals;
mod calls;
mod channels;
mod chat;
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
use axum::routing::{delete, get, post};

use crate::auth::Keys;
use crate::runtime::Runtime;
use problem::Problem;

type Shared = State<Arc<Runtime>>;
type Answer<T> = Result<T, Problem>;

pub(crate) fn router(runtime: Arc<Runtime>, keys: Keys) -> Router {
    let closed = Router::new()
        .route("/v1/agents", get(agents::list))
        .route("/v1/agents/{agent}/chat", post(chat::chat))
        .route("/v1/agents/{agent}/calls", post(calls::call))
        .route("/v1/agents/{agent}/threads", post(threads::open))
        .route("/v1/threads", get(threads::list))
        .route("/v1/imports", post(snapshots::import))
        .route("/v1/threads/{id}", get(threads::show))
        .route("/v1/threads/{id}/messages", get(threads::messages).post(calls::send_named))
        .route("/v1/threads/{id}/messages/{number}/release", post(threads::release))
        .route("/v1/threads/{id}/events", get(events::of_thread))
        .route("/v1/threads/{id}/state", get(threads::state))
        .route("/v1/threads/{id}/terminate", post(threads::terminate))
        .route("/v1/threads/{id}/export", get(snapshots::export))
        .route("/v1/threads/{id}/snapshots", get(snapshots::list).post(snapshots::seal))
        .route("/v1/threads/{id}/activity", post(context::thread_activity))
        .route("/v1/threads/{id}/notifications", post(context::notify))
        .route("/v1/threads/{id}/notes", post(context::note))
        .route("/v1/threads/{id}/view", post(context::set_view))
        .route("/v1/threads/{id}/holdings", get(context::holdings).post(context::hold))
        .route("/v1/threads/{id}/holdings/{subject}", delete(context::release))
        .route("/v1/activity", post(context::holders_activity))
        .route("/v1/records", get(records::list))
        .route("/v1/records/{key}", get(records::show).put(records::change).delete(records::remove))
        .route("/v1/records/{key}/revisions", get(records::revisions))
        .route("/v1/records/{key}/comments", post(records::comment))
        .route("/v1/users/{id}/activity", post(context::user_activity))
        .route("/v1/users/{id}/memory", get(records::list))
        .route("/v1/users/{id}/memory/{key}", get(records::show).put(records::change).delete(records::remove))
        .route("/v1/users/{id}/memory/{key}/revisions", get(records::revisions))
        .route("/v1/users/{id}/memory/{key}/comments", post(records::comment))
        .route("/v1/snapshots/{id}", get(snapshots::show))
        .route("/v1/snapshots/{id}/messages", get(snapshots::messages))
        .route("/v1/snapshots/{id}/restore", post(snapshots::restore))
        .route("/v1/snapshots/{id}/fork", post(snapshots::fork))
        .route("/v1/turns/{id}", get(turns::show))
        .route("/v1/turns/{id}/told", get(turns::told))
        .route("/v1/turns/{id}/cancel", post(turns::cancel))
        .route("/v1/runs", get(runs::list))
        .route("/v1/runs/{id}", get(runs::show))
        .route("/v1/runs/{id}/operations", get(runs::operations))
        .route("/v1/runs/{id}/events", get(events::of_run))
        .route("/v1/runs/{id}/cancel", post(runs::cancel))
        .route("/v1/runs/{id}/retry", post(runs::retry))
        .route("/v1/runs/{id}/signals/{name}", post(signals::with_key))
        .route("/v1/workflows/{workflow}/runs", post(runs::start))
        .route("/v1/approvals", get(approvals::list))
        .route("/v1/approvals/{id}", post(approvals::decide))
        .route("/v1/channels", get(channels::list))
        .route("/v1/channels/{channel}/messages", post(channels::write_first))
        .route("/v1/users/{id}", get(users::show).post(users::describe))
        .route("/v1/users/{id}/addresses", post(links::link))
        .route("/v1/users/{id}/addresses/{kind}/{address}", delete(links::unlink))
        .route("/v1/threads/{id}/links", post(links::send_code))
        .route("/v1/files/{id}", get(files::download))
        .route("/v1/usage", get(usage::list))
        .route("/v1/notices", get(notices::list))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "route_not_found", "There is no such route."))
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(Arc::new(keys), authenticate));
    let open = Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/webhooks/{kind}/{name}", get(webhooks::receive).post(webhooks::receive))
        .route("/webhooks/{kind}/{name}/{*path}", post(webhooks::receive))
        .route("/webhooks/files/{id}/{token}", get(files::with_token))
        .route("/webhooks/signals/{id}/{name}/{token}", post(signals::with_token))
        .method_not_allowed_fallback(wrong_method);
    open.merge(closed).with_state(runtime)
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
