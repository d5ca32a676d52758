//! Agents whose input and output have types. A `String` passes as plain text, and anything else as JSON.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{AgentDefinition, JsonType, StartRequest, SubmitRequest, TurnHost, WRAPPED_START};
use crate::{Agent, Error, InputKind, Reply, Result, Role, Turn, Workflow, json};

/// An agent that runs `execute` once for each call. Its input and its output are checked against their schemas.
///
/// ```
/// # use deskbell_sdk::*;
/// let count_words = typed_agent("count-words", async |_: Turn, text: String| Ok(text.split_whitespace().count()));
/// ```
pub fn typed_agent<I, O, F, Fut>(id: impl Into<String>, execute: F) -> Agent
where
    I: DeserializeOwned + JsonSchema + Send + 'static,
    O: Serialize + JsonSchema,
    F: FnOnce(Turn, I) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<O>> + Send + 'static,
{
    let (input, output) =
        (JsonType::of::<I>().unless_text(), JsonType::of_schema(json::output_schema::<O>()).unless_text());
    let (takes_json, gives_json) = (input.is_some(), output.is_some());
    let definition = AgentDefinition::new(id.into(), async move |host| {
        let input = match host.input().kind() {
            InputKind::Message => json::decode(&as_json(host.input().text(), takes_json)?, "the input")?,
            // The call goes on, so its input is the last one that was given.
            InputKind::Approval | InputKind::Notification => {
                let mut given = host.messages().iter().rev().filter(|message| message.role() == Role::User);
                let input = given
                    .find_map(|message| json::decode(&as_json(message.content(), takes_json).ok()?, "").ok());
                input.ok_or_else(|| Error::invalid("the thread has no input to go on with".into()))?
            }
            _ => host.input().data()?,
        };
        reply(json::encode(&execute(Turn(host), input).await?)?, gives_json)
    });
    Agent(AgentDefinition { input, output, ..definition })
}

/// An agent that gives its thread to the model, with these instructions and the agent's [tools](Agent::tools). It needs the alias
/// `default`, unless it names a [model](Agent::model).
///
/// ```
/// # use deskbell_sdk::*;
/// let tagger = declared_agent::<String, Vec<String>>("tagger", "Give up to three tags for the text.");
/// ```
pub fn declared_agent<I, O>(id: impl Into<String>, instructions: impl Into<String>) -> Agent
where
    I: DeserializeOwned + JsonSchema,
    O: DeserializeOwned + JsonSchema,
{
    Agent(AgentDefinition::declared(
        id.into(),
        instructions.into(),
        Some(JsonType::of::<I>()),
        Some(JsonType::of::<O>()),
    ))
}

/// An agent that starts a run of `workflow` for each call, and answers with its output. It waits up to `limits.turn_time`.
///
/// A call that is cancelled or runs out of time cancels the run.
/// The workflow is registered along with it.
pub fn workflow_agent<I, O: JsonSchema>(id: impl Into<String>, workflow: Workflow<I, O>) -> Agent {
    let (workflow, output) = (workflow.definition, JsonType::of_schema(json::output_schema::<O>()));
    let definition =
        AgentDefinition::wrapping(id.into(), workflow.name.clone(), workflow.input.clone(), output);
    Agent(AgentDefinition {
        description: workflow.description.clone(),
        workflow: Some(workflow),
        ..definition
    })
}

#[doc(hidden)]
impl AgentDefinition {
    pub fn declared(
        id: String,
        instructions: String,
        input: Option<JsonType>,
        output: Option<JsonType>,
    ) -> Self {
        let (input, output) = (input.and_then(JsonType::unless_text), output.and_then(JsonType::unless_text));
        let request = (Some(instructions), output.clone());
        let definition = Self::new(id, move |host| {
            let (messages, (instructions, output)) = (host.messages().to_vec(), request);
            host.submit(SubmitRequest { messages, instructions, output, ..SubmitRequest::default() })
        });
        Self { model: Some("default".into()), input, output, ..definition }
    }

    pub fn wrapping(id: String, workflow: String, input: JsonType, output: JsonType) -> Self {
        let (input, output) = (input.unless_text(), output.unless_text());
        let (takes_json, gives_json) = (input.is_some(), output.is_some());
        let definition =
            Self::new(id, async move |host| reply(run_to_end(host, workflow, takes_json).await?, gives_json));
        Self { input, output, ..definition }
    }
}

async fn run_to_end(
    host: std::sync::Arc<dyn TurnHost>,
    workflow: String,
    takes_json: bool,
) -> Result<String> {
    if host.input().kind() != InputKind::Message {
        return Err(Error::invalid(format!(
            "the agent only wraps the workflow `{workflow}`, so it cannot be woken"
        )));
    }
    let input = as_json(host.input().text(), takes_json)?;
    let id = host.clone().start(WRAPPED_START.into(), StartRequest { workflow, input, key: None }).await?;
    let output = host.run_output(id.clone(), Duration::MAX).await?;
    output.ok_or_else(|| format!("the run {id} has not ended").into())
}

fn as_json(text: &str, is_json: bool) -> Result<String> {
    if is_json { Ok(text.to_owned()) } else { json::encode(text) }
}

fn reply(output: String, gives_json: bool) -> Result<Reply> {
    Ok(Reply::new(if gives_json { output } else { json::decode(&output, "the output")? }))
}
