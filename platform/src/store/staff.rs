//! Staff accounts, their sessions and their one-time links. Of each token only the hash is stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args, variant_name};
use super::{Connection, Page, Result};
use crate::clock::Timestamp;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StaffRole {
    Admin,
    Staff,
}

#[derive(Clone)]
pub(crate) struct Account {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) email: String,
    pub(crate) role: StaffRole,
    /// `None` until the invitation is taken up.
    pub(crate) password_hash: Option<String>,
    pub(crate) totp_secret: Option<Vec<u8>>,
    /// One that no code has confirmed yet.
    pub(crate) new_totp_secret: Option<Vec<u8>>,
    /// Of the last code that was taken.
    pub(crate) totp_step: i64,
    pub(crate) created_at: Timestamp,
}

pub(crate) struct StaffLink {
    pub(crate) id: String,
    pub(crate) hash: String,
    /// `None` for one that makes the first admin.
    pub(crate) account_id: Option<String>,
    pub(crate) expires_at: Timestamp,
}

impl Connection {
    /// Every change to accounts, sessions and links takes this one lock first. They are rare.
    pub(crate) async fn lock_accounts(&mut self) -> Result<()> {
        self.lock_name("accounts").await
    }

    async fn select_accounts(&mut self, ending: &str, args: &[Arg<'_>]) -> Result<Vec<Account>> {
        let sql = format!(
            "SELECT id, name, email, role, password_hash, totp_secret, new_totp_secret, totp_step, created_at
             FROM accounts WHERE {ending}"
        );
        let read = |row: &Row| {
            Ok(Account {
                id: row.get("id")?,
                name: row.get("name")?,
                email: row.get("email")?,
                role: row.variant("role")?,
                password_hash: row.get("password_hash")?,
                totp_secret: row.get("totp_secret")?,
                new_totp_secret: row.get("new_totp_secret")?,
                totp_step: row.get("totp_step")?,
                created_at: row.time("created_at")?,
            })
        };
        self.all(sql, args, read).await
    }

    pub(crate) async fn account(&mut self, id: &str) -> Result<Option<Account>> {
        Ok(self.select_accounts("id = $1", args![id]).await?.pop())
    }

    pub(crate) async fn account_at(&mut self, email: &str) -> Result<Option<Account>> {
        Ok(self.select_accounts("email = $1", args![email]).await?.pop())
    }

    pub(crate) async fn accounts(&mut self, page: Page<&str>) -> Result<Vec<Account>> {
        self.select_accounts("id > $1 ORDER BY id LIMIT CAST($2 AS BIGINT)", args![page.after, page.limit])
            .await
    }

    pub(crate) async fn admins(&mut self) -> Result<Vec<Account>> {
        self.select_accounts("role = 'admin'", args![]).await
    }

    pub(crate) async fn save_account(&mut self, account: &Account) -> Result<()> {
        let sql = "INSERT INTO accounts
                       (id, name, email, role, password_hash, totp_secret, new_totp_secret, totp_step, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
                   ON CONFLICT (id) DO UPDATE
                   SET name = $2, role = $4, password_hash = $5, totp_secret = $6, new_totp_secret = $7, totp_step = $8";
        let Account { id, name, email, password_hash, totp_step, created_at, .. } = account;
        let (secret, new_secret) = (account.totp_secret.as_deref(), account.new_totp_secret.as_deref());
        let role = variant_name(account.role)?;
        self.execute(
            sql,
            args![id, name, email, &role, password_hash, secret, new_secret, *totp_step, *created_at],
        )
        .await
        .map(drop)
    }

    /// With its sessions and links.
    pub(crate) async fn delete_account(&mut self, id: &str) -> Result<()> {
        self.execute("DELETE FROM accounts WHERE id = $1", args![id]).await.map(drop)
    }

    /// Whose session it is, if it has not ended.
    pub(crate) async fn session(&mut self, hash: &str) -> Result<Option<Account>> {
        let ending = "id = (SELECT account_id FROM sessions WHERE hash = $1 AND expires_at > $2)";
        Ok(self.select_accounts(ending, args![hash, self.now]).await?.pop())
    }

    pub(crate) async fn insert_session(
        &mut self,
        hash: &str,
        account_id: &str,
        expires_at: Timestamp,
    ) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE expires_at <= $1", args![self.now]).await?;
        let sql = "INSERT INTO sessions (hash, account_id, expires_at) VALUES ($1, $2, $3)";
        self.execute(sql, args![hash, account_id, expires_at]).await.map(drop)
    }

    pub(crate) async fn end_session(&mut self, hash: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE hash = $1", args![hash]).await.map(drop)
    }

    pub(crate) async fn end_sessions(&mut self, account_id: &str, except_hash: Option<&str>) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE account_id = $1 AND hash <> $2";
        self.execute(sql, args![account_id, except_hash.unwrap_or_default()]).await.map(drop)
    }

    /// If it has not expired.
    pub(crate) async fn staff_link(&mut self, hash: &str) -> Result<Option<StaffLink>> {
        let sql =
            "SELECT id, hash, account_id, expires_at FROM staff_links WHERE hash = $1 AND expires_at > $2";
        let read = |row: &Row| {
            Ok(StaffLink {
                id: row.get("id")?,
                hash: row.get("hash")?,
                account_id: row.get("account_id")?,
                expires_at: row.time("expires_at")?,
            })
        };
        self.optional(sql, args![hash, self.now], read).await
    }

    pub(crate) async fn insert_staff_link(&mut self, link: &StaffLink) -> Result<()> {
        self.execute("DELETE FROM staff_links WHERE expires_at <= $1", args![self.now]).await?;
        let sql = "INSERT INTO staff_links (id, hash, account_id, expires_at) VALUES ($1, $2, $3, $4)";
        self.execute(sql, args![&link.id, &link.hash, &link.account_id, link.expires_at]).await.map(drop)
    }

    pub(crate) async fn set_mail_token(&mut self, link_id: &str, token: &str) -> Result<()> {
        self.execute("UPDATE staff_links SET mail_token = $2 WHERE id = $1", args![link_id, token])
            .await
            .map(drop)
    }

    /// Of the links that were mailed, and have not expired.
    pub(crate) async fn mail_tokens(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT mail_token FROM staff_links WHERE mail_token IS NOT NULL AND expires_at > $1";
        self.all(sql, args![self.now], |row| row.get("mail_token")).await
    }

    pub(crate) async fn end_mailed_link(&mut self, token: &str) -> Result<()> {
        self.execute("DELETE FROM staff_links WHERE mail_token = $1", args![token]).await.map(drop)
    }

    pub(crate) async fn end_staff_links(&mut self, account_id: &str) -> Result<()> {
        self.execute("DELETE FROM staff_links WHERE account_id = $1", args![account_id]).await.map(drop)
    }
}
