//! What comes before the agent, in a turn whose message came by a channel: the rest of its burst.

use std::sync::Arc;
use std::time::Duration;

use super::history::History;
use super::input::TurnInput;
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::runtime::channel::Channel;
use crate::store::{Connection, Result, TurnClaim};

pub(super) const LONGEST_BURST: usize = 20;
/// A provider shows that somebody is typing for 25 seconds.
const TYPING_PERIOD: Duration = Duration::from_secs(20);

impl Runtime {
    /// Never ends.
    pub(super) async fn show_typing<T>(
        &self,
        channel: Option<&Arc<Channel>>,
        provider_id: Option<&str>,
    ) -> T {
        if let Some((channel, provider_id)) = channel.zip(provider_id) {
            loop {
                // In a task, so that a quick reply does not cut off the read receipt.
                let (channel, provider_id) = (channel.clone(), provider_id.to_owned());
                let shown = tokio::spawn(async move {
                    tokio::time::timeout(TYPING_PERIOD, channel.adapter.show_typing(&provider_id)).await
                });
                if !matches!(shown.await, Ok(Ok(true))) {
                    break;
                }
                tokio::time::sleep(TYPING_PERIOD).await;
            }
        }
        std::future::pending().await
    }

    /// Waits for the burst to end, and has its other messages join this turn. `true` if any did.
    pub(super) async fn gather_burst(&self, claim: &Arc<TurnClaim>, history: &History) -> Result<bool> {
        let Some((_, mut until)) = history.origin.as_ref().and_then(|origin| origin.burst) else {
            return Ok(false);
        };
        let mut count = history.inputs;
        while count < LONGEST_BURST {
            self.clock.sleep_until(Timestamp(until)).await;
            match self.persist(absorb, (claim.clone(), until)).await? {
                Some(later) => (until, count) = (later, count + 1),
                None => break,
            }
        }
        Ok(count > history.inputs)
    }
}

/// Moves the next queued message into this turn, if it arrived by `until`. Gives the end of the wait after that one.
async fn absorb(connection: &mut Connection, (claim, until): &(Arc<TurnClaim>, i64)) -> Result<Option<i64>> {
    let mut locked = connection.lock_claimed_thread(claim).await?;
    let Some((id, input)) = connection.first_queued_turn(&locked).await? else { return Ok(None) };
    let input: TurnInput = serde_json::from_str(&input)?;
    let Some((_, later)) = input.burst().filter(|(arrived_at, _)| arrived_at < until) else {
        return Ok(None);
    };
    connection.delete_queued_turn(&mut locked, &id).await?;
    locked.input_event = locked.append(input.event()?.of_turn(&claim.turn_id));
    connection.save_thread(locked).await.map(|()| Some(later))
}
