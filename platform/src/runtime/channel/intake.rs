//! What an adapter that fetches its own messages needs of the runtime.

use std::sync::{Arc, Weak};
use std::time::Duration;

use deskbell_sdk::Severity;
use deskbell_sdk::internal::Lookup;
use futures_util::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Channel, Update};
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::store::{Changes, Connection, NewEvent, RecordScope, Result, StoreError};

const PREPARING_TIME: Duration = Duration::from_secs(5);
const PAUSE_FOR_ROOM: Duration = Duration::from_secs(1);

pub(crate) struct Intake {
    runtime: Arc<Runtime>,
    channel: Arc<Channel>,
}

/// What a channel has stored for itself. Its adapter may keep this, which does not keep the runtime alive.
pub(crate) struct Memory {
    runtime: Weak<Runtime>,
    channel: String,
    is_fetchers: bool,
}

impl Runtime {
    /// For a runtime that only reads: lets the channel see what a server has stored for it.
    pub(crate) async fn lend_memory(self: &Arc<Self>, channel: &Arc<Channel>) {
        channel.adapter.prepare(&Intake { runtime: self.clone(), channel: channel.clone() }).await;
    }

    pub(in crate::runtime) async fn start_listening(self: &Arc<Self>) {
        let start = async |channel: &Arc<Channel>| {
            let intake = Intake { runtime: self.clone(), channel: channel.clone() };
            let _ = tokio::time::timeout(PREPARING_TIME, channel.adapter.prepare(&intake)).await;
            self.workers.spawn(async move {
                intake.runtime.at_post(&intake.channel.id, || intake.channel.adapter.listen(&intake)).await;
            });
        };
        join_all(self.channels.all().map(start)).await;
    }
}

impl Intake {
    pub(crate) fn now(&self) -> Timestamp {
        self.runtime.clock.now()
    }

    /// Returns once all are on disk, which waits for room.
    pub(crate) async fn receive(&self, updates: Vec<Update>) -> Result<()> {
        let updates: Vec<_> =
            updates.into_iter().map(|update| (self.channel.clone(), Arc::new(update))).collect();
        while self.runtime.receive_addressed(&updates).await?.is_err() {
            tokio::time::sleep(PAUSE_FOR_ROOM).await;
        }
        Ok(())
    }

    /// Whether this is the node that fetches the channel's messages.
    pub(crate) fn is_fetcher(&self) -> bool {
        self.runtime.holds_post(&self.channel.id)
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory {
            runtime: Arc::downgrade(&self.runtime),
            channel: self.channel.id.clone(),
            is_fetchers: false,
        }
    }

    /// It takes nothing once another node has become the fetcher.
    pub(crate) fn fetchers_memory(&self) -> Memory {
        Memory { is_fetchers: true, ..self.memory() }
    }

    /// Logs that nothing can come in. If that `is_lasting`, it also alerts staff, once an hour.
    pub(crate) async fn complain(&self, cause: &str, is_lasting: bool) {
        let (channel, cause) = (self.channel.id.clone(), self.runtime.showable(cause));
        tracing::warn!(channel, cause, "messages cannot be fetched");
        if is_lasting && let Err(error) = self.runtime.store.write(alert, (channel, cause)).await {
            tracing::warn!(%error, "staff cannot be told");
        }
    }
}

impl Memory {
    pub(crate) async fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(runtime) = self.runtime.upgrade() else { return Ok(None) };
        let (scope, key) = (RecordScope::channel(&self.channel), Lookup::Key(key.to_owned()));
        let found = runtime.store.read().await?.records(&scope, &key, 1).await?;
        Ok(found.first().map(|(_, value)| serde_json::from_str(value)).transpose()?)
    }

    pub(crate) async fn remember(&self, key: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        let runtime =
            self.runtime.upgrade().filter(|runtime| runtime.is_working()).ok_or(StoreError::Stale)?;
        let changes = Changes::from([(key.to_owned(), Some(serde_json::to_string(value)?))]);
        let fetcher = self.is_fetchers.then(|| runtime.node.clone());
        runtime.store.write(remember, (self.channel.clone(), fetcher, changes)).await
    }
}

async fn remember(
    connection: &mut Connection,
    (channel, fetcher, changes): &(String, Option<String>, Changes),
) -> Result<()> {
    if let Some(node) = fetcher {
        connection.lock_post(channel, node).await?;
    }
    connection.change_records(&RecordScope::channel(channel), changes).await
}

async fn alert(connection: &mut Connection, (channel, cause): &(String, String)) -> Result<()> {
    if connection.count_within(&format!("cannot-fetch:{channel}"), Duration::from_hours(1)).await? > 1 {
        return Ok(());
    }
    let notice = format!("{channel} cannot fetch messages, and keeps trying: {cause}.");
    connection.insert_loose_event(NewEvent::notice(Severity::Urgent, &notice)?).await
}
