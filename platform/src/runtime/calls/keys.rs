//! Which thread a call goes to. A key counts within one user, since they or their model may have chosen it.

use deskbell_sdk::Result;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::invalid;
use crate::runtime::Runtime;
use crate::runtime::accept::{Destination, Owner};
use crate::runtime::names::check_thread_id;
use crate::store::{self, Connection, new_id};

pub(crate) struct CallThread {
    /// Unless the user has a thread for the key already.
    pub(crate) id: String,
    /// How the id of any user's thread for the key starts.
    pub(crate) key_prefix: Option<String>,
}

impl CallThread {
    pub(super) fn fresh() -> Self {
        Self { id: new_id("thread"), key_prefix: None }
    }

    /// `user` is any name that only one user has.
    pub(super) fn keyed(agent: &str, path: &str, input: &str, user: Option<&str>) -> Result<Self> {
        let key = match serde_json::from_str::<Value>(input)?.pointer(path) {
            Some(Value::String(key)) if !key.trim().is_empty() => key.clone(),
            Some(Value::Number(key)) => key.to_string(),
            _ => {
                return Err(invalid(format!(
                    "the input needs a string or a number at {path}, which is the key of its thread"
                )));
            }
        };
        let hash = |text: &str| hex::encode(&Sha256::digest(text)[..15]);
        let hashed = format!("{agent}::{}", hash(&key));
        let Some(user) = user else {
            let plain =
                Some(format!("{agent}:{key}")).filter(|id| !key.contains(':') && check_thread_id(id).is_ok());
            return Ok(Self { id: plain.unwrap_or(hashed), key_prefix: None });
        };
        Ok(Self { id: format!("{hashed}.{}", hash(user)), key_prefix: Some(format!("{hashed}.")) })
    }
}

impl Runtime {
    /// As [`find_keyed`], for a door.
    pub(crate) async fn find_keyed(
        &self,
        to: &mut Destination,
        key_prefix: Option<&str>,
    ) -> store::Result<()> {
        match key_prefix {
            Some(prefix) => find_keyed(&mut self.store.read().await?, to, prefix).await,
            None => Ok(()),
        }
    }
}

/// Turns `to` towards the thread that its user has for the key. It may have been made under another of their names:
/// the app's id for them, or that of a user with whom they have been merged.
pub(super) async fn find_keyed(
    connection: &mut Connection,
    to: &mut Destination,
    prefix: &str,
) -> store::Result<()> {
    let user_id = match &to.owner {
        Owner::Anyone => None,
        Owner::Address(address) => connection.find_user(address).await?,
        Owner::Visitor(visitor) => connection.find_user(&visitor.address).await?,
        Owner::User(id) => Some(id.clone()),
    };
    if let Some(user_id) = user_id
        && let Some(id) = connection.thread_starting_with(&user_id, prefix).await?
    {
        to.thread_id = id;
    }
    Ok(())
}
