use super::connection::args;
use super::{Connection, Result};

impl Connection {
    /// Adds one to a count over all time. The row stays locked, so counts commit in their order.
    pub(super) async fn count_one(&mut self, name: &str) -> Result<i64> {
        let sql = "INSERT INTO counters (name, window_start, count) VALUES ($1, 0, 1)
                   ON CONFLICT (name, window_start) DO UPDATE SET count = counters.count + 1 RETURNING count";
        self.one(sql, args![name], |row| row.get("count")).await
    }
}
