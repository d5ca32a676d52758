//! Sends that ask a driver outside to advance a run. A run has at most one, whose lane is the run and whose payload is the
//! name of its workflow. They need no order, since each says only "look again".

use std::time::Duration;

use super::connection::{Arg, args, placeholders};
use super::{Change, Connection, OutboxRow, Result};
use crate::clock::{Timestamp, millis};

/// What these sends have as their channel.
pub(crate) const DRIVER: &str = "driver";

impl Connection {
    /// For a run that is locked, and has been started, signalled, cancelled or retried.
    pub(crate) async fn wake_driver(&mut self, run_id: &str) -> Result<()> {
        if !self.relays.has_driver {
            self.changes.push(Change::Work);
            return Ok(());
        }
        // One that is on its way may have been heard before this commit, so it goes again.
        let sql = "INSERT INTO outbox (id, channel, lane, terms, status, due_at, created_at, payload)
                   SELECT 'wake/' || id, $2, id, '{}', 'queued', $3, $3, workflow FROM runs WHERE id = $1
                   ON CONFLICT (id) DO UPDATE SET node = NULL, fence = outbox.fence + 1";
        self.change(sql, args![run_id, DRIVER, self.now]).await?;
        self.changes.push(Change::Sends);
        self.change("UPDATE runs SET relayed_at = $2 WHERE id = $1", args![run_id, self.now]).await
    }

    /// Unless it was queued again since it was claimed. A later one has the same id, and starts its fence anew.
    pub(crate) async fn forget_wake(&mut self, claimed: &OutboxRow) -> Result<()> {
        let sql = "DELETE FROM outbox WHERE id = $1 AND fence = $2 AND created_at = $3";
        self.change(sql, args![&claimed.id, claimed.fence, claimed.created_at]).await
    }

    /// Runs that were due by `due_by`, and that the driver has not been asked to advance since then or within `patience`, and is
    /// not about to be.
    pub(crate) async fn overdue_runs(
        &mut self,
        workflows: &[String],
        (due_by, patience): (Timestamp, Duration),
        limit: usize,
    ) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT id FROM runs WHERE node IS NULL AND wake_at <= $1 AND workflow IN ({})
             AND (relayed_at IS NULL OR relayed_at < wake_at OR relayed_at < $2)
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.id = 'wake/' || runs.id) LIMIT CAST($3 AS BIGINT)",
            placeholders(4, workflows.len())
        );
        let mut args = args![due_by, self.now.0 - millis(patience), limit].to_vec();
        args.extend(workflows.iter().map(Arg::from));
        self.all(sql, &args, |row| row.get("id")).await
    }
}
