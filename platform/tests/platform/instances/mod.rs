//! Threads as durable actors: state, named messages, lifecycles and events.

mod events;
mod lifecycle;
mod named;
mod sending;
mod state;
mod subscriptions;

use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

/// Takes `add`, and `hold`, which is held at the probe.
fn counter(id: &str) -> Agent {
    model_agent(id).on("add", add).on("hold", async |turn: Turn, (): ()| {
        turn.resource::<Probe>()?.hold("hold").await;
        Ok(())
    })
}
