//! Claiming runs, and parking them.

use super::connection::{Arg, Row, args};
use super::runs::COLUMNS;
use super::{Change, ClaimTerms, Connection, Result, Run, StoreError, TRUSTED_ATTEMPTS};
use crate::clock::Timestamp;

/// The right to advance a run, for as long as its fence is this one.
#[derive(Debug)]
pub(crate) struct RunClaim {
    pub(crate) run: Run,
    pub(crate) fence: i64,
    /// Counting this one, since the run last recorded progress.
    pub(crate) attempts: i64,
    /// Claimed in the commit that started the run, which therefore has no journal.
    pub(crate) is_fresh: bool,
}

/// The table, the changes and the condition that forget a run's earlier interruptions, if the claim holds.
pub(super) const PROGRESS: (&str, &str, &str) =
    ("runs", "attempts = 1, updated_at = $3", "id = $1 AND fence = $2");

/// How a run that has not ended stands.
pub(crate) struct RunState {
    pub(crate) workflow: String,
    pub(crate) is_claimed: bool,
    pub(crate) is_suspect: bool,
    /// With none, only a signal wakes it.
    pub(crate) wake_at: Option<Timestamp>,
}

impl Connection {
    pub(crate) async fn run_state(&mut self, id: &str) -> Result<Option<RunState>> {
        let sql = "SELECT workflow, node, attempts, wake_at FROM runs WHERE id = $1 AND status IN ('running', 'parked')";
        let read = |row: &Row| {
            Ok(RunState {
                workflow: row.get("workflow")?,
                is_claimed: row.get::<Option<&str>>("node")?.is_some(),
                is_suspect: row.get::<i64>("attempts")? >= TRUSTED_ATTEMPTS,
                wake_at: row.optional_time("wake_at")?,
            })
        };
        self.optional(sql, args![id], read).await
    }

    /// Claims runs whose time has come, those that have waited longest first, or `only` the one with this id.
    pub(crate) async fn claim_runs(
        &mut self,
        terms: ClaimTerms<'_>,
        only: Option<&str>,
    ) -> Result<Vec<RunClaim>> {
        let mut args = terms.args().to_vec();
        args.extend([self.now.into()].into_iter().chain(only.map(Arg::from)));
        // Each has an index, so that a search for the few interrupted runs does not read all that are due.
        let (order, lock) = match only {
            Some(_) => ("AND id = $7", self.for_update()),
            None if terms.of_suspects => ("AND attempts > 0 ORDER BY attempts", self.skip_locked()),
            None => ("ORDER BY wake_at", self.skip_locked()),
        };
        let sql = format!(
            "WITH chosen AS MATERIALIZED (
                 SELECT id FROM runs
                 WHERE node IS NULL AND wake_at <= $6 AND attempts >= $2 AND attempts < $3 AND workflow = $5
                 {order} LIMIT CAST($4 AS BIGINT) {lock})
             UPDATE runs SET node = $1, fence = fence + 1, attempts = attempts + 1, status = 'running'
             WHERE id IN (SELECT id FROM chosen) RETURNING {COLUMNS}, fence, attempts"
        );
        let read = |row: &Row| {
            Ok(RunClaim {
                run: Run::from_row(row)?,
                fence: row.get("fence")?,
                attempts: row.get("attempts")?,
                is_fresh: false,
            })
        };
        self.all(sql, &args, read).await
    }

    /// For a run that was stored with its node in this transaction.
    pub(crate) async fn first_claim(&mut self, id: &str) -> Result<Option<RunClaim>> {
        Ok(self.run(id).await?.map(|run| RunClaim { run, fence: 1, attempts: 1, is_fresh: true }))
    }

    /// Locks the run, and gives it as it is now. Fails as stale unless the claim still holds.
    pub(crate) async fn lock_claimed_run(&mut self, claim: &RunClaim) -> Result<Run> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE id = $1 AND fence = $2 {}", self.for_update());
        self.optional(sql, args![&claim.run.id, claim.fence], Run::from_row).await?.ok_or(StoreError::Stale)
    }

    /// Locks the run, and forgets its earlier interruptions. Fails as stale unless the claim still holds.
    pub(crate) async fn note_run_progress(&mut self, claim: &RunClaim) -> Result<()> {
        let (table, changes, condition) = PROGRESS;
        let sql = format!("UPDATE {table} SET {changes} WHERE {condition}");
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
        self.changes.extend((!self.relays.has_driver).then_some(Change::Work));
        let changes = "status = CASE WHEN last_signal > $4 THEN 'running' ELSE 'parked' END,
                       wake_at = CASE WHEN last_signal > $4 THEN $2 ELSE $3 END";
        let until = Some(until).filter(|until| *until < Timestamp::NEVER);
        self.take_run_back(&claim.run.id, changes, args![until, last_seen_signal]).await
    }
}
