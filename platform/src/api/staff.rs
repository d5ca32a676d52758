//! The admins' routes for accounts.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answers::{Created, Empty};
use super::audit::Detailed;
use super::extract::{Body, Id};
use super::list::List;
use super::problem::sentence;
use super::query::ListQuery;
use super::{Answer, Problem, Shared, audit};
use crate::auth::{Denial, accounts};
use crate::clock::Timestamp;
use crate::store::{Account, StaffRole};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Account")]
pub(super) struct AccountView {
    id: String,
    name: String,
    email: String,
    role: StaffRole,
    has_password: bool,
    has_totp: bool,
    created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Invitation {
    name: String,
    email: String,
    role: StaffRole,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    name: Option<String>,
    role: Option<StaffRole>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reset {
    /// Also removes their TOTP.
    #[serde(default)]
    totp: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ResetLink {
    link: String,
}

impl AccountView {
    fn new(Account { id, name, email, role, password_hash, totp_secret, created_at, .. }: Account) -> Self {
        let (has_password, has_totp) = (password_hash.is_some(), totp_secret.is_some());
        Self { id, name, email, role, has_password, has_totp, created_at, link: None }
    }

    pub(super) fn json(account: Account) -> Json<Self> {
        Json(Self::new(account))
    }
}

/// For the audit trail, which outlives the account.
fn described(Account { name, email, role, .. }: &Account) -> String {
    format!("{name} <{email}>, {}", if *role == StaffRole::Admin { "admin" } else { "staff" })
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<AccountView>>> {
    let accounts = runtime.store.read().await?.accounts(paging.by_id()?).await?;
    Ok(paging.list(accounts.into_iter().map(AccountView::new).collect(), |account| account.id.clone()))
}

pub(super) async fn invite(
    State(runtime): Shared,
    Body(Invitation { name, email, role }): Body<Invitation>,
) -> Answer<Detailed<Created<AccountView>>> {
    let (account, link) = accounts::invite(&runtime, &name, &email, role).await?;
    let detail = audit::detail(described(&account));
    Ok((detail, Created(AccountView { link: Some(link), ..AccountView::new(account) })))
}

pub(super) async fn edit(
    State(runtime): Shared,
    Id(id): Id,
    Body(Edit { name, role }): Body<Edit>,
) -> Answer<Detailed<Json<AccountView>>> {
    let account = accounts::edit(&runtime, id, name.as_deref(), role).await?;
    Ok((audit::detail(described(&account)), AccountView::json(account)))
}

pub(super) async fn reset(
    State(runtime): Shared,
    Id(id): Id,
    Body(Reset { totp }): Body<Reset>,
) -> Answer<Detailed<Json<ResetLink>>> {
    let (account, link) = accounts::reset(&runtime, &id, totp).await?;
    let detail = audit::detail(described(&account) + if totp { "; TOTP removed" } else { "" });
    Ok((detail, Json(ResetLink { link })))
}

pub(super) async fn remove(State(runtime): Shared, Id(id): Id) -> Answer<Detailed<Json<Empty>>> {
    let account = accounts::remove(&runtime, id).await?;
    Ok((audit::detail(described(&account)), Json(Empty {})))
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        let (status, code) = match denial {
            Denial::Store(error) => return error.into(),
            Denial::Internal(cause) => return Self::internal(cause),
            Denial::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Denial::WrongCredentials => (StatusCode::UNAUTHORIZED, "wrong_credentials"),
            Denial::CodeRequired => (StatusCode::UNAUTHORIZED, "code_required"),
            Denial::SignedOut => (StatusCode::UNAUTHORIZED, "unauthorized"),
            // Not 401, since the session is still good.
            Denial::WrongPassword => (StatusCode::FORBIDDEN, "wrong_password"),
            Denial::WrongCode => (StatusCode::FORBIDDEN, "wrong_code"),
            Denial::NoSuchAccount => (StatusCode::NOT_FOUND, "account_not_found"),
            Denial::EmailTaken => (StatusCode::CONFLICT, "email_taken"),
            Denial::LastAdmin => (StatusCode::CONFLICT, "last_admin"),
            Denial::LinkUsed => (StatusCode::GONE, "link_used"),
            Denial::TooManyTries => return Self::rate_limited(crate::auth::GUESS_WINDOW, sentence(denial)),
        };
        Self::new(status, code, sentence(denial))
    }
}
