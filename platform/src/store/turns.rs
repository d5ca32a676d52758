//! Turns, which are also each thread's queue.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::connection::{Row, args};
use super::{Caller, Change, Connection, Failure, LockedThread, MessageData, Page, Result};
use crate::clock::Timestamp;
use crate::telemetry::{Scope, Tally};
use crate::usage::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TurnStatus {
    Queued,
    Running,
    Done,
    /// A hook or its agent said no.
    Refused,
    Failed,
    Cancelled,
}

impl TurnStatus {
    pub(crate) fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Done => "done",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

/// How a turn stands, or how it ended.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct TurnOutcome {
    pub(crate) id: String,
    pub(crate) thread_id: String,
    pub(crate) status: TurnStatus,
    pub(crate) reply: Option<MessageData>,
    /// The answer to a named message, or a typed agent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<Box<RawValue>>,
    pub(crate) error: Option<Failure>,
    pub(crate) usage: Usage,
}

impl TurnOutcome {
    pub(crate) fn erased(id: &str, thread_id: &str) -> Self {
        let (status, (reply, output, error, usage)) = (TurnStatus::Cancelled, Default::default());
        Self { id: id.to_owned(), thread_id: thread_id.to_owned(), status, reply, output, error, usage }
    }

    /// What a caller gets. An untyped agent's reply is a string.
    pub(crate) fn value(&self) -> Box<RawValue> {
        let words = || serde_json::value::to_raw_value(&self.reply.as_ref()?.content).ok();
        self.output.clone().or_else(words).unwrap_or_default()
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Turn {
    #[serde(flatten)]
    pub(crate) outcome: TurnOutcome,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
}

impl Connection {
    pub(crate) async fn turn(&mut self, id: &str) -> Result<Option<Turn>> {
        let usage = self.usage_of_turn(id).await?;
        let sql = "SELECT t.id AS thread_id, u.status, e.name, e.data, u.error,
                          u.created_at, u.started_at, u.ended_at
                   FROM turns u JOIN threads t ON t.pk = u.thread_pk
                   LEFT JOIN events e ON e.thread_pk = u.thread_pk AND e.number = u.reply_event
                   WHERE u.id = $1";
        let read = |row: &Row| {
            let (reply, output) = match row.get::<Option<&str>>("name")? {
                Some(super::Event::OUTPUT) => (None, Some(row.raw_json("data")?)),
                _ => row
                    .json::<Option<MessageData>>("data")
                    .map(|reply| (reply.clone(), reply.and_then(|reply| reply.output())))?,
            };
            Ok(Turn {
                outcome: TurnOutcome {
                    id: id.to_owned(),
                    thread_id: row.get("thread_id")?,
                    status: row.variant("status")?,
                    reply,
                    output,
                    error: row.json("error")?,
                    usage,
                },
                created_at: row.time("created_at")?,
                started_at: row.optional_time("started_at")?,
                ended_at: row.optional_time("ended_at")?,
            })
        };
        self.optional(sql, args![id], read).await
    }

    /// In order. With `is_from_end`, the latest that fit in the page. `None` if its cursor names no turn of the thread.
    pub(crate) async fn turns(
        &mut self,
        thread_pk: i64,
        page: Page<&str>,
        is_from_end: bool,
    ) -> Result<Option<Vec<Turn>>> {
        let sql = "SELECT number FROM turns WHERE thread_pk = $1 AND id = $2";
        let after = match page.after {
            "" => Some(0_i64),
            id => self.optional(sql, args![thread_pk, id], |row| row.get("number")).await?,
        };
        let Some(after) = after else { return Ok(None) };
        let sql = format!(
            "SELECT number, id FROM turns WHERE thread_pk = $1 AND number > $2 ORDER BY number {} LIMIT CAST($3 AS BIGINT)",
            if is_from_end { "DESC" } else { "" }
        );
        let read = |row: &Row| Ok((row.get::<i64>("number")?, row.get::<String>("id")?));
        let (mut ids, mut turns) =
            (self.all(sql, args![thread_pk, after, page.limit], read).await?, Vec::new());
        ids.sort();
        for (_, id) in ids {
            turns.extend(self.turn(&id).await?);
        }
        Ok(Some(turns))
    }

    /// Adds a turn to the end of the queue with its input or, with none, as one that starts now.
    pub(crate) async fn insert_turn(
        &mut self,
        locked: &mut LockedThread,
        id: &str,
        queued: Option<&str>,
    ) -> Result<()> {
        locked.last_turn += 1;
        locked.thread.queued += i64::from(queued.is_some());
        let (status, started_at) =
            if queued.is_some() { ("queued", None) } else { ("running", Some(self.now)) };
        let sql = "INSERT INTO turns (id, thread_pk, number, status, input, created_at, started_at, trace)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let trace = Scope::current().traceparent();
        let args =
            args![id, locked.thread.pk, locked.last_turn, status, queued, self.now, started_at, &trace];
        self.change(sql, args).await
    }

    /// The `traceparent` of what queued it.
    pub(crate) async fn trace_of_turn(&mut self, id: &str) -> Result<Option<String>> {
        let read = |row: &Row| row.get::<Option<String>>("trace");
        Ok(self.optional("SELECT trace FROM turns WHERE id = $1", args![id], read).await?.flatten())
    }

    /// The id and the input of the first turn in the queue.
    pub(crate) async fn first_queued_turn(
        &mut self,
        locked: &LockedThread,
    ) -> Result<Option<(String, String)>> {
        if locked.thread.queued == 0 {
            return Ok(None);
        }
        let sql =
            "SELECT id, input FROM turns WHERE thread_pk = $1 AND status = 'queued' ORDER BY number LIMIT 1";
        let read = |row: &Row| Ok((row.get::<String>("id")?, row.get("input")?));
        self.one(sql, args![locked.thread.pk], read).await.map(Some)
    }

    /// Named messages have a limit of their own, so a backlog of them keeps no user's message out.
    pub(crate) async fn has_queued_messages(&mut self, locked: &LockedThread, count: usize) -> Result<bool> {
        let is_enough = |queued: i64| usize::try_from(queued).is_ok_and(|queued| queued >= count);
        if !is_enough(locked.thread.queued) {
            return Ok(false);
        }
        let sql = "SELECT count(*) AS count FROM turns WHERE thread_pk = $1 AND status = 'queued' AND input NOT LIKE $2";
        self.one(sql, args![locked.thread.pk, r#"{"kind":"named"%"#], |row| row.get("count"))
            .await
            .map(is_enough)
    }

    /// For a queued turn whose message has joined the current one.
    pub(crate) async fn delete_queued_turn(&mut self, locked: &mut LockedThread, id: &str) -> Result<()> {
        locked.thread.queued -= 1;
        self.execute("DELETE FROM turns WHERE id = $1", args![id]).await.map(drop)
    }

    /// Marks the first queued turn as running, and gives its id and its input.
    pub(crate) async fn dequeue_turn(
        &mut self,
        locked: &mut LockedThread,
    ) -> Result<Option<(String, String)>> {
        let Some((id, input)) = self.first_queued_turn(locked).await? else { return Ok(None) };
        locked.thread.queued -= 1;
        let sql = "UPDATE turns SET status = 'running', input = NULL, started_at = $2 WHERE id = $1";
        self.execute(sql, args![&id, self.now]).await?;
        Ok(Some((id, input)))
    }

    /// `reply_event` is the number of the outcome's reply in the log. Gives whoever waits for it.
    pub(crate) async fn end_turn(
        &mut self,
        locked: &LockedThread,
        outcome: &Arc<TurnOutcome>,
        reply_event: Option<i64>,
    ) -> Result<Option<Caller>> {
        let TurnOutcome { id, status, error, .. } = &**outcome;
        let error = error.as_ref().map(serde_json::to_string).transpose()?;
        let changes = "status = $2, reply_event = $3, error = $4, ended_at = $5";
        let args = args![id, status.as_str(), reply_event, &error, self.now];
        self.changes.push(Change::TurnEnded(outcome.clone()));
        let (caller, started_at) =
            match locked.accepted_at.filter(|_| locked.thread.turn_id.as_ref() == Some(id)) {
                Some(time) => {
                    self.change(format!("UPDATE turns SET {changes} WHERE id = $1"), args).await?;
                    (None, Some(time))
                }
                None => {
                    let read = |row: &Row| Ok((row.json("caller")?, row.optional_time("started_at")?));
                    self.update_and_read(("turns", changes, "caller, started_at"), args, read).await?
                }
            };
        let duration = started_at.map(|time| self.now.since(time));
        self.tally(Tally::Turn { agent: locked.thread.agent.clone(), status: status.as_str(), duration });
        Ok(caller)
    }
}
