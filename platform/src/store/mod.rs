//! Every line of SQL, written once for SQLite and PostgreSQL.
//!
//! [`Store::read`] lends a [`Connection`], whose methods are the queries. [`Store::write`] runs a function
//! in a transaction, and tells the [`Hub`] what changed once that is synced to disk.
//!
//! Lock order: a provider's id, a contact, an address, a thread, a run, a scope of records, the budgets, a lane of sends, a user, a counter.
//! The few writes that cannot keep to it may deadlock on PostgreSQL, which rolls one back to run again.
//!
//! SQLite prepares a statement anew each time if a bare parameter could change its plan: in a `LIMIT`, as the pattern of a `LIKE`,
//! or in an `=` that some plan would check row by row. `CAST($1 AS BIGINT)` prevents that: write it in every `LIMIT`, and wherever
//! a profile shows `sqlite3Reprepare`.

mod audit;
mod backlog;
mod backup;
mod batch;
mod calls;
mod claims;
mod connection;
mod contacts;
mod context;
mod copy;
#[cfg(test)]
mod cost_tests;
mod counters;
mod courier;
mod deletion;
mod dialect;
mod error;
mod events;
mod expiry;
mod export;
mod files;
mod fuse;
mod gathering;
mod health;
mod hints;
mod hub;
mod inbox;
mod journal;
mod keys;
mod ledger;
mod links;
mod locked_thread;
mod mentions;
mod migrate;
mod news;
mod nodes;
mod opt_outs;
mod outbox;
mod overview;
mod postgres;
mod questions;
mod receipts;
mod records;
mod relays;
mod revisions;
mod run_claims;
mod runs;
mod schedules;
mod scrub;
mod search;
mod secrets;
mod signals;
mod snapshots;
mod sqlite;
mod staff;
mod stats;
mod strays;
mod subscriptions;
mod takeovers;
mod threads;
mod tries;
mod turns;
mod usage;
mod users;
mod visitors;
mod wakes;
mod words;
mod work;
mod writer;

use std::path::Path;
use std::sync::Arc;

pub(crate) use audit::{Action, AuditEntry};
pub(crate) use backup::{Backup, KeptFile, database_size, write_backup};
pub(crate) use calls::Caller;
pub(crate) use claims::{ClaimTerms, TRUSTED_ATTEMPTS, URGENT, Waiting, WorkOf};
pub(crate) use connection::Connection;
pub(crate) use contacts::Contact;
pub(crate) use context::{ContextItem, ContextKind, Holder, Mark};
pub(crate) use copy::{CopyError, Copying};
pub(crate) use error::{OpenError, Result, StoreError};
pub(crate) use events::{
    Addressee, Event, EventFilter, Log, MessageData, NewEvent, QuestionData, Unanswered,
};
pub(crate) use expiry::Aging;
pub(crate) use export::SECTIONS;
pub(crate) use files::FileData;
pub(crate) use hub::{Change, Hub, Subscription, TextChunk, Topic};
pub(crate) use journal::JournalEntry;
pub(crate) use keys::StoredKey;
pub(crate) use links::{Link, LinkStatus};
pub(crate) use locked_thread::{LockedThread, Outgoing, TurnClaim};
pub(crate) use news::{Activity, Cursors, FoundActivity};
pub(crate) use nodes::Claimed;
pub(crate) use opt_outs::OptOut;
pub(crate) use outbox::{ForStaff, NewSend, OutboxRow, Release, SendStatus, SendTerms};
pub(crate) use overview::{Attention, InboxEntry, InboxFilter, Person};
pub(crate) use postgres::{drop_schema, end_leases};
pub(crate) use questions::{FrozenCall, Question};
pub(crate) use receipts::{Receipt, UPDATE_MEMORY};
pub(crate) use records::{Changes, Found, RecordScope};
pub(crate) use relays::{RelayState, relay_lane};
pub(crate) use revisions::{Record, Revision, RevisionKind};
pub(crate) use run_claims::{RunClaim, RunState};
pub(crate) use runs::{APPROVAL_WORKFLOW, NewRun, Run, RunEnding, RunFilter, RunStatus};
pub(crate) use signals::Signal;
pub(crate) use snapshots::Snapshot;
pub(crate) use sqlite::{FILE_NAME as SQLITE_FILE, LOCK_NAME as SQLITE_LOCK, keep_servers_out};
pub(crate) use staff::{Account, StaffLink, StaffRole};
pub(crate) use stats::{Tallies, Tally};
pub(crate) use subscriptions::Subscriber;
pub(crate) use takeovers::HeldBack;
pub(crate) use threads::{Thread, ThreadFilter, ThreadStatus};
pub(crate) use tries::{Fault, SendError, Try, TryStatus};
pub(crate) use turns::{Turn, TurnOutcome, TurnStatus};
pub(crate) use usage::{Grouping, ModelCall, Payer, Total, UsageFilter};
pub(crate) use users::{Address, Profile};
pub(crate) use wakes::DRIVER;
pub(crate) use words::Search;
pub(crate) use work::{Gist, Work, WorkKind, message_subject, person_subject};

use crate::clock::Clock;
use crate::config::{Limits, SchemaName};

pub(crate) struct Store {
    backend: Backend,
    pub(crate) hub: Arc<Hub>,
    pub(crate) fuse: fuse::Fuse,
    relays: relays::Relays,
    health: health::Health,
    clock: Clock,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Migrates the database and, on SQLite, keeps other servers out.
    Write,
    /// Changes nothing, so it can be used beside a server.
    Read,
}

enum Backend {
    Sqlite(sqlite::Sqlite),
    Postgres(postgres::Postgres),
}

/// An `async fn(&mut Connection, &Input) -> Result<Output>`, to run in a transaction.
///
/// It runs again if a race or a neighbour's failure rolls it back, so it must only talk to the database.
pub(crate) trait Write<'a, Input: 'a, Output>:
    Fn(&'a mut Connection, &'a Input) -> Self::Future
{
    type Future: Future<Output = Result<Output>> + Send + 'a;
}

impl<'a, Input: 'a, Output, F, Fut> Write<'a, Input, Output> for F
where
    F: Fn(&'a mut Connection, &'a Input) -> Fut,
    Fut: Future<Output = Result<Output>> + Send + 'a,
{
    type Future = Fut;
}

impl Store {
    /// Opens the SQLite file in `data_dir`.
    pub(crate) async fn open_sqlite(
        data_dir: &Path,
        access: Access,
        clock: Clock,
    ) -> Result<Self, OpenError> {
        let hub = Arc::<Hub>::default();
        let backend =
            Backend::Sqlite(sqlite::Sqlite::open(data_dir, access, hub.clone(), clock.clone()).await?);
        Ok(Self::new(backend, hub, clock))
    }

    /// Connects to PostgreSQL, to work in `schema`.
    pub(crate) async fn open_postgres(
        url: &str,
        schema: &SchemaName,
        limits: &Limits,
        access: Access,
        clock: Clock,
    ) -> Result<Self, OpenError> {
        let hub = Arc::<Hub>::default();
        let postgres =
            postgres::Postgres::open(url, schema, limits, access, hub.clone(), clock.clone()).await?;
        Ok(Self::new(Backend::Postgres(postgres), hub, clock))
    }

    fn new(backend: Backend, hub: Arc<Hub>, clock: Clock) -> Self {
        let (fuse, relays, health) = Default::default();
        Self { backend, hub, fuse, relays, health, clock }
    }

    /// How many writes may be under way for one door, if others are to get their share.
    pub(crate) fn share_of_writes(&self) -> Option<usize> {
        self.is_shared()
            .then_some((postgres::CONNECTIONS / 2 * gathering::USUAL_WRITES_PER_CONNECTION) as usize)
    }

    /// For how many a write counts in that share: for more, while each takes a connection of its own.
    pub(crate) fn weight_of_write(&self) -> u32 {
        match &self.backend {
            Backend::Postgres(postgres) if postgres.shared.is_crowded() => {
                gathering::USUAL_WRITES_PER_CONNECTION
            }
            _ => 1,
        }
    }

    /// Whether other servers may be using the database too.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    pub(crate) async fn read(&self) -> Result<Connection> {
        // Boxed, or every task that ever reads would hold the pool's kilobytes for as long as it lives.
        let link = match &self.backend {
            Backend::Sqlite(sqlite) => Box::pin(sqlite.reader()).await?,
            Backend::Postgres(postgres) => Box::pin(postgres.reader()).await?,
        };
        let mut connection = Connection::new(link, self.clock.now(), &self.hub);
        connection.relays.clone_from(&self.relays);
        Ok(connection)
    }

    /// Runs `write` in a transaction, and returns once that is synced to disk. If the caller stops waiting,
    /// the write still ends, and its changes are still published.
    pub(crate) async fn write<Input, Output, F>(
        &self,
        write: F,
        input: impl Into<Arc<Input>>,
    ) -> Result<Output>
    where
        Input: Send + Sync + 'static,
        Output: Send + 'static,
        F: for<'a> Write<'a, Input, Output> + Send + Sync + 'static,
    {
        self.submit(writer::job(write, input.into(), self.relays.clone()), false).await
    }

    /// As `write`, without waiting behind others for a connection.
    pub(crate) async fn write_urgently<Input, Output, F>(&self, write: F, input: Arc<Input>) -> Result<Output>
    where
        Input: Send + Sync + 'static,
        Output: Send + 'static,
        F: for<'a> Write<'a, Input, Output> + Send + Sync + 'static,
    {
        self.submit(writer::job(write, input, self.relays.clone()), true).await
    }

    async fn submit<Output>(
        &self,
        (job, answer): writer::Submitted<Output>,
        is_urgent: bool,
    ) -> Result<Output> {
        self.fuse.pass().await;
        match &self.backend {
            Backend::Sqlite(sqlite) => sqlite.submit(job),
            Backend::Postgres(postgres) => postgres.submit(job, is_urgent),
        }
        let output = answer.await.unwrap_or(Err(StoreError::Closed));
        self.health.note(&output);
        self.fuse.pass().await;
        output
    }

    /// Finishes the writes that are waiting, and lets another server in.
    pub(crate) async fn close(&self) {
        match &self.backend {
            Backend::Sqlite(sqlite) => sqlite.close().await,
            Backend::Postgres(postgres) => postgres.close().await,
        }
    }
}

/// One page of a list: up to `limit` things after the one that `after` names.
pub(crate) struct Page<Cursor> {
    pub(crate) after: Cursor,
    pub(crate) limit: i64,
}

/// Why a turn or a run failed.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Failure {
    pub(crate) kind: deskbell_sdk::ErrorKind,
    pub(crate) message: String,
}

/// A new id that starts with `kind`. Ids sort by the time at which they were made.
pub(crate) fn new_id(kind: &str) -> String {
    format!("{kind}_{}", uuid::Uuid::now_v7().simple())
}
