//! The one path: accept a message, run its turn, advance the runs that it starts.

mod accept;
mod admission;
mod answers;
mod calls;
mod changes;
pub(crate) mod channel;
mod claiming;
mod cluster;
mod context;
mod declared;
mod dialogue;
mod dispatch;
mod driven;
mod erasure;
mod feed;
mod guard;
mod housekeeping;
mod inbox;
mod instances;
mod lines;
mod linking;
mod media;
mod names;
mod outbox;
pub(crate) mod playgrounds;
mod published;
mod registry;
mod reset_mail;
mod retention;
mod run;
mod schedules;
mod schema;
mod settling;
mod signing;
mod slots;
mod snapshots;
mod spending;
mod staff;
mod stats;
mod toolset;
mod turn;
mod visitors;
mod workers;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use deskbell_sdk::internal::{self, Ambient};
use deskbell_sdk::{Error, ErrorKind};
use tokio_util::sync::CancellationToken;

pub(crate) use accept::{Accepted, Content, Destination, Incoming, Owner, Refusal};
pub(crate) use answers::choice_numbers;
pub(crate) use context::{Audience, Author, ContextRefusal, RecordEdit, Revising, check_view};
pub(crate) use driven::Driver;
#[cfg(feature = "temporal")]
pub(crate) use driven::Next;
pub(crate) use feed::{Feed, FeedItem};
pub(crate) use linking::{APP_ADDRESS, LinkRefusal};
pub(crate) use media::true_type;
pub(crate) use names::check_thread_id;
pub(crate) use outbox::Webhook;
pub(crate) use published::is_published;
pub(crate) use registry::{Agent, Registry};
pub(crate) use run::Operation;
pub(crate) use run::lifecycle::{NewSignal, RunRefusal};
pub(crate) use snapshots::{Export, Source};
pub(crate) use staff::{StaffAct, StaffRefusal, StaffReply, Verdict};
pub(crate) use stats::DayStats;
pub(crate) use turn::{Cancelled, Origin, Provenance, Telling};
pub(crate) use visitors::{Visitor, Widget, check_widgets, shown_event, shown_message};

use crate::clock::{Clock, Timestamp};
use crate::config::{Budgets, Config, Limits, Only, Phrases, Retention, Secret, StaffConfig};
use crate::models::{DEFAULT_ALIAS, Model, Models};
use crate::store::{self, Failure, Store, StoreError, Write};
use crate::telemetry::{Redactor, Telemetry};
use crate::tools::Requests;
use crate::tools::lasting;
use channel::Channels;
use signing::OwnKeys;
use workers::Workers;

/// How often anything that waits looks at the database, in case a hint was lost.
const SAFETY_POLL: Duration = Duration::from_secs(3);
const LONGEST_ERROR: usize = 2000;
const MOST_FILES: usize = 10;

pub(crate) struct Runtime {
    pub(crate) store: Store,
    pub(crate) registry: Registry,
    pub(crate) channels: Channels,
    pub(crate) widgets: BTreeMap<String, Arc<Widget>>,
    /// In order of name.
    pub(crate) webhooks: Vec<Arc<Webhook>>,
    pub(crate) limits: Limits,
    pub(crate) clock: Clock,
    pub(crate) telemetry: Telemetry,
    models: Models,
    budgets: Budgets,
    retention: Retention,
    /// When the next scrub may begin.
    scrub_rested_at: tokio::sync::Mutex<tokio::time::Instant>,
    /// Of a playground: the real server, in whose usage and budgets its model calls count.
    sponsor: Option<Arc<Runtime>>,
    playgrounds: OnceLock<std::sync::Weak<dyn playgrounds::Playgrounds>>,
    /// Wakes the calls that wait for room in a budget.
    reservations_ended: tokio::sync::Notify,
    ambient: Ambient,
    phrases: Phrases,
    staff: StaffConfig,
    redactor: Redactor,
    requests: Requests,
    inbox: inbox::Inbox,
    /// Where the outside reaches the server.
    pub(crate) base_url: String,
    own_keys: OnceLock<OwnKeys>,
    timezone: jiff::tz::TimeZone,
    /// When a cron schedule is next due.
    next_schedule: AtomicI64,
    /// This process, as the holder of claims.
    node: String,
    pub(crate) only: Option<Only>,
    cluster: cluster::Cluster,
    rooms: admission::Rooms,
    /// With none, the dispatcher drives the runs.
    driver: Option<Arc<dyn Driver>>,
    workers: Workers,
    /// From then on no new work is taken.
    draining: CancellationToken,
    /// From then on no work goes on, and nobody waits for any.
    halted: CancellationToken,
}

/// What a runtime is made of, besides its configuration.
pub(crate) struct Parts {
    pub(crate) store: Store,
    pub(crate) registry: Registry,
    pub(crate) channels: Channels,
    pub(crate) models: Models,
    pub(crate) ambient: Ambient,
    pub(crate) redactor: Redactor,
    pub(crate) clock: Clock,
    pub(crate) base_url: String,
    pub(crate) sponsor: Option<Arc<Runtime>>,
    pub(crate) driver: Option<Arc<dyn Driver>>,
}

impl Runtime {
    /// It does no work until it is started.
    pub(crate) fn new(parts: Parts, config: &Config) -> Arc<Self> {
        let Parts {
            mut store,
            mut registry,
            channels,
            models,
            ambient,
            redactor,
            clock,
            base_url,
            sponsor,
            driver,
        } = parts;
        // What is scheduled is the real server's to do, once.
        registry.schedules.retain(|_| sponsor.is_none());
        let workflows: Vec<_> = registry.workflows.keys().cloned().collect();
        let webhooks: Vec<_> = Webhook::configured(config).map(Arc::new).collect();
        let relays = webhooks.iter().map(|hook| (hook.id.clone(), hook.table.events.clone()));
        store.relay_to(relays.collect(), driver.is_some());
        let outlets: Vec<_> =
            channels.ids().into_iter().chain(webhooks.iter().map(|hook| hook.id.clone())).collect();
        store.hub.metrics.expect(&registry.agent_ids(), &workflows, &outlets);
        Arc::new(Self {
            webhooks,
            telemetry: Telemetry::new(&config.telemetry, &redactor),
            requests: Requests::new(redactor.clone(), config.limits.value_bytes),
            inbox: inbox::Inbox::default(),
            own_keys: OnceLock::new(),
            timezone: jiff::tz::TimeZone::get(&config.timezone.0).unwrap_or(jiff::tz::TimeZone::UTC),
            next_schedule: AtomicI64::new(if registry.schedules.is_empty() { Timestamp::NEVER.0 } else { 0 }),
            base_url,
            workers: Workers::new(
                &config.limits,
                &registry,
                config.only != Some(Only::Serve),
                store.hub.clone(),
            ),
            only: config.only,
            cluster: cluster::Cluster::default(),
            rooms: admission::Rooms::new(&registry, &config.limits, &store),
            driver,
            widgets: visitors::configured(config),
            limits: config.limits.clone(),
            budgets: config.budgets.clone(),
            retention: config.retention,
            scrub_rested_at: tokio::time::Instant::now().into(),
            sponsor,
            playgrounds: OnceLock::new(),
            reservations_ended: tokio::sync::Notify::new(),
            phrases: config.phrases.clone(),
            staff: config.staff.clone(),
            node: store::new_id("node"),
            draining: CancellationToken::new(),
            halted: CancellationToken::new(),
            store,
            registry,
            channels,
            models,
            ambient,
            redactor,
            clock,
        })
    }

    /// Starts working, first on whatever an earlier process left unfinished. `spare_keys` become the
    /// database's own if it has none yet.
    pub(crate) async fn start(self: &Arc<Self>, spare_keys: [Secret; 2]) -> store::Result<()> {
        let own_keys = self.join(spare_keys).await?;
        self.own_keys.get_or_init(|| own_keys);
        if self.store.is_shared() {
            tokio::spawn(self.clone().keep_lease());
        }
        tokio::spawn(self.clone().keep_house());
        if self.only == Some(Only::Serve) {
            return Ok(());
        }
        for outlet in self.outlets() {
            self.workers.senders.spawn(self.clone().dispatch_sends(outlet));
        }
        self.workers.spawn(self.clone().dispatch());
        self.workers.spawn(self.clone().keep_retention());
        if let Some(driver) = &self.driver {
            self.workers.spawn(self.clone().wake_overdue_runs());
            driver.start(self.clone());
        }
        self.start_listening().await;
        Ok(())
    }

    /// The alias `default` if no id is given.
    fn model(&self, id: Option<&str>) -> Result<Model, Error> {
        let id = id.unwrap_or(DEFAULT_ALIAS);
        // Otherwise an alias that is missing would be sent to the default provider as a model's name.
        let mut needs = self.registry.agents.values().flat_map(|agent| &agent.definition.needs);
        if id != DEFAULT_ALIAS && needs.any(|need| need.alias == id) {
            return self
                .models
                .alias(id)
                .ok_or_else(|| lasting(ErrorKind::Model, format!("the configuration has no [models.{id}]")));
        }
        self.models.resolve(id).map_err(|cause| lasting(ErrorKind::Model, cause))
    }

    fn model_can(&self, alias: &str, capability: deskbell_sdk::Capability) -> bool {
        self.models.alias(alias).is_some_and(|model| model.can(capability))
    }

    /// Whether it was started, as opposed to only answering requests.
    pub(crate) fn is_working(&self) -> bool {
        self.own_keys.get().is_some()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Takes no more work, gives what is running the time to finish, and hands the rest back.
    pub(crate) async fn drain(self: &Arc<Self>, hurry: impl Future<Output = ()>) {
        self.draining.cancel();
        tokio::select! {
            _ = self.clock.timeout(self.limits.drain_time, self.workers.finished()) => {}
            () = hurry => {}
        }
        self.halted.cancel();
        let driver_stopped =
            futures_util::future::OptionFuture::from(self.driver.as_ref().map(|driver| driver.stop()));
        tokio::join!(self.leave(), driver_stopped);
    }

    /// Writes for a worker, whose result must not be lost to an outage: it waits until the database is back.
    /// `write` must do no harm if it has already been committed.
    async fn persist<Input, Output, F>(&self, write: F, input: Input) -> store::Result<Output>
    where
        Input: Send + Sync + 'static,
        Output: Send + 'static,
        F: for<'a> Write<'a, Input, Output> + Copy + Send + Sync + 'static,
    {
        let input = Arc::new(input);
        self.outlast_outage(|| self.store.write(write, input.clone())).await
    }

    async fn outlast_outage<T, Fut>(&self, mut work: impl FnMut() -> Fut) -> store::Result<T>
    where
        Fut: Future<Output = store::Result<T>>,
    {
        let mut wait = Duration::from_millis(50);
        loop {
            match work().await {
                Err(error) if error.is_outage() => tracing::warn!(%error, "waiting for the database"),
                result => return result,
            }
            self.halted.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(StoreError::Closed)?;
            wait = (wait * 2).min(SAFETY_POLL);
        }
    }

    /// An error as it may be stored, shown to staff or told to a model.
    fn failure(&self, error: &Error) -> Failure {
        Failure { kind: error.kind(), message: self.showable(&error.to_string()) }
    }

    pub(crate) fn showable(&self, cause: &str) -> String {
        let mut message = self.redactor.redact(cause);
        message.truncate(message.floor_char_boundary(LONGEST_ERROR));
        message
    }

    /// Refuses a value that is too large to store.
    fn check_size(&self, what: &str, value: &str) -> Result<(), Error> {
        let (size, limit) = (value.len(), self.limits.value_bytes);
        if size > limit {
            return Err(lasting(
                ErrorKind::Limit,
                format!("{what} is {size} bytes, and the limit is {limit}"),
            ));
        }
        Ok(())
    }

    /// Refuses files that could not be stored.
    fn check_files(&self, files: &[deskbell_sdk::File]) -> Result<(), Error> {
        let limit = self.limits.file_bytes;
        if files.len() > MOST_FILES || files.iter().any(|file| !(1..=limit).contains(&file.bytes().len())) {
            return Err(lasting(
                ErrorKind::Limit,
                format!("a message has at most {MOST_FILES} files, of 1 to {limit} bytes each"),
            ));
        }
        Ok(())
    }

    /// Refuses words that no channel could carry to a user.
    fn check_words(&self, what: &str, words: &str) -> Result<(), Error> {
        if words.trim().is_empty() {
            return Err(lasting(ErrorKind::Invalid, format!("{what} is empty")));
        }
        self.check_size(what, words)
    }
}

/// Says whose failure it was, unless it is a refusal, whose words are meant for whoever asked.
fn failure_of(what: &str, kind: ErrorKind, message: String) -> Error {
    lasting(kind, if kind == ErrorKind::Refused { message } else { format!("{what} failed: {message}") })
}

fn storage_error(error: StoreError) -> Error {
    internal::error(ErrorKind::Storage, error.to_string())
}

/// Nothing that runs under these locks can panic half-way through a change.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
