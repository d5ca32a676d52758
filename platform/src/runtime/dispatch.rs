//! Claims the work that nobody holds: due runs, and turns that were interrupted or found no free slot.
//!
//! Attempts are counted at the claim, since a crash records nothing. After two interruptions work is a
//! suspect, and suspects run one at a time, so that the one which kills the process spends only its own tries.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::{ErrorKind, Result};

use super::instances::suspend_idle;
use super::staff::remind_and_alert;
use super::workers::Slot;
use super::{Runtime, SAFETY_POLL, lasting};
use crate::clock::Timestamp;
use crate::store::{self, ClaimTerms, Connection, RunClaim, TurnClaim};

const TRUSTED_ATTEMPTS: i64 = 2;
const ATTEMPTS_AS_SUSPECT: i64 = 3;
const CLAIMS_PER_PASS: usize = 64;
const SETTLE_POLL: Duration = Duration::from_millis(2);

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

struct Capacity {
    node: String,
    agents: Vec<String>,
    workflows: Vec<String>,
    turns: usize,
    runs: usize,
    suspects: usize,
}

struct Claims {
    turns: Vec<TurnClaim>,
    runs: Vec<RunClaim>,
    suspect_turns: Vec<TurnClaim>,
    suspect_runs: Vec<RunClaim>,
    next_wake: Option<Timestamp>,
    next_reminder: Timestamp,
}

impl Runtime {
    pub(super) async fn dispatch(self: Arc<Self>) {
        while !self.is_draining() {
            let next_pass = self.dispatch_once().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "work cannot be claimed");
                None
            });
            let poll = self.clock.now().after(SAFETY_POLL);
            tokio::select! {
                () = self.store.hub.work.notified() => {}
                () = self.clock.sleep_until(next_pass.map_or(poll, |time| time.min(poll))) => {}
                () = self.draining.cancelled() => {}
            }
        }
    }

    /// For tests and the simulator. Waits until nothing is left that this node could work on now.
    pub(crate) async fn settle(&self) -> store::Result<()> {
        while !self.is_idle().await? {
            tokio::time::sleep(SETTLE_POLL).await;
        }
        Ok(())
    }

    /// Moves a settable clock, stopping to settle at each time at which something is due.
    pub(crate) async fn let_time_pass(&self, duration: Duration) -> store::Result<()> {
        let end = self.clock.now().after(duration);
        loop {
            self.settle().await?;
            if self.clock.now() >= end {
                return Ok(());
            }
            self.clock.set(self.next_due().await?.min(end).max(self.clock.now()));
        }
    }

    async fn is_idle(&self) -> store::Result<bool> {
        let (agents, workflows) = (self.registry.agent_ids(), self.registry.workflow_names());
        let next_reminder = self.store.read().await?.next_reminder().await?;
        Ok(self.next_schedule().min(self.next_suspension().await?).min(next_reminder) > self.clock.now()
            && self.store.read().await?.is_idle(&agents, &workflows, &self.outlet_ids()).await?)
    }

    async fn next_suspension(&self) -> store::Result<Timestamp> {
        let agents = self.registry.suspending_agents();
        if agents.is_empty() {
            return Ok(Timestamp::NEVER);
        }
        Ok(self.store.read().await?.next_suspension(&agents).await?.unwrap_or(Timestamp::NEVER))
    }

    /// When a run, a schedule, a suspension, a reminder or a send is next due.
    async fn next_due(&self) -> store::Result<Timestamp> {
        let mut times = vec![Some(self.next_suspension().await?)];
        let mut connection = self.store.read().await?;
        times.extend([connection.next_wake().await?, Some(connection.next_reminder().await?)]);
        for id in self.outlet_ids() {
            times.push(connection.next_send(&id).await?);
        }
        Ok(times.into_iter().flatten().fold(self.next_schedule(), Timestamp::min))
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

    /// Gives the time at which there will be more to claim, if that is known.
    async fn dispatch_once(self: &Arc<Self>) -> store::Result<Option<Timestamp>> {
        self.serve_schedules().await?;
        let next_suspension = self.next_suspension().await?;
        if next_suspension <= self.clock.now() {
            self.store.write(suspend_idle, self.clone()).await?;
        }
        let workers = &self.workers;
        let mut turn_slots = workers.turns.take_up_to(CLAIMS_PER_PASS);
        let mut run_slots = workers.runs.take_up_to(CLAIMS_PER_PASS);
        let mut suspect_slots = workers.suspects.take_up_to(1);
        let capacity = Capacity {
            node: self.node.clone(),
            agents: self.registry.agent_ids(),
            workflows: self.registry.workflow_names(),
            turns: turn_slots.len(),
            runs: run_slots.len(),
            suspects: suspect_slots.len(),
        };
        let mut next_reminder = Timestamp::NEVER;
        let next_pass = self.store.write(claim, capacity).await.map(|claims| {
            next_reminder = claims.next_reminder;
            let turn = |claim, slot| workers.spawn(self.clone().work_on_thread(claim, slot));
            let run = |claim, slot| workers.spawn(self.clone().advance(claim, slot));
            let may_be_more = assign(claims.turns, &mut turn_slots, turn)
                | assign(claims.runs, &mut run_slots, run)
                | assign(claims.suspect_turns, &mut suspect_slots, turn)
                | assign(claims.suspect_runs, &mut suspect_slots, run);
            if may_be_more {
                Some(self.clock.now())
            } else {
                Some(
                    claims
                        .next_wake
                        .unwrap_or(Timestamp::NEVER)
                        .min(self.next_schedule())
                        .min(next_suspension),
                )
            }
        });
        workers.turns.give_back(turn_slots);
        workers.runs.give_back(run_slots);
        workers.suspects.give_back(suspect_slots);
        if next_reminder <= self.clock.now() {
            self.store.write(remind_and_alert, self.clone()).await?;
        }
        next_pass.map(|time| time.map(|time| time.min(next_reminder)))
    }
}

/// Starts each claim in a slot, and tells whether that took the last one.
fn assign<Claim>(claims: Vec<Claim>, slots: &mut Vec<Slot>, start: impl Fn(Claim, Slot)) -> bool {
    let count = claims.len();
    claims.into_iter().zip(std::iter::from_fn(|| slots.pop())).for_each(|(claim, slot)| start(claim, slot));
    count > 0 && slots.is_empty()
}

async fn claim(connection: &mut Connection, capacity: &Capacity) -> store::Result<Claims> {
    let Capacity { node, agents, workflows, .. } = capacity;
    let trusted = |known, limit| ClaimTerms { node, known, attempts: 0..TRUSTED_ATTEMPTS, limit };
    let suspect = |known, limit| ClaimTerms { node, known, attempts: TRUSTED_ATTEMPTS..i64::MAX, limit };
    let turns = connection.claim_turns(trusted(agents, capacity.turns)).await?;
    let suspect_turns = connection.claim_turns(suspect(agents, capacity.suspects)).await?;
    let runs = connection.claim_runs(trusted(workflows, capacity.runs)).await?;
    let suspects_left = capacity.suspects - suspect_turns.len();
    let suspect_runs = connection.claim_runs(suspect(workflows, suspects_left)).await?;
    Ok(Claims {
        turns,
        runs,
        suspect_turns,
        suspect_runs,
        next_wake: connection.next_wake().await?,
        next_reminder: connection.next_reminder().await?,
    })
}
