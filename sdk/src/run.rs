use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{RunHost, Until};
use crate::{Result, RunStep, Step};

/// One execution of a [`workflow`](crate::workflow).
///
/// Every operation has a name, under which its result is recorded. A name is used once in a run, so in a
/// loop each pass needs its own. Names are 1 to 256 bytes.
#[derive(Clone)]
pub struct Run(pub(crate) Arc<dyn RunHost>);

impl Run {
    /// The run's id.
    pub fn id(&self) -> &str {
        self.0.run_id()
    }

    /// Does a piece of work and records its result. A step that has finished never runs again.
    ///
    /// One that fails is retried, unless its error is [permanent](crate::Error::permanent). One that a
    /// crash interrupted runs again, so hand outside services its [key](Step::idempotency_key).
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// let ticket = workflow("ticket", async |run: Run, (): ()| {
    ///     let number = run.step("count", async |step| {
    ///         let number = step.records().get::<u32>("tickets").await?.unwrap_or(0) + 1;
    ///         step.records().set("tickets", &number).await?;
    ///         Ok(number)
    ///     }).await?;
    ///     run.say("tell", format!("You are number {number}.")).await
    /// });
    /// ```
    pub fn step<'a, T, F, Fut>(&self, name: impl Into<String>, function: F) -> RunStep<'a, T>
    where
        T: Serialize + DeserializeOwned + 'a,
        F: FnOnce(Step) -> Fut + Clone + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        RunStep::new(self.0.clone(), name.into(), function)
    }

    /// Says something to the user, once. While a turn runs in the thread, the words follow its reply.
    pub fn say(
        &self,
        name: impl Into<String>,
        content: impl Into<String>,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        self.0.clone().say(name.into(), content.into())
    }

    /// Waits for `duration`. The run is parked meanwhile, and costs no memory.
    pub fn sleep(
        &self,
        name: impl Into<String>,
        duration: Duration,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        self.0.clone().sleep(name.into(), Until::After(duration))
    }

    /// Waits until `time`. A time that has passed does not wait.
    pub fn sleep_until(
        &self,
        name: impl Into<String>,
        time: impl Into<SystemTime>,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        self.0.clone().sleep(name.into(), Until::At(time.into()))
    }
}
