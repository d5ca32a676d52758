//! What a signed-in member changes for themselves: their password and their TOTP.

use super::denial::Decided;
use super::totp::{self, Enrolment};
use super::tries::Try;
use super::{Denial, Session, passwords, tokens};
use crate::config::Secret;
use crate::runtime::Runtime;
use crate::store::{Account, Connection};

enum Change {
    PasswordHash(String),
    NewTotp([u8; 20]),
    ConfirmTotp(String),
    RemoveTotp,
}

pub(crate) struct OwnAccount<'a> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) session: &'a Session,
    pub(crate) client: String,
}

impl OwnAccount<'_> {
    pub(crate) async fn set_password(&self, current: Secret, password: Secret) -> Result<Account, Denial> {
        self.check(current).await?;
        self.change(Change::PasswordHash(passwords::hash(password).await?)).await
    }

    /// It counts only once a code has confirmed it, so that a failed scan locks nobody out.
    pub(crate) async fn begin_totp(&self, password: Secret) -> Result<Enrolment, Denial> {
        self.check(password).await?;
        let secret = tokens::random()?;
        Ok(Enrolment::new(&secret, &self.change(Change::NewTotp(secret)).await?.email))
    }

    pub(crate) async fn confirm_totp(&self, code: String) -> Result<Account, Denial> {
        self.guess().judge(self.runtime, self.change(Change::ConfirmTotp(code))).await
    }

    pub(crate) async fn remove_totp(&self, password: Secret) -> Result<Account, Denial> {
        self.check(password).await?;
        self.change(Change::RemoveTotp).await
    }

    /// Counted apart from signing in, so that a stranger's guesses cannot keep a member from changing their password.
    fn guess(&self) -> Try {
        Try::guess(&self.client, &format!("session of {}", self.session.account.id))
    }

    async fn check(&self, password: Secret) -> Result<(), Denial> {
        let fits = passwords::fits(password, self.session.account.password_hash.clone());
        self.guess()
            .judge(self.runtime, async { fits.await?.then_some(()).ok_or(Denial::WrongPassword) })
            .await
    }

    async fn change(&self, change: Change) -> Result<Account, Denial> {
        self.runtime.store.write(apply, (self.session.hash.clone(), change)).await?
    }
}

async fn apply(connection: &mut Connection, (session, change): &(String, Change)) -> Decided<Account> {
    connection.lock_accounts().await?;
    let Some(mut account) = connection.session(session).await? else { return Ok(Err(Denial::SignedOut)) };
    match change {
        Change::PasswordHash(hash) => {
            account.password_hash = Some(hash.clone());
            connection.end_staff_links(&account.id).await?;
            connection.end_sessions(&account.id, Some(session)).await?;
        }
        Change::NewTotp(secret) => account.new_totp_secret = Some(secret.to_vec()),
        Change::ConfirmTotp(code) => {
            let secret = account.new_totp_secret.take();
            let step = secret.as_ref().and_then(|secret| totp::step_of(secret, code, connection.now()));
            let Some(step) = step else { return Ok(Err(Denial::WrongCode)) };
            (account.totp_secret, account.totp_step) = (secret, step);
            connection.end_sessions(&account.id, Some(session)).await?;
        }
        Change::RemoveTotp => (account.totp_secret, account.new_totp_secret) = (None, None),
    }
    connection.save_account(&account).await.map(|()| Ok(account))
}
