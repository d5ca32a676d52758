use std::time::Duration;

use super::connection::args;
use super::{Connection, Result};
use crate::clock::{Timestamp, millis};

impl Connection {
    /// Adds one to a count over all time. The row stays locked, so counts commit in their order.
    pub(super) async fn count_one(&mut self, name: &str) -> Result<i64> {
        self.add_to_count(name, 0, 1).await
    }

    /// Adds one to a count that starts again with each `window`.
    pub(crate) async fn count_within(&mut self, name: &str, window: Duration) -> Result<i64> {
        let start = self.now.0 - self.now.0.rem_euclid(millis(window).max(1));
        let count = self.add_until(name, start, 1, Some(Timestamp(start).after(window))).await?;
        if count == 1 {
            self.forget_counts_before(name, start).await?;
        }
        Ok(count)
    }

    /// Locks a count over the last second, by the database's clock. Gives it, and the time until it next falls.
    pub(crate) async fn lock_last_second(&mut self, name: &str) -> Result<(usize, Duration)> {
        self.lock_name(name).await?;
        let now = self.database_now();
        let lapsed = format!(
            "DELETE FROM counters WHERE name = $1 AND window_start NOT BETWEEN {now} - 999 AND {now}"
        );
        self.change(lapsed, args![name]).await?;
        let sql = format!(
            "SELECT CAST(COALESCE(sum(count), 0) AS BIGINT) AS count, COALESCE(min(window_start) + 1000 - {now}, 0) AS wait
             FROM counters WHERE name = $1"
        );
        self.one(sql, args![name], |row| Ok((row.count("count")?, row.time("wait")?.since(Timestamp(0)))))
            .await
    }

    pub(crate) async fn add_to_last_second(&mut self, name: &str, amount: usize) -> Result<()> {
        let sql = format!(
            "INSERT INTO counters (name, window_start, count) VALUES ($1, {}, $2)
             ON CONFLICT (name, window_start) DO UPDATE SET count = counters.count + $2",
            self.database_now()
        );
        self.change(sql, args![name, amount]).await
    }

    /// Undoes a [`count_within`](Self::count_within).
    pub(crate) async fn take_one_back(&mut self, name: &str) -> Result<()> {
        self.execute("UPDATE counters SET count = count - 1 WHERE name = $1 AND count > 0", args![name])
            .await
            .map(drop)
    }

    pub(crate) async fn count(&mut self, name: &str, start: i64) -> Result<Option<i64>> {
        self.optional(
            "SELECT count FROM counters WHERE name = $1 AND window_start = $2",
            args![name, start],
            |row| row.get("count"),
        )
        .await
    }

    pub(crate) async fn add_to_count(&mut self, name: &str, start: i64, amount: i64) -> Result<i64> {
        self.add_until(name, start, amount, None).await
    }

    async fn add_until(
        &mut self,
        name: &str,
        start: i64,
        amount: i64,
        expires_at: Option<Timestamp>,
    ) -> Result<i64> {
        let sql = "INSERT INTO counters (name, window_start, count, expires_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (name, window_start) DO UPDATE SET count = counters.count + $3 RETURNING count";
        self.one(sql, args![name, start, amount, expires_at], |row| row.get("count")).await
    }

    /// A user's budgets are the counters whose names end with their id. One that `kept` lacks starts from the usage.
    pub(super) async fn merge_budgets(&mut self, kept: &str, gone: &str) -> Result<()> {
        let sql = "UPDATE counters SET count = count + COALESCE(
                       (SELECT g.count FROM counters g
                        WHERE g.name = replace(counters.name, $1, $2) AND g.window_start = counters.window_start), 0)
                   WHERE name > 'budget:' AND name < 'budget;' AND name LIKE '% ' || $1";
        self.execute(sql, args![kept, gone]).await.map(drop)
    }

    pub(crate) async fn forget_counts_before(&mut self, name: &str, start: i64) -> Result<()> {
        self.execute("DELETE FROM counters WHERE name = $1 AND window_start < $2", args![name, start])
            .await
            .map(drop)
    }
}
