//! Reading records through changes that are not stored yet.

use std::collections::BTreeMap;

use deskbell_sdk::internal::Lookup;
use deskbell_sdk::{ErrorKind, Result};

use super::names::check_key;
use super::{Runtime, lasting, storage_error};
use crate::store::{Changes, Found, RecordScope};

/// The most records that one `list` gives, and that one turn, call or step changes.
pub(super) const MOST_RECORDS: usize = 10_000;

impl Runtime {
    pub(super) async fn stored_records(&self, scope: &RecordScope, lookup: &Lookup) -> Result<Found> {
        match lookup {
            Lookup::Prefix(prefix) if prefix.is_empty() => {}
            Lookup::Key(key) | Lookup::Prefix(key) => check_key("a key", key)?,
        }
        let read = || async { self.store.read().await?.records(scope, lookup, MOST_RECORDS + 1).await };
        let found = self.outlast_outage(read).await.map_err(storage_error)?;
        if found.len() > MOST_RECORDS {
            return Err(lasting(ErrorKind::Limit, format!("more than {MOST_RECORDS} keys have this prefix")));
        }
        Ok(found)
    }

    pub(super) fn add_change(&self, changes: &mut Changes, key: String, value: Option<String>) -> Result<()> {
        check_key("a key", &key)?;
        self.check_size(&format!("the value for `{key}`"), value.as_deref().unwrap_or(""))?;
        if changes.len() >= MOST_RECORDS && !changes.contains_key(&key) {
            return Err(lasting(
                ErrorKind::Limit,
                format!("at most {MOST_RECORDS} keys can be changed at once"),
            ));
        }
        changes.insert(key, value);
        Ok(())
    }
}

/// What `lookup` would find if `changes` were stored.
pub(super) fn overlay(found: Found, lookup: &Lookup, changes: &Changes) -> Found {
    let mut found = BTreeMap::from_iter(found);
    let matches = |key: &str| match lookup {
        Lookup::Key(wanted) => key == wanted,
        Lookup::Prefix(prefix) => key.starts_with(prefix),
    };
    let (Lookup::Key(first) | Lookup::Prefix(first)) = lookup;
    for (key, value) in changes.range(first.clone()..).take_while(|(key, _)| matches(key)) {
        match value {
            Some(value) => found.insert(key.clone(), value.clone()),
            None => found.remove(key),
        };
    }
    found.into_iter().collect()
}
