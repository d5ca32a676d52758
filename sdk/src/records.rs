use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{Bindings, Lookup, Scope};
use crate::{Result, json};

/// Typed values by key, to read: the app's records or a user's memory, as a turn or a tool sees them.
#[derive(Clone)]
pub struct ReadRecords {
    bindings: Arc<dyn Bindings>,
    scope: Scope,
}

impl ReadRecords {
    pub(crate) fn new(bindings: Arc<dyn Bindings>, scope: Scope) -> Self {
        Self { bindings, scope }
    }

    /// The value under `key`. One that does not fit `T` is an error.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let found = self.read(Lookup::Key(key.to_owned())).await?;
        Ok(found.into_iter().next().map(|(_, value)| value))
    }

    /// Every key that starts with `prefix` and its value, in order of key. More than 10,000 is an error.
    pub async fn list<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>> {
        self.read(Lookup::Prefix(prefix.to_owned())).await
    }

    async fn read<T: DeserializeOwned>(&self, lookup: Lookup) -> Result<Vec<(String, T)>> {
        let found = self.bindings.read(self.scope, lookup).await?;
        let decode = |(key, value): (String, String)| {
            json::decode(&value, &format!("the value stored under `{key}`")).map(|value| (key, value))
        };
        found.into_iter().map(decode).collect()
    }
}

/// Typed values by key, to read and change: a thread's state or, in a step, the app's records or a user's memory.
///
/// Changes are visible at once to the code that made them, and are stored together with the result of its
/// turn, tool call or step. If that fails, they are dropped. Keys are 1 to 256 bytes.
///
/// ```
/// # use deskbell_sdk::*;
/// async fn execute(turn: Turn) -> Result<Reply> {
///     let count = turn.state().get::<u32>("count").await?.unwrap_or(0) + 1;
///     turn.state().set("count", &count).await?;
///     Ok(Reply::new(format!("That was message {count}.")))
/// }
/// ```
#[derive(Clone)]
pub struct Records(ReadRecords);

impl Records {
    pub(crate) fn new(bindings: Arc<dyn Bindings>, scope: Scope) -> Self {
        Self(ReadRecords::new(bindings, scope))
    }

    /// Puts `value` under `key`.
    pub async fn set<T: Serialize + Sync + ?Sized>(&self, key: &str, value: &T) -> Result<()> {
        self.bindings.write(self.scope, key.to_owned(), Some(json::encode(value)?)).await
    }

    /// Removes `key`, if it is there.
    pub async fn remove(&self, key: &str) -> Result<()> {
        self.bindings.write(self.scope, key.to_owned(), None).await
    }
}

impl Deref for Records {
    type Target = ReadRecords;

    fn deref(&self) -> &ReadRecords {
        &self.0
    }
}
