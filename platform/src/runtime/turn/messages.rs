//! What `execute`, a tool call or a hook tells other agents, subscribers and its own later turns.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use deskbell_sdk::internal::{Addition, AgentRequest, Interest, Target};
use deskbell_sdk::{ErrorKind, Result};

use super::host::ActiveTurn;
use super::journal::{Action, Entry};
use super::remote::Acting;
use crate::runtime::published::check_interest;
use crate::runtime::slots::Loan;
use crate::runtime::{Author, lasting, lock};
use crate::store::{Caller, Receipt};

/// They stay in memory until the turn ends.
const MOST_ENTRIES: usize = 100_000;

impl ActiveTurn {
    /// For as long as it waits for a turn or a run.
    pub(super) fn wait_for_child(&self) -> Arc<Loan> {
        self.has_children.store(true, Ordering::Relaxed);
        self.lender.lend()
    }
}

pub(super) async fn publish(acting: &impl Acting, name: String, data: String) -> Result<()> {
    let (turn, entry_name) = (acting.turn(), acting.actor().name(format!("publish/{name}")));
    let event = turn.runtime.new_published(name, data, turn.history.provenance.hops)?;
    {
        let mut journal = lock(&turn.journal);
        if journal.entries().len() >= MOST_ENTRIES {
            return Err(lasting(
                ErrorKind::Limit,
                format!("a turn publishes and records at most {MOST_ENTRIES} things"),
            ));
        }
        if journal.replay(&entry_name).is_some() {
            return Ok(());
        }
        journal.note(entry_name, Entry::Published(event));
    }
    turn.record(Action::None).await.map(drop)
}

pub(super) async fn add(acting: &impl Acting, addition: Addition, name: String) -> Result<()> {
    let ActiveTurn { runtime, history, .. } = acting.turn();
    let mut new = runtime
        .new_addition(addition, Author { name, is_staff: false, hops: history.provenance.hops + 1 })?;
    let once = |key| {
        new.receipt = Some(Receipt { key, fingerprint: String::new() });
        Ok(Action::Add(Box::new(new)))
    };
    acting.act(acting.actor().name("add".into()), once).await.map(drop)
}

pub(super) async fn subscribe(acting: &impl Acting, interest: Interest, is_on: bool) -> Result<()> {
    check_interest(&interest)?;
    let name = &interest.name;
    if is_on && acting.turn().agent().is_none_or(|agent| agent.handler(name).is_none()) {
        return Err(lasting(
            ErrorKind::Invalid,
            format!("the agent has no handler for `{name}`: see Agent::on"),
        ));
    }
    let entry_name = acting.actor().name(format!("subscribe/{}/{name}", interest.source));
    acting.act(entry_name, |_| Ok(Action::Subscribe(interest, is_on))).await.map(drop)
}

pub(super) async fn call_agent(acting: &impl Acting, request: AgentRequest) -> Result<String> {
    let (turn, agent, waits) = (acting.turn(), request.agent.clone(), request.waits);
    let ActiveTurn { runtime, claim, tab, history, .. } = turn;
    if matches!(request.target, Target::Call)
        && turn.agent().is_none_or(|own| !own.definition.agents.contains(&agent))
    {
        return Err(lasting(
            ErrorKind::Invalid,
            format!("{agent:?} is not among the children of the agent `{}`", claim.agent),
        ));
    }
    let mut provenance = history.provenance.clone();
    provenance.hops += 1;
    provenance.chain.push((claim.agent.clone(), claim.thread_id.clone()));
    let (caller, name) =
        (Caller { payer: tab.payer.clone(), signal: None }, acting.actor().name(request.label()));
    let _loan = waits.then(|| turn.wait_for_child());
    let turn_id = acting
        .act(name, |origin| {
            Ok(Action::Call(Box::new(runtime.new_call(request, origin, caller, provenance)?)))
        })
        .await?;
    if waits { runtime.await_call(&agent, &turn_id).await } else { Ok("null".into()) }
}
