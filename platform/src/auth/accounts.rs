//! What admins do with accounts.

use super::denial::Decided;
use super::{Denial, links};
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::store::{self, Account, Connection, StaffLink, StaffRole, new_id};

const LONGEST_NAME: usize = 200;
const LONGEST_EMAIL: usize = 254;

/// Only ASCII is put in lower case: by Unicode's rules, two addresses could become one.
pub(super) fn plain_email(email: &str) -> Result<String, Denial> {
    let email = email.trim();
    let is_plain =
        email.len() <= LONGEST_EMAIL && !email.contains(|one: char| one.is_control() || one.is_whitespace());
    (is_plain && email.parse::<lettre::Address>().is_ok())
        .then(|| email.to_ascii_lowercase())
        .ok_or_else(|| Denial::Invalid("`email` must be a bare address, such as ana@clinic.example".into()))
}

pub(super) fn plain_name(name: &str) -> Result<String, Denial> {
    let name = name.trim();
    ((1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control))
        .then(|| name.to_owned())
        .ok_or_else(|| {
            Denial::Invalid(format!("`name` must be 1 to {LONGEST_NAME} bytes, with no control characters"))
        })
}

pub(super) fn new_account(
    name: &str,
    email: &str,
    role: StaffRole,
    now: Timestamp,
) -> Result<Account, Denial> {
    Ok(Account {
        id: new_id("staff"),
        name: plain_name(name)?,
        email: plain_email(email)?,
        role,
        password_hash: None,
        totp_secret: None,
        new_totp_secret: None,
        totp_step: 0,
        created_at: now,
    })
}

/// Gives the link with which they choose their password.
pub(crate) async fn invite(
    runtime: &Runtime,
    name: &str,
    email: &str,
    role: StaffRole,
) -> Result<(Account, String), Denial> {
    async fn write(connection: &mut Connection, (account, link): &(Account, StaffLink)) -> Decided {
        connection.lock_accounts().await?;
        if connection.account_at(&account.email).await?.is_some() {
            return Ok(Err(Denial::EmailTaken));
        }
        connection.save_account(account).await?;
        connection.insert_staff_link(link).await.map(Ok)
    }
    let account = new_account(name, email, role, runtime.clock.now())?;
    let (link, url) = links::handed_over(runtime, Some(&account.id))?;
    runtime.store.write(write, (account.clone(), link)).await??;
    Ok((account, url))
}

/// Gives a link that replaces the earlier ones. The password holds until it is used.
pub(crate) async fn reset(
    runtime: &Runtime,
    id: &str,
    removes_totp: bool,
) -> Result<(Account, String), Denial> {
    async fn write(
        connection: &mut Connection,
        (id, link, removes_totp): &(String, StaffLink, bool),
    ) -> Decided<Account> {
        connection.lock_accounts().await?;
        let Some(mut account) = connection.account(id).await? else { return Ok(Err(Denial::NoSuchAccount)) };
        if *removes_totp {
            (account.totp_secret, account.new_totp_secret) = (None, None);
            connection.save_account(&account).await?;
        }
        connection.end_staff_links(id).await?;
        connection.insert_staff_link(link).await.map(|()| Ok(account))
    }
    let (link, url) = links::handed_over(runtime, Some(id))?;
    Ok((runtime.store.write(write, (id.to_owned(), link, removes_totp)).await??, url))
}

pub(crate) async fn edit(
    runtime: &Runtime,
    id: String,
    name: Option<&str>,
    role: Option<StaffRole>,
) -> Result<Account, Denial> {
    async fn write(
        connection: &mut Connection,
        (id, name, role): &(String, Option<String>, Option<StaffRole>),
    ) -> Decided<Account> {
        connection.lock_accounts().await?;
        let Some(mut account) = connection.account(id).await? else { return Ok(Err(Denial::NoSuchAccount)) };
        if let Some(role) = role.filter(|role| *role != account.role) {
            if is_last_admin(connection, &account).await? {
                return Ok(Err(Denial::LastAdmin));
            }
            account.role = role;
            connection.end_sessions(id, None).await?;
        }
        account.name = name.clone().unwrap_or(account.name);
        connection.save_account(&account).await.map(|()| Ok(account))
    }
    let name = name.map(plain_name).transpose()?;
    runtime.store.write(write, (id, name, role)).await?
}

pub(crate) async fn remove(runtime: &Runtime, id: String) -> Result<Account, Denial> {
    async fn write(connection: &mut Connection, (id,): &(String,)) -> Decided<Account> {
        connection.lock_accounts().await?;
        let Some(account) = connection.account(id).await? else { return Ok(Err(Denial::NoSuchAccount)) };
        if is_last_admin(connection, &account).await? {
            return Ok(Err(Denial::LastAdmin));
        }
        connection.delete_account(id).await.map(|()| Ok(account))
    }
    runtime.store.write(write, (id,)).await?
}

/// One who has only been invited cannot stand in for one who can sign in.
async fn is_last_admin(connection: &mut Connection, account: &Account) -> store::Result<bool> {
    let stands_in = |other: &Account| {
        other.id != account.id && (other.password_hash.is_some() || account.password_hash.is_none())
    };
    Ok(account.role == StaffRole::Admin && !connection.admins().await?.iter().any(stands_in))
}
