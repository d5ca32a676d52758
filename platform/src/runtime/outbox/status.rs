//! Statuses, which repeat, come in any order, and may come before the send's id is stored.

use super::decide::progress;
use super::locked::LockedSend;
use crate::runtime::Runtime;
use crate::runtime::channel::{Channel, StatusUpdate};
use crate::store::{Connection, Result, SendError, SendStatus, Try, new_id};

pub(in crate::runtime) async fn take_status(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    update: &StatusUpdate,
) -> Result<()> {
    let StatusUpdate { provider_id, try_id, status, error } = update;
    let mut found = connection.lock_try_of(&channel.id, provider_id).await?;
    if let (None, Some(id)) = (&found, try_id) {
        found = connection.unnamed_try(&channel.id, id).await?;
    }
    let send = match found.as_ref().and_then(|tried| tried.send_id.as_ref()) {
        Some(id) => connection.send(id).await?,
        None => None,
    };
    let Some((send, found)) = send.zip(found.as_ref()) else {
        return keep_for_later(connection, runtime, channel, update, found).await;
    };
    let mut locked = LockedSend::lock(connection, runtime, channel, &send).await?;
    if let Some(index) = locked.tries.iter().position(|tried| tried.id == found.id) {
        locked.tries[index].provider_id = Some(provider_id.clone());
        locked.move_try(connection, index, *status, error.as_ref()).await?;
    }
    locked.follow_tries(connection).await
}

impl LockedSend<'_> {
    /// Acts on news of a try that came to somebody who has no claim on the send, and saves.
    pub(super) async fn follow_tries(mut self, connection: &mut Connection) -> Result<()> {
        match (self.send.status, progress(&self.send, &self.tries)) {
            // Its worker decides, at once if it was waiting for this.
            (SendStatus::Queued, _) => {
                self.send.due_at = self.send.due_at.map(|due_at| due_at.min(connection.now()))
            }
            (SendStatus::Sent, Err(_)) => self.send.status = SendStatus::Queued,
            (before, Ok(status)) if status > before => {
                (self.send.due_at, self.send.node, self.send.fence) = (None, None, self.send.fence + 1);
                self.set_status(connection, status).await?;
            }
            _ => {}
        }
        self.save(connection).await
    }
}

async fn keep_for_later(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    update: &StatusUpdate,
    earlier: Option<Try>,
) -> Result<()> {
    if earlier.as_ref().is_some_and(|earlier| earlier.status >= update.status) {
        return Ok(());
    }
    let kept = Try {
        id: earlier.map_or_else(|| new_id("try"), |earlier| earlier.id),
        send_id: None,
        part: 0,
        provider_id: Some(update.provider_id.clone()),
        status: update.status,
        error: update
            .error
            .as_ref()
            .map(|error| SendError::new(error.kind, runtime.showable(&error.message))),
        created_at: connection.now(),
        updated_at: connection.now(),
    };
    connection.save_try(&channel.id, &kept).await
}
