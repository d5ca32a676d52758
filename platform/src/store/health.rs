//! Whether the database takes messages.

use std::sync::atomic::{AtomicBool, Ordering};

use super::connection::args;
use super::{Connection, Result, Store, StoreError};

/// More than a message and its turn need, since a disk that is full may still take a small write.
const PROBE_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(super) struct Health {
    is_in_doubt: AtomicBool,
    probing: tokio::sync::Mutex<()>,
}

impl Health {
    pub(super) fn note<T>(&self, written: &Result<T>) {
        if written.as_ref().is_err_and(StoreError::is_outage) {
            self.is_in_doubt.store(true, Ordering::Relaxed);
        }
    }
}

impl Store {
    /// Reads and, if a write has failed since the last check, writes: a full or read-only database still answers reads.
    pub(crate) async fn check_health(&self) -> Result<()> {
        self.read().await?.execute("SELECT 1 FROM nodes LIMIT 1", args![]).await?;
        let _one_at_a_time = self.health.probing.lock().await;
        if self.health.is_in_doubt.load(Ordering::Relaxed) {
            self.write(put_probe, ()).await?;
            self.write(remove_probe, ()).await?;
            self.health.is_in_doubt.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

async fn put_probe(connection: &mut Connection, (): &()) -> Result<()> {
    // Random, or PostgreSQL would compress it.
    let mut content = vec![0; PROBE_BYTES];
    fastrand::fill(&mut content);
    let sql = "INSERT INTO files (id, name, media_type, created_at, content) VALUES ('probe', '', '', $1, $2)
               ON CONFLICT (id) DO UPDATE SET content = excluded.content";
    connection.change(sql, args![connection.now, Some(content.as_slice())]).await
}

async fn remove_probe(connection: &mut Connection, (): &()) -> Result<()> {
    connection.change("DELETE FROM files WHERE id = 'probe'", args![]).await
}
