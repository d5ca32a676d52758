use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{Interest, RunHost, Until};
use crate::{Ask, Race, Result, RunStep, Say, Signal, Step, Workflow, json, named};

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

    /// The run's key, if it was started with one.
    pub fn key(&self) -> Option<&str> {
        self.0.key()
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

    /// Says something to the user, once. While a turn runs in the thread, the words follow its reply. In a
    /// run with no thread, nobody hears them unless they go [`to`](Say::to) an address.
    pub fn say(&self, name: impl Into<String>, content: impl Into<String>) -> Say {
        Say::new(self.0.clone(), name.into(), content.into())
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

    /// Waits up to `timeout` for the signal called `name`: 1 to 64 letters, digits, `-` and `_`.
    ///
    /// Signals that came earlier are kept, and taken in order. One whose value does not fit `T` is passed
    /// over, and staff are told.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use deskbell_sdk::*;
    /// let order = workflow("order", async |run: Run, (): ()| {
    ///     match run.signal::<u32>("paid", Duration::from_hours(48)).await? {
    ///         Some(cents) => run.say("thanks", format!("We have your {cents} cents.")).await,
    ///         None => run.say("lapsed", "The order has lapsed.").await,
    ///     }
    /// });
    /// ```
    pub fn signal<T: DeserializeOwned + 'static>(
        &self,
        name: impl Into<String>,
        timeout: Duration,
    ) -> Signal<T> {
        Signal::new(self.0.clone(), name.into(), timeout)
    }

    /// Puts a question to the user, and waits up to `timeout` for the answer. Without
    /// [choices](Ask::choices), their next message is the answer.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use deskbell_sdk::*;
    /// let check = workflow("check", async |run: Run, (): ()| {
    ///     let answer = run.ask("coming", "Are you coming?", Duration::from_hours(12)).choices(["Yes", "No"]).await?;
    ///     Ok(answer.as_deref() == Some("Yes"))
    /// });
    /// ```
    pub fn ask(&self, name: impl Into<String>, content: impl Into<String>, timeout: Duration) -> Ask {
        Ask::new(self.0.clone(), name.into(), content.into(), timeout)
    }

    /// Hands `data` to the thread's agent, once. The agent takes [a turn](crate::InputKind::Wake) and tells
    /// the user in its own words; the run does not wait for that.
    pub fn wake<T: Serialize + ?Sized>(
        &self,
        name: impl Into<String>,
        data: &T,
    ) -> impl Future<Output = Result<()>> + Send {
        let (host, name, data) = (self.0.clone(), name.into(), json::encode(data));
        async move { host.wake(name, data?).await }
    }

    /// Runs [branches](Race::or) at the same time, and records the result of the first to finish.
    ///
    /// The others are withdrawn: their questions close, the runs that they call are cancelled, and a step of
    /// theirs is dropped where it stands.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use deskbell_sdk::*;
    /// let offer = workflow("offer", async |run: Run, (): ()| {
    ///     let day = Duration::from_hours(24);
    ///     run.race("first").or(run.ask("user", "Which day?", day)).or(run.signal("staff-chose", day)).await
    /// });
    /// ```
    pub fn race<'a, T: Serialize + DeserializeOwned + 'a>(&self, name: impl Into<String>) -> Race<'a, T> {
        Race::new(self.0.clone(), name.into())
    }

    /// Runs `workflow` as a child, in this run's thread, and waits for its output. The child's failure is
    /// this operation's error, and cancelling this run cancels the child.
    pub fn call<I: Serialize, O: DeserializeOwned>(
        &self,
        name: impl Into<String>,
        workflow: Workflow<I, O>,
        input: I,
    ) -> impl Future<Output = Result<O>> + Send + 'static {
        let (host, name, request) = (self.0.clone(), name.into(), workflow.request(&input));
        async move {
            let output = host.clone().call(name.clone(), request?).await?;
            json::decode(&output, &format!("the output of `{name}`")).map_err(|error| host.misfit(error))
        }
    }

    /// Calls the agent of this id, once, in a thread of its own, and waits for its output. An untyped agent takes and gives a
    /// string. Its failure is this operation's error, and cancelling this run cancels its turn.
    pub fn call_agent<O: DeserializeOwned>(
        &self,
        name: impl Into<String>,
        agent: &str,
        input: &(impl Serialize + ?Sized),
    ) -> impl Future<Output = Result<O>> + Send {
        let (host, name, request) = (self.0.clone(), name.into(), named::call(agent, input));
        async move {
            let output = host.call_agent(name.clone(), request?).await?;
            json::decode(&output, &format!("the output of `{name}`"))
        }
    }

    /// Until the run ends, each event called `event` that is published in the thread or by the run `source` comes to it as a
    /// [signal](Self::signal) of that name.
    pub fn subscribe(
        &self,
        name: impl Into<String>,
        source: &str,
        event: &str,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        self.0.clone().subscribe(name.into(), Interest { source: source.to_owned(), name: event.to_owned() })
    }

    /// Starts a run of `workflow` in this run's thread, once, and gives its id. It goes on by itself.
    pub fn start<I: Serialize, O>(
        &self,
        name: impl Into<String>,
        workflow: Workflow<I, O>,
        input: I,
    ) -> impl Future<Output = Result<String>> + Send + 'static {
        let (host, name, request) = (self.0.clone(), name.into(), workflow.request(&input));
        async move { host.start(name, request?).await }
    }
}
