//! What the server vouches for with its own keys: addresses that need no other credential, and keyed hashes.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::Runtime;
use crate::clock::Timestamp;
use crate::config::Secret;
use crate::store::{Result, StoreError};

/// Long enough for a provider to fetch a file that it was sent.
const FILE_URL_TIME: std::time::Duration = std::time::Duration::from_hours(24);

/// Made on the first start, and shared by all nodes.
pub(super) struct OwnKeys {
    pub(super) signing: Secret,
    /// Apart from the other, which could be replaced without forgetting what has been hashed.
    pub(super) hashing: Secret,
}

impl Runtime {
    /// In hex. It fails on a server that only answers a command.
    pub(super) fn sign(&self, claim: &Value) -> Result<String> {
        Ok(hex::encode(self.mac(|keys| &keys.signing, claim)?.finalize().into_bytes()))
    }

    pub(super) fn is_signed(&self, claim: &Value, signature: &str) -> bool {
        let signed = self.mac(|keys| &keys.signing, claim).ok().zip(hex::decode(signature).ok());
        signed.is_some_and(|(mac, signature)| mac.verify_slice(&signature).is_ok())
    }

    /// A name for something that gives nothing of it away.
    pub(super) fn keyed_hash(&self, what: &Value) -> Result<String> {
        Ok(hex::encode(&self.mac(|keys| &keys.hashing, what)?.finalize().into_bytes()[..16]))
    }

    pub(super) fn file_url(&self, id: &str) -> Result<String> {
        let until = self.clock.now().after(FILE_URL_TIME).0;
        Ok(format!(
            "{}/webhooks/files/{id}/{until}.{}",
            self.base_url,
            self.sign(&json!(["file", id, until]))?
        ))
    }

    pub(crate) fn is_file_token(&self, id: &str, token: &str) -> bool {
        let parts =
            token.split_once('.').and_then(|(until, signature)| Some((until.parse().ok()?, signature)));
        parts.is_some_and(|(until, signature)| {
            self.clock.now() <= Timestamp(until) && self.is_signed(&json!(["file", id, until]), signature)
        })
    }

    fn mac(&self, key: impl Fn(&OwnKeys) -> &Secret, message: &Value) -> Result<Hmac<Sha256>> {
        let mac = self
            .own_keys
            .get()
            .and_then(|keys| Hmac::<Sha256>::new_from_slice(key(keys).expose().as_bytes()).ok());
        Ok(mac.ok_or(StoreError::Closed)?.chain_update(message.to_string()))
    }
}
