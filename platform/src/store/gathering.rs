//! On PostgreSQL, writes that come while a transaction is under way share the next.
//!
//! They lock rows in no common order, and any of them may wait for another node. So a shared transaction gives up on a lock
//! soon, and if it fails, each of its writes runs again in a transaction of its own.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sqlx::PgPool;
use tokio::sync::mpsc;

use super::postgres::lend;
use super::writer::{self, Job};
use super::{Connection, Hub};
use crate::clock::Clock;

const WRITES_PER_COMMIT: usize = 16;
/// Under load it is at least this.
pub(super) const USUAL_WRITES_PER_CONNECTION: u32 = 4;
/// The longest that a write waits for the transaction before its own.
const GATHERING_TIME: Duration = Duration::from_millis(10);
/// Writes that contend once are likely to go on, and every shared transaction that fails is work done twice.
const TIME_APART: Duration = Duration::from_secs(1);

pub(super) struct Committer {
    pool: PgPool,
    hub: Arc<Hub>,
    clock: Clock,
    apart_until: Mutex<Instant>,
}

impl Committer {
    pub(super) fn new(pool: PgPool, hub: Arc<Hub>, clock: Clock) -> Arc<Self> {
        Arc::new(Self { pool, hub, clock, apart_until: Instant::now().into() })
    }

    fn is_apart(&self) -> bool {
        Instant::now() < *self.apart_until.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a further write is likely to take a connection of its own, or half of them are taken already.
    pub(super) fn is_crowded(self: &Arc<Self>) -> bool {
        // Each transaction holds one reference, and so do the store and the gatherer.
        self.is_apart() || Arc::strong_count(self) >= 2 + super::postgres::CONNECTIONS as usize / 2
    }

    /// Ends with its queue.
    pub(super) async fn gather(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Box<dyn Job>>) {
        let mut waiting = Vec::new();
        while queue.recv_many(&mut waiting, WRITES_PER_COMMIT).await > 0 {
            let jobs = std::mem::take(&mut waiting);
            if self.is_apart() {
                self.commit_each(jobs);
                continue;
            }
            let committed = tokio::spawn(self.clone().commit(jobs));
            if queue.len() < WRITES_PER_COMMIT {
                let _ = tokio::time::timeout(GATHERING_TIME, committed).await;
            }
        }
    }

    /// In tasks of their own, so that a caller who gives up cannot leave a transaction open.
    pub(super) fn commit_each(self: &Arc<Self>, jobs: Vec<Box<dyn Job>>) {
        for job in jobs {
            tokio::spawn(self.clone().commit(vec![job]));
        }
    }

    async fn commit(self: Arc<Self>, mut jobs: Vec<Box<dyn Job>>) {
        let Self { pool, hub, clock, apart_until } = &*self;
        let mut connection = match lend(pool).await {
            Ok(link) => Connection::new(link, clock.now(), hub),
            Err(error) => return jobs.into_iter().for_each(|job| job.answer(Err(error.clone()))),
        };
        if jobs.len() == 1 {
            return writer::commit(&mut connection, jobs, hub, clock).await;
        }
        match writer::attempt(&mut connection, &mut jobs, false, clock).await {
            // Never after an error of the commit itself, which may have taken effect.
            Err((Some(_), _)) => {
                *apart_until.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now() + TIME_APART;
                self.commit_each(jobs);
            }
            outcome => writer::conclude(&mut connection, jobs, &outcome.map_err(|(_, error)| error), hub),
        }
    }
}
