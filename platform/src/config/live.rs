//! Secrets that can be replaced while the server runs.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::de::{Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};

const MOST_ALTERNATIVES: usize = 8;

/// A value that all of its clones see replaced. Earlier values are kept, so that readers need no lock.
pub(crate) struct Live<T>(Arc<Version<T>>);

struct Version<T> {
    value: T,
    next: OnceLock<Box<Self>>,
}

impl<T> Live<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new(Version { value, next: OnceLock::new() }))
    }

    pub(crate) fn replace(&self, value: T) {
        let mut next = Box::new(Version { value, next: OnceLock::new() });
        while let Err(overtaken) = self.latest().next.set(next) {
            next = overtaken;
        }
    }

    fn latest(&self) -> &Version<T> {
        std::iter::successors(Some(&*self.0), |version| version.next.get().map(Box::deref))
            .last()
            .unwrap_or(&self.0)
    }
}

impl<T> Deref for Live<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.latest().value
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Live<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> std::fmt::Debug for Live<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[redacted]")
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Live<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::new)
    }
}

/// A secret by which callers are known or, while it is being rotated, a list of them. What goes out uses the first.
#[derive(Clone, PartialEq)]
pub(crate) struct AnyOf<T>(T, Vec<T>);

impl<T> AnyOf<T> {
    pub(crate) fn only(secret: T) -> Self {
        Self(secret, Vec::new())
    }

    pub(crate) fn first(&self) -> &T {
        &self.0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.0).chain(&self.1)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for AnyOf<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let misfit = || {
            D::Error::custom(format!(
                "expected a string in \"quotes\", or a list of 1 to {MOST_ALTERNATIVES}"
            ))
        };
        let items = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::Array(items) if items.len() <= MOST_ALTERNATIVES => items,
            other => vec![other],
        };
        let mut secrets =
            items.iter().map(|item| T::deserialize(item.as_str().ok_or_else(misfit)?.into_deserializer()));
        Ok(Self(secrets.next().ok_or_else(misfit)??, secrets.collect::<Result<_, _>>()?))
    }
}
