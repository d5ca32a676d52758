use std::sync::Arc;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Sending;
use crate::internal::{RunHost, Scope, StepBody, StepHost, StepOptions};
use crate::operation::{Operation, awaitable};
use crate::{
    Attachment, Capability, Env, File, HttpRequest, Message, Records, Result, Submit, UsageOf, UsageTotal,
    json,
};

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

    /// The same records. One that is set through this handle names the run's user, if it has one, and is exported and erased
    /// with them.
    pub fn personal_records(&self) -> Records {
        Records::new(self.0.clone(), Scope::Personal)
    }

    /// The memory of the run's user, which spans their threads. It is stored as [`records`](Self::records) are.
    /// In a run with no thread, using it is an error.
    pub fn user(&self) -> Records {
        Records::new(self.0.clone(), Scope::User)
    }

    /// What the agent of the run's thread is told besides instructions and messages. In a run with no thread, using it is an error.
    pub fn context(&self) -> crate::Context {
        crate::Context(self.0.clone())
    }

    /// A request to an outside service.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// async fn charge(step: Step, cents: u32) -> Result<String> {
    ///     let key = format!("Bearer {}", step.env().get("BANK_KEY")?);
    ///     let request = step.http("POST", "https://bank.example/charges").header("authorization", key);
    ///     request.json(&cents).await?.json()
    /// }
    /// ```
    pub fn http(&self, method: &str, url: impl Into<String>) -> HttpRequest {
        HttpRequest::new(self.0.clone(), method, url.into())
    }

    /// Whether the alias `default` names a model.
    pub fn has_model(&self) -> bool {
        self.0.has_model()
    }

    /// Whether the configuration has this alias, and it lists this capability or lists none.
    pub fn model_can(&self, alias: &str, capability: Capability) -> bool {
        self.0.model_can(alias, capability)
    }

    /// Reads a file of one of this user's threads.
    pub async fn open(&self, attachment: &Attachment) -> Result<File> {
        self.0.open(attachment.id.clone()).await
    }

    /// Adds up what model calls have used.
    pub fn usage(&self, of: UsageOf) -> UsageTotal {
        UsageTotal::new(self.0.clone(), of)
    }

    /// Asks a model. Return what you need of its reply, so that it is recorded with the step.
    pub fn submit(&self, messages: impl IntoIterator<Item = Message>) -> Submit {
        Submit::new(self.0.clone(), messages.into_iter().collect())
    }

    /// Adds an event to the log, at once, for whoever follows it. Its `name` is 1 to 64 letters, digits, `-` and `_`. A later try publishes only
    /// those past the count that the earlier ones reached.
    pub async fn publish<T: Serialize + Sync + ?Sized>(&self, name: &str, data: &T) -> Result<()> {
        self.0.publish(name.to_owned(), json::encode(data)?).await
    }

    /// Sends a [named message](crate::Agent::on), once, to a thread of `agent`. An unknown `thread_id` starts one.
    pub fn send<T: Serialize + ?Sized>(&self, agent: &str, thread_id: &str, name: &str, data: &T) -> Sending {
        Sending::new(self.0.clone(), agent, thread_id, name, data)
    }

    /// Tells staff, once: the notice is stored when the step finishes or fails for good.
    pub fn notify_staff(&self, severity: Severity, message: impl Into<String>) -> Result<()> {
        self.0.notify(severity, message.into())
    }

    /// An address to which an outside system can POST one [signal](crate::Run::signal) for this run, with no
    /// key. It is the same on every try of this step.
    pub fn signal_url(&self, signal: &str) -> Result<String> {
        self.0.signal_url(signal)
    }
}

/// How much a notice matters to staff.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Good to know.
    Info,
    /// Somebody should look.
    Warning,
    /// Somebody must look now.
    Urgent,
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

awaitable!(impl<T> for RunStep<'_, T> => Result<T>);
