//! Runs of workflows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::connection::{Arg, Row, args};
use super::{Change, Connection, Failure, Page, Result, Thread};
use crate::clock::Timestamp;
use crate::telemetry::{Scope, Tally};

/// The platform's own workflow, which waits for an approval. No author's can have this name, and lists leave
/// its runs out.
pub(crate) const APPROVAL_WORKFLOW: &str = "deskbell:approval";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    Running,
    Parked,
    Done,
    Failed,
    Cancelled,
}

impl RunStatus {
    pub(crate) fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Parked)
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Parked => "parked",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Run {
    pub(crate) id: String,
    pub(crate) workflow: String,
    pub(crate) status: RunStatus,
    pub(crate) key: Option<String>,
    pub(crate) thread_id: Option<String>,
    /// If a child started it: the thread that the person is in.
    pub(crate) root_id: Option<String>,
    pub(crate) user_id: Option<String>,
    /// The turn that started it.
    pub(crate) turn_id: Option<String>,
    /// The run that waits for its output.
    pub(crate) parent_id: Option<String>,
    pub(crate) input: Box<RawValue>,
    pub(crate) output: Option<Box<RawValue>>,
    /// Why it failed or, if it is cancelled, why its clean-up did.
    pub(crate) error: Option<Failure>,
    /// When a parked run carries on, unless a signal comes first.
    wake_at: Option<Timestamp>,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// From then on, what runs is its clean-up.
    pub(crate) cancelled_at: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) origin: Option<String>,
    #[serde(skip)]
    pub(crate) hops: i64,
    #[serde(skip)]
    pub(crate) last_signal: i64,
    /// The `traceparent` of what started it.
    #[serde(skip)]
    pub(crate) trace: Option<String>,
}

pub(super) const COLUMNS: &str =
    "id, workflow, status, key, thread_id, root_id, user_id, turn_id, parent_id, input, output,
    error, wake_at, created_at, updated_at, cancelled_at, origin, hops, last_signal, trace";

impl Run {
    /// Such a run is the platform's own business: only a decision may end it, or its agent would never hear.
    pub(crate) fn is_approval(&self) -> bool {
        self.workflow == APPROVAL_WORKFLOW
    }

    /// The thread in which the person reads what it says.
    pub(crate) fn speaks_in(&self) -> Option<&str> {
        self.root_id.as_deref().or(self.thread_id.as_deref())
    }

    pub(super) fn from_row(row: &Row) -> Result<Self> {
        let status = row.variant("status")?;
        Ok(Self {
            id: row.get("id")?,
            workflow: row.get("workflow")?,
            status,
            key: row.get("key")?,
            thread_id: row.get("thread_id")?,
            root_id: row.get("root_id")?,
            user_id: row.get("user_id")?,
            turn_id: row.get("turn_id")?,
            parent_id: row.get("parent_id")?,
            input: row.raw_json("input")?,
            output: row.json("output")?,
            error: row.json("error")?,
            wake_at: row.optional_time("wake_at")?.filter(|_| status == RunStatus::Parked),
            created_at: row.time("created_at")?,
            updated_at: row.time("updated_at")?,
            cancelled_at: row.optional_time("cancelled_at")?,
            origin: row.get("origin")?,
            hops: row.get("hops")?,
            last_signal: row.get("last_signal")?,
            trace: row.get("trace")?,
        })
    }
}

#[derive(Default)]
pub(crate) struct NewRun {
    pub(crate) id: String,
    pub(crate) workflow: String,
    pub(crate) input: String,
    pub(crate) key: Option<String>,
    /// Names what starts it. One origin starts one run.
    pub(crate) origin: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) parent_id: Option<String>,
    /// With none, it speaks where its thread's current turn would.
    pub(crate) speaks_in: Option<String>,
    /// How many runs and wakes have led to it since a person or a clock began the chain.
    pub(crate) hops: i64,
    /// The node that claims it at once.
    pub(crate) node: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunEnding {
    Done(Box<RawValue>),
    Failed(Failure),
    /// With the failure of its clean-up, if that failed.
    Cancelled(Option<Failure>),
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct RunFilter {
    thread_id: Option<String>,
    workflow: Option<String>,
    key: Option<String>,
    status: Option<RunStatus>,
    /// The newest that fit in the page, not the oldest.
    #[serde(default)]
    pub(crate) latest: bool,
}

impl Connection {
    pub(super) async fn select_runs(&mut self, ending: &str, args: &[Arg<'_>]) -> Result<Vec<Run>> {
        self.all(format!("SELECT {COLUMNS} FROM runs WHERE {ending}"), args, Run::from_row).await
    }

    pub(crate) async fn run(&mut self, id: &str) -> Result<Option<Run>> {
        Ok(self.select_runs("id = $1", args![id]).await?.pop())
    }

    pub(crate) async fn lock_run(&mut self, id: &str) -> Result<Option<Run>> {
        Ok(self.select_runs(&format!("id = $1 {}", self.for_update()), args![id]).await?.pop())
    }

    pub(crate) async fn run_from(&mut self, origin: &str) -> Result<Option<Run>> {
        Ok(self.select_runs("origin = $1", args![origin]).await?.pop())
    }

    pub(crate) async fn run_by_key(&mut self, workflow: &str, key: &str) -> Result<Option<Run>> {
        Ok(self.select_runs("workflow = $1 AND key = $2", args![workflow, key]).await?.pop())
    }

    /// Oldest first.
    pub(crate) async fn runs(&mut self, filter: &RunFilter, page: Page<&str>) -> Result<Vec<Run>> {
        let RunFilter { thread_id, workflow, key, status, latest } = filter;
        let mut args = args![page.after, page.limit, APPROVAL_WORKFLOW].to_vec();
        let mut conditions = String::new();
        let status = status.map(RunStatus::as_str);
        for (column, value) in [
            ("thread_id", thread_id.as_deref()),
            ("workflow", workflow.as_deref()),
            ("key", key.as_deref()),
            ("status", status),
        ] {
            if let Some(value) = value {
                args.push(value.into());
                conditions += &format!(" AND {column} = ${}", args.len());
            }
        }
        let order = if *latest { "DESC" } else { "" };
        let ending =
            format!("id > $1 AND workflow <> $3{conditions} ORDER BY id {order} LIMIT CAST($2 AS BIGINT)");
        let mut runs = self.select_runs(&ending, &args).await?;
        runs.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(runs)
    }

    /// Those that have not ended, and those that can be retried.
    pub(crate) async fn resumable_runs(&mut self, page: Page<&str>) -> Result<Vec<Run>> {
        let ending = "id > $1 AND (status IN ('running', 'parked') OR error IS NOT NULL) ORDER BY id LIMIT CAST($2 AS BIGINT)";
        self.select_runs(ending, args![page.after, page.limit]).await
    }

    /// The runs that a turn has started.
    pub(crate) async fn runs_of_turn(&mut self, thread_id: &str, turn_id: &str) -> Result<Vec<Run>> {
        let ending = "thread_id = $1 AND turn_id = $2 AND workflow <> $3 ORDER BY id";
        self.select_runs(ending, args![thread_id, turn_id, APPROVAL_WORKFLOW]).await
    }

    pub(crate) async fn unfinished_children(&mut self, parent_id: &str) -> Result<Vec<Run>> {
        self.select_runs("parent_id = $1 AND status IN ('running', 'parked') ORDER BY id", args![parent_id])
            .await
    }

    /// Whether it has an open question, an unfinished child or a turn that it waits for.
    pub(crate) async fn has_loose_ends(&mut self, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM questions WHERE run_id = $1
                   UNION ALL SELECT 1 FROM runs WHERE parent_id = $1 AND status IN ('running', 'parked')
                   UNION ALL SELECT 1 FROM turns WHERE caller_id = $1 AND ended_at IS NULL LIMIT 1";
        Ok(self.optional(sql, args![id], |_| Ok(())).await?.is_some())
    }

    pub(crate) async fn failed_children(&mut self, parent_id: &str) -> Result<Vec<Run>> {
        self.select_runs("parent_id = $1 AND status = 'failed' ORDER BY id", args![parent_id]).await
    }

    /// Stores a run, claimed or ready to be. Of two transactions with one key or origin, the second fails and
    /// runs again.
    pub(crate) async fn insert_run(&mut self, run: &NewRun, thread: Option<&Thread>) -> Result<()> {
        let sql = "INSERT INTO runs (id, workflow, input, key, origin, turn_id, parent_id, hops, thread_id, user_id,
                                     status, wake_at, created_at, updated_at, root_id, trace, node, fence, attempts)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'running', $11, $11, $11, $12, $13, $14, $15, $15)";
        let trace = Scope::current().traceparent();
        let NewRun { id, workflow, input, key, origin, turn_id, parent_id, speaks_in, hops, node } = run;
        let (thread_id, user_id) = thread.map(|thread| (thread.id.as_str(), thread.user_id.as_str())).unzip();
        let root_id =
            speaks_in.as_deref().or_else(|| thread?.root_id.as_deref()).filter(|id| Some(*id) != thread_id);
        let args = args![
            id,
            workflow,
            input,
            key,
            origin,
            turn_id,
            parent_id,
            *hops,
            thread_id,
            user_id,
            self.now,
            root_id,
            &trace,
            node,
            i64::from(node.is_some())
        ];
        self.change(sql, args).await?;
        if node.is_some() { Ok(()) } else { self.wake_driver(id).await }
    }

    /// Parts a child from its parent, which will neither hear of it nor find it again.
    pub(crate) async fn disown_run(&mut self, id: &str) -> Result<()> {
        self.execute("UPDATE runs SET origin = NULL WHERE id = $1", args![id]).await.map(drop)
    }

    pub(crate) async fn end_run(&mut self, run: &Run, ending: &RunEnding) -> Result<()> {
        let (status, output, error) = match ending {
            RunEnding::Done(output) => (RunStatus::Done, Some(output.get()), None),
            RunEnding::Failed(failure) => (RunStatus::Failed, None, Some(failure)),
            RunEnding::Cancelled(failure) => (RunStatus::Cancelled, None, failure.as_ref()),
        };
        let error = error.map(serde_json::to_string).transpose()?;
        if !run.is_approval() {
            self.tally(Tally::Run { workflow: run.workflow.clone(), status: status.as_str() });
        }
        let changes = "status = $3, output = $4, error = $5, wake_at = NULL,
                       cancelled_at = COALESCE(cancelled_at, CASE WHEN $3 = 'cancelled' THEN $2 END)";
        self.take_run_back(&run.id, changes, args![status.as_str(), output, &error]).await
    }

    /// Has the run claimed anew, for its clean-up.
    pub(crate) async fn begin_clean_up(&mut self, id: &str) -> Result<()> {
        self.take_run_back(id, "status = 'running', wake_at = $2, cancelled_at = $2, error = NULL", args![])
            .await?;
        self.wake_driver(id).await
    }

    pub(crate) async fn reopen_run(&mut self, id: &str) -> Result<()> {
        self.close_work(id).await?;
        self.take_run_back(id, "status = 'running', wake_at = $2, error = NULL", args![]).await?;
        self.wake_driver(id).await
    }

    /// Ends any claim on the run. `$2` is the time, and the arguments of `changes` start at `$3`.
    pub(super) async fn take_run_back(
        &mut self,
        id: &str,
        changes: &'static str,
        more: &[Arg<'_>],
    ) -> Result<()> {
        let changes = format!("{changes}, node = NULL, fence = fence + 1, attempts = 0, updated_at = $2");
        let args = [args![id, self.now], more].concat();
        let fence = self.update_and_read(("runs", &changes, "fence"), &args, |row| row.get("fence")).await?;
        self.changes.push(Change::Run { id: id.into(), fence: Some(fence) });
        Ok(())
    }
}
