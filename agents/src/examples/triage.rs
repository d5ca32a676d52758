//! A typed service with a child: it sorts support tickets, and has foreign ones translated.

use deskbell_sdk::{Agent, Turn, typed_agent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const INSTRUCTIONS: &str =
    "Sort this support ticket. Have the translator put what is not in English into English first.";

#[derive(Serialize, Deserialize, JsonSchema)]
struct Ticket {
    id: String,
    text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Verdict {
    team: Team,
    /// From 1, which can wait a week, to 5, which cannot wait.
    #[schemars(range(min = 1, max = 5))]
    urgency: u8,
    /// One sentence, in English.
    summary: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Team {
    Billing,
    Technical,
    General,
}

/// Calls about one ticket share a thread, so the model sees its earlier messages and verdicts.
pub(crate) fn triage() -> Agent {
    let execute = async |turn: Turn, _: Ticket| {
        turn.submit(turn.messages()).instructions(INSTRUCTIONS).typed::<Verdict>().await
    };
    typed_agent("triage", execute).thread_key("/id").agents(["translator"])
}

pub(crate) fn translator() -> Agent {
    let execute = async |turn: Turn, _: String| {
        let reply = turn.submit(turn.messages()).instructions("Translate this into English.").await?;
        Ok(reply.content().to_owned())
    };
    typed_agent("translator", execute).description("Translates a text into English.")
}
