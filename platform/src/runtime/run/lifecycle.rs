//! How a run starts, is signalled, ends, is cancelled and is retried, whoever asks. Each is part of a write.

use deskbell_sdk::internal::ERASURE_WORKFLOW;
use serde_json::json;

use super::journal::{self, Entry};
use super::stage::Stage;
use crate::runtime::turn::is_wrapped;
use crate::runtime::{Runtime, context};
use crate::store::{
    APPROVAL_WORKFLOW, Addressee, Connection, NewEvent, NewRun, Outgoing, Payer, Receipt, Result, Run,
    RunEnding, RunStatus,
};

/// Signals that a run has not come to yet are kept, up to this many.
const MOST_WAITING_SIGNALS: i64 = 1000;

/// Why a run was left as it was.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunRefusal {
    #[error("there is no such run")]
    NoSuchRun,
    #[error("there is no such thread")]
    NoSuchThread,
    #[error("the thread is terminated, so nothing in it can be approved")]
    Terminated,
    #[error("this key belongs to a run of another user")]
    KeyTaken,
    #[error("the run has already ended: it is {}", .0.as_str())]
    Ended(RunStatus),
    #[error("only a run that failed, or whose clean-up did, can be retried, and this one is {}", .0.as_str())]
    NotFailed(RunStatus),
    #[error("{MOST_WAITING_SIGNALS} signals already wait for this run")]
    TooManySignals,
    #[error("too many runs of this workflow are waiting already")]
    Overloaded,
    #[error("this Idempotency-Key was used with another request")]
    ReceiptUsed,
}

pub(crate) type Verdict<T = ()> = Result<Result<T, RunRefusal>>;

/// Gives the run's id, which is an earlier run's if that has the same origin or key.
pub(crate) async fn start(connection: &mut Connection, stage: &mut Stage, run: &NewRun) -> Verdict<String> {
    if let Some(origin) = &run.origin
        && let Some(earlier) = connection.run_from(origin).await?
    {
        return Ok(Ok(earlier.id));
    }
    if let Some(key) = &run.key
        && let Some(earlier) = connection.run_by_key(&run.workflow, key).await?
    {
        let is_reachable = stage.thread().is_none_or(|thread| is_within_reach(&earlier, &thread.user_id));
        return Ok(if is_reachable { Ok(earlier.id) } else { Err(RunRefusal::KeyTaken) });
    }
    connection.insert_run(run, stage.thread()).await?;
    if run.workflow != APPROVAL_WORKFLOW {
        let started = NewEvent::new("run.started", &json!({ "workflow": run.workflow }))?.of_run(&run.id);
        let mut started = run.turn_id.iter().fold(started, |event, turn_id| event.of_turn(turn_id));
        if let Some(locked) = stage.0.as_mut().filter(|_| run.parent_id.is_none()) {
            started = context::run_started(connection, locked, run, started).await?;
        }
        stage.emit(connection, started).await?;
    }
    Ok(Ok(run.id.clone()))
}

/// A user's turns reach their own runs, and those that are nobody's.
pub(crate) fn is_within_reach(run: &Run, user_id: &str) -> bool {
    run.user_id.as_deref().is_none_or(|owner| owner == user_id)
}

pub(crate) struct NewSignal {
    pub(crate) run_id: String,
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) receipt: Option<Receipt>,
}

/// The same signal again under its receipt is no error, and is not delivered again.
pub(crate) async fn signal(connection: &mut Connection, signal: &NewSignal) -> Verdict {
    let NewSignal { run_id, name, value, receipt } = signal;
    let run = connection.lock_run(run_id).await?.filter(|run| !run.is_approval());
    let Some(run) = run else { return Ok(Err(RunRefusal::NoSuchRun)) };
    if let Some(receipt) = receipt
        && let Some((fingerprint, _)) = connection.find_receipt(&receipt.key).await?
    {
        return Ok(if fingerprint == receipt.fingerprint { Ok(()) } else { Err(RunRefusal::ReceiptUsed) });
    }
    if run.cancelled_at.is_some() {
        return Ok(Err(RunRefusal::Ended(RunStatus::Cancelled)));
    }
    if run.status.has_ended() {
        return Ok(Err(RunRefusal::Ended(run.status)));
    }
    if run.last_signal >= MOST_WAITING_SIGNALS
        && connection.count_waiting_signals(run_id).await? >= MOST_WAITING_SIGNALS
    {
        return Ok(Err(RunRefusal::TooManySignals));
    }
    if let Some(receipt) = receipt {
        connection.insert_receipt(receipt, run_id).await?;
    }
    connection.insert_signal(run_id, name, value).await.map(Ok)
}

/// Ends a run that is locked, with its `stage` locked before it.
pub(super) async fn end(
    connection: &mut Connection,
    runtime: &Runtime,
    mut stage: Stage,
    run: &Run,
    ending: &RunEnding,
) -> Result<()> {
    connection.end_run(run, ending).await?;
    let workflow = &run.workflow;
    let mut event = match ending {
        RunEnding::Done(_) => NewEvent::new("run.done", &json!({ "workflow": workflow }))?,
        RunEnding::Cancelled(None) => NewEvent::new("run.cancelled", &json!({ "workflow": workflow }))?,
        RunEnding::Cancelled(Some(error)) => {
            NewEvent::new("run.cancelled", &json!({ "workflow": workflow, "error": error }))?
                .to(Addressee::Staff)
        }
        RunEnding::Failed(error) => {
            // A parent decides for itself what the user hears.
            if run.parent_id.is_none() {
                apologise(connection, runtime, &mut stage, run).await?;
            }
            NewEvent::new("run.failed", &json!({ "workflow": workflow, "error": error }))?
                .to(Addressee::Staff)
        }
    };
    if run.parent_id.is_none() && !run.is_approval() {
        event = context::run_ended(connection, runtime, (run, ending), event).await?;
    }
    if workflow != APPROVAL_WORKFLOW || matches!(ending, RunEnding::Failed(_)) {
        stage.emit(connection, event.of_run(&run.id)).await?;
    }
    stage.save(connection).await?;

    // What failed keeps its signals for its retry.
    if run.last_signal > 0 && !matches!(ending, RunEnding::Failed(_) | RunEnding::Cancelled(Some(_))) {
        connection.delete_signals(&run.id).await?;
    }
    if let Some((parent_id, origin)) = run.parent_id.as_ref().zip(run.origin.as_ref()) {
        connection.insert_signal(parent_id, origin, &serde_json::to_string(ending)?).await?;
    }
    withdraw_all(connection, runtime, run).await?;
    // Its input is the last that is left of the user.
    if workflow == ERASURE_WORKFLOW && !matches!(ending, RunEnding::Failed(_)) {
        connection.empty_run(&run.id).await?;
        connection.owe_scrub().await?;
    }
    if run.parent_id.is_none() {
        return Ok(());
    }
    runtime
        .add_run_usage(connection, &run.id, &Payer { run_id: run.parent_id.clone(), ..Payer::default() })
        .await
}

async fn apologise(
    connection: &mut Connection,
    runtime: &Runtime,
    stage: &mut Stage,
    run: &Run,
) -> Result<()> {
    let apology = Outgoing { run_id: Some(run.id.clone()), ..Outgoing::new(&runtime.phrases.run_failed) };
    // The failure of a wrapped workflow is its caller's to tell.
    let Some(root_id) = run.root_id.as_deref().filter(|_| !is_wrapped(run)) else {
        return stage.say(connection, &apology).await;
    };
    let mut root = Stage::lock(connection, Some(root_id)).await?;
    root.say(connection, &apology).await?;
    root.save(connection).await
}

/// Closes the questions of a run that will not wait for them, and cancels its children.
async fn withdraw_all(connection: &mut Connection, runtime: &Runtime, run: &Run) -> Result<()> {
    if !connection.has_loose_ends(&run.id).await? {
        return Ok(());
    }
    connection.close_questions(&run.id).await?;
    for child in connection.unfinished_children(&run.id).await? {
        withdraw_child(connection, runtime, &child.id).await?;
    }
    crate::runtime::calls::withdraw(connection, runtime, &run.id).await
}

pub(super) async fn withdraw_child(connection: &mut Connection, runtime: &Runtime, id: &str) -> Result<()> {
    connection.disown_run(id).await?;
    // One that is done needs nothing more.
    cancel(connection, runtime, id).await.map(drop)
}

/// Raises the fence, so the run's function does nothing more, and has its clean-up run. A failed run may still
/// hold something, so it can be cancelled too. Cancelling twice is no error.
pub(crate) fn cancel<'a>(
    connection: &'a mut Connection,
    runtime: &'a Runtime,
    id: &'a str,
) -> deskbell_sdk::internal::BoxFuture<'a, Verdict> {
    Box::pin(async move {
        let Some((stage, run)) = lock(connection, id).await? else { return Ok(Err(RunRefusal::NoSuchRun)) };
        if run.cancelled_at.is_some() {
            return Ok(Ok(()));
        }
        if run.status == RunStatus::Done {
            return Ok(Err(RunRefusal::Ended(run.status)));
        }
        connection.close_work(id).await?;
        // Only a server that has the workflow can tell whether it has a clean-up.
        let workflow = runtime.registry.workflows.get(&run.workflow);
        if run.is_approval() || workflow.is_some_and(|workflow| workflow.clean_up.is_none()) {
            end(connection, runtime, stage, &run, &RunEnding::Cancelled(None)).await?;
            connection.wake_driver(id).await?;
        } else {
            connection.begin_clean_up(id).await?;
            connection.delete_signals(id).await?;
            withdraw_all(connection, runtime, &run).await?;
        }
        // They were kept for a retry that can no longer come.
        for child in connection.failed_children(id).await? {
            withdraw_child(connection, runtime, &child.id).await?;
        }
        Ok(Ok(()))
    })
}

/// Ends a run at once, with no clean-up.
pub(in crate::runtime) async fn abort(
    connection: &mut Connection,
    runtime: &Runtime,
    id: &str,
) -> Result<()> {
    let Some((stage, run)) = lock(connection, id).await?.filter(|(_, run)| !run.status.has_ended()) else {
        return Ok(());
    };
    end(connection, runtime, stage, &run, &RunEnding::Cancelled(None)).await?;
    connection.wake_driver(id).await
}

/// Has a failed run, or a failed clean-up, carry on from the operation that failed it.
pub(crate) async fn retry(connection: &mut Connection, id: &str) -> Verdict {
    let Some((mut stage, run)) = lock(connection, id).await? else { return Ok(Err(RunRefusal::NoSuchRun)) };
    let Some(error) = &run.error else { return Ok(Err(RunRefusal::NotFailed(run.status))) };
    let owner = journal::owner(&run);
    let entries = connection.journal::<Entry>(&owner).await?;
    for name in journal::to_redo(&entries, error) {
        connection.forget(&owner, name).await?;
    }
    connection.reopen_run(id).await?;
    stage
        .emit(connection, NewEvent::new("run.retried", &json!({ "workflow": run.workflow }))?.of_run(id))
        .await?;
    stage.save(connection).await.map(Ok)
}

/// Locks a run's thread, and then the run.
async fn lock(connection: &mut Connection, id: &str) -> Result<Option<(Stage, Run)>> {
    let Some(run) = connection.run(id).await? else { return Ok(None) };
    let stage = Stage::lock(connection, run.thread_id.as_deref()).await?;
    Ok(connection.lock_run(id).await?.map(|run| (stage, run)))
}
