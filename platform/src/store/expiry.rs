//! Rows that have lost their purpose, or are older than the configuration keeps them.

use std::time::Duration;

use super::connection::args;
use super::{Connection, DRIVER, Result};
use crate::clock::{Timestamp, millis};
use crate::config::{Period, Retention};

/// Few, since turns wait behind each commit.
const ROWS_PER_COMMIT: i64 = 200;
const ROWS_PER_LOOK: usize = 200;
/// For a status that came before its send's id, which follows within seconds if there is such a send.
const ORPHAN_TIME: Duration = Duration::from_hours(24);

/// What is deleted one by one, since much goes with it.
#[derive(Clone, Copy)]
pub(crate) enum Aging {
    Runs,
    Threads,
    Users,
}

impl Aging {
    /// Its table, a key that rises with time, and what holds for a row that may go if nothing has happened since `$1`.
    fn parts(self) -> (&'static str, &'static str, String) {
        let is_idle = "t.updated_at < $1 AND t.turn_id IS NULL AND t.taken_by IS NULL AND t.waiting_since IS NULL
            AND NOT EXISTS (SELECT 1 FROM outbox WHERE thread_id = t.id AND status IN ('queued', 'held', 'draft'))
            AND NOT EXISTS (SELECT 1 FROM runs r JOIN work ON work.subject = r.id WHERE r.thread_id = t.id)
            AND NOT EXISTS (SELECT 1 FROM questions WHERE thread_id = t.id)
            AND NOT EXISTS (SELECT 1 FROM subscriptions s JOIN runs r ON r.id = s.subscriber_id
                            WHERE s.source_id = t.id AND r.status IN ('running', 'parked'))
            AND NOT EXISTS (SELECT 1 FROM threads o JOIN runs r ON r.thread_id = o.id
                            WHERE o.user_id = t.user_id AND r.status IN ('running', 'parked'))";
        match self {
            Self::Runs => {
                let has_ended = "r.updated_at < $1 AND r.status NOT IN ('running', 'parked')
                    AND NOT EXISTS (SELECT 1 FROM runs p WHERE p.id = r.parent_id AND p.status IN ('running', 'parked'))
                    AND NOT EXISTS (SELECT 1 FROM work WHERE subject = r.id)
                    AND NOT EXISTS (SELECT 1 FROM turns WHERE id = r.turn_id AND ended_at IS NULL)";
                ("runs r", "id", has_ended.into())
            }
            Self::Threads => ("threads t", "pk", is_idle.into()),
            Self::Users => {
                let has_gone = format!(
                    "u.created_at < $1 AND u.active_at < $1
                     AND NOT EXISTS (SELECT 1 FROM threads t WHERE t.user_id = u.id AND NOT ({is_idle}))
                     AND NOT EXISTS (SELECT 1 FROM records WHERE user_id = u.id AND updated_at >= $1)
                     AND NOT EXISTS (SELECT 1 FROM records WHERE scope = 'user:' || u.id AND updated_at >= $1)"
                );
                ("users u", "id", has_gone)
            }
        }
    }
}

impl Connection {
    /// Looks at the next rows after `cursor`, and gives the ids of those that may go. The cursor starts as `0`, and is `None` once
    /// the rows are too young.
    pub(crate) async fn aged(
        &mut self,
        of: Aging,
        since: Timestamp,
        cursor: &str,
    ) -> Result<(Vec<String>, Option<String>)> {
        let (table, key, condition) = of.parts();
        let after = if key == "pk" { "CAST($2 AS BIGINT)" } else { "$2" };
        let sql = format!(
            "SELECT CAST({key} AS TEXT) AS place, created_at, CASE WHEN {condition} THEN id END AS aged
             FROM {table} WHERE {key} > {after} ORDER BY {key} LIMIT {ROWS_PER_LOOK}"
        );
        let rows: Vec<(String, Timestamp, Option<String>)> = self
            .all(sql, args![since, cursor], |row| {
                Ok((row.get("place")?, row.time("created_at")?, row.get("aged")?))
            })
            .await?;
        let next =
            rows.last().filter(|(_, created_at, _)| rows.len() == ROWS_PER_LOOK && *created_at < since);
        let next = next.map(|(place, ..)| place.clone());
        Ok((rows.into_iter().filter_map(|(.., id)| id).collect(), next))
    }

    pub(crate) async fn is_aged(&mut self, of: Aging, since: Timestamp, id: &str) -> Result<bool> {
        let (table, _, condition) = of.parts();
        let sql = format!("SELECT 1 FROM {table} WHERE id = $2 AND {condition}");
        Ok(self.optional(sql, args![since, id], |_| Ok(())).await?.is_some())
    }

    /// Each table, its key, and what holds for its expired rows at the time `$1`.
    fn expiries(&self, retention: &Retention) -> Vec<(&'static str, &'static str, String)> {
        let older = |age: Duration| format!("created_at < $1 - {}", millis(age));
        let mut expiries = vec![
            ("receipts", "key", "expires_at <= $1".to_owned()),
            ("counters", "name, window_start", "expires_at <= $1".to_owned()),
            ("tries", "id", format!("send_id IS NULL AND {}", older(ORPHAN_TIME))),
        ];
        if !self.relays.has_driver {
            // The built-in scheduler needs none of these.
            expiries.push((
                "outbox",
                "pk",
                format!("channel = '{DRIVER}' AND node IS NULL AND due_at <= $1"),
            ));
        }
        if let Some(Period(age)) = retention.threads {
            let is_dealt_with =
                "notice IS NOT NULL AND NOT EXISTS (SELECT 1 FROM work WHERE work.notice = events.notice)";
            expiries.push((
                "events",
                "notice",
                format!("thread_pk IS NULL AND run_id IS NULL AND {} AND {is_dealt_with}", older(age)),
            ));
            let activity =
                format!("thread_pk IS NULL AND run_id IS NULL AND user_id IS NOT NULL AND {}", older(age));
            expiries.push(("events", "user_id, news", activity));
            expiries.push(("files", "id", format!("thread_id IS NULL AND {}", older(age))));
        }
        expiries.extend(retention.audit.map(|Period(age)| ("audit", "id", older(age))));
        if let Some(Period(age)) = retention.usage {
            // Only the day has an index.
            let day = jiff::Timestamp::from_millisecond(self.now.0 - millis(age))
                .unwrap_or_default()
                .strftime("%F");
            expiries.push(("usage", "id", format!("day < '{day}' AND {}", older(age))));
        }
        expiries
    }

    pub(crate) async fn has_expired_rows(&mut self, retention: &Retention) -> Result<bool> {
        let select = |(table, _, condition)| format!("SELECT 1 FROM {table} WHERE {condition}");
        let selects: Vec<_> = self.expiries(retention).into_iter().map(select).collect();
        let sql = format!("{} LIMIT 1", selects.join(" UNION ALL "));
        Ok(self.optional(sql, args![self.now], |_| Ok(())).await?.is_some())
    }

    /// Only a few of each kind. Gives how many.
    pub(crate) async fn delete_expired_rows(&mut self, retention: &Retention) -> Result<u64> {
        let mut count = 0;
        for (table, key, condition) in self.expiries(retention) {
            let some = format!("SELECT {key} FROM {table} WHERE {condition} LIMIT {ROWS_PER_COMMIT}");
            count += self
                .execute(format!("DELETE FROM {table} WHERE ({key}) IN ({some})"), args![self.now])
                .await?;
        }
        Ok(count)
    }
}
