//! Whether a call would have agents wait for each other.

use std::collections::HashSet;

use super::NewCall;
use crate::runtime::accept::Refusal;
use crate::runtime::turn::is_wrapped;
use crate::store::{Caller, Connection, Result, Thread};

impl NewCall {
    /// Within the chain of turns that wait for this call.
    pub(super) fn check_cycle(&self, chain: &[(String, String)]) -> Result<(), Refusal> {
        let closes_cycle = |(agent, thread_id): &(String, String)| match self.input.is_named() {
            true => *thread_id == self.to.thread_id,
            false => *agent == self.to.agent,
        };
        if !chain.iter().any(closes_cycle) {
            return Ok(());
        }
        let agents: Vec<_> =
            chain.iter().map(|(agent, _)| agent.as_str()).chain([self.to.agent.as_str()]).collect();
        Err(Refusal::Cycle(agents.join(" -> ")))
    }
}

/// A turn or a run that must end before the call can begin.
struct Obstacle {
    id: String,
    /// Of a turn.
    thread_id: Option<String>,
    /// Those on the way to it, from the one that is called.
    agents: Vec<String>,
}

/// Across chains: whether the turn that `target` is busy with waits, however indirectly, for the caller. A turn that is
/// only queued waits for nothing yet, and is checked as it calls.
pub(super) async fn check_meeting(
    connection: &mut Connection,
    caller: Option<&Caller>,
    target: &Thread,
) -> Result<Result<(), Refusal>> {
    let Some((caller_id, turn_id)) = caller.and_then(Caller::id).zip(target.turn_id.clone()) else {
        return Ok(Ok(()));
    };
    connection.lock_waits().await?;
    let first =
        Obstacle { id: turn_id, thread_id: Some(target.id.clone()), agents: vec![target.agent.clone()] };
    let (mut obstacles, mut seen) = (vec![first], HashSet::new());
    while let Some(Obstacle { id, thread_id, agents }) = obstacles.pop() {
        if id == caller_id {
            let cycle: Vec<_> = agents.last().into_iter().chain(&agents).map(String::as_str).collect();
            return Ok(Err(Refusal::Cycle(cycle.join(" -> "))));
        }
        if !seen.insert(id.clone()) {
            continue;
        }
        for (thread_id, agent, turn_id) in connection.awaited_threads(&id).await? {
            let agents = agents.iter().cloned().chain([agent]).collect();
            obstacles.push(Obstacle { id: turn_id, thread_id: Some(thread_id), agents });
        }
        let runs = match thread_id {
            Some(thread_id) => {
                connection.runs_of_turn(&thread_id, &id).await?.into_iter().filter(is_wrapped).collect()
            }
            None => connection.unfinished_children(&id).await?,
        };
        obstacles.extend(runs.into_iter().map(|run| Obstacle {
            id: run.id,
            thread_id: None,
            agents: agents.clone(),
        }));
    }
    Ok(Ok(()))
}
