//! Credentials that are looked up for each request, so that revoking one holds at once on every node.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Caller, Denial, Identity, KEY_PREFIX, Scope, Session, accounts, generate_key, tokens};
use crate::config::Secret;
use crate::runtime::Runtime;
use crate::store::{Connection, Result, Store, StoredKey, new_id};

pub(crate) struct ScopedKey {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) scopes: Vec<Scope>,
    hash: String,
}

/// Gives the key itself, which nothing can show again.
pub(crate) async fn make_key(
    runtime: &Runtime,
    name: &str,
    mut scopes: Vec<Scope>,
) -> Result<(StoredKey, Secret), Denial> {
    scopes.sort_by_key(|scope| *scope as u8);
    scopes.dedup();
    if scopes.is_empty() {
        return Err(Denial::Invalid("a key needs at least one scope".into()));
    }
    let secret = generate_key().map_err(Denial::internal)?;
    let key = StoredKey {
        id: new_id("key"),
        name: accounts::plain_name(name)?,
        scopes: serde_json::value::to_raw_value(&scopes).map_err(Denial::internal)?,
        created_at: runtime.clock.now(),
    };
    runtime.store.write(Connection::insert_key, (key.clone(), tokens::hash(secret.expose()))).await?;
    Ok((key, secret))
}

impl Caller {
    pub(crate) async fn with_stored_key(store: &Store, key: &str) -> Result<Option<Self>> {
        if !key.starts_with(KEY_PREFIX) {
            return Ok(None);
        }
        let hash = tokens::hash(key);
        let Some(StoredKey { id, name, scopes, .. }) = store.read().await?.key(&hash).await? else {
            return Ok(None);
        };
        let key = ScopedKey { id, name, scopes: serde_json::from_str(scopes.get())?, hash };
        Ok(Some(Self { key_hash: Sha256::digest(&key.id).into(), identity: Identity::Key(Arc::new(key)) }))
    }

    pub(crate) async fn with_session(store: &Store, token: &str) -> Result<Option<Self>> {
        let hash = tokens::hash(token);
        Ok(store.read().await?.session(&hash).await?.map(|account| Self {
            key_hash: Sha256::digest(&account.id).into(),
            identity: Identity::Staff(Arc::new(Session { account, hash })),
        }))
    }

    pub(crate) fn is_revocable(&self) -> bool {
        matches!(self.identity, Identity::Key(_) | Identity::Staff(_))
    }

    pub(crate) async fn is_revoked(&self, store: &Store) -> Result<bool> {
        Ok(match &self.identity {
            Identity::Key(key) => store.read().await?.key(&key.hash).await?.is_none(),
            Identity::Staff(session) => store.read().await?.session(&session.hash).await?.is_none(),
            _ => false,
        })
    }

    /// The name and the id under which its actions are recorded.
    pub(crate) fn author(&self) -> (String, Option<String>) {
        match &self.identity {
            Identity::Key(key) => (format!("the key {}", key.name), Some(key.id.clone())),
            Identity::Staff(session) => (session.account.name.clone(), Some(session.account.id.clone())),
            _ => ("an admin key".into(), None),
        }
    }
}
