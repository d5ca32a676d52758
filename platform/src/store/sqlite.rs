//! SQLite: one server, one writer that gathers waiting writes into one commit, and a few readers.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection as _, SqliteConnection, SqlitePool};
use tokio::sync::{mpsc, oneshot};

use super::connection::Link;
use super::writer::{self, Job};
use super::{Access, Connection, Hub, OpenError, Result, StoreError, migrate};
use crate::clock::Clock;

pub(crate) const FILE_NAME: &str = "deskbell.db";
pub(crate) const LOCK_NAME: &str = "serve.lock";
/// Bounds how long the first write of a commit waits for the last.
const WRITES_PER_COMMIT: usize = 256;
const CACHED_STATEMENTS: usize = 200;
/// Most commits write the same few pages, which a checkpoint copies once however often they were written.
const CHECKPOINT_PAGES: &str = "4000";
const READERS: u32 = 4;
/// In KiB. Each commit empties the readers' caches, so a larger one would hold memory for nothing.
const READER_CACHE: &str = "-256";

pub(super) struct Sqlite {
    readers: SqlitePool,
    /// The runtime's slots and rooms bound this queue.
    writes: mpsc::UnboundedSender<Order>,
}

enum Order {
    Write(Box<dyn Job>),
    Scrub(oneshot::Sender<Result<()>>),
    Stop,
}

impl Sqlite {
    pub(super) async fn open(
        data_dir: &Path,
        access: Access,
        hub: Arc<Hub>,
        clock: Clock,
    ) -> Result<Self, OpenError> {
        let (options, place) = options_and_place(data_dir);
        let (writes, queue) = mpsc::unbounded_channel();
        match access {
            Access::Write => start_writer(data_dir, &place, queue, hub, clock).await?,
            Access::Read if options.get_filename().exists() => {}
            Access::Read => return Err(OpenError::Missing(place)),
        }
        let readers = SqlitePoolOptions::new().max_connections(READERS).test_before_acquire(false);
        let options = options.read_only(true).pragma("cache_size", READER_CACHE);
        Ok(Self { readers: readers.connect_lazy_with(options), writes })
    }

    pub(super) async fn reader(&self) -> Result<Link> {
        Ok(Link::SqliteReader(self.readers.acquire().await?))
    }

    pub(super) fn submit(&self, job: Box<dyn Job>) {
        // Once closed, the job is dropped, which tells its caller.
        let _ = self.writes.send(Order::Write(job));
    }

    pub(super) async fn scrub(&self) -> Result<()> {
        let (caller, answer) = oneshot::channel();
        let _ = self.writes.send(Order::Scrub(caller));
        answer.await.unwrap_or(Err(StoreError::Closed))
    }

    pub(super) async fn close(&self) {
        self.readers.close().await;
        let _ = self.writes.send(Order::Stop);
        self.writes.closed().await;
    }
}

pub(super) fn options_and_place(data_dir: &Path) -> (SqliteConnectOptions, String) {
    let options = SqliteConnectOptions::new()
        .filename(data_dir.join(FILE_NAME))
        .synchronous(SqliteSynchronous::Full)
        // On macOS a plain sync stops at the drive's cache.
        .pragma("fullfsync", "ON")
        .disable_statement_logging();
    let place = format!("the database {}", options.get_filename().display());
    (options, place)
}

/// A database that exists, and the lock that keeps servers out of it.
pub(super) async fn open_alone(data_dir: &Path) -> Result<(SqliteConnection, File), OpenError> {
    let (options, place) = options_and_place(data_dir);
    if !options.get_filename().exists() {
        return Err(OpenError::Missing(place));
    }
    lock_and_migrate(data_dir, options, &place).await
}

/// The system frees this lock when the process dies, so a restart waits for nothing.
pub(crate) fn keep_servers_out(data_dir: &Path) -> Result<File, OpenError> {
    let unusable = |error| OpenError::unusable(&options_and_place(data_dir).1, error);
    let lock = File::create(data_dir.join(LOCK_NAME)).map_err(unusable)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(OpenError::Locked(data_dir.to_owned())),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
    }
}

async fn lock_and_migrate(
    data_dir: &Path,
    options: SqliteConnectOptions,
    place: &str,
) -> Result<(SqliteConnection, File), OpenError> {
    let unusable = |cause: &dyn std::fmt::Display| OpenError::unusable(place, cause);
    let lock = keep_servers_out(data_dir)?;
    let mut link = options
        .create_if_missing(true)
        .pragma("wal_autocheckpoint", CHECKPOINT_PAGES)
        .statement_cache_capacity(CACHED_STATEMENTS)
        .connect()
        .await
        .map_err(|error| unusable(&error))?;
    migrate::run(&mut link, place, None, |migration| migration.sqlite).await?;
    // Only now, since it changes the file and a newer schema must stay untouched.
    sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&mut link).await.map_err(|error| unusable(&error))?;
    Ok((link, lock))
}

async fn start_writer(
    data_dir: &Path,
    place: &str,
    queue: mpsc::UnboundedReceiver<Order>,
    hub: Arc<Hub>,
    clock: Clock,
) -> Result<(), OpenError> {
    let unusable = |cause: &dyn std::fmt::Display| OpenError::unusable(place, cause);
    // On a thread of its own, no statement waits behind the server's other tasks.
    let runtime = tokio::runtime::Builder::new_current_thread().build().map_err(|error| unusable(&error))?;
    let (data_dir, (opener, opened)) = (data_dir.to_owned(), oneshot::channel());
    let write = async move {
        stay_on_this_core();
        let (options, place) = options_and_place(&data_dir);
        match lock_and_migrate(&data_dir, options, &place).await {
            Ok((link, lock)) => {
                let _ = opener.send(Ok(()));
                let connection = Connection::new(Link::SqliteWriter(link), clock.now(), &hub);
                write_until_closed(connection, queue, lock, &hub, &clock).await;
            }
            Err(error) => drop(opener.send(Err(error))),
        }
    };
    let thread = std::thread::Builder::new().name("sqlite-writer".into());
    thread.spawn(move || runtime.block_on(write)).map_err(|error| unusable(&error))?;
    opened.await.map_err(|_| unusable(&"its writer has stopped"))?
}

/// sqlx runs SQLite on yet another thread, which inherits this. The two only ever take turns, several times in each write, and
/// waking a thread on another core takes longer than most statements do. If the system refuses, writes are only slower.
fn stay_on_this_core() {
    #[cfg(target_os = "linux")]
    {
        use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
        let (mut cores, core) = (CpuSet::new(), sched_getcpu());
        if core < CpuSet::MAX_CPU {
            cores.set(core);
            let _ = sched_setaffinity(None, &cores);
        }
    }
}

async fn write_until_closed(
    mut connection: Connection,
    mut queue: mpsc::UnboundedReceiver<Order>,
    lock: File,
    hub: &Hub,
    clock: &Clock,
) {
    let (mut waiting, mut is_closing) = (Vec::new(), false);
    while !is_closing && queue.recv_many(&mut waiting, WRITES_PER_COMMIT).await > 0 {
        let mut jobs = Vec::with_capacity(waiting.len());
        for order in waiting.drain(..) {
            match order {
                Order::Write(job) => jobs.push(job),
                Order::Scrub(caller) => drop(caller.send(connection.scrub().await)),
                Order::Stop => is_closing = true,
            }
        }
        if !jobs.is_empty() {
            writer::commit(&mut connection, jobs, hub, clock).await;
        }
    }
    if let Link::SqliteWriter(link) = connection.link
        && let Err(error) = link.close().await
    {
        tracing::warn!(%error, "the database did not close cleanly");
    }
    // Before the queue, whose end tells `close` that another server may start.
    let _ = lock.unlock();
}
