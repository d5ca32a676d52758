//! Rows that have lost their purpose.

use super::connection::args;
use super::{Connection, DRIVER, Result};

/// Few, since turns wait behind each commit.
const ROWS_PER_COMMIT: i64 = 200;

impl Connection {
    /// Each table, its key, and what holds for its expired rows at the time `$1`.
    fn expiries(&self) -> Vec<(&'static str, &'static str, String)> {
        let receipts = ("receipts", "key", "expires_at <= $1".to_owned());
        // The built-in scheduler needs none of these.
        let wakes = ("outbox", "pk", format!("channel = '{DRIVER}' AND node IS NULL AND due_at <= $1"));
        [receipts].into_iter().chain((!self.relays.has_driver).then_some(wakes)).collect()
    }

    pub(crate) async fn has_expired_rows(&mut self) -> Result<bool> {
        let select = |(table, _, condition)| format!("SELECT 1 FROM {table} WHERE {condition}");
        let selects: Vec<_> = self.expiries().into_iter().map(select).collect();
        let sql = format!("{} LIMIT 1", selects.join(" UNION ALL "));
        Ok(self.optional(sql, args![self.now], |_| Ok(())).await?.is_some())
    }

    /// Only a few of each kind.
    pub(crate) async fn delete_expired_rows(&mut self) -> Result<()> {
        for (table, key, condition) in self.expiries() {
            let some = format!("SELECT {key} FROM {table} WHERE {condition} LIMIT {ROWS_PER_COMMIT}");
            self.change(format!("DELETE FROM {table} WHERE {key} IN ({some})"), args![self.now]).await?;
        }
        Ok(())
    }
}
