//! What waits, for metrics. Each query reads a partial index that holds only unfinished work.

use super::connection::{Row, args};
use super::{APPROVAL_WORKFLOW, Connection, Result};
use crate::telemetry::Backlog;

impl Connection {
    pub(crate) async fn backlog(&mut self) -> Result<Backlog> {
        // A turn waits behind its thread's current one, or for a node with a free slot.
        let sql = "SELECT 'turns' AS name, count(*) AS count, min(created_at) AS since FROM (
                       SELECT created_at FROM turns WHERE status = 'queued'
                       UNION ALL SELECT (SELECT created_at FROM turns WHERE turns.id = threads.turn_id) FROM threads
                       WHERE turn_id IS NOT NULL AND node IS NULL) waiting
                   UNION ALL SELECT 'runs', count(*), min(wake_at) FROM runs WHERE node IS NULL AND wake_at <= $1
                   UNION ALL SELECT 'sends', count(*), min(created_at) FROM outbox WHERE status = 'queued'";
        let now = self.now;
        let read = |row: &Row| {
            Ok((row.get("name")?, row.get("count")?, now.since(row.optional_time("since")?.unwrap_or(now))))
        };
        let queues = self.all(sql, args![now], read).await?;
        let sql = "SELECT workflow, count(*) AS count FROM runs
                   WHERE status IN ('running', 'parked') AND workflow <> $1 GROUP BY workflow";
        let read = |row: &Row| Ok((row.get("workflow")?, row.get("count")?));
        Ok(Backlog { queues, unfinished_runs: self.all(sql, args![APPROVAL_WORKFLOW], read).await? })
    }
}
