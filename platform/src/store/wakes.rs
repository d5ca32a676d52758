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

    /// Runs that were due by `due_by`, and that the driver has not been asked to advance since then, and is not about to be.
    /// It is asked again after `patience`, and then ever more rarely, up to 60 times that: a driver that is only behind
    /// would never catch up if it heard of its whole backlog every time.
    pub(crate) async fn overdue_runs(
        &mut self,
        workflows: &[String],
        (due_by, patience): (Timestamp, Duration),
        limit: usize,
    ) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT id FROM runs WHERE node IS NULL AND wake_at <= $1 AND workflow IN ({})
             AND (relayed_at IS NULL OR relayed_at < wake_at OR relayed_at < $4
                  OR (relayed_at < $2 AND relayed_at + 4 * (relayed_at - wake_at) < $1))
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.id = 'wake/' || runs.id) LIMIT CAST($3 AS BIGINT)",
            placeholders(5, workflows.len())
        );
        let mut args =
            args![due_by, self.now.0 - millis(patience), limit, self.now.0 - 60 * millis(patience)].to_vec();
        args.extend(workflows.iter().map(Arg::from));
        self.all(sql, &args, |row| row.get("id")).await
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Access, NewRun, Store};
    use super::*;
    use crate::clock::Clock;

    #[tokio::test]
    async fn a_run_that_stays_overdue_is_told_of_ever_more_rarely() -> deskbell_sdk::Result<()> {
        /// Gives the minutes at which it is, over four hours.
        async fn watch(connection: &mut Connection, (): &()) -> Result<Vec<u64>> {
            let (began, workflows, mut told) = (connection.now, ["booking".to_owned()], Vec::new());
            let run = NewRun { id: "run".into(), workflow: workflows[0].clone(), ..NewRun::default() };
            connection.insert_run(&run, None).await?;
            for minute in 0..240 {
                connection.now = began.after(Duration::from_mins(minute));
                let terms = (connection.now, Duration::from_mins(1));
                if !connection.overdue_runs(&workflows, terms, 10).await?.is_empty() {
                    connection.execute("UPDATE runs SET relayed_at = $1", args![connection.now]).await?;
                    told.push(minute);
                }
            }
            Ok(told)
        }
        let folder = tempfile::tempdir()?;
        let store = Store::open_sqlite(folder.path(), Access::Write, Clock::default()).await?;

        assert_eq!(store.write(watch, ()).await?, [0, 2, 11, 56, 117, 178, 239]);
        Ok(())
    }
}
