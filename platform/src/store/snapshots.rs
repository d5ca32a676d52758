//! Threads as they were.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::connection::{Arg, Row, args};
use super::{Connection, LockedThread, Page, RecordScope, Result, new_id};
use crate::clock::Timestamp;

/// More than any turn's start and input take.
const EVENTS_BEFORE_INPUT: i64 = 1000;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Snapshot {
    pub(crate) id: String,
    pub(crate) thread_id: String,
    pub(crate) label: Option<String>,
    /// It has the events after this one.
    #[serde(skip)]
    pub(crate) undone: i64,
    pub(crate) last_event: i64,
    #[serde(skip)]
    pub(crate) state: BTreeMap<String, Box<RawValue>>,
    created_at: Timestamp,
}

impl Connection {
    /// The thread as it is or, while a turn runs, as it was before that. It is not stored.
    pub(crate) async fn seal(&mut self, locked: &LockedThread, label: Option<String>) -> Result<Snapshot> {
        let thread = &locked.thread;
        let sql = "SELECT COALESCE(min(number) - 1, $4) AS number FROM events WHERE thread_pk = $1 AND turn_id = $2 AND number > $3";
        let args =
            args![thread.pk, &thread.turn_id, locked.input_event - EVENTS_BEFORE_INPUT, thread.last_event];
        Ok(Snapshot {
            id: new_id("snapshot"),
            thread_id: thread.id.clone(),
            label,
            undone: thread.undone,
            last_event: self.one(sql, args, |row| row.get("number")).await?,
            state: self.all_records(&RecordScope::thread(&thread.id)).await?,
            created_at: self.now,
        })
    }

    pub(crate) async fn insert_snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Snapshot { id, thread_id, label, undone, last_event, state, created_at } = snapshot;
        let sql = "INSERT INTO snapshots (id, thread_id, label, undone, last_event, state, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)";
        self.execute(
            sql,
            args![id, thread_id, label, *undone, *last_event, &serde_json::to_string(state)?, *created_at],
        )
        .await
        .map(drop)
    }

    pub(crate) async fn snapshot(&mut self, id: &str) -> Result<Option<Snapshot>> {
        Ok(self.select_snapshots("state", "id = $1", args![id]).await?.pop())
    }

    /// Without their state.
    pub(crate) async fn snapshots(&mut self, thread_id: &str, page: Page<&str>) -> Result<Vec<Snapshot>> {
        self.select_snapshots(
            "'{}'",
            "thread_id = $1 AND id > $2 ORDER BY id LIMIT CAST($3 AS BIGINT)",
            args![thread_id, page.after, page.limit],
        )
        .await
    }

    async fn select_snapshots(
        &mut self,
        state: &str,
        condition: &str,
        args: &[Arg<'_>],
    ) -> Result<Vec<Snapshot>> {
        let sql = format!(
            "SELECT id, thread_id, label, undone, last_event, {state} AS state, created_at FROM snapshots WHERE {condition}"
        );
        let read = |row: &Row| {
            Ok(Snapshot {
                id: row.get("id")?,
                thread_id: row.get("thread_id")?,
                label: row.get("label")?,
                undone: row.get("undone")?,
                last_event: row.get("last_event")?,
                state: row.json("state")?,
                created_at: row.time("created_at")?,
            })
        };
        self.all(sql, args, read).await
    }
}
