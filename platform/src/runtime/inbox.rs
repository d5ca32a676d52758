//! What an open console needs kept fresh: the index of words, and a hint that something has changed. With none open,
//! nothing here runs.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Runtime, lock};
use crate::store::{Connection, Result, StoreError};

/// Bounds how long a turn's commit can wait behind the index's.
const THREADS_PER_COMMIT: usize = 32;
const THREADS_PER_READ: usize = 4096;
/// After this, a search goes ahead with what has been indexed.
const INDEXING_WAIT: Duration = Duration::from_secs(2);
/// How often a mere look at the inbox has the index catch up, so that a search finds little left to do.
const INDEXING_PERIOD: Duration = Duration::from_secs(60);
const CHANGE_POLL: Duration = Duration::from_secs(1);

pub(crate) type Mark = [i64; 3];

#[derive(Default)]
pub(super) struct Inbox {
    indexing: Arc<tokio::sync::Mutex<()>>,
    indexed_at: Mutex<Option<Instant>>,
    /// All streams share one look at the database.
    mark: tokio::sync::Mutex<Option<(Instant, Mark)>>,
}

impl Runtime {
    /// Gives whether the index has all that was said before this call. If not, it goes on catching up.
    pub(crate) async fn index_for_search(self: &Arc<Self>) -> Result<bool> {
        let caught_up = async {
            let turn = self.inbox.indexing.clone().lock_owned().await;
            self.start_indexing(turn).await.unwrap_or(Err(StoreError::Closed))
        };
        tokio::time::timeout(INDEXING_WAIT, caught_up).await.map_or(Ok(false), |done| done.map(|()| true))
    }

    pub(crate) fn index_meanwhile(self: &Arc<Self>) {
        let is_due = lock(&self.inbox.indexed_at).is_none_or(|time| time.elapsed() >= INDEXING_PERIOD);
        if is_due && let Ok(turn) = self.inbox.indexing.clone().try_lock_owned() {
            drop(self.start_indexing(turn));
        }
    }

    fn start_indexing(
        self: &Arc<Self>,
        turn: tokio::sync::OwnedMutexGuard<()>,
    ) -> tokio::task::JoinHandle<Result<()>> {
        *lock(&self.inbox.indexed_at) = Some(Instant::now());
        let runtime = self.clone();
        tokio::spawn(async move {
            let _turn = turn;
            let done = runtime.draining.run_until_cancelled(runtime.index_all()).await;
            let done = done.ok_or(StoreError::Closed)?;
            done.inspect_err(|error| tracing::warn!(%error, "the search index cannot be brought up to date"))
        })
    }

    /// One pass, from the newest thread to the oldest.
    async fn index_all(&self) -> Result<()> {
        async fn index(connection: &mut Connection, pks: &impl AsRef<[i64]>) -> Result<Vec<i64>> {
            connection.index_threads(pks.as_ref()).await
        }
        let mut before = i64::MAX;
        loop {
            let behind = self.store.read().await?.threads_to_index(before, THREADS_PER_READ).await?;
            for batch in behind.chunks(THREADS_PER_COMMIT) {
                let mut batch = batch.to_vec();
                while !batch.is_empty() {
                    batch = self.store.write::<Vec<i64>, _, _>(index, batch).await?;
                }
            }
            match behind.last() {
                Some(last) if behind.len() == THREADS_PER_READ => before = *last,
                _ => return Ok(()),
            }
        }
    }

    /// How threads and notices stand, as of `since` or later.
    pub(crate) async fn inbox_mark(&self, since: Instant) -> Result<Mark> {
        let mut shared = self.inbox.mark.lock().await;
        if let Some((_, mark)) = shared.filter(|(time, _)| *time >= since) {
            return Ok(mark);
        }
        let (time, mark) = (Instant::now(), self.store.read().await?.inbox_mark().await?);
        *shared = Some((time, mark));
        Ok(mark)
    }

    /// Waits until they stand otherwise, on whichever node that came about. `None` once the server stops.
    pub(crate) async fn inbox_change(&self, seen: Mark) -> Result<Option<Mark>> {
        loop {
            let since = Instant::now();
            if self.halted.run_until_cancelled(tokio::time::sleep(CHANGE_POLL)).await.is_none() {
                return Ok(None);
            }
            let mark = self.inbox_mark(since).await?;
            if mark != seen {
                return Ok(Some(mark));
            }
        }
    }
}
