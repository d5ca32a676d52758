//! Claims the work that nobody holds: due runs, and turns that were interrupted or found no free slot.
//!
//! Attempts are counted at the claim, since a crash records nothing. After two interruptions work is a
//! suspect, and suspects run one at a time, so that the one which kills the process spends only its own tries.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::{ErrorKind, Result};

use super::instances::suspend_idle;
use super::slots::{Share, Slot, Slots};
use super::staff::remind_and_alert;
use super::workers::SUSPECTS;
use super::{Runtime, SAFETY_POLL, lasting};
use crate::clock::Timestamp;
use crate::store::{
    self, ClaimTerms, Connection, RunClaim, TRUSTED_ATTEMPTS, TurnClaim, URGENT, Waiting, WorkOf,
};

const ATTEMPTS_AS_SUSPECT: i64 = 3;
/// After a pass whose work another node took, or had locked.
const PAUSE_AFTER_MISS: Duration = Duration::from_millis(20);

/// Fails for work whose last attempts as a suspect all ended with the process.
pub(super) fn check_attempts(attempts: i64) -> Result<()> {
    let interruptions = attempts - 1;
    if interruptions >= TRUSTED_ATTEMPTS + ATTEMPTS_AS_SUSPECT {
        return Err(lasting(
            ErrorKind::Crash,
            format!("the server died {interruptions} times in a row while at this work"),
        ));
    }
    Ok(())
}

/// What to claim, for slots that have been set aside.
struct Order {
    of: WorkOf,
    name: String,
    of_suspects: bool,
    only_urgent: bool,
    limit: usize,
}

enum Claims {
    Turns(Vec<TurnClaim>),
    Runs(Vec<RunClaim>),
}

impl Runtime {
    pub(super) async fn dispatch(self: Arc<Self>) {
        while !self.is_draining() {
            let next_pass = self.dispatch_once().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "work cannot be claimed");
                Timestamp::NEVER
            });
            let poll = self.clock.now().after(SAFETY_POLL);
            tokio::select! {
                () = self.store.hub.work.notified() => {}
                () = self.clock.sleep_until(next_pass.min(poll)) => {}
                () = self.draining.cancelled() => {}
            }
        }
    }

    pub(super) async fn next_suspension(&self) -> store::Result<Timestamp> {
        let agents = self.registry.suspending_agents();
        if agents.is_empty() {
            return Ok(Timestamp::NEVER);
        }
        Ok(self.store.read().await?.next_suspension(&agents).await?.unwrap_or(Timestamp::NEVER))
    }

    /// A line for each agent, workflow and channel that has work waiting and that this node does not have.
    pub(crate) async fn stranded_work(&self) -> store::Result<Vec<String>> {
        let line = |(kind, name, count): (String, String, i64)| {
            let (known, what) = match kind.as_str() {
                "agent" => (self.registry.agent_ids(), "threads"),
                "workflow" => (self.registry.workflow_names(), "runs"),
                _ => (self.outlet_ids(), "sends"),
            };
            (!known.contains(&name)).then(|| {
                format!("the {kind} `{name}` is not registered, so its unfinished {what} ({count}) are left alone until a server has it")
            })
        };
        Ok(self.store.read().await?.unfinished_work().await?.into_iter().filter_map(line).collect())
    }

    /// Gives the time at which there will be more to claim, as far as that is known.
    async fn dispatch_once(self: &Arc<Self>) -> store::Result<Timestamp> {
        self.serve_schedules().await?;
        let next_suspension = self.next_suspension().await?;
        if next_suspension <= self.clock.now() {
            self.store.write(suspend_idle, self.clone()).await?;
        }
        let mut connection = self.store.read().await?;
        let workflows = if self.driver.is_some() { Vec::new() } else { self.registry.workflow_names() };
        let turns = connection.waiting(WorkOf::Agent, &self.registry.agent_ids()).await?;
        let mut runs = connection.waiting(WorkOf::Workflow, &workflows).await?;
        let (next_reminder, now) = (connection.next_reminder().await?, connection.now());
        drop(connection);

        let next_wake = runs.iter_mut().filter_map(|runs| runs.due_at.take_if(|due_at| *due_at > now)).min();
        let next_claim = self.claim_and_start([(WorkOf::Agent, turns), (WorkOf::Workflow, runs)]).await?;
        if next_reminder <= self.clock.now() {
            self.store.write(remind_and_alert, self.clone()).await?;
        }
        let times = [next_claim, next_suspension, next_reminder, self.next_schedule()];
        Ok(times.into_iter().chain(next_wake).min().unwrap_or(Timestamp::NEVER))
    }

    /// Gives the time at which to look again.
    async fn claim_and_start(
        self: &Arc<Self>,
        waiting: [(WorkOf, Vec<Waiting>); 2],
    ) -> store::Result<Timestamp> {
        let (orders, slots): (Vec<_>, Vec<_>) = self.allot(waiting).into_iter().unzip();
        if orders.is_empty() {
            return Ok(Timestamp::NEVER);
        }
        let orders = Arc::<[Order]>::from(orders);
        let claims = self.store.write(claim, (self.node.clone(), orders.clone())).await;
        let (mut claims, failure) =
            claims.map_or_else(|error| (Vec::new(), Err(error)), |claims| (claims, Ok(())));
        let (mut claims, mut started) = (claims.drain(..), 0);
        for (order, mut slots) in orders.iter().zip(slots) {
            let mut free = std::iter::from_fn(|| slots.pop());
            match claims.next() {
                Some(Claims::Turns(turns)) => turns.into_iter().zip(&mut free).for_each(|(claim, slot)| {
                    self.workers.spawn(self.clone().work_on_thread(claim, slot));
                }),
                Some(Claims::Runs(runs)) => runs.into_iter().zip(&mut free).for_each(|(claim, slot)| {
                    self.workers.spawn(self.clone().advance(claim, slot));
                }),
                None => {}
            }
            started += order.limit - slots.len();
            self.slots_for(order.of, order.of_suspects).give_back(slots);
        }
        failure.map(|()| self.clock.now().after(if started > 0 { Duration::ZERO } else { PAUSE_AFTER_MISS }))
    }

    fn allot(&self, mut waiting: [(WorkOf, Vec<Waiting>); 2]) -> Vec<(Order, Vec<Slot>)> {
        let mut orders = Vec::new();
        let mut order = |of, name: &str, of_suspects, Share { slots, is_for_urgent }| {
            if !slots.is_empty() {
                let (name, limit) = (name.to_owned(), slots.len());
                orders.push((
                    Order { of, name, of_suspects, only_urgent: is_for_urgent && !of_suspects, limit },
                    slots,
                ));
            }
        };
        for (of, waiting) in &mut waiting {
            waiting.sort_by_key(|waiting| waiting.due_at);
            let due =
                waiting.iter().filter_map(|waiting| Some((waiting.name.as_str(), waiting.due_at? == URGENT)));
            let due: Vec<_> = due.collect();
            for ((name, _), share) in due.iter().zip(self.slots_for(*of, false).share_out(&due)) {
                order(*of, name, false, share);
            }
        }
        let suspects =
            waiting.iter().flat_map(|(of, waiting)| waiting.iter().map(move |waiting| (*of, waiting)));
        let suspects: Vec<_> = suspects.filter(|(_, waiting)| waiting.has_suspect).collect();
        let slots =
            self.workers.suspects.share_out(if suspects.is_empty() { &[] } else { &[(SUSPECTS, true)] });
        if let Some(((of, waiting), slots)) = fastrand::choice(suspects).zip(slots.into_iter().next()) {
            order(of, &waiting.name, true, slots);
        }
        orders
    }

    pub(super) fn slots_for(&self, of: WorkOf, of_suspects: bool) -> &Arc<Slots> {
        match of {
            _ if of_suspects => &self.workers.suspects,
            WorkOf::Agent => &self.workers.turns,
            WorkOf::Workflow => &self.workers.runs,
        }
    }
}

async fn claim(
    connection: &mut Connection,
    (node, orders): &(String, Arc<[Order]>),
) -> store::Result<Vec<Claims>> {
    let mut claims = Vec::new();
    for &Order { of, ref name, of_suspects, only_urgent, limit } in orders.iter() {
        let terms = ClaimTerms { node, name, of_suspects, limit };
        claims.push(match of {
            WorkOf::Agent => Claims::Turns(connection.claim_turns(terms, only_urgent).await?),
            WorkOf::Workflow => Claims::Runs(connection.claim_runs(terms, None).await?),
        });
    }
    Ok(claims)
}
