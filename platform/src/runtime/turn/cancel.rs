//! Ending a turn from outside.

use std::sync::Arc;

use deskbell_sdk::internal::BoxFuture;

use super::end::{Ending, Said, begin_next_turn, close_turn, end_turn};
use crate::runtime::Runtime;
use crate::store::{Connection, Result, StoreError, TurnStatus};
use crate::usage::Usage;

pub(crate) enum Cancelled {
    /// Now, or earlier.
    Yes,
    NoSuchTurn,
    TooLate,
}

impl Runtime {
    /// Ends a turn at once, wherever it runs: the raised fence keeps its worker from writing anything more.
    pub(crate) async fn cancel_turn(self: &Arc<Self>, turn_id: &str) -> Result<Cancelled> {
        self.store.write(cancel, (self.clone(), turn_id.to_owned())).await
    }
}

async fn cancel(
    connection: &mut Connection,
    (runtime, turn_id): &(Arc<Runtime>, String),
) -> Result<Cancelled> {
    cancel_in(connection, runtime, turn_id).await
}

/// Boxed, since a turn that is cancelled cancels those that it waits for.
pub(in crate::runtime) fn cancel_in<'a>(
    connection: &'a mut Connection,
    runtime: &'a Runtime,
    turn_id: &'a str,
) -> BoxFuture<'a, Result<Cancelled>> {
    Box::pin(async move {
        let Some(turn) = connection.turn(turn_id).await? else { return Ok(Cancelled::NoSuchTurn) };
        let mut locked = connection.lock_thread(&turn.outcome.thread_id).await?.ok_or(StoreError::Stale)?;
        // Again, since it may have moved on before the thread was locked.
        match connection.turn(turn_id).await?.ok_or(StoreError::Stale)?.outcome.status {
            TurnStatus::Done | TurnStatus::Refused | TurnStatus::Failed => return Ok(Cancelled::TooLate),
            TurnStatus::Cancelled => {}
            TurnStatus::Queued => {
                locked.thread.queued -= 1;
                close_turn(
                    connection,
                    runtime,
                    &mut locked,
                    turn_id,
                    &Ending::Cancelled,
                    Said::default(),
                    Usage::default(),
                )
                .await?;
                connection.save_thread(locked).await?;
            }
            TurnStatus::Running => {
                end_turn(connection, runtime, &mut locked, turn_id, &Ending::Cancelled, None).await?;
                begin_next_turn(connection, runtime, locked, None).await?;
                super::wrapped::cancel_run(connection, runtime, &turn.outcome.thread_id, turn_id).await?;
            }
        }
        Ok(Cancelled::Yes)
    })
}
