//! A durable actor: each thread watches one vaccine fridge. It needs no model.

use deskbell_sdk::{Agent, Error, Reply, Result, Turn, chat_agent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
struct SafeRange {
    lowest: f64,
    highest: f64,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    readings: u64,
    alarms: u64,
}

#[derive(Serialize)]
struct Progress {
    done: usize,
    total: usize,
}

/// In degrees Celsius.
const USUAL_RANGE: SafeRange = SafeRange { lowest: 2.0, highest: 8.0 };

pub(crate) fn monitor() -> Agent {
    chat_agent("monitor", report).on("configure", configure).on("check", check)
}

async fn configure(turn: Turn, range: SafeRange) -> Result<()> {
    if range.lowest > range.highest {
        return Err(Error::refusal("`lowest` must not be above `highest`."));
    }
    turn.state().set("range", &range).await
}

/// After a crash this starts again from the same tally, and publishes only what it had not.
async fn check(turn: Turn, readings: Vec<f64>) -> Result<Tally> {
    let range = turn.state().get("range").await?.unwrap_or(USUAL_RANGE);
    let mut tally: Tally = turn.state().get("tally").await?.unwrap_or_default();
    for (done, celsius) in (1..).zip(&readings) {
        tally.readings += 1;
        if !(range.lowest..=range.highest).contains(celsius) {
            tally.alarms += 1;
            turn.publish("alarm", celsius).await?;
        }
        turn.publish("progress", &Progress { done, total: readings.len() }).await?;
    }
    turn.state().set("tally", &tally).await?;
    Ok(tally)
}

async fn report(turn: Turn) -> Result<Reply> {
    let Tally { readings, alarms } = turn.state().get("tally").await?.unwrap_or_default();
    Ok(Reply::new(format!("Readings: {readings}. Out of range: {alarms}.")))
}
