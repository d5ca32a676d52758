//! A step: its tries, and what it can reach.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use deskbell_sdk::internal::{Ambient, Bindings, BoxFuture, Lookup, Scope, StepBody, StepHost, StepOptions};
use deskbell_sdk::{ErrorKind, Result};
use serde_json::value::RawValue;

use super::host::ActiveRun;
use super::journal::{Effect, Entry, Kind, Touched};
use crate::clock::Timestamp;
use crate::runtime::changes::overlay;
use crate::runtime::guard::guard;
use crate::runtime::{lasting, lock};
use crate::store::{Found, RecordScope};

const LONGEST_BACKOFF: Duration = Duration::from_hours(1);
const LONGEST_PAUSE_AFTER_CONFLICT: Duration = Duration::from_millis(250);

tokio::task_local! {
    static INSIDE_STEP: ();
}

pub(super) fn is_inside_step() -> bool {
    INSIDE_STEP.try_with(|()| ()).is_ok()
}

/// The result always comes from an entry, so the workflow sees the same on the first pass as on a replay.
pub(super) async fn run(
    run: Arc<ActiveRun>,
    name: String,
    options: StepOptions,
    mut body: StepBody<'_>,
) -> Result<String> {
    let mut entry = run.begin(&name, Kind::Step)?;
    loop {
        let failed_tries = match entry {
            Some(Entry::StepDone(output)) => return Ok(output.get().to_owned()),
            Some(Entry::StepFailed(failure)) => {
                return Err(lasting(failure.kind, format!("the step `{name}` failed: {}", failure.message)));
            }
            Some(Entry::StepRetrying { tries, at, .. }) => {
                run.wait_until(Timestamp(at)).await;
                tries
            }
            _ => 0,
        };
        entry = Some(run.in_flight(try_step(&run, &name, &options, &mut body, failed_tries)).await?);
    }
}

/// Makes one try and records it. A try whose reads were overtaken does not count: another step has
/// committed instead, so all of them get through in the end.
async fn try_step(
    run: &Arc<ActiveRun>,
    name: &str,
    options: &StepOptions,
    body: &mut StepBody<'_>,
    failed_tries: u32,
) -> Result<Entry> {
    let runtime = &run.runtime;
    let limit = options.timeout.unwrap_or(runtime.limits.step_time);
    let mut pause = Duration::from_millis(1);
    loop {
        let key = format!("{}/{name}", run.claim.run.id);
        let step = Arc::new(ActiveStep { run: run.clone(), key, touched: Mutex::default() });
        let output =
            guard("the step", &runtime.clock, limit, INSIDE_STEP.scope((), body(step.clone()))).await;
        let output = output.and_then(|output| {
            runtime.check_size("the step's result", &output)?;
            Ok(RawValue::from_string(output)?)
        });
        let mut touched = std::mem::take(&mut *lock(&step.touched));
        if output.is_err() {
            touched.values_mut().for_each(|touched| touched.changes.clear());
        }
        let entry = match output {
            Ok(output) => Entry::StepDone(output),
            Err(error) if error.is_permanent() || failed_tries >= options.retries => {
                Entry::StepFailed(runtime.failure(&error))
            }
            Err(error) => {
                let backoff = options.backoff.saturating_mul(2_u32.saturating_pow(failed_tries));
                let at = runtime.clock.now().after(backoff.min(LONGEST_BACKOFF.max(options.backoff)));
                Entry::StepRetrying { tries: failed_tries + 1, at: at.0, error: runtime.failure(&error) }
            }
        };
        if run.record(name, entry.clone(), Effect::Records(touched)).await? {
            return Ok(entry);
        }
        tokio::time::sleep(pause.mul_f64(fastrand::f64())).await;
        pause = (pause * 2).min(LONGEST_PAUSE_AFTER_CONFLICT);
    }
}

struct ActiveStep {
    run: Arc<ActiveRun>,
    key: String,
    touched: Mutex<BTreeMap<RecordScope, Touched>>,
}

impl ActiveStep {
    fn record_scope(scope: Scope) -> Result<RecordScope> {
        match scope {
            Scope::App => Ok(RecordScope::app()),
            Scope::Thread => Err(lasting(ErrorKind::Invalid, "a thread's state belongs to its turns")),
        }
    }
}

impl Bindings for ActiveStep {
    fn ambient(&self) -> &Ambient {
        &self.run.runtime.ambient
    }

    fn now(&self) -> SystemTime {
        self.run.runtime.clock.now().into()
    }

    fn read(&self, scope: Scope, lookup: Lookup) -> BoxFuture<'_, Result<Found>> {
        Box::pin(async move {
            let scope = Self::record_scope(scope)?;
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
            self.run.runtime.add_change(
                &mut touched.entry(Self::record_scope(scope)?).or_default().changes,
                key,
                value,
            )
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
            .ok_or_else(|| lasting(ErrorKind::Invalid, "the run has no user"))
    }
}
