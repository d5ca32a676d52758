//! Runs of workflows.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::connection::{Arg, Row, args, placeholders};
use super::{Change, ClaimTerms, Connection, Failure, Page, Result, StoreError, Thread, new_id};
use crate::clock::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    Running,
    Parked,
    Done,
    Failed,
    Cancelled,
}

impl RunStatus {
    fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Parked => "parked",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Run {
    pub(crate) id: String,
    pub(crate) workflow: String,
    pub(crate) status: RunStatus,
    pub(crate) thread_id: Option<String>,
    pub(crate) user_id: Option<String>,
    /// The turn that started it.
    turn_id: Option<String>,
    pub(crate) input: Box<RawValue>,
    output: Option<Box<RawValue>>,
    error: Option<Failure>,
    /// When a parked run carries on.
    wake_at: Option<Timestamp>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

const COLUMNS: &str = "id, workflow, status, thread_id, user_id, turn_id, input, output, error, wake_at, created_at, updated_at";

impl Run {
    fn from_row(row: &Row) -> Result<Self> {
        let status = row.variant("status")?;
        Ok(Self {
            id: row.get("id")?,
            workflow: row.get("workflow")?,
            status,
            thread_id: row.get("thread_id")?,
            user_id: row.get("user_id")?,
            turn_id: row.get("turn_id")?,
            input: row.raw_json("input")?,
            output: row.json("output")?,
            error: row.json("error")?,
            wake_at: row.optional_time("wake_at")?.filter(|_| status == RunStatus::Parked),
            created_at: row.time("created_at")?,
            updated_at: row.time("updated_at")?,
        })
    }
}

pub(crate) struct NewRun {
    pub(crate) workflow: String,
    pub(crate) input: String,
    /// Names what starts it. One origin starts one run.
    pub(crate) origin: String,
}

/// The right to advance a run, for as long as its fence is this one.
#[derive(Debug)]
pub(crate) struct RunClaim {
    pub(crate) run: Run,
    pub(crate) fence: i64,
    /// Counting this one, since the run last recorded progress.
    pub(crate) attempts: i64,
}

#[derive(Deserialize)]
pub(crate) struct RunFilter {
    pub(crate) thread_id: Option<String>,
    pub(crate) workflow: Option<String>,
    pub(crate) status: Option<RunStatus>,
}

impl Connection {
    pub(crate) async fn run(&mut self, id: &str) -> Result<Option<Run>> {
        self.optional(format!("SELECT {COLUMNS} FROM runs WHERE id = $1"), args![id], Run::from_row).await
    }

    pub(crate) async fn run_from(&mut self, origin: &str) -> Result<Option<Run>> {
        self.optional(format!("SELECT {COLUMNS} FROM runs WHERE origin = $1"), args![origin], Run::from_row)
            .await
    }

    /// Oldest first.
    pub(crate) async fn runs(&mut self, filter: &RunFilter, page: Page<&str>) -> Result<Vec<Run>> {
        let of_thread = if filter.thread_id.is_some() { "thread_id = $2" } else { "$2 IS NULL" };
        let sql = format!(
            "SELECT {COLUMNS} FROM runs
             WHERE id > $1 AND {of_thread} AND workflow = COALESCE($3, workflow) AND status = COALESCE($4, status)
             ORDER BY id LIMIT $5"
        );
        let status = filter.status.map(RunStatus::as_str);
        self.all(
            sql,
            args![page.after, &filter.thread_id, &filter.workflow, status, page.limit],
            Run::from_row,
        )
        .await
    }

    /// The runs that a turn has started.
    pub(crate) async fn runs_of_turn(&mut self, thread_id: &str, turn_id: &str) -> Result<Vec<Run>> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE thread_id = $1 AND turn_id = $2 ORDER BY id");
        self.all(sql, args![thread_id, turn_id], Run::from_row).await
    }

    /// Stores a run of the thread's current turn, ready to be claimed, and gives its id.
    pub(crate) async fn insert_run(&mut self, run: &NewRun, thread: &Thread) -> Result<String> {
        let id = new_id("run");
        let sql =
            "INSERT INTO runs (id, workflow, origin, thread_id, user_id, turn_id, status, input, wake_at,
                                     created_at, updated_at)
                   VALUES ($1, $2, $3, $4, $5, $6, 'running', $7, $8, $8, $8)";
        let NewRun { workflow, input, origin } = run;
        let args =
            args![&id, workflow, origin, &thread.id, &thread.user_id, &thread.turn_id, input, self.now];
        self.execute(sql, args).await?;
        self.changes.push(Change::Work);
        Ok(id)
    }

    /// Claims runs whose time has come, those that have waited longest first.
    pub(crate) async fn claim_runs(&mut self, terms: ClaimTerms<'_>) -> Result<Vec<RunClaim>> {
        let mut args = terms.args();
        args.push(self.now.into());
        let sql = format!(
            "WITH chosen AS MATERIALIZED (
                 SELECT id FROM runs
                 WHERE node IS NULL AND wake_at <= ${} AND attempts >= $2 AND attempts < $3 AND workflow IN ({})
                 ORDER BY wake_at LIMIT $4 {})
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

    /// Locks the run and forgets its earlier interruptions. Fails as stale unless the claim still holds.
    pub(crate) async fn note_run_progress(&mut self, claim: &RunClaim) -> Result<()> {
        self.update_claimed_run(claim, "attempts = 1", args![]).await
    }

    pub(crate) async fn park_run(&mut self, claim: &RunClaim, until: Timestamp) -> Result<()> {
        let changes = "status = 'parked', wake_at = $4, node = NULL, fence = fence + 1, attempts = 0";
        self.update_claimed_run(claim, changes, args![until]).await?;
        self.changes.push(Change::Work);
        Ok(())
    }

    pub(crate) async fn end_run(&mut self, claim: &RunClaim, result: &Result<String, Failure>) -> Result<()> {
        let (status, output, error) = match result {
            Ok(output) => (RunStatus::Done, Some(output.as_str()), None),
            Err(failure) => (RunStatus::Failed, None, Some(serde_json::to_string(failure)?)),
        };
        let changes = "status = $4, output = $5, error = $6, wake_at = NULL, node = NULL, fence = fence + 1, attempts = 0";
        self.update_claimed_run(claim, changes, args![status.as_str(), output, &error]).await
    }

    /// The arguments of `changes` start at `$4`.
    async fn update_claimed_run(
        &mut self,
        claim: &RunClaim,
        changes: &'static str,
        more: &[Arg<'_>],
    ) -> Result<()> {
        let sql = format!("UPDATE runs SET {changes}, updated_at = $3 WHERE id = $1 AND fence = $2");
        match self.execute(sql, &[args![&claim.run.id, claim.fence, self.now], more].concat()).await? {
            0 => Err(StoreError::Stale),
            _ => Ok(()),
        }
    }
}
