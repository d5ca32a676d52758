//! Signing in and out.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::denial::Decided;
use super::tries::Try;
use super::{Denial, accounts, passwords, tokens, totp};
use crate::config::Secret;
use crate::runtime::Runtime;
use crate::store::{self, Account, Action, Connection};

pub(crate) const SESSION_TIME: Duration = Duration::from_hours(14 * 24);

pub(crate) struct Session {
    pub(crate) account: Account,
    pub(super) hash: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Credentials {
    email: String,
    password: Secret,
    code: Option<String>,
}

/// A request that may start a session.
#[derive(Clone)]
pub(crate) struct Entrance {
    pub(crate) token: Secret,
    pub(crate) client: String,
    path: String,
}

impl Entrance {
    pub(crate) fn new(client: String, path: String) -> Result<Self, Denial> {
        Ok(Self { token: tokens::new_token()?, client, path })
    }

    /// Saves the account, starts its session and records that, all in the caller's commit.
    pub(super) async fn admit(
        &self,
        connection: &mut Connection,
        account: &Account,
        how: &str,
    ) -> store::Result<()> {
        connection.save_account(account).await?;
        let (hash, expires_at) = (tokens::hash(self.token.expose()), connection.now().after(SESSION_TIME));
        connection.insert_session(&hash, &account.id, expires_at).await?;
        let action = Action {
            author: account.name.clone(),
            author_id: Some(account.id.clone()),
            action: how.to_owned(),
            method: "POST".into(),
            path: self.path.clone(),
            status: Some(200),
            detail: Some(format!("from {}", self.client)),
        };
        connection.insert_action(&action).await.map(drop)
    }
}

pub(crate) async fn sign_in(
    runtime: &Runtime,
    entrance: &Entrance,
    Credentials { email, password, code }: Credentials,
) -> Result<Account, Denial> {
    let email = accounts::plain_email(&email).unwrap_or_default();
    let judge = async {
        let account = runtime.store.read().await?.account_at(&email).await?;
        let fits =
            passwords::fits(password, account.as_ref().and_then(|known| known.password_hash.clone())).await?;
        let account = account.filter(|_| fits).ok_or(Denial::WrongCredentials)?;
        runtime.store.write(enter, (entrance.clone(), account, code)).await?
    };
    Try::guess(&entrance.client, &email).judge(runtime, judge).await
}

async fn enter(
    connection: &mut Connection,
    (entrance, checked, code): &(Entrance, Account, Option<String>),
) -> Decided<Account> {
    connection.lock_accounts().await?;
    // The password may have changed while it was being checked.
    let account =
        connection.account(&checked.id).await?.filter(|now| now.password_hash == checked.password_hash);
    let Some(mut account) = account else { return Ok(Err(Denial::WrongCredentials)) };
    if let Err(denial) = totp::take_code(&mut account, code.as_deref(), connection.now()) {
        return Ok(Err(denial));
    }
    entrance.admit(connection, &account, "Sign in").await.map(|()| Ok(account))
}

impl Session {
    pub(crate) async fn end(&self, runtime: &Runtime) -> store::Result<()> {
        async fn end(connection: &mut Connection, (hash,): &(String,)) -> store::Result<()> {
            connection.end_session(hash).await
        }
        runtime.store.write(end, (self.hash.clone(),)).await
    }
}
