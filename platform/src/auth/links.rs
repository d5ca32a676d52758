//! One-time links: for the first admin, for invitations and for resets.
//!
//! The token is in the link's fragment, which a browser sends to no server and so to no log.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::denial::Decided;
use super::tries::{self, Try};
use super::{Denial, Entrance, accounts, passwords, tokens, totp};
use crate::config::Secret;
use crate::runtime::Runtime;
use crate::store::{self, Account, Connection, StaffLink, StaffRole, new_id};

const HANDED_OVER_TIME: Duration = Duration::from_hours(72);
const MAILED_TIME: Duration = Duration::from_hours(1);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Redemption {
    token: Secret,
    password: Secret,
    /// These two only for the first admin.
    name: Option<String>,
    email: Option<String>,
    code: Option<String>,
}

/// A link that is shown once, and its address.
pub(super) fn handed_over(
    runtime: &Runtime,
    account_id: Option<&str>,
) -> Result<(StaffLink, String), Denial> {
    let token = tokens::new_token()?;
    let link = StaffLink {
        id: new_id("link"),
        hash: tokens::hash(token.expose()),
        account_id: account_id.map(str::to_owned),
        expires_at: runtime.clock.now().after(HANDED_OVER_TIME),
    };
    Ok((link, runtime.console_link(if account_id.is_some() { "reset" } else { "setup" }, &token)))
}

/// `None` once there is an admin.
pub(crate) async fn setup_link(runtime: &Runtime) -> Result<Option<String>, Denial> {
    if !runtime.store.read().await?.admins().await?.is_empty() {
        return Ok(None);
    }
    let (link, url) = handed_over(runtime, None)?;
    runtime.store.write(Connection::insert_staff_link, link).await?;
    Ok(Some(url))
}

/// It does not tell whether a mail goes out, and takes one commit either way.
pub(crate) async fn mail_link(runtime: &Arc<Runtime>, client: &str, email: &str) -> Result<(), Denial> {
    async fn write(
        connection: &mut Connection,
        (runtime, tried, email): &(Arc<Runtime>, Try, String),
    ) -> store::Result<()> {
        connection.lock_accounts().await?;
        if !tries::count(connection, tried).await? {
            return Ok(());
        }
        let Some(account) = connection.account_at(email).await? else { return Ok(()) };
        let (id, expires_at) = (new_id("link"), connection.now().after(MAILED_TIME));
        let hash = tokens::hash(runtime.reset_token(&id)?.expose());
        let link = StaffLink { id, hash, account_id: Some(account.id), expires_at };
        runtime.mail_reset_link(connection, email, &link).await
    }
    let email = accounts::plain_email(email).unwrap_or_default();
    Ok(runtime.store.write(write, (runtime.clone(), Try::reset_mail(client, &email), email)).await?)
}

/// Sets the password, ends the account's other links and its sessions, and starts a new one.
pub(crate) async fn redeem(
    runtime: &Runtime,
    entrance: &Entrance,
    Redemption { token, password, name, email, code }: Redemption,
) -> Result<Account, Denial> {
    let link_hash = tokens::hash(token.expose().trim());
    let link = live_link(&mut runtime.store.read().await?, &link_hash).await?.ok_or(Denial::LinkUsed)?;
    let (name, email) = (name.unwrap_or_default(), email.unwrap_or_default());
    let first_admin = match link.account_id {
        Some(_) => None,
        None => Some(accounts::new_account(&name, &email, StaffRole::Admin, runtime.clock.now())?),
    };
    let judge = async {
        let password_hash = passwords::hash(password).await?;
        let redeeming = Redeeming { entrance: entrance.clone(), link_hash, first_admin, password_hash, code };
        runtime.store.write(use_link, redeeming).await?
    };
    // Counted apart from signing in, so that a link lets in somebody whom a stranger's guesses have locked out.
    let target = format!("link of {}", link.account_id.unwrap_or_default());
    Try::guess(&entrance.client, &target).judge(runtime, judge).await
}

struct Redeeming {
    entrance: Entrance,
    link_hash: String,
    first_admin: Option<Account>,
    password_hash: String,
    code: Option<String>,
}

/// The last admin can never go, so a link for the first one never works again.
async fn live_link(connection: &mut Connection, hash: &str) -> store::Result<Option<StaffLink>> {
    let Some(link) = connection.staff_link(hash).await? else { return Ok(None) };
    Ok((link.account_id.is_some() || connection.admins().await?.is_empty()).then_some(link))
}

async fn use_link(connection: &mut Connection, redeeming: &Redeeming) -> Decided<Account> {
    let Redeeming { entrance, link_hash, first_admin, password_hash, code } = redeeming;
    connection.lock_accounts().await?;
    let account = match live_link(connection, link_hash).await? {
        Some(StaffLink { account_id: Some(id), .. }) => connection.account(&id).await?,
        Some(_) => first_admin.clone(),
        None => None,
    };
    let Some(mut account) = account else { return Ok(Err(Denial::LinkUsed)) };
    if connection.account_at(&account.email).await?.is_some_and(|other| other.id != account.id) {
        return Ok(Err(Denial::EmailTaken));
    }
    if let Err(denial) = totp::take_code(&mut account, code.as_deref(), connection.now()) {
        return Ok(Err(denial));
    }
    account.password_hash = Some(password_hash.clone());
    connection.end_staff_links(&account.id).await?;
    connection.end_sessions(&account.id, None).await?;
    entrance.admit(connection, &account, "Set a password by a one-time link").await.map(|()| Ok(account))
}
