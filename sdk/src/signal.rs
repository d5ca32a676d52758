use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::internal::{RunHost, SignalWait};
use crate::operation::{Operation, awaitable};
use crate::{Result, json};

/// A wait for a signal, from [`Run::signal`](crate::Run::signal). Await it for the signal's value, or `None`
/// if the time ran out.
#[must_use = "nothing waits until this is awaited"]
pub struct Signal<T>(Operation<'static, SignalWait, Result<Option<T>>>);

impl<T: DeserializeOwned + 'static> Signal<T> {
    pub(crate) fn new(host: Arc<dyn RunHost>, name: String, timeout: Duration) -> Self {
        let check = |value: &str| json::decode::<T>(value, "its value").map(drop);
        let wait = SignalWait { name: name.clone(), signal: name, timeout, check };
        Self(Operation::new(wait, async move |wait| {
            let what = format!("the recorded signal of `{}`", wait.name);
            let value = host.clone().signal(wait).await?;
            value.map(|value| json::decode(&value, &what).map_err(|error| host.misfit(error))).transpose()
        }))
    }

    /// Gives the operation a name of its own, so that a loop can wait for the same signal again.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self(self.0.with(|wait| wait.name = name.into()))
    }
}

awaitable!(impl<T> for Signal<T> => Result<Option<T>>);
