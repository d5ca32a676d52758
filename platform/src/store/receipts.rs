use std::time::Duration;

use super::connection::args;
use super::{Connection, Result};

/// Far longer than providers go on sending an update again, which is a week.
pub(crate) const UPDATE_MEMORY: Duration = Duration::from_hours(90 * 24);

/// Proof that a message, a signal or a start was accepted, by which its duplicates are known.
#[derive(Clone)]
pub(crate) struct Receipt {
    /// The idempotency key within its scope.
    pub(crate) key: String,
    /// A hash of the request.
    pub(crate) fingerprint: String,
}

impl Connection {
    /// The fingerprint and the turn's or the run's id that were stored under `key`.
    pub(crate) async fn find_receipt(&mut self, key: &str) -> Result<Option<(String, String)>> {
        let sql = "SELECT fingerprint, target_id FROM receipts WHERE key = $1";
        self.optional(sql, args![key], |row| Ok((row.get("fingerprint")?, row.get("target_id")?))).await
    }

    /// The target of the last one whose key is an id of the kind `kind`.
    pub(crate) async fn latest_receipt(&mut self, kind: &str) -> Result<Option<String>> {
        let sql = "SELECT target_id FROM receipts WHERE key BETWEEN $1 AND $2 ORDER BY key DESC LIMIT 1";
        self.optional(sql, args![&format!("{kind}_"), &format!("{kind}_z")], |row| row.get("target_id")).await
    }

    /// Notes that a provider's update has come. `false` if it has before.
    pub(crate) async fn note_update(&mut self, key: &str) -> Result<bool> {
        let sql = "INSERT INTO receipts (key, fingerprint, target_id, created_at, expires_at) VALUES ($1, '', '', $2, $3)
                   ON CONFLICT (key) DO NOTHING";
        Ok(self.execute(sql, args![key, self.now, self.now.after(UPDATE_MEMORY)]).await? > 0)
    }

    /// Of two transactions with one key, the second fails and runs again.
    pub(crate) async fn insert_receipt(&mut self, receipt: &Receipt, target_id: &str) -> Result<()> {
        let sql = "INSERT INTO receipts (key, fingerprint, target_id, created_at) VALUES ($1, $2, $3, $4)";
        self.execute(sql, args![&receipt.key, &receipt.fingerprint, target_id, self.now]).await.map(drop)
    }
}
