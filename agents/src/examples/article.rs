//! Two agents as the steps of one workflow: a researcher, and then a writer.

use deskbell_sdk::{Agent, Run, Turn, Workflow, typed_agent, workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Notes {
    /// One sentence each.
    #[schemars(length(min = 1, max = 10))]
    facts: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Brief {
    topic: String,
    facts: Vec<String>,
}

/// From a topic to its article. A crash while the writer works does not repeat the research.
pub(crate) fn article() -> Workflow<String, String> {
    workflow("article", async |run: Run, topic: String| {
        let Notes { facts } = run.call_agent("research", "researcher", &topic).await?;
        run.call_agent("write", "writer", &Brief { topic, facts }).await
    })
}

pub(crate) fn researcher() -> Agent {
    typed_agent("researcher", async |turn: Turn, _: String| {
        turn.submit(turn.messages())
            .instructions("List the main facts about this topic.")
            .typed::<Notes>()
            .await
    })
}

pub(crate) fn writer() -> Agent {
    typed_agent("writer", async |turn: Turn, _: Brief| {
        let reply =
            turn.submit(turn.messages()).instructions("Write a short article from only these facts.").await?;
        Ok(reply.content().to_owned())
    })
}
