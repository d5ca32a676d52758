//! The console. Its files hold no data, so anybody may fetch them.

use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;

use super::answers::{Asset, OneOf};
use super::extract::Id;
use super::{Answer, Problem};
use crate::console;

pub(super) async fn page(headers: HeaderMap) -> OneOf<Asset> {
    OneOf::new(console::page(&headers))
}

/// The page's addresses are relative, and fit only without the slash.
pub(super) async fn without_slash() -> Redirect {
    Redirect::permanent("../console")
}

pub(super) async fn asset(Id(name): Id, headers: HeaderMap) -> Answer<OneOf<Asset>> {
    console::asset(&name, &headers).map(OneOf::new).ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "route_not_found", "The console has no such file.")
    })
}
