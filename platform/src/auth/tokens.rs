//! Random secrets. They are long enough for a plain hash to hide them.

use sha2::{Digest, Sha256};

use super::Denial;
use crate::config::Secret;

pub(super) fn random<const BYTES: usize>() -> Result<[u8; BYTES], Denial> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Denial::internal)?;
    Ok(bytes)
}

pub(super) fn new_token() -> Result<Secret, Denial> {
    Ok(Secret::new(hex::encode(random::<32>()?)))
}

pub(super) fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}
