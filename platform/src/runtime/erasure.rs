//! Erasing a user: one commit stops their work and deletes all of theirs. A run then clears the author's stores, and a scrub the files.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::internal::ERASURE_WORKFLOW;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Runtime;
use super::run::lifecycle;
use super::turn::cancel_in;
use crate::store::{Address, Connection, NewRun, Result, RunStatus, StoreError, new_id};

/// How long the caller waits for what follows the commit.
const PATIENCE: Duration = Duration::from_secs(10);
/// After a scrub, writes have this many times as long to themselves, however many erasures come.
const REST_PER_SCRUB: u32 = 9;

pub(crate) struct Erased {
    /// The run of the author's callback.
    pub(crate) run_id: Option<String>,
    /// Whether that is done, and the files are scrubbed.
    pub(crate) is_complete: bool,
}

impl Runtime {
    /// `None` if there is no such user.
    pub(crate) async fn erase(self: &Arc<Self>, user_id: String) -> Result<Option<Erased>> {
        let Some(run_id) = self.store.write(erase, (self.clone(), user_id)).await? else { return Ok(None) };
        let (runtime, awaited, (tell, told)) = (self.clone(), run_id.clone(), oneshot::channel());
        self.workers.spawn(async move {
            let mut is_done = true;
            if let Some(id) = awaited {
                let run = runtime.run_when(&id, PATIENCE / 2, |run| run.status != RunStatus::Running).await;
                is_done = run.is_ok_and(|run| run.is_some_and(|run| run.status == RunStatus::Done));
            }
            let _ = tell.send(runtime.scrub().await && is_done);
        });
        let is_complete = matches!(tokio::time::timeout(PATIENCE, told).await, Ok(Ok(true)));
        Ok(Some(Erased { run_id, is_complete }))
    }

    pub(super) fn has_erasure_callback(&self) -> bool {
        self.registry.workflow(ERASURE_WORKFLOW).is_some()
    }

    /// Clears the files of all that has been erased so far. If it cannot, the next sweep of retention tries again.
    pub(super) async fn scrub(&self) -> bool {
        let scrub = async {
            let mut rested_at = self.scrub_rested_at.lock().await;
            if !self.store.owes_scrub().await? {
                return Ok(());
            }
            tokio::time::sleep_until(*rested_at).await;
            let (start, scrubbed) = (Instant::now(), self.store.scrub().await);
            *rested_at = Instant::now() + start.elapsed() * REST_PER_SCRUB;
            scrubbed
        };
        match self.draining.run_until_cancelled(scrub).await {
            Some(Ok(())) => return true,
            Some(Err(StoreError::Closed)) | None => {}
            Some(Err(error)) => tracing::warn!(%error, "what was erased is still in the database's files"),
        }
        false
    }
}

async fn erase(
    connection: &mut Connection,
    (runtime, id): &(Arc<Runtime>, String),
) -> Result<Option<Option<String>>> {
    if !connection.has_user(id).await? {
        return Ok(None);
    }
    let names = connection.names_of(id).await?;
    let shadows = connection.shadows_of(id, &names).await?;
    let addresses = connection.addresses_of(id).await?;
    let run_id = erase_user(connection, runtime, id, &addresses, &names).await?;
    // Their addresses were never shown to be the user's, and the author's stores may know somebody else by them.
    for shadow in shadows {
        if connection.has_user(&shadow).await? {
            erase_user(connection, runtime, &shadow, &[], &[]).await?;
        }
    }
    Ok(Some(run_id))
}

/// With them goes what is nobody's and has one of `names`. Gives the id of the run that calls the author back with `addresses`.
pub(super) async fn erase_user(
    connection: &mut Connection,
    runtime: &Runtime,
    id: &str,
    addresses: &[Address],
    names: &[String],
) -> Result<Option<String>> {
    let threads = connection.lock_all_of_user(id).await?;
    // Deleting alone would fence them. This also stops their workers, and answers whoever waits for them.
    for thread in &threads {
        for run in connection.unfinished_runs(thread).await? {
            lifecycle::abort(connection, runtime, &run.id).await?;
        }
        for turn_id in connection.unfinished_turns(thread).await? {
            cancel_in(connection, runtime, &turn_id).await?;
        }
    }
    let input = json!({ "id": id, "addresses": addresses }).to_string();
    connection.delete_mentions_of(id, &threads, names).await?;
    for thread in &threads {
        connection.delete_thread(thread).await?;
    }
    connection.delete_user(id).await?;
    connection.owe_scrub().await?;
    if !runtime.has_erasure_callback() {
        return Ok(None);
    }
    let run = NewRun { id: new_id("run"), workflow: ERASURE_WORKFLOW.into(), input, ..NewRun::default() };
    connection.insert_run(&run, None).await.map(|()| Some(run.id))
}
