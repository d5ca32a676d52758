//! The session's cookie, and what keeps other sites from using it.

use axum::http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};

use super::{Answer, Problem};
use crate::auth::SESSION_TIME;
use crate::config::Secret;
use crate::runtime::Runtime;

pub(super) type SetCookie = [(HeaderName, String); 1];

/// The prefix keeps a neighbouring host from planting a cookie of its own.
fn name_and_flag(runtime: &Runtime) -> (&'static str, &'static str) {
    match runtime.base_url.starts_with("https:") {
        true => ("__Host-deskbell_session", "; Secure"),
        false => ("deskbell_session", ""),
    }
}

pub(super) fn name(runtime: &Runtime) -> &'static str {
    name_and_flag(runtime).0
}

/// With no token, it removes the cookie.
pub(super) fn set(runtime: &Runtime, token: Option<&Secret>) -> SetCookie {
    let (name, secure) = name_and_flag(runtime);
    let (value, seconds) = token.map_or(("", 0), |token| (token.expose(), SESSION_TIME.as_secs()));
    [(SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"))]
}

/// Other cookies of the same host may hold any bytes.
pub(super) fn token<'a>(runtime: &Runtime, headers: &'a HeaderMap) -> Option<&'a str> {
    let name = name(runtime);
    let pairs = headers.get_all(COOKIE).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok())
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

/// No form can send the header, and another origin's script would have to ask first.
pub(super) fn check_request(runtime: &Runtime, method: &Method, headers: &HeaderMap) -> Answer<()> {
    if !method.is_safe() && headers.get("x-deskbell-console").is_none_or(|value| value != "1") {
        return Err(cross_site(
            "With a session's cookie, this method needs the header `X-Deskbell-Console: 1`.",
        ));
    }
    check_origin(runtime, headers)
}

/// A request that names no origin does not come from a page.
pub(super) fn check_origin(runtime: &Runtime, headers: &HeaderMap) -> Answer<()> {
    let is_own = match (headers.get("sec-fetch-site"), headers.get(ORIGIN)) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => origin.to_str().is_ok_and(|origin| {
            let is_host =
                origin.split_once("://").zip(headers.get(HOST)).is_some_and(|((_, host), own)| own == host);
            is_host || runtime.base_url == origin
        }),
        (None, None) => true,
    };
    is_own.then_some(()).ok_or_else(|| cross_site("A session works only from the console's own pages."))
}

fn cross_site(detail: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "cross_site", detail)
}
