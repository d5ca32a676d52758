//! Gathering a turn's blocks, and leaving out those that the model knows already.

use std::sync::Arc;

use deskbell_sdk::internal::{self, BlockDefinition, Lookup, Scope, TurnHost};
use deskbell_sdk::{InputKind, Result, Subject};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::call::ActiveCall;
use super::host::ActiveTurn;
use super::told::{Told, ToldBlock, sort};
use crate::runtime::context::{
    ACTIVITY, HOLDING, MOST_LINES, NOTIFICATIONS, News, PINNED, VIEW, WHERE, holding_lines, pinned_lines,
    read_news, top_lines, view_lines,
};
use crate::runtime::guard::catch_panic;
use crate::runtime::{failure_of, lock, storage_error};
use crate::store::{ContextItem, ContextKind};

/// A holding that was marked when the turn began.
#[derive(Clone)]
pub(super) struct Marked {
    pub(super) subject: String,
    pub(super) marks: i64,
    pub(super) was_looked_at: bool,
}

/// The state of a block with a lifetime. Setting it leaves out `turns`.
#[derive(Serialize, Deserialize)]
struct Aging {
    value: Box<RawValue>,
    author: String,
    #[serde(default)]
    turns: u32,
}

/// Counts this turn against each lifetime, and gives the author's blocks that are there for it. A resumed turn does the same again.
pub(super) async fn age_blocks(turn: &ActiveTurn) -> Result<Vec<&BlockDefinition>> {
    let mut living = Vec::new();
    for block in turn.agent().into_iter().flat_map(|agent| &agent.definition.blocks) {
        if let Some(lifetime) = block.lifetime {
            let key = internal::block_key(&block.name);
            let Some((_, state)) = turn.read_current(Scope::Thread, &Lookup::Key(key.clone())).await?.pop()
            else {
                continue;
            };
            let state: Aging = serde_json::from_str(&state)?;
            let older = (state.turns < lifetime)
                .then(|| serde_json::to_string(&Aging { turns: state.turns + 1, ..state }))
                .transpose()?;
            let is_over = older.is_none();
            lock(&turn.changes).insert(key, older);
            if is_over {
                continue;
            }
        }
        living.push(block);
    }
    Ok(living)
}

pub(super) async fn gather(turn: &Arc<ActiveTurn>, living: &[&BlockDefinition]) -> Result<Told> {
    let ActiveTurn { runtime, claim, history, contact, .. } = &**turn;
    let Some(agent) = turn.agent().map(|agent| &agent.definition) else { return Ok(Told::default()) };
    let is_on = |name: &str| !agent.without_blocks.iter().any(|off| off == name);
    let is_called =
        agent.input.is_some() || (history.input.kind() == InputKind::Message && history.provenance.hops > 0);
    // The later messages of a burst came after the claim, and may have brought news.
    let has_news = (claim.has_news || history.inputs > 1) && (is_on(ACTIVITY) || is_on(NOTIFICATIONS));
    let read = || async {
        if !claim.has_context && !has_news {
            return Ok((Vec::new(), News::default()));
        }
        let mut connection = runtime.store.read().await?;
        let context =
            if claim.has_context { connection.context(&claim.thread_id).await? } else { Vec::new() };
        let standpoint = (is_called, history.messages.len() <= history.inputs);
        let news = if has_news {
            read_news(&mut connection, claim, &context, standpoint).await?
        } else {
            News::default()
        };
        Ok((context, news))
    };
    let (context, news) = runtime.outlast_outage(read).await.map_err(storage_error)?;

    let current_view = context.iter().find(|item| item.kind == ContextKind::View).map(|item| &item.value);
    let own_view =
        (history.input.kind() == InputKind::Message).then(|| history.input.data()).transpose()?.flatten();
    let holdings = holding_lines(&context);
    let mut texts = vec![
        (
            WHERE,
            top_lines(
                runtime.where_lines((claim, contact.as_ref()), &context, history.began_at, is_called),
                0,
            ),
        ),
        (VIEW, top_lines(own_view.as_ref().or(current_view).map(view_lines).unwrap_or_default(), 0)),
        (ACTIVITY, news.activity),
        (HOLDING, top_lines(holdings.iter().map(|(_, line)| line), 0)),
        (NOTIFICATIONS, news.notifications),
        (PINNED, top_lines(pinned_lines(&context), 0)),
    ];
    texts.retain(|(name, _)| is_on(name));
    for BlockDefinition { name, render, .. } in living {
        let host: Arc<dyn TurnHost> = Arc::new(ActiveCall::new(turn.clone(), format!("block/{name}"), true));
        let text = catch_panic("it", render(host)).await;
        texts.push((
            name,
            top_lines(
                text.map_err(|error| {
                    failure_of(&format!("the block `{name}`"), error.kind(), error.to_string())
                })?
                .lines(),
                0,
            ),
        ));
    }
    if is_on(HOLDING) {
        *lock(&turn.marked) =
            holdings.iter().take(MOST_LINES).filter_map(|(item, _)| Marked::of(item)).collect();
    }

    let mut current = Vec::new();
    for (name, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
        let largest = text.len().max(runtime.limits.value_bytes);
        let Some(mut text) = turn.screen_context(name, text).await?.filter(|text| !text.trim().is_empty())
        else {
            continue;
        };
        text.truncate(text.floor_char_boundary(largest));
        current.push(ToldBlock { name: name.to_owned(), text });
    }
    let has_rested = history.last_told_at.is_some_and(|time| time.after(agent.idle_time) < history.began_at);
    Ok(Told {
        time: is_on(WHERE).then(|| runtime.local_time(history.began_at).strftime("%H:%M").to_string()),
        advance: news.advance,
        ..changes(current, &history.standing, has_rested)
    })
}

fn changes(current: Vec<ToldBlock>, standing: &[ToldBlock], tells_all: bool) -> Told {
    let is_gone = |old: &&ToldBlock| !current.iter().any(|block| block.name == old.name);
    let gone: Vec<_> = standing
        .iter()
        .filter(is_gone)
        .map(|old| ToldBlock { name: old.name.clone(), text: String::new() })
        .collect();
    let (unchanged, mut blocks): (Vec<_>, Vec<_>) =
        current.into_iter().partition(|block| !tells_all && standing.contains(block));
    blocks.extend(gone);
    sort(&mut blocks);
    Told { blocks, unchanged: unchanged.into_iter().map(|block| block.name).collect(), ..Told::default() }
}

impl Marked {
    /// Of a run or a reference, being told is all the looking that there is.
    fn of(item: &ContextItem) -> Option<Self> {
        let is_record =
            matches!(internal::subject(&item.name), Some(Subject::Record(_) | Subject::Memory(_)));
        item.is_marked().then(|| Self {
            subject: item.name.clone(),
            marks: item.marks,
            was_looked_at: !is_record,
        })
    }
}

impl ActiveTurn {
    /// The marks of these are cleared when the turn ends.
    pub(super) fn note_looked_at(&self, is_meant: impl Fn(Subject) -> bool) {
        for marked in lock(&self.marked).iter_mut() {
            marked.was_looked_at |= internal::subject(&marked.subject).is_some_and(&is_meant);
        }
    }

    pub(super) fn note_read(&self, scope: Scope, lookup: &Lookup) {
        self.note_looked_at(|subject| match (scope, subject, lookup) {
            (Scope::App, Subject::Record(key), lookup) | (Scope::User, Subject::Memory(key), lookup) => {
                match lookup {
                    Lookup::Key(wanted) => key == *wanted,
                    Lookup::Prefix(prefix) => key.starts_with(prefix),
                }
            }
            _ => false,
        });
    }
}
