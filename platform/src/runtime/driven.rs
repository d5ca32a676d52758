//! Runs that a driver outside advances, in place of the dispatcher. The database still has all there is to know of a run,
//! so the driver keeps only the timers, and can be switched on or off at any time.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Severity;
use deskbell_sdk::internal::BoxFuture;
use tokio::time::Instant;

use super::workers::SUSPECTS;
use super::{Runtime, SAFETY_POLL};
use crate::clock::{Timestamp, millis};
use crate::store::{
    ClaimTerms, Connection, NewEvent, OutboxRow, Result, RunClaim, RunState, StoreError, Topic, WorkOf,
};

const OVERDUE_POLL: Duration = Duration::from_secs(1);
/// By this long after its time, the driver would have advanced a run that it knew of.
const LATENESS: Duration = Duration::from_secs(3);
/// Before the driver is asked again about a run that it has not come to.
const PATIENCE: Duration = Duration::from_mins(1);
const RUNS_PER_READ: usize = 1000;
const WAKES_PER_COMMIT: usize = 50;

pub(crate) trait Driver: Send + Sync {
    /// For staff and the log.
    fn name(&self) -> &str;

    /// Tries the address and the credentials.
    fn examine(&self) -> BoxFuture<'_, Result<(), String>>;

    /// From now on it calls [`Runtime::advance_by_id`] for the runs that it has been told of.
    fn start(&self, runtime: Arc<Runtime>);

    /// Tells it to advance a run, whether it knows of that or not.
    fn wake<'a>(&'a self, run_id: &'a str, workflow: &'a str) -> BoxFuture<'a, Result<(), String>>;

    /// Takes no longer than a second.
    fn stop(&self) -> BoxFuture<'_, ()>;
}

/// When a run is next to be advanced, unless it is woken first.
#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub(crate) enum Next {
    After(Duration),
    WhenWoken,
    Never,
}

#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
impl Runtime {
    /// How many runs of one workflow this node advances at once, and the names of its workflows.
    pub(crate) fn capacity_for_runs(&self) -> (usize, Vec<String>) {
        (self.workers.runs.share, self.registry.workflow_names())
    }

    pub(crate) async fn until_draining(&self) {
        self.draining.cancelled().await;
    }

    /// Advances a run until it is parked or has ended. It fails only if this node cannot go on.
    pub(crate) async fn advance_by_id(self: Arc<Self>, id: String) -> Result<Next> {
        let mut changes = self.store.hub.subscribe(Topic::Run(id.clone()));
        loop {
            let state =
                self.outlast_outage(|| async { self.store.read().await?.run_state(&id).await }).await?;
            let now = self.clock.now();
            let state = match state {
                None => return Ok(Next::Never),
                Some(RunState { wake_at: None, .. }) => return Ok(Next::WhenWoken),
                Some(RunState { wake_at: Some(time), is_claimed: false, .. }) if time > now => {
                    return Ok(Next::After(time.since(now)));
                }
                Some(state) => state,
            };
            if state.is_claimed {
                // The driver gave up on a node that is still at work, or whose lease has yet to end.
                let changed = tokio::time::timeout(OVERDUE_POLL, changes.next());
                let _ = self.draining.run_until_cancelled(changed).await.ok_or(StoreError::Closed)?;
            } else {
                self.claim_and_advance(&id, state).await?;
            }
        }
    }

    async fn claim_and_advance(self: &Arc<Self>, id: &str, state: RunState) -> Result<()> {
        let owner = if state.is_suspect { SUSPECTS } else { &state.workflow };
        let slot = self.slots_for(WorkOf::Workflow, state.is_suspect).wait_for_one(owner);
        let slot = self.draining.run_until_cancelled(slot).await.ok_or(StoreError::Closed)?;
        let (runtime, terms, (done, ended)) =
            (self.clone(), (self.node.clone(), id.to_owned(), state), tokio::sync::oneshot::channel());
        // In a task, which goes on if the driver gives up.
        self.workers.spawn(async move {
            let mut claimed = runtime.persist(claim, terms).await;
            if let Some(claim) = claimed.iter_mut().find_map(Option::take) {
                runtime.advance(claim, slot).await;
            }
            let _ = done.send(claimed.map(drop));
        });
        ended.await.unwrap_or(Err(StoreError::Closed))
    }
}

impl Runtime {
    /// Keeps trying, so that while the driver is away the other wakes wait in the outbox.
    pub(super) async fn relay_wake(&self, driver: &dyn Driver, send: &OutboxRow) -> Result<()> {
        let workflow =
            self.outlast_outage(|| async { self.store.read().await?.payload(&send.id).await }).await?;
        let (workflow, mut pause) = (workflow.ok_or(StoreError::Stale)?, Duration::from_millis(50));
        let mut told_at = None::<Instant>;
        loop {
            let woken = self.draining.run_until_cancelled(driver.wake(&send.lane, &workflow)).await;
            let Err(cause) = woken.ok_or(StoreError::Closed)? else { break };
            if self.clock.now() >= send.created_at.after(PATIENCE)
                && told_at.is_none_or(|time| time.elapsed() >= PATIENCE)
            {
                told_at = Some(Instant::now());
                let (name, cause) = (driver.name(), self.showable(&cause));
                let notice = format!("Runs are waiting for {name}, which cannot be reached: {cause}.");
                self.persist(tell_staff, (notice,)).await?;
            }
            self.draining.run_until_cancelled(tokio::time::sleep(pause)).await.ok_or(StoreError::Closed)?;
            pause = (pause * 2).min(SAFETY_POLL);
        }
        self.persist(forget_wake, send.clone()).await
    }

    /// The safety net, for runs that were parked before the driver was switched on, or that it has lost.
    pub(super) async fn wake_overdue_runs(self: Arc<Self>) {
        while !self.is_draining() {
            let (tick, began) = (self.clock.sleep(OVERDUE_POLL), Instant::now());
            let found = self.overdue_runs().await;
            // A look reads every run that is overdue, so the more there are, the rarer it is.
            let next_look = began + (began.elapsed() * 20).min(PATIENCE);
            let woken = match found {
                Ok(ids) => self.wake_all(&ids).await.map(|()| ids.len()),
                Err(error) => Err(error),
            };
            let next_look = match woken {
                Ok(RUNS_PER_READ) => continue,
                Ok(_) => next_look,
                Err(error) => {
                    tracing::warn!(%error, "overdue runs cannot be woken");
                    began
                }
            };
            let pause = async {
                let _ = tokio::time::timeout(OVERDUE_POLL, tick).await;
                tokio::time::sleep_until(next_look).await;
            };
            self.draining.run_until_cancelled(pause).await;
        }
    }

    async fn overdue_runs(&self) -> Result<Vec<String>> {
        // The driver's timers know nothing of a clock that is set.
        let lateness = if self.clock.is_settable() { Duration::ZERO } else { LATENESS };
        let (due_by, workflows) =
            (Timestamp(self.clock.now().0 - millis(lateness)), self.registry.workflow_names());
        self.store.read().await?.overdue_runs(&workflows, (due_by, PATIENCE), RUNS_PER_READ).await
    }

    async fn wake_all(&self, ids: &[String]) -> Result<()> {
        for ids in ids.chunks(WAKES_PER_COMMIT).take_while(|_| !self.is_draining()) {
            self.store.write(wake_all, (ids.to_vec(),)).await?;
        }
        Ok(())
    }
}

async fn claim(
    connection: &mut Connection,
    (node, id, state): &(String, String, RunState),
) -> Result<Option<RunClaim>> {
    let terms = ClaimTerms { node, name: &state.workflow, of_suspects: state.is_suspect, limit: 1 };
    Ok(connection.claim_runs(terms, Some(id)).await?.pop())
}

async fn wake_all(connection: &mut Connection, (ids,): &(Vec<String>,)) -> Result<()> {
    let mut ids: Vec<_> = ids.iter().collect();
    // Other nodes lock the same runs.
    ids.sort();
    for id in ids {
        connection.lock_run(id).await?;
        connection.wake_driver(id).await?;
    }
    Ok(())
}

async fn forget_wake(connection: &mut Connection, send: &OutboxRow) -> Result<()> {
    connection.forget_wake(send).await
}

async fn tell_staff(connection: &mut Connection, (notice,): &(String,)) -> Result<()> {
    if connection.count_within("driver-away", Duration::from_hours(1)).await? > 1 {
        return Ok(());
    }
    connection.insert_loose_event(NewEvent::notice(Severity::Urgent, notice)?).await
}
