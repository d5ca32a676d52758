//! The console's pages, which are compiled in from `web/console/`.

mod files;

use std::sync::LazyLock;

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

/// Nothing inline and nothing from elsewhere, and no string may become markup. The one `data:` image is a QR code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// One for all files, since they change together.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let contents = files::ASSETS.iter().map(|(_, content)| content).chain([&files::PAGE]);
    let digest = contents.fold(Sha256::new(), Digest::chain_update).finalize();
    format!("\"{}\"", hex::encode(&digest[..12]))
});

pub(crate) fn page(request: &HeaderMap) -> Response {
    respond("text/html; charset=utf-8", files::PAGE, request)
}

pub(crate) fn asset(name: &str, request: &HeaderMap) -> Option<Response> {
    let (_, content) = files::ASSETS.iter().find(|(known, _)| *known == name)?;
    let media_type = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some(respond(media_type, content, request))
}

fn respond(media_type: &'static str, content: &'static str, request: &HeaderMap) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (ETAG, VERSION.as_str()),
        // Checked each time, so that an upgrade never mixes old modules with new.
        (CACHE_CONTROL, "no-cache"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    // A proxy that compresses marks the tag as weak.
    let known = request.get(IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    if known.is_some_and(|tags| tags.contains(VERSION.as_str())) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, content).into_response()
}
