//! Deleting what has expired, on one node for all.

use std::sync::Arc;
use std::time::Duration;

use super::Runtime;
use super::erasure::erase_user;
use crate::clock::{Timestamp, millis};
use crate::config::{Period, Retention};
use crate::store::{Aging, Connection, Result};

/// The name of its post.
pub(super) const RETENTION: &str = "retention";
const PERIOD: Duration = Duration::from_hours(1);
/// Few, since turns wait behind each commit.
const DELETIONS_PER_COMMIT: usize = 5;

struct Aged {
    runtime: Arc<Runtime>,
    of: Aging,
    since: Timestamp,
    ids: Vec<String>,
}

impl Runtime {
    pub(super) async fn keep_retention(self: Arc<Self>) {
        let sweep_for_ever = async || loop {
            let pause = self.clock.sleep(PERIOD);
            if let Err(error) = self.sweep().await {
                tracing::warn!(%error, "what has expired cannot be deleted");
            }
            self.scrub().await;
            pause.await;
        };
        self.at_post(RETENTION, sweep_for_ever).await;
    }

    async fn sweep(self: &Arc<Self>) -> Result<()> {
        while self.store.read().await?.has_expired_rows(&self.retention).await?
            && self.store.write(delete_expired, self.clone()).await? > 0
        {}
        let Retention { runs, threads, users, .. } = self.retention;
        for (of, period) in [(Aging::Users, users), (Aging::Threads, threads), (Aging::Runs, runs)] {
            let Some(Period(age)) = period else { continue };
            let (since, mut cursor) = (Timestamp(self.clock.now().0 - millis(age)), Some("0".to_owned()));
            while let Some(after) = cursor {
                let ids;
                (ids, cursor) = self.store.read().await?.aged(of, since, &after).await?;
                for ids in ids.chunks(if matches!(of, Aging::Users) { 1 } else { DELETIONS_PER_COMMIT }) {
                    self.store
                        .write(delete_aged, Aged { runtime: self.clone(), of, since, ids: ids.to_vec() })
                        .await?;
                }
            }
        }
        Ok(())
    }
}

async fn delete_expired(connection: &mut Connection, runtime: &Runtime) -> Result<u64> {
    connection.lock_post(RETENTION, &runtime.node).await?;
    connection.delete_expired_rows(&runtime.retention).await
}

/// Each is judged again under its lock, since it may have come back to life.
async fn delete_aged(connection: &mut Connection, Aged { runtime, of, since, ids }: &Aged) -> Result<()> {
    connection.lock_post(RETENTION, &runtime.node).await?;
    for id in ids {
        match of {
            Aging::Runs => {
                connection.lock_run(id).await?;
                if connection.is_aged(*of, *since, id).await? {
                    connection.delete_run(id).await?;
                }
            }
            Aging::Threads => delete_thread(connection, runtime, *since, id).await?,
            Aging::Users if connection.has_user(id).await? => {
                connection.lock_all_of_user(id).await?;
                if connection.is_aged(*of, *since, id).await? {
                    let addresses = connection.addresses_of(id).await?;
                    // What only has their address may be of today, and ages by itself.
                    erase_user(connection, runtime, id, &addresses, &[]).await?;
                }
            }
            Aging::Users => {}
        }
    }
    Ok(())
}

/// A user who had nothing else goes with it, unless the author's own stores may know them.
async fn delete_thread(
    connection: &mut Connection,
    runtime: &Runtime,
    since: Timestamp,
    id: &str,
) -> Result<()> {
    let Some(found) = connection.thread(id).await? else { return Ok(()) };
    if let Some(contact_id) = &found.contact_id {
        connection.lock_contact(contact_id).await?;
    }
    let Some(locked) = connection.lock_thread(id).await? else { return Ok(()) };
    if !connection.is_aged(Aging::Threads, since, id).await? {
        return Ok(());
    }
    let user_id = &locked.thread.user_id;
    connection.delete_thread(&locked.thread).await?;
    if !runtime.has_erasure_callback() && connection.is_empty_user(user_id).await? {
        connection.lock_all_of_user(user_id).await?;
        if connection.is_empty_user(user_id).await? {
            connection.delete_user(user_id).await?;
        }
    }
    Ok(())
}
