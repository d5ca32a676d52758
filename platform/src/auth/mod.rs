//! Who is calling.

use sha2::{Digest, Sha256};

use crate::config::Secret;

/// Whoever holds one key.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) key_hash: [u8; 32],
}

/// The admin keys. Only their hashes are compared, so the time that takes gives away nothing of a key.
pub(crate) struct Keys {
    hashes: Vec<[u8; 32]>,
}

impl Keys {
    pub(crate) fn new<'a>(keys: impl IntoIterator<Item = &'a str>) -> Self {
        Self { hashes: keys.into_iter().map(|key| Sha256::digest(key).into()).collect() }
    }

    /// From the value of an `Authorization` header.
    pub(crate) fn caller(&self, authorization: &str) -> Option<Caller> {
        let (_, key) =
            authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
        let key_hash = Sha256::digest(key.trim()).into();
        self.hashes.contains(&key_hash).then_some(Caller { key_hash })
    }
}

pub(crate) fn generate_key() -> std::io::Result<Secret> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(Secret::new(format!("dbk_{}", hex::encode(random))))
}
