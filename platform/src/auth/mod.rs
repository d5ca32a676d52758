//! Who is calling.

pub(crate) mod accounts;
mod denial;
mod links;
mod own_account;
mod passwords;
mod sessions;
mod stored;
mod tokens;
mod totp;
mod tries;

use std::sync::Arc;

use schemars::JsonSchema;
use sha2::{Digest, Sha256};
use tokio::sync::watch;

pub(crate) use denial::Denial;
pub(crate) use links::{Redemption, mail_link, redeem, setup_link};
pub(crate) use own_account::OwnAccount;
pub(crate) use sessions::{Credentials, Entrance, SESSION_TIME, Session, sign_in};
pub(crate) use stored::make_key;
pub(crate) use totp::Enrolment;
pub(crate) use tries::GUESS_WINDOW;

use crate::config::Secret;
use crate::runtime::Visitor;
use crate::store::StaffRole;

const KEY_PREFIX: &str = "dbk_";

/// What a credential may be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scope {
    /// Talking to agents, and following a thread whose id is known.
    Chat,
    /// Every GET but staff's and admins'.
    Read,
    /// Changing runs, records, context and users.
    Write,
    /// What staff do: taking over, replying, approving.
    Staff,
    /// All of the others, and accounts and keys.
    Admin,
}

/// Who may use a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// It shows nothing, or checks a signature of its own.
    Open,
    /// It is about a member's own account, so no key will do.
    SignedIn,
    Needs(Scope),
    /// As `Needs`, and also a visitor, for what is their own.
    VisitorOr(Scope),
    /// Any key or member gets in, and each field that they ask for has a rule of its own.
    ByField,
}

#[derive(Clone)]
pub(crate) struct Caller {
    /// What its idempotency keys count for.
    pub(crate) key_hash: [u8; 32],
    pub(crate) identity: Identity,
}

#[derive(Clone)]
pub(crate) enum Identity {
    /// A key of the configuration's.
    AdminKey,
    Key(Arc<stored::ScopedKey>),
    Staff(Arc<Session>),
    Visitor(Arc<Visitor>),
}

impl Caller {
    /// Their idempotency keys outlast a renewal of the token.
    pub(crate) fn of_visitor(visitor: Visitor) -> Self {
        let key_hash = Sha256::digest(format!("visitor {}", visitor.namespace)).into();
        Self { key_hash, identity: Identity::Visitor(Arc::new(visitor)) }
    }

    pub(crate) fn visitor(&self) -> Option<&Arc<Visitor>> {
        if let Identity::Visitor(visitor) = &self.identity { Some(visitor) } else { None }
    }

    pub(crate) fn may(&self, rule: Rule, is_reading: bool) -> bool {
        let has = |scope| self.has(scope) || (is_reading && scope == Scope::Chat && self.has(Scope::Read));
        match rule {
            Rule::Open => true,
            Rule::SignedIn => self.staff_name().is_some(),
            Rule::Needs(scope) => has(scope),
            Rule::VisitorOr(scope) => has(scope) || self.visitor().is_some(),
            Rule::ByField => self.visitor().is_none(),
        }
    }

    pub(crate) fn has(&self, scope: Scope) -> bool {
        match &self.identity {
            Identity::AdminKey => true,
            Identity::Key(key) => key.scopes.contains(&scope) || key.scopes.contains(&Scope::Admin),
            Identity::Staff(session) => session.account.role == StaffRole::Admin || scope != Scope::Admin,
            Identity::Visitor(_) => false,
        }
    }

    /// Of a member of staff who is signed in. Nothing that they do can bear another.
    pub(crate) fn staff_name(&self) -> Option<&str> {
        match &self.identity {
            Identity::Staff(session) => Some(&session.account.name),
            _ => None,
        }
    }
}

/// The local key is new at each start, but whoever reads it is the same caller.
const LOCAL_CALLER: Caller = Caller { key_hash: [0; 32], identity: Identity::AdminKey };

/// The configuration's keys. Only their hashes are compared, so the time that takes gives away nothing of a key.
pub(crate) struct Keys {
    admin_keys: watch::Receiver<Vec<Secret>>,
    local_hash: [u8; 32],
}

impl Keys {
    pub(crate) fn new(admin_keys: watch::Receiver<Vec<Secret>>, local_key: &Secret) -> Self {
        Self { admin_keys, local_hash: Sha256::digest(local_key.expose()).into() }
    }

    /// From the value of an `Authorization` header.
    pub(crate) fn caller(&self, authorization: &str) -> Option<Caller> {
        let key_hash: [u8; 32] = Sha256::digest(bearer(authorization)?).into();
        if key_hash == self.local_hash {
            return Some(LOCAL_CALLER);
        }
        is_listed(&self.admin_keys.borrow(), key_hash)
            .then_some(Caller { key_hash, identity: Identity::AdminKey })
    }

    /// For a caller with one of the configuration's keys: ends once a rotation has taken that away.
    pub(crate) fn until_removed(&self, caller: &Caller) -> Option<impl Future<Output = ()> + use<>> {
        let is_configured =
            matches!(caller.identity, Identity::AdminKey) && caller.key_hash != LOCAL_CALLER.key_hash;
        let (mut keys, hash) = is_configured.then(|| (self.admin_keys.clone(), caller.key_hash))?;
        Some(async move {
            if keys.wait_for(|keys| !is_listed(keys, hash)).await.is_err() {
                std::future::pending().await
            }
        })
    }
}

fn is_listed(keys: &[Secret], hash: [u8; 32]) -> bool {
    keys.iter().any(|key| Sha256::digest(key.expose())[..] == hash)
}

pub(crate) fn bearer(authorization: &str) -> Option<&str> {
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(crate) fn generate_key() -> std::io::Result<Secret> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(Secret::new(format!("{KEY_PREFIX}{}", hex::encode(random))))
}
