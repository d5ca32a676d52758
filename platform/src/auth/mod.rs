//! Who is calling.

use sha2::{Digest, Sha256};

use crate::config::Secret;

/// What a credential may be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scope {
    /// Talking to agents, and following a thread whose id is known.
    Chat,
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
    Needs(Scope),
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
}

impl Caller {
    pub(crate) fn may(&self, rule: Rule) -> bool {
        match (&self.identity, rule) {
            (Identity::AdminKey, _) => true,
        }
    }

    /// Of a member of staff who is signed in. Nothing that they do can bear another.
    pub(crate) fn staff_name(&self) -> Option<&str> {
        match &self.identity {
            Identity::AdminKey => None,
        }
    }
}

/// The local key is new at each start, but whoever reads it is the same caller.
const LOCAL_CALLER: Caller = Caller { key_hash: [0; 32], identity: Identity::AdminKey };

/// The admin keys. Only their hashes are compared, so the time that takes gives away nothing of a key.
pub(crate) struct Keys {
    hashes: Vec<[u8; 32]>,
    local_hash: [u8; 32],
}

impl Keys {
    pub(crate) fn new<'a>(keys: impl IntoIterator<Item = &'a str>, local_key: &Secret) -> Self {
        Self {
            hashes: keys.into_iter().map(|key| Sha256::digest(key).into()).collect(),
            local_hash: Sha256::digest(local_key.expose()).into(),
        }
    }

    /// From the value of an `Authorization` header.
    pub(crate) fn caller(&self, authorization: &str) -> Option<Caller> {
        let (_, key) =
            authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
        let key_hash = Sha256::digest(key.trim()).into();
        if key_hash == self.local_hash {
            return Some(LOCAL_CALLER);
        }
        self.hashes.contains(&key_hash).then_some(Caller { key_hash, identity: Identity::AdminKey })
    }
}

pub(crate) fn generate_key() -> std::io::Result<Secret> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(Secret::new(format!("dbk_{}", hex::encode(random))))
}
