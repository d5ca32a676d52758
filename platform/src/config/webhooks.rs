//! The `[webhooks]` tables: which events are posted where.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::agents::Endpoint;
use super::{Headers, Live, tool_secrets};

const LONGEST_NAME: usize = 64;
const MOST_PATTERNS: usize = 100;
const MOST_SECRETS: usize = 8;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookConfig {
    pub(crate) url: Endpoint,
    pub(crate) events: EventNames,
    pub(crate) secrets: Live<SigningKeys>,
    #[serde(default = "usual_pace", deserialize_with = "super::limits::count")]
    pub(crate) sends_per_second: usize,
}

fn usual_pace() -> usize {
    100
}

impl WebhookConfig {
    pub(super) fn secret_values(&self) -> Vec<String> {
        let keys = self.secrets.keys().map(|key| STANDARD.encode(key));
        let keys = keys.map(|key| key.trim_end_matches('=').to_owned());
        keys.chain(tool_secrets::of_tool(&self.url.0, &Headers::default())).collect()
    }
}

/// A table's name, which routes have in their paths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct WebhookName(pub(crate) String);

impl fmt::Display for WebhookName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl TryFrom<String> for WebhookName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.is_empty() || !is_plain(&name, b"-_") {
            return Err("name the table with 1 to 64 letters, digits, `-` and `_`");
        }
        Ok(Self(name))
    }
}

fn is_plain(name: &str, signs: &[u8]) -> bool {
    name.len() <= LONGEST_NAME
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || signs.contains(&byte))
}

/// Names of events, each whole or ending in `*`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct EventNames(pub(crate) Vec<String>);

impl EventNames {
    pub(crate) fn has(&self, name: &str) -> bool {
        (self.0.iter())
            .any(|pattern| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start)))
    }
}

impl TryFrom<Vec<String>> for EventNames {
    type Error = &'static str;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let is_valid = |pattern: &String| {
            !pattern.is_empty() && is_plain(pattern.strip_suffix('*').unwrap_or(pattern), b"-_.")
        };
        if !(1..=MOST_PATTERNS).contains(&patterns.len()) || !patterns.iter().all(is_valid) {
            return Err("expected 1 to 100 names of events, each whole or ending in `*`, such as \"run.*\"");
        }
        Ok(Self(patterns))
    }
}

/// The keys that `whsec_` secrets spell.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct SigningKeys(Vec<Vec<u8>>);

impl SigningKeys {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.0.iter()
    }
}

impl TryFrom<Vec<String>> for SigningKeys {
    type Error = &'static str;

    fn try_from(secrets: Vec<String>) -> Result<Self, Self::Error> {
        let key = |secret: &String| {
            let key = STANDARD.decode(secret.trim().strip_prefix("whsec_")?).ok()?;
            (24..=64).contains(&key.len()).then_some(key)
        };
        let keys = secrets.iter().map(key).collect::<Option<Vec<_>>>();
        (keys.filter(|keys| (1..=MOST_SECRETS).contains(&keys.len())).map(Self))
            .ok_or("expected 1 to 8 secrets, each `whsec_` and then 24 to 64 bytes in base64")
    }
}
