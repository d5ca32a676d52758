use std::time::Duration;

use super::connection::args;
use super::{Connection, Result};
use crate::clock::millis;

impl Connection {
    /// Adds one to a count over all time. The row stays locked, so counts commit in their order.
    pub(super) async fn count_one(&mut self, name: &str) -> Result<i64> {
        self.count_from(name, 0).await
    }

    /// Adds one to a count that starts again with each `window`.
    pub(crate) async fn count_within(&mut self, name: &str, window: Duration) -> Result<i64> {
        let start = self.now.0 - self.now.0.rem_euclid(millis(window).max(1));
        let count = self.count_from(name, start).await?;
        if count == 1 {
            self.execute("DELETE FROM counters WHERE name = $1 AND window_start < $2", args![name, start])
                .await?;
        }
        Ok(count)
    }

    async fn count_from(&mut self, name: &str, start: i64) -> Result<i64> {
        let sql = "INSERT INTO counters (name, window_start, count) VALUES ($1, $2, 1)
                   ON CONFLICT (name, window_start) DO UPDATE SET count = counters.count + 1 RETURNING count";
        self.one(sql, args![name, start], |row| row.get("count")).await
    }
}
