//! Deleting what has expired, on one node for all.

use std::sync::Arc;
use std::time::Duration;

use super::Runtime;
use crate::store::{Connection, Result};

/// The name of its post.
pub(super) const RETENTION: &str = "retention";
const PERIOD: Duration = Duration::from_hours(1);

impl Runtime {
    pub(super) async fn keep_retention(self: Arc<Self>) {
        let sweep_for_ever = async || loop {
            let pause = self.clock.sleep(PERIOD);
            if let Err(error) = self.sweep().await {
                tracing::warn!(%error, "what has expired cannot be deleted");
            }
            pause.await;
        };
        self.at_post(RETENTION, sweep_for_ever).await;
    }

    async fn sweep(self: &Arc<Self>) -> Result<()> {
        while self.store.read().await?.has_expired_rows().await? {
            self.store.write(delete_some, self.clone()).await?;
        }
        Ok(())
    }
}

async fn delete_some(connection: &mut Connection, runtime: &Runtime) -> Result<()> {
    connection.lock_post(RETENTION, &runtime.node).await?;
    connection.delete_expired_rows().await
}
