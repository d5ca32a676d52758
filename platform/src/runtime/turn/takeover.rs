//! Ending a thread's turns as staff take it over. Named messages go on, since the user sees nothing of them.

use super::end::{Ending, Said, begin_next_turn, close_turn, end_turn};
use super::input::TurnInput;
use crate::runtime::Runtime;
use crate::runtime::staff::hold_input;
use crate::store::{Connection, LockedThread, Result, new_id};
use crate::usage::Usage;

/// Raises the fence, and saves the thread, which is marked as taken over.
pub(in crate::runtime) async fn end_for_takeover(
    connection: &mut Connection,
    runtime: &Runtime,
    mut locked: LockedThread,
) -> Result<()> {
    let (thread_id, running) =
        (locked.thread.id.clone(), locked.thread.turn_id.clone().filter(|_| !locked.is_quiet));
    if let Some(turn_id) = &running {
        // A message is in the log, where the handback finds it. Anything else would be lost.
        if let Some(input) =
            TurnInput::again(&connection.inputs_of_turn(turn_id).await?)?.filter(|input| !input.is_message())
        {
            hold_input(connection, runtime, &mut locked, &new_id("turn"), &input).await?;
        }
        end_turn(connection, runtime, &mut locked, turn_id, &Ending::TakenOver, None).await?;
    }
    for (turn_id, input) in connection.queued_turns(&locked).await? {
        let input: TurnInput = serde_json::from_str(&input)?;
        if input.is_named() {
            continue;
        }
        if input.is_message() {
            locked.thread.queued -= 1;
            close_turn(
                connection,
                runtime,
                &mut locked,
                &turn_id,
                &Ending::TakenOver,
                Said::default(),
                Usage::default(),
            )
            .await?;
        } else {
            connection.delete_queued_turn(&mut locked, &turn_id).await?;
        }
        if !input.is_repeated() {
            hold_input(connection, runtime, &mut locked, &turn_id, &input).await?;
        }
    }
    let Some(turn_id) = running else { return connection.save_thread(locked).await };
    begin_next_turn(connection, runtime, locked, None).await?;
    super::wrapped::cancel_run(connection, runtime, &thread_id, &turn_id).await
}
