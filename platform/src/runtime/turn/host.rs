//! A turn while its `execute` function runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use deskbell_sdk::internal::{
    Addition, AgentRequest, Ambient, Bindings, BoxFuture, Interest, Lookup, Scope, StartRequest,
    SubmitRequest, Submitter, TurnHost,
};
use deskbell_sdk::{Capability, Error, ErrorKind, File, Input, Message, Reply, Result, Usage, UsageOf};
use tokio_util::sync::CancellationToken;

use super::blocks::Marked;
use super::end::Work;
use super::history::History;
use super::journal::{self, Action, Journal, Progress};
use super::remote::{Acting, Actor};
use crate::runtime::changes::overlay;
use crate::runtime::dialogue::Summary;
use crate::runtime::names::check_key;
use crate::runtime::registry::Agent;
use crate::runtime::slots::Lender;
use crate::runtime::spending::Tab;
use crate::runtime::{Runtime, lasting, lock, storage_error};
use crate::store::{Changes, Contact, Found, Payer, RecordScope, StoreError, TurnClaim};

pub(super) struct ActiveTurn {
    pub(super) runtime: Arc<Runtime>,
    pub(super) claim: Arc<TurnClaim>,
    pub(super) tab: Arc<Tab>,
    /// It is stored when the turn ends, so that a resumed turn starts from the same messages.
    pub(super) summary: Mutex<Option<Summary>>,
    pub(super) contact: Option<Contact>,
    pub(super) history: History,
    /// Takes the place of `history` once it is fixed what the model is told.
    pub(super) told: OnceLock<History>,
    /// Whether a prompt had to tell the blocks that were unchanged too.
    pub(super) is_told_in_full: AtomicBool,
    pub(super) marked: Mutex<Vec<Marked>>,
    /// Takes the place of both once an approved call has run.
    pub(super) approved: OnceLock<History>,
    actor: Actor,
    pub(super) lender: Lender,
    /// Whether it has waited for a turn or a run, whose usage is not on its tab.
    pub(super) has_children: AtomicBool,
    pub(super) journal: Mutex<Journal>,
    /// Changes to the thread's state. The stored state stays as it was until the turn ends, so that a
    /// resumed turn starts from the same.
    pub(super) changes: Mutex<Changes>,
    /// Held by a tool call from its first use of the state until its result is recorded.
    pub(super) state_turn: Arc<tokio::sync::Mutex<()>>,
    /// Cancelled when a write finds that the claim is lost.
    pub(super) lost: CancellationToken,
    /// Why the journal does not fit today's code. Kept here, since `execute` may swallow the error.
    misfit: OnceLock<String>,
}

impl ActiveTurn {
    pub(super) async fn load(runtime: Arc<Runtime>, claim: Arc<TurnClaim>, lender: Lender) -> Result<Self> {
        let read = || async {
            let mut connection = runtime.store.read().await?;
            let history = History::read(&mut connection, &claim, runtime.limits.history_messages).await?;
            let entries =
                if claim.is_fresh { Vec::new() } else { connection.journal(&claim.turn_id).await? };
            let contact = match &claim.contact_id {
                Some(id) => connection.contact(id).await?,
                None => None,
            };
            Ok((history, entries, contact))
        };
        let TurnClaim { agent, user_id, thread_id, turn_id, .. } = &*claim;
        let [agent, user_id, thread_id, turn_id] =
            [agent, user_id, thread_id, turn_id].map(|id| Some(id.clone()));
        let tab =
            Arc::new(Tab::new(runtime.clone(), Payer { agent, user_id, thread_id, turn_id, run_id: None }));
        let load = async {
            let mut loaded = match History::take(&claim)? {
                Some(history) => (history, Vec::new(), None),
                None => runtime.outlast_outage(read).await?,
            };
            // Once it has recorded anything, its inputs must stay as they were.
            if loaded.1.is_empty() && runtime.gather_burst(&claim, &loaded.0).await? {
                loaded = runtime.outlast_outage(read).await?;
            }
            if loaded.0.unchecked_files.is_empty() {
                return Ok(loaded);
            }
            runtime.check_files_of_turn(&claim, &tab, &loaded.0.unchecked_files).await?;
            runtime.outlast_outage(read).await
        };
        let (history, entries, contact) = load.await.map_err(storage_error)?;
        Ok(Self {
            told: OnceLock::new(),
            is_told_in_full: AtomicBool::new(false),
            marked: Mutex::default(),
            lender,
            has_children: AtomicBool::new(false),
            approved: OnceLock::new(),
            actor: Actor::new(None),
            journal: Mutex::new(Journal::resume(entries)),
            changes: Mutex::default(),
            state_turn: Arc::default(),
            lost: CancellationToken::new(),
            misfit: OnceLock::new(),
            runtime,
            claim,
            tab,
            summary: Mutex::default(),
            contact,
            history,
        })
    }

    pub(super) fn seen(&self) -> &History {
        self.approved.get().or(self.told.get()).unwrap_or(&self.history)
    }

    pub(super) fn model(&self, id: Option<&str>) -> Result<crate::models::Model> {
        match (id, self.agent().and_then(|agent| agent.model.as_ref())) {
            (None, Some(model)) => Ok(model.clone()),
            (id, _) => self.runtime.model(id),
        }
    }

    pub(super) fn agent(&self) -> Option<&Agent> {
        self.runtime.registry.agents.get(&self.claim.agent)
    }

    /// Writes all that has been noted, and does `action` in the same commit. Gives the id of what that made.
    pub(super) async fn record(&self, action: Action) -> Result<String> {
        self.check_fit()?;
        let (entries, count) = lock(&self.journal).unwritten();
        let bill = Arc::new(self.tab.bill());
        let progress = Progress {
            runtime: self.runtime.clone(),
            claim: self.claim.clone(),
            entries,
            bill: bill.clone(),
            action,
        };
        let recorded = self.runtime.persist(journal::record, progress).await;
        match &recorded {
            Ok(_) => {
                lock(&self.journal).mark_written(count);
                self.tab.mark_stored(&bill);
            }
            Err(StoreError::Stale | StoreError::Closed) => self.lost.cancel(),
            Err(_) => {}
        }
        recorded.map_err(storage_error)?.map_err(|refusal| lasting(ErrorKind::Invalid, refusal))
    }

    pub(super) fn misfit(&self, cause: String) -> Error {
        let cause = self.misfit.get_or_init(|| cause);
        lasting(
            ErrorKind::Replay,
            format!("the turn was resumed, and no longer fits what it had recorded: {cause}"),
        )
    }

    pub(super) fn check_fit(&self) -> Result<()> {
        self.misfit.get().map_or(Ok(()), |cause| Err(self.misfit(cause.clone())))
    }

    /// A reply that left out something which had already happened would mislead the user.
    pub(super) fn check_replay(&self, reply: Result<Reply>) -> Result<Reply> {
        self.check_fit()?;
        match lock(&self.journal).unvisited() {
            Some(name) if reply.is_ok() => Err(self.misfit(format!("it never came to `{name}`"))),
            _ => reply,
        }
    }

    pub(super) fn take_work(&self) -> Work {
        let (journal, changes) = (lock(&self.journal), std::mem::take(&mut *lock(&self.changes)));
        Work {
            entries: journal.entries().to_vec(),
            has_stored_entries: journal.may_be_stored,
            tab: self.tab.clone(),
            bill: Arc::new(self.tab.bill()),
            usage: (self.claim.is_fresh && !self.has_children.load(Ordering::Relaxed))
                .then(|| self.tab.total()),
            summary: lock(&self.summary).take(),
            standing: self.is_told_in_full.load(Ordering::Relaxed).then(|| self.history.standing.clone()),
            marked: std::mem::take(&mut *lock(&self.marked)),
            changes,
        }
    }

    /// Reads as things are now, with the turn's own changes to the state.
    pub(super) async fn read_current(&self, scope: Scope, lookup: &Lookup) -> Result<Found> {
        self.note_read(scope, lookup);
        match scope {
            Scope::App | Scope::Personal => self.runtime.stored_records(&RecordScope::app(), lookup).await,
            Scope::User => self.runtime.stored_records(&RecordScope::user(&self.claim.user_id), lookup).await,
            Scope::Thread => {
                let stored =
                    self.runtime.stored_records(&RecordScope::thread(&self.claim.thread_id), lookup).await?;
                Ok(overlay(stored, lookup, &lock(&self.changes)))
            }
        }
    }
}

impl Bindings for ActiveTurn {
    fn publish(&self, name: String, data: String) -> BoxFuture<'_, Result<()>> {
        Box::pin(super::messages::publish(self, name, data))
    }

    fn call_agent(&self, request: AgentRequest) -> BoxFuture<'_, Result<String>> {
        Box::pin(super::messages::call_agent(self, request))
    }

    fn add(&self, addition: Addition) -> BoxFuture<'_, Result<()>> {
        Box::pin(super::messages::add(self, addition, self.author()))
    }

    fn author(&self) -> String {
        format!("agent {}", self.claim.agent)
    }

    fn ambient(&self) -> &Ambient {
        &self.runtime.ambient
    }

    fn now(&self) -> SystemTime {
        self.history.began_at.into()
    }

    fn read(&self, scope: Scope, lookup: Lookup) -> BoxFuture<'_, Result<Found>> {
        Box::pin(async move {
            if scope == Scope::Thread {
                return self.read_current(scope, &lookup).await;
            }
            let (verb, key) = match &lookup {
                Lookup::Key(key) => ("get", key),
                Lookup::Prefix(prefix) => ("list", prefix),
            };
            let scope_name = if scope == Scope::User { "user" } else { "app" };
            self.observe(format!("{verb}/{scope_name}/{key}"), self.read_current(scope, &lookup)).await
        })
    }

    fn write(&self, _: Scope, key: String, value: Option<String>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move { self.runtime.add_change(&mut lock(&self.changes), key, value) })
    }

    fn model_can(&self, alias: &str, capability: Capability) -> bool {
        self.runtime.model_can(alias, capability)
    }

    fn open(&self, id: String) -> BoxFuture<'_, Result<File>> {
        Box::pin(async move { self.runtime.open_file(&id, Some(&self.claim.user_id)).await })
    }

    fn usage(&self, of: UsageOf, day: Option<Option<String>>) -> BoxFuture<'_, Result<Usage>> {
        Box::pin(self.observe(format!("usage/{of:?}"), self.tab.usage(of, day)))
    }
}

impl TurnHost for ActiveTurn {
    fn turn_id(&self) -> &str {
        &self.claim.turn_id
    }

    fn thread_id(&self) -> &str {
        &self.claim.thread_id
    }

    fn user_id(&self) -> &str {
        &self.claim.user_id
    }

    fn channel(&self) -> Option<&str> {
        Some(&self.contact.as_ref()?.channel)
    }

    fn address(&self) -> Option<&str> {
        self.contact.as_ref()?.address.as_deref()
    }

    fn input(&self) -> &Input {
        &self.seen().input
    }

    fn messages(&self) -> &[Message] {
        &self.seen().messages
    }

    fn subscribe(&self, interest: Interest, is_on: bool) -> BoxFuture<'_, Result<()>> {
        Box::pin(super::messages::subscribe(self, interest, is_on))
    }

    fn start(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move {
            check_key("the name of a start", &name)?;
            self.start_run(format!("start/{}/{name}", request.workflow), request).await
        })
    }
}

impl Submitter for ActiveTurn {
    fn has_model(&self) -> bool {
        self.agent().is_some_and(|Agent { definition, model, .. }| {
            model.as_ref().is_some_and(|model| definition.tools.is_empty() || model.can(Capability::Tools))
        })
    }

    fn submit(self: Arc<Self>, request: SubmitRequest) -> BoxFuture<'static, Result<Reply>> {
        Box::pin(super::submit::submit(self, request))
    }
}

impl Acting for ActiveTurn {
    fn turn(&self) -> &ActiveTurn {
        self
    }

    fn actor(&self) -> &Actor {
        &self.actor
    }
}
