//! The operations of a run, as its workflow calls them.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::internal::{
    AgentRequest, BoxFuture, Interest, Question, RunHost, SignalWait, Speech, StartRequest, StepBody,
    StepOptions, Until,
};
use deskbell_sdk::{Delivery, Error, ErrorKind, InputKind, Result};
use serde_json::value::{RawValue, to_raw_value};

use super::control::check_signal_name;
use super::effects::Effect;
use super::host::{ActiveRun, Begun};
use super::journal::{Kind, State};
use super::{race, step};
use crate::clock::Timestamp;
use crate::runtime::published::check_interest;
use crate::runtime::turn::TurnInput;
use crate::runtime::{failure_of, lasting};
use crate::store::{NewRun, RunEnding};

/// How much of a wake's data the model is shown. The agent gets all of it.
const LONGEST_WAKE_QUOTE: usize = 8000;

impl ActiveRun {
    /// For an operation that is over once its effect is stored. Gives the recorded output.
    pub(super) async fn once(
        &self,
        name: String,
        kind: Kind,
        make: impl FnOnce(&Begun) -> Result<(Box<RawValue>, Effect)>,
    ) -> Result<Box<RawValue>> {
        let operation = self.begin(name, kind)?;
        if let Some(State::Done(output)) = operation.recorded {
            return Ok(output);
        }
        let (output, effect) = make(&operation)?;
        // Nothing that follows can depend on these, so a dry run goes past them.
        if !self.is_dry {
            self.record(&operation, State::Done(output.clone()), effect).await?;
        }
        Ok(output)
    }

    /// It speaks where this one does, whomever their thread has served since.
    fn new_run(&self, request: StartRequest, hops: i64) -> Result<NewRun> {
        let speaks_in = self.claim.run.speaks_in().map(str::to_owned);
        Ok(NewRun { speaks_in, ..self.runtime.new_run(request, hops)? })
    }

    async fn call_workflow(&self, name: String, request: StartRequest) -> Result<String> {
        let operation = self.begin(name, Kind::Call)?;
        let start = || {
            let run = self.new_run(request, self.claim.run.hops + 1)?;
            Ok(Effect::Start(NewRun {
                origin: Some(operation.key.clone()),
                parent_id: Some(self.claim.run.id.clone()),
                ..run
            }))
        };
        self.await_child(&operation, start).await
    }

    async fn await_child(&self, operation: &Begun, start: impl FnOnce() -> Result<Effect>) -> Result<String> {
        let outcome = |ending: Box<RawValue>| {
            let (child, failed) = (format!("the child `{}`", operation.name), |error| {
                State::Failed(self.runtime.failure(&error))
            });
            Ok(match serde_json::from_str(ending.get())? {
                RunEnding::Done(output) => State::Done(output),
                RunEnding::Failed(failure) => failed(failure_of(&child, failure.kind, failure.message)),
                RunEnding::Cancelled(_) => {
                    failed(lasting(ErrorKind::Cancelled, format!("{child} was cancelled")))
                }
            })
        };
        let output =
            self.wait_for_signal(operation, &operation.key, Timestamp::NEVER, start, outcome).await?;
        Ok(output.unwrap_or_default().get().to_owned())
    }
}

impl RunHost for ActiveRun {
    fn run_id(&self) -> &str {
        &self.claim.run.id
    }

    fn key(&self) -> Option<&str> {
        self.claim.run.key.as_deref()
    }

    fn step<'a>(
        self: Arc<Self>,
        name: String,
        options: StepOptions,
        body: StepBody<'a>,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(step::run(self, name, options, body))
    }

    fn race<'a>(
        self: Arc<Self>,
        name: String,
        branches: Vec<BoxFuture<'a, Result<String>>>,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(race::run(self, name, branches))
    }

    fn say(
        self: Arc<Self>,
        name: String,
        speech: Speech,
        wait: Option<Duration>,
    ) -> BoxFuture<'static, Result<Delivery>> {
        Box::pin(async move { self.say_words(name, speech, wait).await })
    }

    fn wake(self: Arc<Self>, name: String, data: String) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let wake = |Begun { name, .. }: &Begun| {
                let (run, data) = (&self.claim.run, self.runtime.storable("what a wake hands over", data)?);
                let quote: String = data.get().chars().take(LONGEST_WAKE_QUOTE).collect();
                let text = format!(
                    "The workflow `{}` reports `{name}`: {quote}\nTell the user, in your own words.",
                    run.workflow
                );
                Ok((
                    Box::default(),
                    Effect::Wake(Box::new(TurnInput::from_run(InputKind::Wake, text, data, run.hops + 1))),
                ))
            };
            self.once(name, Kind::Wake, wake).await.map(drop)
        })
    }

    fn start(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move {
            let start = |operation: &Begun| {
                // No hop is counted, so that a long-lived workflow can hand over to a fresh run of itself.
                let run = self.new_run(request, self.claim.run.hops)?;
                Ok((
                    to_raw_value(&run.id)?,
                    Effect::Start(NewRun { origin: Some(operation.key.clone()), ..run }),
                ))
            };
            Ok(serde_json::from_str(self.once(name, Kind::Start, start).await?.get())?)
        })
    }

    fn call(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move { self.call_workflow(name, request).await })
    }

    fn call_agent(
        self: Arc<Self>,
        name: String,
        request: AgentRequest,
    ) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move {
            let operation = self.begin(name, Kind::Call)?;
            let call = || Ok(Effect::Call(Box::new(self.new_call(request, &operation.key, true)?)));
            self.await_child(&operation, call).await
        })
    }

    fn subscribe(self: Arc<Self>, name: String, interest: Interest) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let subscribe = |_: &Begun| {
                check_interest(&interest).map(|()| (Box::default(), Effect::Subscribe(interest.clone())))
            };
            self.once(name, Kind::Subscribe, subscribe).await.map(drop)
        })
    }

    fn sleep(self: Arc<Self>, name: String, until: Until) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let until = match until {
                Until::After(duration) => self.runtime.clock.now().after(duration),
                Until::At(time) => time.into(),
            };
            self.sleep_until(&self.begin(name, Kind::Sleep)?, until).await
        })
    }

    fn signal(self: Arc<Self>, wait: SignalWait) -> BoxFuture<'static, Result<Option<String>>> {
        Box::pin(async move {
            check_signal_name(&wait.signal)?;
            let (mut operation, until) =
                (self.begin(wait.name, Kind::Signal)?, self.runtime.clock.now().after(wait.timeout));
            operation.signal = (operation.name != wait.signal).then(|| wait.signal.clone());
            let checked = |value: Box<RawValue>| (wait.check)(value.get()).map(|()| State::Done(value));
            let value =
                self.wait_for_signal(&operation, &wait.signal, until, || Ok(Effect::None), checked).await?;
            Ok(value.map(|value| value.get().to_owned()))
        })
    }

    fn ask(self: Arc<Self>, name: String, question: Question) -> BoxFuture<'static, Result<Option<String>>> {
        Box::pin(async move { self.ask_question(name, question).await })
    }

    fn misfit(&self, cause: Error) -> Error {
        self.fail_as_misfit(&cause.to_string())
    }
}
