//! Linking a user's addresses, and undoing that.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::Accepted;
use super::chat::check_name;
use super::extract::{Body, Id};
use super::problem::sentence;
use super::users::{UserView, show};
use super::{Answer, Problem, Shared};
use crate::runtime::{APP_ADDRESS, LinkRefusal};
use crate::store::Address;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Claimed {
    address: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Verified {
    kind: Option<String>,
    address: String,
}

pub(super) async fn send_code(
    State(runtime): Shared,
    Id(thread_id): Id,
    Body(Claimed { address }): Body<Claimed>,
) -> Answer<Accepted<Address>> {
    Ok(Accepted(runtime.ask_for_code(&thread_id, &address).await??))
}

pub(super) async fn link(
    State(runtime): Shared,
    Id(id): Id,
    Body(Verified { kind, address }): Body<Verified>,
) -> Answer<Json<UserView>> {
    let address = match kind.as_deref() {
        Some(APP_ADDRESS) => {
            check_name("`address`", &address).map(|()| Address::new(APP_ADDRESS, &address))?
        }
        _ => runtime.address(&address)?,
    };
    if kind.is_some_and(|kind| kind != address.kind) {
        return Err(Problem::invalid(format!(
            "`kind` must be `app` or, for this address, `{}`.",
            address.kind
        )));
    }
    runtime.link_address(id.clone(), address).await?;
    show(State(runtime), Id(id)).await
}

pub(super) async fn unlink(
    State(runtime): Shared,
    Id((id, kind, written)): Id<(String, String, String)>,
) -> Answer<Json<UserView>> {
    if !runtime.store.read().await?.has_user(&id).await? {
        return Err(Problem::not_found("user_not_found", "user", &id));
    }
    let usual = runtime.address(&written).ok().filter(|address| address.kind == kind);
    runtime.unlink_address(id.clone(), usual.unwrap_or_else(|| Address::new(&kind, &written))).await??;
    show(State(runtime), Id(id)).await
}

impl From<LinkRefusal> for Problem {
    fn from(refusal: LinkRefusal) -> Self {
        let (status, code) = match refusal {
            LinkRefusal::NoSuchThread => (StatusCode::NOT_FOUND, "thread_not_found"),
            LinkRefusal::NotLinked => (StatusCode::NOT_FOUND, "address_not_found"),
            LinkRefusal::Terminated => (StatusCode::CONFLICT, "thread_terminated"),
            LinkRefusal::Unverified => (StatusCode::CONFLICT, "thread_unverified"),
            LinkRefusal::InUse => (StatusCode::CONFLICT, "address_in_use"),
            LinkRefusal::TooMany => {
                return Self::rate_limited(std::time::Duration::from_hours(1), sentence(refusal));
            }
        };
        Self::new(status, code, sentence(refusal))
    }
}
