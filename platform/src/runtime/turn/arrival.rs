//! What comes before the agent, in a turn whose message came by a channel: the rest of its burst, and its files.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Severity;
use futures_util::future::try_join_all;

use super::history::History;
use super::input::TurnInput;
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::runtime::channel::Channel;
use crate::store::{Connection, Fault, FileData, NewEvent, Result, SendError, TurnClaim};

const LONGEST_BURST: usize = 20;
/// A provider shows that somebody is typing for 25 seconds.
const TYPING_PERIOD: Duration = Duration::from_secs(20);
const FETCH_TIME: Duration = Duration::from_secs(30);
const FETCH_WAITS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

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

    /// A file that cannot be had is reported to staff, and the turn goes on without it.
    pub(super) async fn fetch_files(
        &self,
        claim: &Arc<TurnClaim>,
        channel: &Channel,
        files: &[FileData],
    ) -> Result<()> {
        let fetch = async |file: &FileData| {
            let source =
                self.outlast_outage(|| async { self.store.read().await?.file_source(&file.id).await });
            let Some((_, source)) = source.await? else { return Ok(()) };
            let content = self.fetch(channel, &source).await.map_err(|error| {
                format!(
                    "The file {:?} could not be fetched from {}: {}.",
                    file.name,
                    channel.id,
                    self.showable(&error.message)
                )
            });
            self.persist(store_file, (claim.clone(), file.id.clone(), content)).await
        };
        try_join_all(files.iter().map(fetch)).await.map(drop)
    }

    /// Fetches a file that no turn has, such as one of a flood. Gives the cause if it cannot be had now.
    pub(crate) async fn fetch_for_staff(&self, id: &str) -> Result<Option<String>> {
        let Some((channel, source)) = self.store.read().await?.file_source(id).await? else {
            return Ok(None);
        };
        let Some(channel) = self.channels.get(&channel) else {
            return Ok(Some(format!("there is no channel {channel} any more")));
        };
        match self.fetch(channel, &source).await {
            Ok(content) => self.store.write(store_late_file, (id.to_owned(), content)).await.map(|()| None),
            Err(error) => Ok(Some(self.showable(&error.message))),
        }
    }

    async fn fetch(&self, channel: &Channel, source: &str) -> Result<Vec<u8>, SendError> {
        let _permit = self.workers.fetches.acquire().await;
        let tries = async {
            for wait in FETCH_WAITS {
                match channel.adapter.fetch(source, self.limits.file_bytes).await {
                    Err(error) if matches!(error.kind, Fault::Temporary | Fault::Unknown) => {
                        tokio::time::sleep(wait).await
                    }
                    fetched => return fetched,
                }
            }
            channel.adapter.fetch(source, self.limits.file_bytes).await
        };
        let too_slow = |_| Err(SendError::new(Fault::Temporary, format!("it took over {FETCH_TIME:?}")));
        tokio::time::timeout(FETCH_TIME, tries).await.unwrap_or_else(too_slow)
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
    locked.append(input.event()?.of_turn(&claim.turn_id));
    connection.save_thread(locked).await.map(|()| Some(later))
}

async fn store_late_file(connection: &mut Connection, (id, content): &(String, Vec<u8>)) -> Result<()> {
    connection.end_fetch(id, Some(content)).await.map(drop)
}

async fn store_file(
    connection: &mut Connection,
    (claim, id, content): &(Arc<TurnClaim>, String, Result<Vec<u8>, String>),
) -> Result<()> {
    let mut locked = connection.lock_claimed_thread(claim).await?;
    if connection.end_fetch(id, content.as_deref().ok()).await?
        && let Err(notice) = content
    {
        locked.append(NewEvent::notice(Severity::Warning, notice)?);
    }
    connection.save_thread(locked).await
}
