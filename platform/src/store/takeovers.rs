//! What a takeover holds back, takes back and leaves unanswered.

use serde::{Deserialize, Serialize};

use super::connection::{Row, args};
use super::outbox::{COLUMNS, read_send};
use super::{Connection, Event, LockedThread, OutboxRow, Outgoing, Result};
use crate::clock::Timestamp;

/// How far back a handback looks for messages that nobody has answered.
const MOST_UNANSWERED: usize = 50;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HeldBack {
    Question(Box<Outgoing>),
    /// The id that it is to have, and its input.
    Turn(String, String),
}

impl Connection {
    pub(crate) async fn hold_back(&mut self, locked: &LockedThread, held: &HeldBack) -> Result<()> {
        let sql = "INSERT INTO held_back (thread_pk, data) VALUES ($1, $2)";
        self.change(sql, args![locked.thread.pk, &serde_json::to_string(held)?]).await
    }

    pub(crate) async fn count_held_back(&mut self, locked: &LockedThread) -> Result<i64> {
        let sql = "SELECT count(*) AS count FROM held_back WHERE thread_pk = $1";
        self.one(sql, args![locked.thread.pk], |row| row.get("count")).await
    }

    /// Removes it, and gives it in order.
    pub(crate) async fn take_held_back(&mut self, locked: &LockedThread) -> Result<Vec<HeldBack>> {
        let read = |row: &Row| Ok((row.get::<i64>("pk")?, row.json("data")?));
        let mut held = self
            .all(
                "DELETE FROM held_back WHERE thread_pk = $1 RETURNING pk, data",
                args![locked.thread.pk],
                read,
            )
            .await?;
        held.sort_by_key(|(pk, _)| *pk);
        Ok(held.into_iter().map(|(_, held)| held).collect())
    }

    /// The ids and the inputs of the turns in the queue, in order.
    pub(crate) async fn queued_turns(&mut self, locked: &LockedThread) -> Result<Vec<(String, String)>> {
        let sql = "SELECT id, input FROM turns WHERE thread_pk = $1 AND status = 'queued' ORDER BY number";
        self.all(sql, args![locked.thread.pk], |row| Ok((row.get("id")?, row.get("input")?))).await
    }

    /// Locks the lane, and gives the sends of the agent's replies that the provider cannot have.
    pub(crate) async fn lock_unsent_replies(&mut self, locked: &LockedThread) -> Result<Vec<OutboxRow>> {
        let Some(lane) = &locked.thread.contact_id else { return Ok(Vec::new()) };
        self.lock_name(lane).await?;
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE thread_id = $1 AND status IN ('queued', 'held', 'draft') AND question_id IS NULL
             AND EXISTS (SELECT 1 FROM events WHERE thread_pk = $2 AND number = outbox.event AND turn_id IS NOT NULL)
             AND NOT EXISTS (SELECT 1 FROM tries WHERE send_id = outbox.id AND status <> 'failed') {}",
            self.for_update()
        );
        self.all(sql, args![&locked.thread.id, locked.thread.pk], read_send).await
    }

    /// Takes a message that never left out of what the user saw. The model still knows what its turn did.
    pub(crate) async fn withdraw_message(&mut self, locked: &LockedThread, number: i64) -> Result<()> {
        let sql = "UPDATE events SET name = $3, addressee = CASE WHEN turn_id IS NOT NULL THEN 'agent' END WHERE thread_pk = $1 AND number = $2";
        self.change(sql, args![locked.thread.pk, number, Event::WITHDRAWN]).await?;
        self.forget_message(&locked.thread.id, number).await
    }

    pub(crate) async fn has_drafts(&mut self, thread_id: &str) -> Result<bool> {
        let sql = "SELECT id FROM outbox WHERE thread_id = $1 AND status = 'draft' LIMIT 1";
        Ok(self.optional(sql, args![thread_id], |_| Ok(())).await?.is_some())
    }

    /// The thread's last messages, oldest first, with their details.
    pub(crate) async fn last_messages(&mut self, locked: &LockedThread) -> Result<Vec<Event>> {
        let mut events =
            self.history(locked.thread.pk, locked.thread.undone, true, 3 * MOST_UNANSWERED).await?;
        events.retain(|event| event.name == Event::MESSAGE);
        Ok(events)
    }

    pub(crate) async fn lock_threads_to_remind(&mut self, limit: usize) -> Result<Vec<LockedThread>> {
        let ending = format!(
            "WHERE remind_at <= $1 ORDER BY remind_at LIMIT CAST($2 AS BIGINT) {}",
            self.skip_locked()
        );
        self.select_threads(&ending, args![self.now, limit]).await
    }

    /// When the next reminder or alert is due, which may be in the past.
    pub(crate) async fn next_reminder(&mut self) -> Result<Timestamp> {
        let sql = "SELECT (SELECT min(remind_at) FROM threads WHERE remind_at IS NOT NULL) AS reminder,
                   (SELECT min(alert_at) FROM work WHERE alert_at IS NOT NULL) AS alert";
        let read = |row: &Row| {
            Ok(row.optional_time("reminder")?.into_iter().chain(row.optional_time("alert")?).min())
        };
        Ok(self.one(sql, args![], read).await?.unwrap_or(Timestamp::NEVER))
    }
}
