//! The `[temporal]` table. It is read by every build, so that one without the feature can say what it lacks.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{ApiKey, HttpUrl};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub(crate) struct TemporalConfig {
    pub(crate) address: HttpUrl,
    pub(crate) namespace: Option<Name>,
    pub(crate) task_queue: Option<Name>,
    pub(crate) api_key: Option<ApiKey>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) cert_file: Option<PathBuf>,
    pub(crate) key_file: Option<PathBuf>,
    /// How long Temporal waits on a silent node, if not half of its lease.
    #[serde(skip)]
    pub(crate) patience: Option<Duration>,
}

impl TemporalConfig {
    pub(super) fn files(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.ca_file, &mut self.cert_file, &mut self.key_file].into_iter().flatten()
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Name(#[cfg_attr(not(feature = "temporal"), expect(dead_code))] pub(crate) String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let name = name.trim();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        (is_plain && (1..=128).contains(&name.len()))
            .then(|| Self(name.to_owned()))
            .ok_or("expected 1 to 128 of A-Z a-z 0-9 . _ -")
    }
}
