//! A call's part in the commits of its caller and of its own turn.

use deskbell_sdk::ErrorKind;

use super::cycles::check_meeting;
use super::keys::find_keyed;
use super::{NewCall, ending};
use crate::runtime::Runtime;
use crate::runtime::accept::{Refusal, admit};
use crate::runtime::turn::{cancel_in, chain_of, enqueue};
use crate::store::{self, Caller, Connection, Failure, Payer, Run, RunEnding, TurnOutcome, TurnStatus};

/// For a turn. Gives the new turn's id, which is an earlier turn's if that has the same origin. No thread that is locked
/// may be unsaved.
pub(in crate::runtime) async fn place(
    connection: &mut Connection,
    runtime: &Runtime,
    call: &NewCall,
) -> store::Result<Result<String, Refusal>> {
    let from = match call.caller.as_ref().and_then(|caller| caller.payer.thread_id.as_ref()) {
        Some(id) if !call.input.is_named() => connection.thread(id).await?,
        _ => None,
    };
    queue(connection, runtime, call.clone(), from.map(|thread| thread.root_id.unwrap_or(thread.id))).await
}

/// `root_id` is the thread that the person is in.
async fn queue(
    connection: &mut Connection,
    runtime: &Runtime,
    call: NewCall,
    root_id: Option<String>,
) -> store::Result<Result<String, Refusal>> {
    let NewCall { origin, turn_id, mut to, key_prefix, input, caller } = call;
    if let Some(earlier) = connection.turn_from(&origin).await? {
        return Ok(Ok(earlier));
    }
    if let Some(prefix) = key_prefix {
        find_keyed(connection, &mut to, &prefix).await?;
    }
    let found = connection.lock_thread(&to.thread_id).await?;
    let mut locked = match admit(connection, runtime, found, &to, input.is_named()).await? {
        Ok(locked) => locked,
        Err(refusal) => return Ok(Err(refusal)),
    };
    if locked.thread.taken_by.is_some() && !input.is_named() {
        return Ok(Err(Refusal::TakenOver));
    }
    if let Err(refusal) = check_meeting(connection, caller.as_ref(), &locked.thread).await? {
        return Ok(Err(refusal));
    }
    enqueue(connection, runtime, &mut locked, &turn_id, &input.with_root(root_id), None).await?;
    if caller.is_some() {
        locked.make_urgent();
    }
    connection.set_origin(&turn_id, Some(&origin), caller.as_ref()).await?;
    connection.save_thread(locked).await.map(|()| Ok(turn_id))
}

/// For a run that makes a call again. A turn that it had waited for in vain gives way to a new one, or no retry could
/// succeed. Gives the ending of one that is done.
pub(in crate::runtime) async fn take_up(
    connection: &mut Connection,
    call: &NewCall,
) -> store::Result<Option<RunEnding>> {
    let earlier = connection.turn_from(&call.origin).await?;
    let Some(id) = earlier.filter(|id| call.caller.is_some() && *id != call.turn_id) else { return Ok(None) };
    let earlier = connection.turn(&id).await?.map(|earlier| earlier.outcome);
    match earlier.filter(|earlier| earlier.status.has_ended()) {
        Some(earlier) if earlier.status == TurnStatus::Done => Ok(Some(ending(&earlier))),
        Some(_) => connection.set_origin(&id, None, None).await.map(|()| None),
        None => Ok(None),
    }
}

/// As [`place`], behind the turns that wait for the run.
pub(in crate::runtime) async fn place_from_run(
    connection: &mut Connection,
    runtime: &Runtime,
    run: &Run,
    call: &NewCall,
) -> store::Result<Result<String, Refusal>> {
    let mut call = call.clone();
    if call.caller.is_some() {
        let chain = chain_of(connection, run).await?;
        if let Err(refusal) = call.check_cycle(&chain) {
            return Ok(Err(refusal));
        }
        call.input.set_chain(chain);
    }
    queue(connection, runtime, call, run.speaks_in().map(str::to_owned)).await
}

/// For a run, which hears of the end by a signal.
pub(in crate::runtime) async fn place_for_run(
    connection: &mut Connection,
    runtime: &Runtime,
    run: &Run,
    call: &NewCall,
) -> store::Result<()> {
    let run_id = &run.id;
    // An ending that the run had not come to before it failed is out of date.
    connection.discard_signals(run_id, &call.origin).await?;
    if let Some(done) = take_up(connection, call).await? {
        return connection.insert_signal(run_id, &call.origin, &serde_json::to_string(&done)?).await;
    }
    let Err(refusal) = place_from_run(connection, runtime, run, call).await? else { return Ok(()) };
    let failed = RunEnding::Failed(Failure { kind: ErrorKind::Invalid, message: refusal.to_string() });
    connection.insert_signal(run_id, &call.origin, &serde_json::to_string(&failed)?).await
}

/// In the commit that ends the turn.
pub(in crate::runtime) async fn report(
    connection: &mut Connection,
    runtime: &Runtime,
    caller: &Caller,
    outcome: &TurnOutcome,
) -> store::Result<()> {
    if let (Payer { run_id: Some(run_id), .. }, Some(signal)) = (&caller.payer, &caller.signal) {
        connection.insert_signal(run_id, signal, &serde_json::to_string(&ending(outcome))?).await?;
    }
    // A step may wait on its own run's thread, which has counted these calls already.
    let thread_id = caller.payer.thread_id.clone().filter(|id| *id != outcome.thread_id);
    connection
        .insert_total(
            &Payer { thread_id, ..caller.payer.clone() },
            &runtime.total_of(&outcome.id, outcome.usage),
        )
        .await
}

/// Cancels the turns that a turn or a run will no longer wait for.
pub(in crate::runtime) async fn withdraw(
    connection: &mut Connection,
    runtime: &Runtime,
    caller_id: &str,
) -> store::Result<()> {
    for id in connection.awaited_turns(caller_id).await? {
        cancel_in(connection, runtime, &id).await?;
    }
    Ok(())
}
