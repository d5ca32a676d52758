//! Accepting callers' connections, and serving HTTP on each.

use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request};
use axum::middleware::map_response;
use axum::response::Response;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::api::Peer;
use crate::config::{Limits, Network};

/// Serves until `stop`, and then until the answers under way have been sent.
pub(super) async fn serve(
    mut listener: TcpListener,
    router: Router,
    limits: Limits,
    trusted_proxies: Vec<Network>,
    stop: CancellationToken,
) {
    let places = Arc::new(Semaphore::new(limits.connections));
    let service = TowerToHyperService::new(closing_when_full(router, places.clone()));
    let mut http = http1::Builder::new();
    // It also counts between two requests, but not while an answer is awaited or streamed.
    http.timer(TokioTimer::new()).header_read_timeout(limits.header_time);

    let connections = TaskTracker::new();
    while let Some(Ok(place)) = stop.run_until_cancelled(places.clone().acquire_owned()).await
        // axum's `accept` waits out what it cannot accept, and goes on.
        && let Some((stream, from)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        let _ = stream.set_nodelay(true);
        let is_trusted_proxy = trusted_proxies.iter().any(|network| network.contains(from.ip()));
        let (peer, service) = (Peer { ip: from.ip(), is_trusted_proxy }, service.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            service.call(request)
        });
        let (connection, stop) = (http.serve_connection(TokioIo::new(stream), service), stop.clone());
        connections.spawn(async move {
            let (_place, mut connection) = (place, pin!(connection));
            // An error here is the caller's: it hung up, was too slow, or did not speak HTTP.
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// A caller who has been answered must not keep an idle connection while others wait for one.
fn closing_when_full(router: Router, places: Arc<Semaphore>) -> Router {
    router.layer(map_response(move |mut response: Response| {
        if places.available_permits() == 0 {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        std::future::ready(response)
    }))
}
