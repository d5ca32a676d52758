//! Claiming runs, and parking them.

use super::connection::{Row, args, placeholders};
use super::runs::COLUMNS;
use super::{Change, ClaimTerms, Connection, Result, Run, StoreError};
use crate::clock::Timestamp;

/// The right to advance a run, for as long as its fence is this one.
#[derive(Debug)]
pub(crate) struct RunClaim {
    pub(crate) run: Run,
    pub(crate) fence: i64,
    /// Counting this one, since the run last recorded progress.
    pub(crate) attempts: i64,
}

impl Connection {
    /// Claims runs whose time has come, those that have waited longest first.
    pub(crate) async fn claim_runs(&mut self, terms: ClaimTerms<'_>) -> Result<Vec<RunClaim>> {
        let mut args = terms.args();
        args.push(self.now.into());
        // Each has an index, so that a search for the few interrupted runs does not read all that are due.
        let order =
            if terms.attempts.start > 0 { "AND attempts > 0 ORDER BY attempts" } else { "ORDER BY wake_at" };
        let sql = format!(
            "WITH chosen AS MATERIALIZED (
                 SELECT id FROM runs
                 WHERE node IS NULL AND wake_at <= ${} AND attempts >= $2 AND attempts < $3 AND workflow IN ({})
                 {order} LIMIT CAST($4 AS BIGINT) {})
             UPDATE runs SET node = $1, fence = fence + 1, attempts = attempts + 1, status = 'running'
             WHERE id IN (SELECT id FROM chosen) RETURNING {COLUMNS}, fence, attempts",
            args.len(),
            placeholders(5, terms.known.len()),
            self.skip_locked(),
        );
        let read = |row: &Row| {
            Ok(RunClaim {
                run: Run::from_row(row)?,
                fence: row.get("fence")?,
                attempts: row.get("attempts")?,
            })
        };
        self.all(sql, &args, read).await
    }

    /// The next time, after now, at which a run is due.
    pub(crate) async fn next_wake(&mut self) -> Result<Option<Timestamp>> {
        let sql = "SELECT wake_at FROM runs WHERE node IS NULL AND wake_at > $1 ORDER BY wake_at LIMIT 1";
        self.optional(sql, args![self.now], |row| row.time("wake_at")).await
    }

    /// Locks the run, forgets its earlier interruptions, and gives it as it is now. Fails as stale unless the
    /// claim still holds.
    pub(crate) async fn lock_claimed_run(&mut self, claim: &RunClaim) -> Result<Run> {
        let sql = format!(
            "UPDATE runs SET attempts = 1, updated_at = $3 WHERE id = $1 AND fence = $2 RETURNING {COLUMNS}"
        );
        self.optional(sql, args![&claim.run.id, claim.fence, self.now], Run::from_row)
            .await?
            .ok_or(StoreError::Stale)
    }

    /// As `lock_claimed_run`, without reading the run.
    pub(crate) async fn note_run_progress(&mut self, claim: &RunClaim) -> Result<()> {
        let sql = "UPDATE runs SET attempts = 1, updated_at = $3 WHERE id = $1 AND fence = $2";
        let locked = self.execute(sql, args![&claim.run.id, claim.fence, self.now]).await?;
        if locked == 0 { Err(StoreError::Stale) } else { Ok(()) }
    }

    /// If a signal has come after `last_seen_signal`, the run is due again at once instead.
    pub(crate) async fn park_run(
        &mut self,
        claim: &RunClaim,
        until: Timestamp,
        last_seen_signal: i64,
    ) -> Result<()> {
        self.note_run_progress(claim).await?;
        self.changes.push(Change::Work);
        let changes = "status = CASE WHEN last_signal > $4 THEN 'running' ELSE 'parked' END,
                       wake_at = CASE WHEN last_signal > $4 THEN $2 ELSE $3 END";
        let until = Some(until).filter(|until| *until < Timestamp::NEVER);
        self.take_run_back(&claim.run.id, changes, args![until, last_seen_signal]).await
    }
}
