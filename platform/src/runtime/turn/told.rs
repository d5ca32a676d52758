//! What a turn's model is told with its input. It is fixed at the turn's start, and later turns replay it.

use std::sync::Arc;

use deskbell_sdk::hooks::BeforeTurn;
use deskbell_sdk::{ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::blocks::{age_blocks, gather};
use super::host::ActiveTurn;
use super::journal::Entry;
use crate::runtime::context::{ACTIVITY, BUILT_IN, NOTIFICATIONS};
use crate::runtime::{Agent, lock};
use crate::store::Cursors;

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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) blocks: Vec<ToldBlock>,
    /// The names of those that were left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) unchanged: Vec<String>,
    /// Of day, as it is stamped on the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) time: Option<String>,
    /// What a hook has left of each message that came during a takeover, by its number.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) screened: Vec<(i64, String)>,
    /// By how much it moves the thread's cursors. Not to where, since a merge of users may renumber the news meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) advance: Option<Cursors>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ToldBlock {
    pub(super) name: String,
    /// Empty if it has just become so.
    pub(super) text: String,
}

impl ToldBlock {
    /// Whether it holds until it is told otherwise, as opposed to being news.
    pub(super) fn stands(&self) -> bool {
        self.name != ACTIVITY && self.name != NOTIFICATIONS && !self.text.is_empty()
    }
}

pub(super) fn sort(blocks: &mut [ToldBlock]) {
    blocks
        .sort_by_key(|block| BUILT_IN.iter().position(|name| *name == block.name).unwrap_or(BUILT_IN.len()));
}

impl Told {
    /// For a turn that ended before anything was fixed. An agent that this node does not have may have a hook.
    pub(super) fn by_default(agent: Option<&Agent>) -> Self {
        Self { is_withheld: agent.is_none_or(Agent::has_hook::<BeforeTurn>), ..Self::default() }
    }

    /// Turns what stood before this telling into what stands after it.
    pub(super) fn update(&self, standing: &mut Vec<ToldBlock>) {
        if !self.blocks.is_empty() || !self.unchanged.is_empty() {
            standing.retain(|block| self.unchanged.contains(&block.name));
            standing.extend(self.blocks.iter().filter(|block| block.stands()).cloned());
        }
    }

    /// With nothing left out. `standing` is from before it.
    pub(super) fn in_full(&self, standing: &[ToldBlock]) -> Self {
        let left_out = standing.iter().filter(|block| self.unchanged.contains(&block.name));
        let mut blocks: Vec<_> = left_out.chain(&self.blocks).cloned().collect();
        sort(&mut blocks);
        Self { blocks, unchanged: Vec::new(), ..self.clone() }
    }
}

async fn screen_earlier(turn: &Arc<ActiveTurn>) -> Result<Vec<(i64, String)>> {
    let mut screened = Vec::new();
    for (number, text) in &turn.history.unscreened {
        match turn
            .pass(&format!("message/{number}"), |point: &mut BeforeTurn| point.text.clone_from(text))
            .await
        {
            Ok(point) => screened.push((*number, point.map_or_else(|| text.clone(), |point| point.text))),
            Err(error) if error.kind() == ErrorKind::Refused => {}
            Err(error) => return Err(error),
        }
    }
    Ok(screened)
}

pub(super) async fn tell(turn: &Arc<ActiveTurn>) -> Result<()> {
    let living = age_blocks(turn).await?;
    let replayed = lock(&turn.journal).replay(TOLD_EVENT);
    let told = match replayed.map(|recorded| recorded.entry) {
        Some(Entry::Told(told)) => told,
        _ => {
            let original = turn.history.input.text();
            let text = turn
                .pass("turn", |point: &mut BeforeTurn| point.text = original.into())
                .await?
                .map(|point| point.text);
            text.iter().try_for_each(|text| turn.runtime.check_words("a hook's text", text))?;
            let screened = screen_earlier(turn).await?;
            let told =
                Told { screened, text: text.filter(|text| text != original), ..gather(turn, &living).await? };
            lock(&turn.journal).note(TOLD_EVENT.into(), Entry::Told(told.clone()));
            told
        }
    };
    turn.told.get_or_init(|| turn.history.as_told(told));
    Ok(())
}
