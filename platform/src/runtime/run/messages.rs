//! What a run tells agents and subscribers. A step's part is committed at once, under a key that each try repeats.

use std::sync::Arc;

use deskbell_sdk::internal::AgentRequest;
use deskbell_sdk::{ErrorKind, Result};

use super::host::ActiveRun;
use super::stage::Stage;
use crate::runtime::calls::{self, NewCall};
use crate::runtime::published::{Published, deliver};
use crate::runtime::turn::Provenance;
use crate::runtime::{Refusal, Runtime, lasting, storage_error};
use crate::store::{self, Caller, Connection, Payer, Receipt, RunClaim};

impl ActiveRun {
    /// With `is_parked`, the output comes as the signal `origin`.
    pub(super) fn new_call(&self, request: AgentRequest, origin: &str, is_parked: bool) -> Result<NewCall> {
        let run = &self.claim.run;
        let payer = Payer {
            user_id: run.user_id.clone(),
            thread_id: run.thread_id.clone(),
            run_id: Some(run.id.clone()),
            ..Payer::default()
        };
        let caller = Caller { payer, signal: is_parked.then(|| origin.to_owned()) };
        self.runtime.new_call(
            request,
            origin.to_owned(),
            caller,
            Provenance { hops: run.hops + 1, chain: Vec::new() },
        )
    }

    pub(super) async fn send_from_step(&self, key: String, request: AgentRequest) -> Result<String> {
        let (agent, waits, call) =
            (request.agent.clone(), request.waits, self.new_call(request, &key, false)?);
        let placed = self
            .runtime
            .persist(send, (self.runtime.clone(), self.claim.clone(), call))
            .await
            .map_err(storage_error)?;
        let turn_id = placed.map_err(|refusal| match refusal {
            Refusal::QueueFull(_) => deskbell_sdk::internal::error(ErrorKind::Limit, refusal.to_string()),
            _ => lasting(ErrorKind::Invalid, refusal.to_string()),
        })?;
        if waits { self.runtime.await_call(&agent, &turn_id).await } else { Ok("null".into()) }
    }

    pub(super) async fn publish_from_step(&self, key: String, name: String, data: String) -> Result<()> {
        let (event, receipt) = (
            self.runtime.new_published(name, data, self.claim.run.hops)?,
            Receipt { key, fingerprint: String::new() },
        );
        self.runtime
            .persist(publish, (self.runtime.clone(), self.claim.clone(), receipt, event))
            .await
            .map_err(storage_error)
    }
}

async fn send(
    connection: &mut Connection,
    (runtime, claim, call): &(Arc<Runtime>, Arc<RunClaim>, NewCall),
) -> store::Result<Result<String, Refusal>> {
    calls::take_up(connection, call).await?;
    let placed = calls::place_from_run(connection, runtime, &claim.run, call).await?;
    // Last, by the order of locks. A lost claim rolls all of it back.
    connection.note_run_progress(claim).await.map(|()| placed)
}

async fn publish(
    connection: &mut Connection,
    (runtime, claim, receipt, event): &(Arc<Runtime>, Arc<RunClaim>, Receipt, Published),
) -> store::Result<()> {
    let mut stage = Stage::lock(connection, claim.run.thread_id.as_deref()).await?;
    connection.note_run_progress(claim).await?;
    let run = &claim.run;
    if connection.find_receipt(&receipt.key).await?.is_some() {
        return Ok(());
    }
    connection.insert_receipt(receipt, &run.id).await?;
    match &mut stage.0 {
        Some(locked) => drop(locked.append(event.event()?.of_run(&run.id))),
        None => connection.insert_run_event(&run.id, event.event()?.of_run(&run.id)).await?,
    }
    stage.save(connection).await?;
    deliver(connection, runtime, [run.thread_id.as_deref(), Some(&run.id)], event).await
}
