use std::marker::PhantomData;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{JsonFunction, JsonType, RunHost, StartRequest, WorkflowDefinition};
use crate::{Result, Run, json};

/// A durable function from `I` to `O`, made by [`workflow`] and registered with
/// [`App::workflow`](crate::App::workflow).
#[must_use]
pub struct Workflow<I, O = ()> {
    pub(crate) definition: WorkflowDefinition,
    types: PhantomData<fn(I) -> O>,
}

/// A workflow called `name`: 1 to 64 letters, digits, `-` and `_`.
///
/// The function runs again from the top whenever its run carries on, after a wait or a restart. Each
/// operation of [`Run`] that has finished then gives its recorded result at once. So the function must
/// decide only from its input and those results, and do everything else inside a [step](Run::step).
///
/// ```
/// # use std::time::Duration;
/// # use deskbell_sdk::*;
/// fn follow_up() -> Workflow<String> {
///     workflow("follow-up", async |run: Run, name: String| {
///         run.sleep("a-day", Duration::from_secs(86_400)).await?;
///         run.say("ask", format!("How are you today, {name}?")).await
///     })
/// }
/// ```
pub fn workflow<I, O, F, Fut>(name: impl Into<String>, function: F) -> Workflow<I, O>
where
    I: DeserializeOwned + JsonSchema + Send + 'static,
    O: Serialize,
    F: FnOnce(Run, I) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<O>> + Send + 'static,
{
    let definition = WorkflowDefinition {
        name: name.into(),
        description: None,
        input: JsonType::of::<I>(),
        call: erase(function),
        clean_up: None,
        schedules: Vec::new(),
    };
    Workflow { definition, types: PhantomData }
}

fn erase<I, O, F, Fut>(function: F) -> JsonFunction<dyn RunHost>
where
    I: DeserializeOwned + Send + 'static,
    O: Serialize,
    F: FnOnce(Run, I) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<O>> + Send + 'static,
{
    Arc::new(move |host, input| {
        let function = function.clone();
        Box::pin(async move {
            let input = json::decode(&input, "the run's input").map_err(|error| host.misfit(error))?;
            json::encode(&function(Run(host), input).await?)
        })
    })
}

impl<I, O> Workflow<I, O> {
    /// What it does, as a model is told when the configuration gives it to an agent as a tool.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.definition.description = Some(description.into());
        self
    }

    /// What to do when a run is cancelled, such as giving back what it had reserved.
    ///
    /// It is a workflow function like any other, with names of its own, so it runs once even across a crash.
    /// It must allow for the run having stopped anywhere, also before its first step or by failing.
    pub fn on_cancel<F, Fut>(mut self, clean_up: F) -> Self
    where
        I: DeserializeOwned + Send + 'static,
        F: FnOnce(Run, I) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<()>> + Send + 'static,
    {
        self.definition.clean_up = Some(erase(clean_up));
        self
    }

    /// Starts a run with `input`, and no thread, at each time of a five-field cron `line`.
    ///
    /// Times are in the configured time zone, unless the line begins with its own. Times that were missed
    /// while no server ran start one run between them.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// let report = workflow("report", async |_: Run, (): ()| Ok(())).cron("CRON_TZ=Europe/Lisbon 0 8 * * MON-FRI", ());
    /// ```
    pub fn cron(mut self, line: impl Into<String>, input: I) -> Self
    where
        I: Serialize,
    {
        self.definition
            .schedules
            .push((line.into(), json::encode(&input).map_err(|error| error.to_string())));
        self
    }

    pub(crate) fn request(&self, input: &I) -> Result<StartRequest>
    where
        I: Serialize,
    {
        Ok(StartRequest { workflow: self.definition.name.clone(), input: json::encode(input)?, key: None })
    }
}

impl<I, O> Clone for Workflow<I, O> {
    fn clone(&self) -> Self {
        Self { definition: self.definition.clone(), types: PhantomData }
    }
}
