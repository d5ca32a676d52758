//! What models can do, and what they use.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::internal::Bindings;
use crate::operation::{Operation, awaitable};

/// Something that an alias may list under `capabilities`. See [`Agent::needs`](crate::Agent::needs).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Capability {
    /// It answers in words.
    Text,
    /// It calls tools.
    Tools,
    /// Its provider holds it to a schema. Without that, [`typed`](crate::Submit::typed) only asks it to keep to one.
    TypedOutput,
    /// It takes JPEG, PNG, GIF and WebP.
    Image,
    /// It takes WAV and MP3.
    Audio,
    /// It takes PDF.
    Pdf,
}

/// What model calls have used, those that failed or were cut off included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// With the cached ones.
    pub input_tokens: u64,
    /// With those of reasoning.
    pub output_tokens: u64,
    /// Those of the input that came from the provider's cache.
    pub cached_tokens: u64,
    /// Of the calls whose alias has a `price`, in its currency.
    pub cost: Option<f64>,
    /// Whether a provider did not say, for at least one call.
    pub is_estimate: bool,
}

/// Whose calls to add up. See [`Turn::usage`](crate::Turn::usage).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UsageOf {
    /// This turn's so far or, in a step, this run's.
    Turn,
    /// This thread's, with those of its runs.
    Thread,
    /// This user's, in all their threads.
    User,
    /// This agent's, for all users.
    Agent,
    /// All.
    App,
}

/// A total about to be read, from [`Turn::usage`](crate::Turn::usage). It is of all time, unless a day is named.
#[must_use = "nothing is read until this is awaited"]
pub struct UsageTotal(Operation<'static, Option<Option<String>>, Result<Usage>>);

impl UsageTotal {
    pub(crate) fn new(host: Arc<dyn Bindings>, of: UsageOf) -> Self {
        Self(Operation::new(None, async move |day| host.usage(of, day).await))
    }

    /// Only of today, in the configured time zone.
    pub fn today(self) -> Self {
        Self(self.0.with(|day| *day = Some(None)))
    }

    /// Only of this day, such as `2027-01-06`.
    pub fn on(self, date: impl Into<String>) -> Self {
        Self(self.0.with(|day| *day = Some(Some(date.into()))))
    }
}

awaitable!(impl for UsageTotal => Result<Usage>);
