//! Sends that go to a program instead of a person. They have no contact, and carry a payload of their own.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::connection::{Row, args, variant_name};
use super::outbox::{COLUMNS, read_send};
use super::{
    Change, Changes, Connection, Event, OutboxRow, Page, RecordScope, Result, SendStatus, SendTerms, Store,
    new_id,
};
use crate::clock::{Timestamp, millis};
use crate::config::EventNames;
use crate::telemetry::Scope;

const STATE_KEY: &str = "state";

/// What a commit also queues for other programs.
#[derive(Clone, Default)]
pub(super) struct Relays {
    /// Each relay's id, which its sends have as their channel, and the events that it takes.
    pub(super) events: Option<Arc<[(String, EventNames)]>>,
    /// Whether a driver outside is told of runs that can go on.
    pub(super) has_driver: bool,
}

/// What all nodes know of a relay's other end.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RelayState {
    pub(crate) is_disabled: bool,
    /// It asked for nothing to be sent before then.
    pub(crate) paused_until: Option<Timestamp>,
    /// When staff were last told that it fails.
    pub(crate) told_at: Option<Timestamp>,
    /// It has taken nothing since then.
    pub(crate) is_failing: bool,
}

/// The event as the routes give it, and so without its detail.
#[derive(Serialize)]
struct Payload<'a> {
    r#type: &'a str,
    #[serde(flatten)]
    event: &'a Event,
}

/// `source` is the id of a thread or a run. No relay's id has a space.
pub(crate) fn relay_lane(relay: &str, source: &str) -> String {
    format!("{relay} {source}")
}

impl Store {
    /// From now on, the commit that logs a chosen event also queues it, and so does one that wakes a run.
    pub(crate) fn relay_to(&mut self, relays: Vec<(String, EventNames)>, has_driver: bool) {
        self.relays = Relays { events: (!relays.is_empty()).then(|| relays.into()), has_driver };
    }
}

impl Connection {
    /// The events are of one thread or, with none, of one run. Each of those is a lane, so no thread waits for another.
    pub(super) async fn relay_events(&mut self, events: &[Event], except: Option<&str>) -> Result<()> {
        let (Some(relays), Some(first)) = (self.relays.events.clone(), events.first()) else { return Ok(()) };
        let source = first.thread_id.as_deref().or(first.run_id.as_deref()).unwrap_or_default();
        for (relay, names) in relays.iter() {
            let mut sends = Vec::new();
            for event in events {
                if names.has(&event.name) && except != Some(relay.as_str()) {
                    let (relayed, trace) = (Some(event.name.clone()), Scope::current().traceparent());
                    let terms = SendTerms { relayed, trace, ..SendTerms::default() };
                    let payload = serde_json::to_string(&Payload { r#type: &event.name, event })?;
                    sends.push((new_id("send"), serde_json::to_string(&terms)?, payload));
                }
            }
            if sends.is_empty() {
                continue;
            }
            let (lane, mut rows) = (relay_lane(relay, source), Vec::new());
            for (id, terms, payload) in &sends {
                rows.push(*args![id, relay, &lane, &first.thread_id, terms, "queued", self.now, payload]);
            }
            self.lock_name(&lane).await?;
            let table = "outbox (id, channel, lane, thread_id, terms, status, created_at, payload)";
            self.insert_rows(table, &rows, "").await?;
            self.advance_lane(&lane).await?;
        }
        Ok(())
    }

    pub(crate) async fn payload(&mut self, send_id: &str) -> Result<Option<String>> {
        self.optional("SELECT payload FROM outbox WHERE id = $1", args![send_id], |row| row.get("payload"))
            .await
    }

    /// Oldest first, each with its number of tries.
    pub(crate) async fn relayed_sends(
        &mut self,
        relay: &str,
        status: Option<SendStatus>,
        page: Page<&str>,
    ) -> Result<Vec<(OutboxRow, i64)>> {
        let sql = format!(
            "SELECT {COLUMNS}, (SELECT count(*) FROM tries WHERE send_id = outbox.id) AS tries FROM outbox
             WHERE channel = $1 AND payload IS NOT NULL AND id > $2 AND status = COALESCE($3, status)
             ORDER BY id LIMIT CAST($4 AS BIGINT)"
        );
        let status = status.map(variant_name).transpose()?;
        let read = |row: &Row| Ok((read_send(row)?, row.get("tries")?));
        self.all(sql, args![relay, page.after, &status, page.limit], read).await
    }

    /// Only a few, but more than are made between two calls.
    pub(crate) async fn forget_relayed_sends(&mut self, relay: &str, age: Duration) -> Result<()> {
        let sql = "DELETE FROM outbox WHERE status <> 'queued' AND created_at < $2 AND id IN (
                       SELECT id FROM outbox WHERE channel = $1 AND payload IS NOT NULL ORDER BY id LIMIT 8)";
        self.change(sql, args![relay, self.now.0 - millis(age)]).await
    }

    /// Ends the wait of those that are to be tried again.
    pub(crate) async fn hasten_sends(&mut self, relay: &str) -> Result<()> {
        let sql = "UPDATE outbox SET due_at = $2 WHERE channel = $1 AND node IS NULL AND due_at > $2";
        self.changes.push(Change::Sends);
        self.change(sql, args![relay, self.now]).await
    }

    pub(crate) async fn relay_state(&mut self, relay: &str) -> Result<RelayState> {
        let (sql, scope) =
            ("SELECT value FROM records WHERE scope = $1 AND key = $2", RecordScope::channel(relay));
        let state = self.optional(sql, args![&scope.0, STATE_KEY], |row| row.json("value")).await?;
        Ok(state.unwrap_or_default())
    }

    pub(crate) async fn lock_relay_state(&mut self, relay: &str) -> Result<RelayState> {
        self.lock_records(&RecordScope::channel(relay)).await?;
        self.relay_state(relay).await
    }

    pub(crate) async fn save_relay_state(&mut self, relay: &str, state: &RelayState) -> Result<()> {
        let changes = Changes::from([(STATE_KEY.to_owned(), Some(serde_json::to_string(state)?))]);
        self.change_records(&RecordScope::channel(relay), &changes).await
    }
}
