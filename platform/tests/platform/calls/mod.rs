//! Calling an agent: over HTTP, as a child, and from a workflow.

mod children;
mod crashes;
mod later;
mod meeting;
mod typed;
mod usage;
mod wiring;
mod workflows;

use deskbell_sdk::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Ticket {
    order: Option<String>,
    #[schemars(range(max = 9))]
    size: u8,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Verdict {
    #[schemars(range(max = 5))]
    level: u8,
}

/// The level is the size.
fn triage() -> Agent {
    typed_agent("triage", async |_: Turn, ticket: Ticket| Ok(Verdict { level: ticket.size }))
}

/// Counts the calls for each order.
fn tally() -> Agent {
    typed_agent("tally", async |turn: Turn, _: Ticket| add(turn, 1).await).thread_key("/order")
}

/// Is held at the probe under its input, and then answers `re: ` and that.
fn slow() -> Agent {
    typed_agent("slow", async |turn: Turn, place: String| {
        turn.resource::<Probe>()?.hold(&place).await;
        Ok(format!("re: {place}"))
    })
}

/// Hands its message to `child`, and replies with the answer.
fn parent(id: &str, child: &'static str) -> Agent {
    let execute =
        async move |turn: Turn| Ok(Reply::new(turn.call_agent::<String>(child, turn.input().text()).await?));
    chat_agent(id, execute).agents([child])
}

/// A workflow that hands its input to `agent`.
fn handing_to(name: &str, agent: &'static str) -> Workflow<String, String> {
    workflow(name, async move |run: Run, task: String| run.call_agent("ask", agent, &task).await)
}

fn app_of(agents: impl IntoIterator<Item = Agent>) -> App {
    agents.into_iter().fold(App::new(), App::agent)
}
