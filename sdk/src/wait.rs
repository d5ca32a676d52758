//! The operations by which a run waits for somebody.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::internal::{Question, RunHost, SignalWait};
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

/// A question about to be put, from [`Run::ask`](crate::Run::ask). Await it for the answer, or `None` if the
/// time ran out.
#[must_use = "the question is not put until this is awaited"]
pub struct Ask(Operation<'static, Question, Result<Option<String>>>);

impl Ask {
    pub(crate) fn new(host: Arc<dyn RunHost>, name: String, content: String, timeout: Duration) -> Self {
        let question = Question { content, choices: Vec::new(), timeout };
        Self(Operation::new(question, |question| host.ask(name, question)))
    }

    /// Takes only one of these as the answer, by its words in any case or by its number from 1. Any other
    /// message goes to the agent. There are at most 20, of up to 256 bytes each.
    pub fn choices(self, choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with(|question| question.choices = choices.into_iter().map(Into::into).collect()))
    }
}

awaitable!(impl for Ask => Result<Option<String>>);
