//! Joining and leaving, and freeing the claims that nobody is working on.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::MissedTickBehavior;

use super::signing::OwnKeys;
use super::{Runtime, SAFETY_POLL};
use crate::config::Secret;
use crate::store::{Claimed, Connection, Result};

/// Code that blocks its thread, or a database that is away, must not keep the process from ending.
const LEAVING_TIME: Duration = Duration::from_secs(1);

impl Runtime {
    /// Gives the database's keys.
    pub(super) async fn join(self: &Arc<Self>, spare_keys: [Secret; 2]) -> Result<OwnKeys> {
        if self.store.is_shared() {
            self.renew_lease().await?;
        }
        self.call_the_roll().await?;
        self.store.write(own_keys, spare_keys).await
    }

    pub(super) async fn leave(self: &Arc<Self>) {
        let _ = tokio::time::timeout(LEAVING_TIME, self.workers.finished()).await;
        let handed_back = tokio::time::timeout(LEAVING_TIME, self.store.write(hand_back, self.clone())).await;
        if !matches!(handed_back, Ok(Ok(()))) {
            tracing::warn!("unfinished work could not be handed back; it will be resumed as after a crash");
        }
        self.store.hub.greet_nodes().await;
    }

    pub(super) fn roll_call_period(&self) -> Duration {
        if self.store.is_shared() { SAFETY_POLL.min(self.limits.lease_time / 4) } else { SAFETY_POLL }
    }

    pub(super) async fn keep_house(self: Arc<Self>) {
        let mut unattended = HashSet::new();
        for line in self.stranded_work().await.unwrap_or_default() {
            tracing::warn!("{line}");
        }
        let mut ticks = tokio::time::interval(self.roll_call_period());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.reset();
        loop {
            let kept = tokio::select! {
                biased;
                () = self.halted.cancelled() => return,
                _ = ticks.tick() => self.keep_house_once(&mut unattended).await,
                () = self.store.hub.nodes.notified() => self.call_the_roll().await,
            };
            if let Err(error) = kept {
                tracing::warn!(%error, "leases and claims cannot be checked");
            }
        }
    }

    /// A commit whose answer was lost leaves this node a claim that it does not know of. A claim is also
    /// unattended for a moment before its task starts, so only one that is found so twice is freed.
    async fn keep_house_once(self: &Arc<Self>, unattended: &mut HashSet<Claimed>) -> Result<()> {
        if self.store.is_shared() {
            self.call_the_roll().await?;
        }
        let mut claims = self.store.read().await?.claims_of(&self.node).await?;
        claims.retain(|claim| !self.workers.has_in_hand(claim));
        for claim in claims.iter().filter(|claim| unattended.contains(claim)) {
            self.store.write(release, claim.clone()).await?;
        }
        *unattended = claims.into_iter().collect();
        Ok(())
    }
}

async fn own_keys(connection: &mut Connection, [signing, hashing]: &[Secret; 2]) -> Result<OwnKeys> {
    Ok(OwnKeys {
        signing: Secret::new(connection.secret("signing", signing.expose()).await?),
        hashing: Secret::new(connection.secret("hashing", hashing.expose()).await?),
    })
}

async fn hand_back(connection: &mut Connection, runtime: &Runtime) -> Result<()> {
    connection.hand_back(&runtime.node).await
}

async fn release(connection: &mut Connection, claim: &Claimed) -> Result<()> {
    connection.release(claim).await
}
