use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

/// The configuration's `[env]` and `[secrets]` tables, and its time zone.
///
/// It is not the process's environment: `NAME = "${NAME}"` in either table passes a variable in.
#[derive(Clone)]
pub struct Env {
    pub(crate) values: Arc<BTreeMap<String, String>>,
    pub(crate) timezone: Arc<str>,
}

impl Env {
    /// A variable or a secret. A missing one is an error that says where to set it.
    pub fn get(&self, name: &str) -> Result<&str> {
        self.values.get(name).map(String::as_str).ok_or_else(|| {
            Error::invalid(format!("`{name}` is not set: add it to [env] or [secrets] in the configuration"))
        })
    }

    /// The configured time zone's IANA name, such as `Europe/Lisbon`.
    pub fn timezone(&self) -> &str {
        &self.timezone
    }
}

impl fmt::Debug for Env {
    /// Writes only the names, since values may be secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}
