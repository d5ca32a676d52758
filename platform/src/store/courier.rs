//! Carries hints between nodes, on one PostgreSQL connection that is never in a write's transaction.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::hints::{Parcels, Queued};
use super::{Hub, Result, StoreError};

const HINTS_PER_TRIP: usize = 2048;
/// Lets hints gather, since all of a database's `NOTIFY`s take one lock.
const GATHERING_TIME: Duration = Duration::from_millis(5);
/// A connection that only listens would never learn that it has been cut.
const PING_PERIOD: Duration = Duration::from_secs(5);
const RECONNECTING_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Courier {
    options: PgConnectOptions,
    limit: Duration,
    hub: Arc<Hub>,
    queue: mpsc::Receiver<Queued>,
    parcels: Parcels,
}

impl Courier {
    /// `limit` is how long the database may take to answer.
    pub(super) fn new(options: PgConnectOptions, limit: Duration, hub: Arc<Hub>) -> Self {
        Self { options, limit, queue: hub.outgoing.open(), hub, parcels: Parcels::new() }
    }

    /// Never ends.
    pub(super) async fn carry(mut self) {
        loop {
            let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(self.limit);
            let pool = pool.max_lifetime(None).idle_timeout(None).connect_lazy_with(self.options.clone());
            let Err(error) = self.stay_connected(&pool).await;
            tracing::debug!(%error, "other nodes cannot be heard");
            tokio::time::sleep(RECONNECTING_PAUSE).await;
        }
    }

    async fn stay_connected(&mut self, pool: &PgPool) -> Result<Infallible> {
        let mut line = Line(Some(PgListener::connect_with(pool).await?));
        let listener = line.0.as_mut().ok_or(StoreError::Closed)?;
        listener.eager_reconnect(false);
        let channel = within(self.limit, listen(listener)).await?;
        self.hub.look_again(true);
        let (mut batch, mut next_trip) = (Vec::new(), Instant::now());
        loop {
            let gathered = async {
                sleep_until(next_trip).await;
                timeout(PING_PERIOD, self.queue.recv_many(&mut batch, HINTS_PER_TRIP)).await
            };
            tokio::select! {
                notification = listener.try_recv() => {
                    self.parcels.unpack(notification?.ok_or(StoreError::Closed)?.payload(), &self.hub);
                    continue;
                }
                _ = gathered => {}
            }
            let (hints, _waiting): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
            let notify = sqlx::query("SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload");
            let notify = notify.bind(&channel).bind(self.parcels.pack(hints, &self.hub));
            within(self.limit, notify.execute(&mut *listener)).await?;
            next_trip = Instant::now() + GATHERING_TIME;
        }
    }
}

/// Gives the channel. Its name is a secret, since any role that can connect to a database may listen on any of its channels.
async fn listen(listener: &mut PgListener) -> sqlx::Result<String> {
    let sql = "INSERT INTO secrets (name, value) VALUES ('hints', $1) ON CONFLICT (name) DO NOTHING";
    sqlx::query(sql).bind(super::new_id("hints")).execute(&mut *listener).await?;
    let sql = "SELECT value FROM secrets WHERE name = 'hints'";
    let channel: String = sqlx::query_scalar(sql).fetch_one(&mut *listener).await?;
    listener.listen(&channel).await.map(|()| channel)
}

async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(timeout(limit, work).await.map_err(|_| StoreError::Silent(limit))??)
}

/// Closes a listener's connection as it is dropped.
struct Line(Option<PgListener>);

impl Drop for Line {
    /// sqlx would start a task that says goodbye first, and waits for ever on a connection that is silent.
    fn drop(&mut self) {
        if let Ok(nowhere) = tokio::runtime::Builder::new_current_thread().build() {
            let handle = nowhere.handle().clone();
            nowhere.shutdown_background();
            let _tasks_are_dropped = handle.enter();
            self.0.take();
        }
    }
}
