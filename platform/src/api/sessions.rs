//! Signing in, one-time links, and a member's own account.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::{Accepted, Empty};
use super::client_address::ClientAddress;
use super::cookie::SetCookie;
use super::extract::Document;
use super::staff::AccountView;
use super::{Answer, Problem, Shared, cookie};
use crate::auth::{
    self, Caller, Credentials, Enrolment, Entrance, Identity, OwnAccount, Redemption, Session,
};
use crate::config::Secret;
use crate::runtime::Runtime;

/// Anybody can post to some of these routes.
type Small<T> = Document<T, 8000>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Email {
    email: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPassword {
    current: Secret,
    password: Secret,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Password {
    password: Secret,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Code {
    code: String,
}

/// Another site must not sign a browser in to an account of its choosing.
impl FromRequestParts<Arc<Runtime>> for Entrance {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, runtime: &Arc<Runtime>) -> Result<Self, Response> {
        let entrance = async {
            cookie::check_origin(runtime, &parts.headers)?;
            let client = ClientAddress::from_request_parts(parts, runtime).await?;
            Ok(Self::new(client.to_string(), parts.uri.path().to_owned())?)
        };
        entrance.await.map_err(Problem::into_response)
    }
}

pub(super) struct SignedIn {
    runtime: Arc<Runtime>,
    session: Arc<Session>,
    client: ClientAddress,
}

impl FromRequestParts<Arc<Runtime>> for SignedIn {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, runtime: &Arc<Runtime>) -> Answer<Self> {
        let client = ClientAddress::from_request_parts(parts, runtime).await?;
        match parts.extensions.get() {
            Some(Caller { identity: Identity::Staff(session), .. }) => {
                Ok(Self { runtime: runtime.clone(), session: session.clone(), client })
            }
            _ => Err(Problem::unauthorized()),
        }
    }
}

impl SignedIn {
    fn account(&self) -> OwnAccount<'_> {
        OwnAccount { runtime: &self.runtime, session: &self.session, client: self.client.to_string() }
    }
}

pub(super) async fn sign_in(
    State(runtime): Shared,
    entrance: Entrance,
    Document(credentials): Small<Credentials>,
) -> Answer<(SetCookie, Json<AccountView>)> {
    let account = auth::sign_in(&runtime, &entrance, credentials).await?;
    Ok((cookie::set(&runtime, Some(&entrance.token)), AccountView::json(account)))
}

pub(super) async fn redeem(
    State(runtime): Shared,
    entrance: Entrance,
    Document(redemption): Small<Redemption>,
) -> Answer<(SetCookie, Json<AccountView>)> {
    let account = auth::redeem(&runtime, &entrance, redemption).await?;
    Ok((cookie::set(&runtime, Some(&entrance.token)), AccountView::json(account)))
}

pub(super) async fn mail_link(
    State(runtime): Shared,
    entrance: Entrance,
    Document(Email { email }): Small<Email>,
) -> Answer<Accepted<Empty>> {
    auth::mail_link(&runtime, &entrance.client, &email).await?;
    Ok(Accepted(Empty {}))
}

pub(super) async fn show(member: SignedIn) -> Json<AccountView> {
    AccountView::json(member.session.account.clone())
}

pub(super) async fn sign_out(
    SignedIn { runtime, session, .. }: SignedIn,
) -> Answer<(SetCookie, Json<Empty>)> {
    session.end(&runtime).await?;
    Ok((cookie::set(&runtime, None), Json(Empty {})))
}

pub(super) async fn set_password(
    member: SignedIn,
    Document(NewPassword { current, password }): Small<NewPassword>,
) -> Answer<Json<AccountView>> {
    Ok(AccountView::json(member.account().set_password(current, password).await?))
}

pub(super) async fn begin_totp(
    member: SignedIn,
    Document(Password { password }): Small<Password>,
) -> Answer<Json<Enrolment>> {
    Ok(Json(member.account().begin_totp(password).await?))
}

pub(super) async fn confirm_totp(
    member: SignedIn,
    Document(Code { code }): Small<Code>,
) -> Answer<Json<AccountView>> {
    Ok(AccountView::json(member.account().confirm_totp(code).await?))
}

pub(super) async fn remove_totp(
    member: SignedIn,
    Document(Password { password }): Small<Password>,
) -> Answer<Json<AccountView>> {
    Ok(AccountView::json(member.account().remove_totp(password).await?))
}
