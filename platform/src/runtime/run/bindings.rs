//! What one try of a step can reach.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use deskbell_sdk::internal::{
    Addition, AgentRequest, Ambient, Bindings, BoxFuture, HttpCall, Lookup, Scope, StepHost, SubmitRequest,
    Submitter,
};
use deskbell_sdk::{Capability, ErrorKind, File, Reply, Result, Severity, Usage, UsageOf};

use super::effects::{Effect, Touched};
use super::host::ActiveRun;
use super::journal::State;
use crate::models::DEFAULT_ALIAS;
use crate::runtime::changes::overlay;
use crate::runtime::context::{Author, NewAddition};
use crate::runtime::dialogue::Dialogue;
use crate::runtime::spending::Tab;
use crate::runtime::{lasting, lock, storage_error};
use crate::store::{Found, Payer, RecordScope};

const MOST_NOTICES: usize = 100;
const MOST_ADDITIONS: usize = 100;

pub(super) struct ActiveStep {
    run: Arc<ActiveRun>,
    key: String,
    touched: Mutex<BTreeMap<RecordScope, Touched>>,
    notices: Mutex<Vec<(Severity, String)>>,
    additions: Mutex<Vec<NewAddition>>,
    counts: Mutex<BTreeMap<String, usize>>,
}

impl ActiveStep {
    pub(super) fn new(run: Arc<ActiveRun>, key: String) -> Self {
        Self {
            run,
            key,
            touched: Mutex::default(),
            notices: Mutex::default(),
            additions: Mutex::default(),
            counts: Mutex::default(),
        }
    }

    /// Only a step that is done changes records and context, and only one that will not run again tells staff.
    pub(super) fn take_effect(&self, state: &State) -> Effect {
        let (mut records, mut notices) =
            (std::mem::take(&mut *lock(&self.touched)), std::mem::take(&mut *lock(&self.notices)));
        let mut additions = std::mem::take(&mut *lock(&self.additions));
        if !matches!(state, State::Done(_)) {
            additions.clear();
            records.values_mut().for_each(|touched| {
                *touched = Touched { reads: std::mem::take(&mut touched.reads), ..Touched::default() }
            });
        }
        if matches!(state, State::Retrying { .. }) {
            notices.clear();
        }
        Effect::Step { records, notices, additions }
    }

    /// What a run uses counts for its thread, with that thread's user and agent.
    async fn tab(&self) -> Result<Tab> {
        let (runtime, run) = (&self.run.runtime, &self.run.claim.run);
        let thread = match &run.thread_id {
            Some(id) => runtime
                .outlast_outage(|| async { runtime.store.read().await?.thread(id).await })
                .await
                .map_err(storage_error)?,
            None => None,
        };
        let (agent, user_id) = thread.map(|thread| (thread.agent, thread.user_id)).unzip();
        Ok(Tab::new(
            runtime.clone(),
            Payer {
                agent,
                user_id,
                thread_id: run.thread_id.clone(),
                turn_id: None,
                run_id: Some(run.id.clone()),
            },
        ))
    }

    /// A key for the next thing of this kind that the try does.
    fn next_key(&self, kind: String) -> String {
        let mut counts = lock(&self.counts);
        format!(
            "{}/{kind}/{}",
            self.key,
            counts.entry(kind.clone()).and_modify(|count| *count += 1).or_default()
        )
    }

    fn record_scope(&self, scope: Scope) -> Result<RecordScope> {
        match scope {
            Scope::App | Scope::Personal => Ok(RecordScope::app()),
            Scope::User => self.user_id().map(RecordScope::user),
            Scope::Thread => Err(lasting(ErrorKind::Invalid, "a thread's state belongs to its turns")),
        }
    }
}

impl Bindings for ActiveStep {
    fn publish(&self, name: String, data: String) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.run.publish_from_step(self.next_key(format!("publish/{name}")), name, data))
    }

    fn call_agent(&self, request: AgentRequest) -> BoxFuture<'_, Result<String>> {
        Box::pin(self.run.send_from_step(self.next_key(request.label()), request))
    }

    fn model_can(&self, alias: &str, capability: Capability) -> bool {
        self.run.runtime.model_can(alias, capability)
    }

    /// A run with no user was started by the app itself, and reaches any file.
    fn open(&self, id: String) -> BoxFuture<'_, Result<File>> {
        Box::pin(async move { self.run.runtime.open_file(&id, self.run.claim.run.user_id.as_deref()).await })
    }

    fn usage(&self, of: UsageOf, day: Option<Option<String>>) -> BoxFuture<'_, Result<Usage>> {
        Box::pin(async move { self.tab().await?.usage(of, day).await })
    }

    fn add(&self, addition: Addition) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.user_id()?;
            let author = Author { name: self.author(), is_staff: false, hops: self.run.claim.run.hops + 1 };
            let mut additions = lock(&self.additions);
            if additions.len() >= MOST_ADDITIONS {
                return Err(lasting(
                    ErrorKind::Limit,
                    format!("a step adds at most {MOST_ADDITIONS} things to the context"),
                ));
            }
            additions.push(self.run.runtime.new_addition(addition, author)?);
            Ok(())
        })
    }

    fn author(&self) -> String {
        format!("the workflow {}", self.run.claim.run.workflow)
    }

    fn ambient(&self) -> &Ambient {
        &self.run.runtime.ambient
    }

    fn now(&self) -> SystemTime {
        self.run.runtime.clock.now().into()
    }

    fn read(&self, scope: Scope, lookup: Lookup) -> BoxFuture<'_, Result<Found>> {
        Box::pin(async move {
            let scope = self.record_scope(scope)?;
            let stored = self.run.runtime.stored_records(&scope, &lookup).await?;
            let mut touched = lock(&self.touched);
            let touched = touched.entry(scope).or_default();
            let found = overlay(stored.clone(), &lookup, &touched.changes);
            touched.reads.push((lookup, stored));
            Ok(found)
        })
    }

    fn write(&self, scope: Scope, key: String, value: Option<String>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let mut touched = lock(&self.touched);
            let (touched, is_set) = (touched.entry(self.record_scope(scope)?).or_default(), value.is_some());
            self.run.runtime.add_change(&mut touched.changes, key.clone(), value)?;
            if !is_set || scope == Scope::Personal {
                touched.owners.insert(key, self.run.claim.run.user_id.clone().filter(|_| is_set));
            }
            Ok(())
        })
    }
}

impl Submitter for ActiveStep {
    fn has_model(&self) -> bool {
        self.run.runtime.models.resolve(DEFAULT_ALIAS).is_ok()
    }

    fn submit(self: Arc<Self>, request: SubmitRequest) -> BoxFuture<'static, Result<Reply>> {
        Box::pin(async move {
            let runtime = &self.run.runtime;
            Dialogue::reply(runtime, &self.tab().await?, runtime.model(request.model.as_deref())?, &request)
                .await
        })
    }
}

impl StepHost for ActiveStep {
    fn idempotency_key(&self) -> &str {
        &self.key
    }

    fn user_id(&self) -> Result<&str> {
        self.run
            .claim
            .run
            .user_id
            .as_deref()
            .ok_or_else(|| lasting(ErrorKind::Invalid, "the run has no thread, and so no user"))
    }

    fn http(&self, call: HttpCall) -> BoxFuture<'_, Result<(u16, Vec<u8>)>> {
        let key = self.next_key("http".into());
        Box::pin(async move { self.run.runtime.requests.send(call, &key).await })
    }

    fn notify(&self, severity: Severity, message: String) -> Result<()> {
        self.run.runtime.check_words("the notice", &message)?;
        let mut notices = lock(&self.notices);
        if notices.len() >= MOST_NOTICES {
            return Err(lasting(ErrorKind::Limit, format!("a step makes at most {MOST_NOTICES} notices")));
        }
        notices.push((severity, self.run.runtime.redactor.redact(&message)));
        Ok(())
    }

    fn signal_url(&self, signal: &str) -> Result<String> {
        self.run.runtime.signal_url(&self.run.claim.run.id, signal, &self.key)
    }
}
