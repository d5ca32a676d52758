use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{RunHost, Scope, StepBody, StepHost, StepOptions};
use crate::operation::Operation;
use crate::{Env, Records, Result, json};

/// What a step's function can reach. See [`Run::step`](crate::Run::step).
#[derive(Clone)]
pub struct Step(Arc<dyn StepHost>);

impl Step {
    /// A key for outside services, the same on every try of this step.
    pub fn idempotency_key(&self) -> &str {
        self.0.idempotency_key()
    }

    /// The time, by the clock that tests can set.
    pub fn now(&self) -> SystemTime {
        self.0.now()
    }

    /// The configuration's variables and secrets.
    pub fn env(&self) -> &Env {
        &self.0.ambient().env
    }

    /// The resource of this type, from [`App::resource`](crate::App::resource).
    pub fn resource<T: 'static>(&self) -> Result<&T> {
        self.0.ambient().resource()
    }

    /// The id of the user whom the run is for. A run with no thread has none, which is an error.
    pub fn user_id(&self) -> Result<&str> {
        self.0.user_id()
    }

    /// The app's records, shared by all runs.
    ///
    /// Changes are stored with the step's result, provided that nothing which the step read has changed
    /// meanwhile. Otherwise the step runs again, so reading and then writing is safe without a lock.
    pub fn records(&self) -> Records {
        Records::new(self.0.clone(), Scope::App)
    }
}

/// A step about to run, from [`Run::step`](crate::Run::step). Await it for the result.
#[must_use = "the step does not run until this is awaited"]
pub struct RunStep<'a, T>(Operation<'a, StepOptions, Result<T>>);

impl<'a, T: Serialize + DeserializeOwned + 'a> RunStep<'a, T> {
    pub(crate) fn new<F, Fut>(host: Arc<dyn RunHost>, name: String, function: F) -> Self
    where
        F: FnOnce(Step) -> Fut + Clone + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        let body: StepBody<'a> = Box::new(move |host| {
            let function = function.clone();
            Box::pin(async move { json::encode_readable(&function(Step(host)).await?, "the result") })
        });
        let options = StepOptions { retries: 5, backoff: Duration::from_secs(1), timeout: None };
        Self(Operation::new(options, async move |options| {
            let recorded = host.clone().step(name.clone(), options, body).await?;
            json::decode(&recorded, &format!("the recorded result of the step `{name}`"))
                .map_err(|error| host.misfit(error))
        }))
    }

    /// How often to try again after a failure. The default is 5.
    pub fn retries(self, retries: u32) -> Self {
        Self(self.0.with(|options| options.retries = retries))
    }

    /// The wait before the first retry, a second by default. It doubles each time, up to an hour.
    pub fn backoff(self, first_wait: Duration) -> Self {
        Self(self.0.with(|options| options.backoff = first_wait))
    }

    /// How long one try may take, instead of the configuration's `limits.step_time`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self(self.0.with(|options| options.timeout = Some(timeout)))
    }
}

impl<T> Future for RunStep<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context)
    }
}
