//! The run of an agent that wraps a workflow. Unlike other runs that a turn starts, it is that turn's whole work.

use deskbell_sdk::internal::WRAPPED_START;

use super::detail::Detail;
use crate::runtime::Runtime;
use crate::runtime::run::lifecycle;
use crate::store::{Connection, Result, Run};

pub(in crate::runtime) fn is_wrapped(run: &Run) -> bool {
    run.turn_id.is_some() && run.origin.as_ref().is_some_and(|origin| origin.ends_with(WRAPPED_START))
}

/// The agent and the thread of each turn that waits for `run`, outermost first.
pub(in crate::runtime) async fn chain_of(
    connection: &mut Connection,
    run: &Run,
) -> Result<Vec<(String, String)>> {
    let mut ancestor = None;
    while let Some(id) = ancestor.as_ref().unwrap_or(run).parent_id.clone() {
        let Some(parent) = connection.run(&id).await? else { return Ok(Vec::new()) };
        ancestor = Some(parent);
    }
    let root = ancestor.as_ref().unwrap_or(run);
    let Some(thread_id) = root.thread_id.as_ref().filter(|_| is_wrapped(root)) else { return Ok(Vec::new()) };
    let Some(thread) = connection.thread(thread_id).await?.filter(|thread| thread.turn_id == root.turn_id)
    else {
        return Ok(Vec::new());
    };
    let detail =
        connection.users_message(thread_id, thread.last_event, true).await?.and_then(|input| input.detail);
    let detail: Detail = serde_json::from_str(detail.as_deref().unwrap_or("{}"))?;
    let mut chain = detail.provenance.unwrap_or_default().chain;
    chain.push((thread.agent, thread.id));
    Ok(chain)
}

/// For a turn that was cancelled or has failed, as by running out of time, once its thread is saved.
pub(super) async fn cancel_run(
    connection: &mut Connection,
    runtime: &Runtime,
    thread_id: &str,
    turn_id: &str,
) -> Result<()> {
    let runs = connection.runs_of_turn(thread_id, turn_id).await?;
    // One that has failed stays so, for staff to see.
    for run in runs.iter().filter(|run| is_wrapped(run) && !run.status.has_ended()) {
        lifecycle::cancel(connection, runtime, &run.id).await.map(drop)?;
    }
    Ok(())
}
