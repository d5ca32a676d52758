//! What has been sent to runs. Every change is made under the run's lock.

use serde_json::value::RawValue;

use super::connection::{Row, args};
use super::{Change, Connection, Result};
use crate::clock::Timestamp;

pub(crate) struct Signal {
    pub(crate) number: i64,
    pub(crate) name: String,
    pub(crate) value: Box<RawValue>,
    pub(crate) created_at: Timestamp,
}

impl Connection {
    /// Stores a signal and wakes its run. Nothing happens if the run has ended.
    pub(crate) async fn insert_signal(&mut self, run_id: &str, name: &str, value: &str) -> Result<()> {
        let sql = "UPDATE runs SET last_signal = last_signal + 1, status = 'running',
                                   wake_at = CASE WHEN wake_at < $2 THEN wake_at ELSE $2 END
                   WHERE id = $1 AND status IN ('running', 'parked') RETURNING last_signal";
        let number = self.optional(sql, args![run_id, self.now], |row| row.get::<i64>("last_signal")).await?;
        if let Some(number) = number {
            let sql =
                "INSERT INTO signals (run_id, number, name, value, created_at) VALUES ($1, $2, $3, $4, $5)";
            self.execute(sql, args![run_id, number, name, value, self.now]).await?;
            self.changes.push(Change::Run { id: run_id.into(), fence: None });
            self.wake_driver(run_id).await?;
        }
        Ok(())
    }

    /// Those that no operation has taken, oldest first.
    pub(crate) async fn waiting_signals(&mut self, run_id: &str) -> Result<Vec<Signal>> {
        let sql = "SELECT number, name, value, created_at FROM signals
                   WHERE run_id = $1 AND taken_by IS NULL ORDER BY number";
        let read = |row: &Row| {
            let (value, created_at) = (row.raw_json("value")?, row.time("created_at")?);
            Ok(Signal { number: row.get("number")?, name: row.get("name")?, value, created_at })
        };
        self.all(sql, args![run_id], read).await
    }

    pub(crate) async fn count_waiting_signals(&mut self, run_id: &str) -> Result<i64> {
        let sql = "SELECT count(*) AS count FROM signals WHERE run_id = $1 AND taken_by IS NULL";
        self.one(sql, args![run_id], |row| row.get("count")).await
    }

    /// Whether a signal that came by `until` is waiting.
    pub(crate) async fn has_signal(&mut self, run_id: &str, name: &str, until: Timestamp) -> Result<bool> {
        let sql = "SELECT number FROM signals
                   WHERE run_id = $1 AND name = $2 AND created_at <= $3 AND taken_by IS NULL LIMIT 1";
        Ok(self.optional(sql, args![run_id, name, until], |_| Ok(())).await?.is_some())
    }

    /// `false` if it was taken already.
    pub(crate) async fn take_signal(&mut self, run_id: &str, number: i64, operation: &str) -> Result<bool> {
        let sql = "UPDATE signals SET taken_by = $3 WHERE run_id = $1 AND number = $2 AND taken_by IS NULL";
        Ok(self.execute(sql, args![run_id, number, operation]).await? > 0)
    }

    /// `false` if the operation had taken none.
    pub(crate) async fn put_signal_back(&mut self, run_id: &str, operation: &str) -> Result<bool> {
        let sql = "UPDATE signals SET taken_by = NULL WHERE run_id = $1 AND taken_by = $2";
        Ok(self.execute(sql, args![run_id, operation]).await? > 0)
    }

    pub(crate) async fn discard_signals(&mut self, run_id: &str, name: &str) -> Result<()> {
        let sql = "DELETE FROM signals WHERE run_id = $1 AND name = $2";
        self.execute(sql, args![run_id, name]).await.map(drop)
    }

    pub(crate) async fn delete_signals(&mut self, run_id: &str) -> Result<()> {
        self.execute("DELETE FROM signals WHERE run_id = $1", args![run_id]).await.map(drop)
    }
}
