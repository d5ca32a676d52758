//! The events that agents are told of. They are numbered across each user's threads, under the lock of the user's row,
//! so a thread's cursor never skips one that commits late.

use serde::{Deserialize, Serialize};

use super::connection::{Row, args};
use super::{Connection, NewEvent, Result, TurnClaim};
use crate::clock::Timestamp;

/// The detail of an event that is told as activity.
#[derive(Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) line: String,
    /// The subject that it touches.
    pub(crate) about: Option<String>,
    /// Whether it is meant for its thread or, if it has none, for all of its user's.
    pub(crate) is_named: bool,
}

/// The same of one that may belong to none of its user's threads.
#[derive(Serialize, Deserialize)]
struct UsersActivity {
    #[serde(flatten)]
    activity: Activity,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    woken: Vec<String>,
}

pub(crate) struct FoundActivity {
    pub(crate) activity: Activity,
    /// The threads that have had it as the input of a turn.
    pub(crate) woken: Vec<String>,
    pub(crate) number: i64,
    pub(crate) thread_pk: Option<i64>,
}

/// Up to where a thread has been told its user's news.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursors {
    pub(crate) seen: i64,
    pub(crate) notified: i64,
}

impl Connection {
    pub(super) async fn next_news(&mut self, user_id: &str) -> Result<i64> {
        let sql = "UPDATE users SET last_news = last_news + 1 WHERE id = $1 RETURNING last_news";
        self.one(sql, args![user_id], |row| row.get("last_news")).await
    }

    /// For activity that belongs to none of the user's threads.
    pub(crate) async fn insert_users_event(
        &mut self,
        user_id: &str,
        event: NewEvent,
        activity: Activity,
        woken: Vec<String>,
    ) -> Result<()> {
        let event = event.with_detail(Some(serde_json::to_string(&UsersActivity { activity, woken })?));
        self.insert_events(None, Some(user_id), vec![event.numbered(None, 0, self.now)]).await
    }

    /// The thread's user as they are now, and the number of their last news.
    pub(crate) async fn last_news(&mut self, claim: &TurnClaim) -> Result<(String, Cursors, i64)> {
        let sql = "SELECT u.id, t.seen, t.notified, u.last_news FROM threads t JOIN users u ON u.id = t.user_id WHERE t.pk = $1";
        let read = |row: &Row| {
            let cursors = Cursors { seen: row.get("seen")?, notified: row.get("notified")? };
            Ok((row.get("id")?, cursors, row.get("last_news")?))
        };
        self.one(sql, args![claim.thread_pk], read).await
    }

    /// The number and the line of the first `limit` in the range, and how many there are in all.
    pub(crate) async fn notifications(
        &mut self,
        (user_id, thread_pk): (&str, i64),
        (after, until): (i64, i64),
        limit: usize,
    ) -> Result<(Vec<(i64, String)>, i64)> {
        #[derive(Deserialize)]
        struct Notification {
            line: String,
        }
        // The `+ 0` keeps the search off the thread's whole log.
        let sql = "SELECT news, data, count(*) OVER () AS count FROM events
                   WHERE user_id = $1 AND news > $3 AND news <= $4 AND thread_pk + 0 = $2 AND addressee = 'agent'
                   ORDER BY news LIMIT CAST($5 AS BIGINT)";
        let read =
            |row: &Row| Ok(((row.get("news")?, row.json::<Notification>("data")?.line), row.get("count")?));
        self.all(sql, args![user_id, thread_pk, after, until, limit], read).await.map(with_count)
    }

    /// The latest `limit` in the range, other threads' last, and how many there are in all. What belongs to no thread counts
    /// only if it came after `since`.
    pub(crate) async fn activity(
        &mut self,
        (user_id, thread_pk): (&str, i64),
        (after, until): (i64, i64),
        since: Timestamp,
        limit: usize,
    ) -> Result<(Vec<FoundActivity>, i64)> {
        let sql = "SELECT news, thread_pk, detail, count(*) OVER () AS count FROM events
                   WHERE user_id = $1 AND news > $3 AND news <= $4 AND detail IS NOT NULL AND (created_at > $5 OR thread_pk + 0 = $2)
                   ORDER BY CASE WHEN thread_pk <> $2 THEN 1 ELSE 0 END, news DESC LIMIT CAST($6 AS BIGINT)";
        let read = |row: &Row| {
            let UsersActivity { activity, woken } = row.json("detail")?;
            let found =
                FoundActivity { activity, woken, number: row.get("news")?, thread_pk: row.get("thread_pk")? };
            Ok((found, row.get("count")?))
        };
        self.all(sql, args![user_id, thread_pk, after, until, since, limit], read).await.map(with_count)
    }

    /// Puts one user's news after another's, before their threads move.
    pub(super) async fn merge_news(&mut self, kept: &str, gone: &str) -> Result<()> {
        let last = "UPDATE users SET last_news = last_news + $2 WHERE id = $1 RETURNING last_news";
        let Some(moved) = self.optional(last, args![gone, 0_i64], |row| row.get::<i64>("last_news")).await?
        else {
            return Ok(());
        };
        let offset = self.one(last, args![kept, moved], |row| row.get::<i64>("last_news")).await? - moved;
        let sql = "UPDATE threads SET seen = seen + $2, notified = notified + $2 WHERE user_id = $1";
        self.execute(sql, args![gone, offset]).await?;
        let sql = "UPDATE events SET user_id = $1, news = news + $3 WHERE user_id = $2";
        self.execute(sql, args![kept, gone, offset]).await.map(drop)
    }
}

fn with_count<T>(rows: Vec<(T, i64)>) -> (Vec<T>, i64) {
    let count = rows.first().map_or(0, |(_, count)| *count);
    (rows.into_iter().map(|(item, _)| item).collect(), count)
}
