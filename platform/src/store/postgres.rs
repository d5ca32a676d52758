//! PostgreSQL: a pool, and a schema of our own.

use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, PgConnection, PgPool};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::connection::Link;
use super::courier::Courier;
use super::gathering::Committer;
use super::writer::Job;
use super::{Access, Hub, OpenError, Result, StoreError, migrate};
use crate::clock::Clock;
use crate::config::{Limits, SchemaName};

pub(super) const CONNECTIONS: u32 = 16;
const CACHED_STATEMENTS: usize = 300;
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A connection that was in use more recently is trusted without a ping.
const TRUSTED_IDLE_TIME: Duration = Duration::from_secs(1);
/// Short, since a ping that is late costs only a new connection.
const PING_TIME: Duration = Duration::from_secs(1);

pub(super) struct Postgres {
    pool: PgPool,
    /// One connection, so that a lease is renewed however many writes wait.
    spare: PgPool,
    urgent: Arc<Committer>,
    pub(super) shared: Arc<Committer>,
    /// The runtime's slots and rooms bound this queue.
    writes: mpsc::UnboundedSender<Box<dyn Job>>,
    courier: Option<AbortOnDropHandle<()>>,
}

/// A first connection, to a schema that is ready for use.
pub(super) struct Opened {
    pub(super) link: PgConnection,
    options: PgConnectOptions,
    pub(super) place: String,
}

pub(super) async fn connect(url: &str, schema: &SchemaName, access: Access) -> Result<Opened, OpenError> {
    let is_postgres = ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
    let options = url.parse::<PgConnectOptions>().ok().filter(|_| is_postgres).ok_or(OpenError::BadUrl)?;
    let place = format!("the PostgreSQL database at {}:{}", options.get_host(), options.get_port());
    let options = options
        .application_name("deskbell")
        .disable_statement_logging()
        .statement_cache_capacity(CACHED_STATEMENTS);
    let options = options.options([("search_path", schema.as_str()), ("synchronous_commit", "on")]);

    let connecting = async {
        let mut link = options.connect().await?;
        // Creating a schema needs a right that a user who was given one may lack.
        let existing: Option<String> =
            sqlx::query_scalar("SELECT current_schema()::text").fetch_one(&mut link).await?;
        Ok::<_, sqlx::Error>((link, existing))
    };
    let connected = tokio::time::timeout(CONNECT_TIME, connecting).await;
    let connected = connected.map_err(|_| OpenError::unusable(&place, "it did not answer in ten seconds"))?;
    let (mut link, existing) = connected.map_err(|error| OpenError::unusable(&place, error))?;
    let missing = existing.is_none().then(|| format!("\"{}\"", schema.as_str()));
    if access == Access::Write {
        migrate::run(&mut link, &place, missing, |migration| migration.postgres).await?;
    } else if missing.is_some() {
        return Err(OpenError::Missing(format!("the schema `{}` of {place}", schema.as_str())));
    }
    Ok(Opened { link, options, place })
}

impl Postgres {
    pub(super) async fn open(
        url: &str,
        schema: &SchemaName,
        limits: &Limits,
        access: Access,
        hub: Arc<Hub>,
        clock: Clock,
    ) -> Result<Self, OpenError> {
        let Opened { link, options, .. } = connect(url, schema, access).await?;
        let _ = link.close().await;

        let in_millis = |time: Duration| time.as_millis().max(1);
        let options = options.options([
            // A frozen node must lose its locks before its lease, or nobody could take its work.
            ("idle_in_transaction_session_timeout", in_millis(limits.lease_time / 2)),
            // The same for one that has stopped reading, whose hints PostgreSQL would also keep for ever.
            ("tcp_user_timeout", in_millis(limits.lease_time / 2)),
            // Else a statement that was given up on would go on waiting there, and hold its locks.
            ("statement_timeout", in_millis(limits.database_time)),
        ]);
        let pool = |connections| {
            PgPoolOptions::new()
                .max_connections(connections)
                .acquire_timeout(limits.database_time)
                .test_before_acquire(false)
                .before_acquire(|link, state| {
                    Box::pin(
                        async move { Ok(state.idle_for < TRUSTED_IDLE_TIME || answers_ping(link).await) },
                    )
                })
                .connect_lazy_with(options.clone())
        };
        let courier = (access == Access::Write).then(|| {
            let courier = Courier::new(options.clone(), limits.database_time, hub.clone());
            AbortOnDropHandle::new(tokio::spawn(courier.carry()))
        });
        let ((pool, spare), (writes, queue)) = ((pool(CONNECTIONS), pool(1)), mpsc::unbounded_channel());
        let shared = Committer::new(pool.clone(), hub.clone(), clock.clone());
        tokio::spawn(shared.clone().gather(queue));
        Ok(Self { urgent: Committer::new(spare.clone(), hub, clock), shared, pool, spare, writes, courier })
    }

    pub(super) async fn reader(&self) -> Result<Link> {
        lend(&self.pool).await
    }

    pub(super) fn submit(&self, job: Box<dyn Job>, is_urgent: bool) {
        if is_urgent {
            return self.urgent.commit_each(vec![job]);
        }
        // Once its runtime has ended, the job is dropped, which tells its caller.
        let _ = self.writes.send(job);
    }

    pub(super) async fn close(&self) {
        self.courier.iter().for_each(AbortOnDropHandle::abort);
        tokio::join!(self.pool.close(), self.spare.close());
    }
}

async fn answers_ping(link: &mut PgConnection) -> bool {
    matches!(tokio::time::timeout(PING_TIME, link.ping()).await, Ok(Ok(())))
}

pub(super) async fn lend(pool: &PgPool) -> Result<Link> {
    let limit = pool.options().get_acquire_timeout();
    Ok(Link::Postgres(Lent { link: Some(pool.acquire().await?), limit }))
}

/// A connection of the pool's. A database that is frozen or cut off closes nothing, so every wait has a limit.
pub(super) struct Lent {
    /// `None` once it has been discarded.
    link: Option<PoolConnection<sqlx::Postgres>>,
    pub(super) limit: Duration,
}

impl Lent {
    pub(super) fn link(&mut self) -> Result<&mut PgConnection> {
        self.link.as_deref_mut().ok_or(StoreError::Silent(self.limit))
    }

    /// Closes a connection that did not answer in time, which also ends its transaction.
    pub(super) fn discard(&mut self) -> StoreError {
        drop(self.link.take().map(PoolConnection::detach));
        StoreError::Silent(self.limit)
    }
}

impl Drop for Lent {
    /// The pool pings what comes back, with no time limit of its own, and could so lose every place for good.
    fn drop(&mut self) {
        if let Some(mut link) = self.link.take() {
            tokio::spawn(tokio::time::timeout(self.limit, link.return_to_pool()));
        }
    }
}

/// Removes a test's schema and all that it holds.
pub(crate) async fn drop_schema(url: &str, schema: &SchemaName) -> Result<()> {
    execute_once(url, format!("DROP SCHEMA IF EXISTS \"{}\" CASCADE", schema.as_str())).await
}

/// Spares a test that has killed its server the wait for that server's lease.
pub(crate) async fn end_leases(url: &str, schema: &SchemaName) -> Result<()> {
    execute_once(url, format!("DELETE FROM \"{}\".nodes", schema.as_str())).await
}

async fn execute_once(url: &str, sql: String) -> Result<()> {
    let mut link = PgConnection::connect(url).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut link).await?;
    Ok(link.close().await?)
}
