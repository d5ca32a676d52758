use std::marker::PhantomData;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::WorkflowDefinition;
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
        check_input: |input| json::decode::<I>(input, "the input").map(drop),
        call: Arc::new(move |host, input| {
            let function = function.clone();
            Box::pin(async move {
                let input = json::decode(&input, "the input")?;
                json::encode(&function(Run(host), input).await?)
            })
        }),
    };
    Workflow { definition, types: PhantomData }
}

impl<I, O> Clone for Workflow<I, O> {
    fn clone(&self) -> Self {
        Self { definition: self.definition.clone(), types: PhantomData }
    }
}
