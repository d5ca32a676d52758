//! What the doors do to runs.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::internal::StartRequest;
use deskbell_sdk::{Error, ErrorKind};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::journal::{Entry, Operation, clean_up_owner};
use super::lifecycle::{self, NewSignal, RunRefusal, Verdict};
use super::stage::Stage;
use crate::runtime::claiming::Stored;
use crate::runtime::names::{check_id, check_key};
use crate::runtime::{Runtime, SAFETY_POLL, context, lasting};
use crate::store::{Connection, NewRun, Receipt, Result, Run, RunClaim, Subscription, Topic, WorkOf, new_id};

/// Ends a chain in which runs and turns start each other with no person in between.
const MOST_HOPS: i64 = 16;

impl Runtime {
    /// Checks a request for a run, so that none is stored that could not begin.
    pub(crate) fn new_run(&self, request: StartRequest, hops: i64) -> Result<NewRun, Error> {
        let StartRequest { workflow, input, key } = request;
        let unknown = || {
            lasting(
                ErrorKind::Invalid,
                format!(
                    "the workflow `{workflow}` is not registered: see App::workflow, and `served_workflows`"
                ),
            )
        };
        let definition = self.registry.workflows.get(&workflow).ok_or_else(unknown)?;
        self.check_size("the run's input", &input)?;
        crate::runtime::schema::check_type(&definition.input, &input, "the input")?;
        key.iter().try_for_each(|key| check_key("a run's key", key))?;
        check_hops(hops)?;
        Ok(NewRun { id: new_id("run"), workflow, input, key, hops, ..NewRun::default() })
    }

    pub(crate) fn new_signal(&self, run_id: String, name: String, value: String) -> Result<NewSignal, Error> {
        check_signal_name(&name)?;
        self.check_size("the signal's value", &value)?;
        Ok(NewSignal { run_id, name, value, receipt: None })
    }

    /// Gives the run's id.
    pub(crate) async fn start_run(
        self: &Arc<Self>,
        run: NewRun,
        thread_id: Option<String>,
        receipt: Option<Receipt>,
    ) -> Verdict<String> {
        let Some(pass) = self.pass_for((WorkOf::Workflow, &run.workflow), None, true).await? else {
            return Ok(Err(RunRefusal::Overloaded));
        };
        let node = self.node.clone();
        let input =
            move |may_claim: bool| (NewRun { node: may_claim.then_some(node), ..run }, thread_id, receipt);
        self.write_and_work(pass, start_and_claim, input).await
    }

    pub(crate) async fn signal_run(self: &Arc<Self>, new: NewSignal) -> Verdict {
        self.store.write(signal, (self.clone(), new)).await
    }

    pub(crate) async fn cancel_run(self: &Arc<Self>, id: &str) -> Verdict {
        self.store.write(cancel, (self.clone(), id.to_owned())).await
    }

    pub(crate) async fn retry_run(&self, id: &str) -> Verdict {
        self.store.write(retry, (id.to_owned(),)).await
    }

    /// Gives the run as soon as it `is_ready`, or as it is when the time is up or the server stops.
    pub(crate) async fn run_when(
        &self,
        id: &str,
        limit: Duration,
        is_ready: impl Fn(&Run) -> bool,
    ) -> Result<Option<Run>> {
        self.watch_run(id, None, limit, is_ready).await
    }

    /// The same. `listening` is a subscription from before the run was started, which saves a read.
    pub(crate) async fn watch_run(
        &self,
        id: &str,
        listening: Option<Subscription>,
        limit: Duration,
        is_ready: impl Fn(&Run) -> bool,
    ) -> Result<Option<Run>> {
        let (mut must_wait, mut is_late) = (listening.is_some(), limit.is_zero());
        let mut changes = listening.unwrap_or_else(|| self.store.hub.subscribe(Topic::Run(id.to_owned())));
        let mut time_up = std::pin::pin!(self.halted.run_until_cancelled(self.clock.sleep(limit)));
        loop {
            if must_wait && !is_late {
                tokio::select! {
                    biased;
                    _ = changes.next() => {}
                    _ = &mut time_up => is_late = true,
                    () = tokio::time::sleep(SAFETY_POLL) => {}
                }
            }
            let run = self.store.read().await?.run(id).await?;
            if is_late || run.as_ref().is_none_or(&is_ready) {
                return Ok(run);
            }
            must_wait = true;
        }
    }

    /// Its clean-up's operations come last.
    pub(crate) async fn operations(&self, run_id: &str) -> Result<Vec<Operation>> {
        let mut connection = self.store.read().await?;
        let own =
            connection.journal::<Entry>(run_id).await?.into_iter().map(|entry| Operation::new(entry, false));
        let clean_up = connection.journal::<Entry>(&clean_up_owner(run_id)).await?;
        Ok(own.chain(clean_up.into_iter().map(|entry| Operation::new(entry, true))).collect())
    }

    /// An address that takes one signal. `step_key` tells it from others for the same signal.
    pub(super) fn signal_url(&self, run_id: &str, name: &str, step_key: &str) -> Result<String, Error> {
        check_signal_name(name)?;
        let nonce = hex::encode(&Sha256::digest(step_key)[..8]);
        let signature = self.sign(&json!(["signal", run_id, name, nonce]))?;
        Ok(format!("{}/webhooks/signals/{run_id}/{name}/{nonce}.{signature}", self.base_url))
    }

    /// The receipt that spends the token of a signal's address, or `None` if the token is not ours.
    pub(crate) fn signal_url_receipt(&self, run_id: &str, name: &str, token: &str) -> Option<Receipt> {
        let (nonce, signature) = token.split_once('.')?;
        let is_ours = self.is_signed(&json!(["signal", run_id, name, nonce]), signature);
        // No second request has this fingerprint, so each is refused.
        is_ours.then(|| Receipt { key: format!("{run_id}/{name}/{nonce}"), fingerprint: new_id("use") })
    }
}

/// The platform's own signals have names that this refuses, so nobody can forge an answer or a child's output.
pub(super) fn check_signal_name(name: &str) -> Result<(), Error> {
    check_id("a signal", name).map_err(|cause| lasting(ErrorKind::Invalid, cause))
}

pub(in crate::runtime) fn check_hops(hops: i64) -> Result<(), Error> {
    if hops > MOST_HOPS {
        return Err(lasting(
            ErrorKind::Limit,
            format!("runs and turns have set each other off more than {MOST_HOPS} times in a row"),
        ));
    }
    Ok(())
}

type Start = (NewRun, Option<String>, Option<Receipt>);

async fn start_and_claim(
    connection: &mut Connection,
    asked: &Start,
) -> Result<(Result<String, RunRefusal>, Stored<RunClaim>)> {
    let (started, (run, ..)) = (start(connection, asked).await?, asked);
    let stored = match started.as_ref().is_ok_and(|id| *id == run.id) {
        true if run.node.is_some() => Stored::of(connection.first_claim(&run.id).await?),
        true => Stored::Waiting,
        false => Stored::Nothing,
    };
    Ok((started, stored))
}

async fn start(connection: &mut Connection, (run, thread_id, receipt): &Start) -> Verdict<String> {
    let mut stage = Stage::lock(connection, thread_id.as_deref()).await?;
    if let Some(receipt) = receipt
        && let Some((fingerprint, id)) = connection.find_receipt(&receipt.key).await?
    {
        return Ok(if fingerprint == receipt.fingerprint { Ok(id) } else { Err(RunRefusal::ReceiptUsed) });
    }
    if thread_id.is_some() && stage.thread().is_none() {
        return Ok(Err(RunRefusal::NoSuchThread));
    }
    let started = lifecycle::start(connection, &mut stage, run).await?;
    if let (Some(receipt), Ok(id)) = (receipt, &started) {
        connection.insert_receipt(receipt, id).await?;
    }
    stage.save(connection).await?;
    Ok(started)
}

async fn signal(connection: &mut Connection, (runtime, signal): &(Arc<Runtime>, NewSignal)) -> Verdict {
    let before = connection.lock_run(&signal.run_id).await?;
    let verdict = lifecycle::signal(connection, signal).await?;
    // A duplicate is no news.
    if let Some((before, run)) = before.zip(connection.run(&signal.run_id).await?)
        && run.last_signal > before.last_signal
    {
        context::run_signalled(connection, runtime, &run, &signal.name).await?;
    }
    Ok(verdict)
}

async fn cancel(connection: &mut Connection, (runtime, id): &(Arc<Runtime>, String)) -> Verdict {
    if is_approval(connection, id).await? {
        return Ok(Err(RunRefusal::NoSuchRun));
    }
    lifecycle::cancel(connection, runtime, id).await
}

async fn retry(connection: &mut Connection, (id,): &(String,)) -> Verdict {
    if is_approval(connection, id).await? {
        return Ok(Err(RunRefusal::NoSuchRun));
    }
    lifecycle::retry(connection, id).await
}

async fn is_approval(connection: &mut Connection, id: &str) -> Result<bool> {
    Ok(connection.run(id).await?.is_some_and(|run| run.is_approval()))
}
