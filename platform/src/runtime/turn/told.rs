//! What a turn's model is told of its input. It is fixed at the turn's start, and later turns replay it.

use std::sync::Arc;

use deskbell_sdk::Result;
use deskbell_sdk::hooks::BeforeTurn;
use serde::{Deserialize, Serialize};

use super::host::ActiveTurn;
use super::journal::Entry;
use crate::runtime::{Agent, lock};

pub(super) const TOLD_EVENT: &str = "turn.told";

/// The data of that event.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Told {
    /// A hook's words, in the place of the input's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) text: Option<String>,
    /// A hook refused the input, or never finished with it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_withheld: bool,
}

impl Told {
    /// For a turn that ended before anything was fixed. An agent that this node does not have may have a hook.
    pub(super) fn by_default(agent: Option<&Agent>) -> Self {
        Self { is_withheld: agent.is_none_or(Agent::has_hook::<BeforeTurn>), ..Self::default() }
    }
}

pub(super) async fn tell(turn: &Arc<ActiveTurn>) -> Result<()> {
    let replayed = lock(&turn.journal).replay(TOLD_EVENT);
    let told = match replayed.map(|recorded| recorded.entry) {
        Some(Entry::Told(told)) => told,
        _ => {
            let original = turn.history.input.text();
            let Some(point) =
                turn.pass("turn", |point: &mut BeforeTurn| point.text = original.into()).await?
            else {
                return Ok(());
            };
            turn.runtime.check_words("a hook's text", &point.text)?;
            let told = Told { text: Some(point.text).filter(|text| text != original), ..Told::default() };
            lock(&turn.journal).note(TOLD_EVENT.into(), Entry::Told(told.clone()));
            told
        }
    };
    turn.told.get_or_init(|| turn.history.as_told(&told));
    Ok(())
}
