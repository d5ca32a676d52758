//! The turns and runs that no node holds.

use std::ops::Range;

use super::connection::{Arg, Row, args};
use super::{Connection, Result};
use crate::clock::Timestamp;

/// Work that has been interrupted this often in a row is a suspect.
pub(crate) const TRUSTED_ATTEMPTS: i64 = 2;

/// The `due_at` of a turn that a caller waits for. One that was interrupted counts as such too.
pub(crate) const URGENT: Timestamp = Timestamp(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkOf {
    Agent,
    Workflow,
}

/// What waits of one agent's turns or one workflow's runs.
pub(crate) struct Waiting {
    pub(crate) name: String,
    /// Of the first that is no suspect. A run cannot be claimed before then, and a turn only goes after others.
    pub(crate) due_at: Option<Timestamp>,
    pub(crate) has_suspect: bool,
}

/// The terms on which a node takes work that nobody holds.
pub(crate) struct ClaimTerms<'a> {
    pub(crate) node: &'a str,
    /// The agent or the workflow.
    pub(crate) name: &'a str,
    pub(crate) of_suspects: bool,
    pub(crate) limit: usize,
}

impl<'a> ClaimTerms<'a> {
    /// The node, the range of attempts, the limit and the name.
    pub(super) fn args(&self) -> [Arg<'a>; 5] {
        let Range { start, end } =
            if self.of_suspects { TRUSTED_ATTEMPTS..i64::MAX } else { 0..TRUSTED_ATTEMPTS };
        *args![self.node, start, end, self.limit, self.name]
    }
}

impl Connection {
    /// One for each name, at the cost of two looks at an index.
    pub(crate) async fn waiting(&mut self, of: WorkOf, names: &[String]) -> Result<Vec<Waiting>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let (first, suspect) = match of {
            WorkOf::Agent => {
                let unheld =
                    "FROM threads WHERE turn_id IS NOT NULL AND node IS NULL AND agent = known.column1";
                (
                    // PostgreSQL names the CASE `due_at` too, and would sort by that, past the index.
                    format!(
                        "CASE WHEN attempts > 0 THEN 0 ELSE due_at END {unheld} AND attempts < {TRUSTED_ATTEMPTS}
                         ORDER BY attempts DESC, threads.due_at"
                    ),
                    format!("attempts {unheld} AND attempts >= {TRUSTED_ATTEMPTS} ORDER BY attempts DESC"),
                )
            }
            WorkOf::Workflow => {
                let unheld = "FROM runs WHERE node IS NULL AND workflow = known.column1";
                (
                    format!(
                        "wake_at {unheld} AND wake_at IS NOT NULL AND attempts < {TRUSTED_ATTEMPTS} ORDER BY wake_at"
                    ),
                    format!(
                        "attempts {unheld} AND attempts > 0 AND attempts >= {TRUSTED_ATTEMPTS} ORDER BY attempts"
                    ),
                )
            }
        };
        let rows: Vec<_> = (1..=names.len()).map(|number| format!("(${number})")).collect();
        let sql = format!(
            "SELECT column1 AS name, (SELECT {first} LIMIT 1) AS due_at, (SELECT {suspect} LIMIT 1) AS suspect
             FROM (VALUES {}) AS known",
            rows.join(", ")
        );
        let read = |row: &Row| {
            let has_suspect = row.get::<Option<i64>>("suspect")?.is_some();
            Ok(Waiting { name: row.get("name")?, due_at: row.optional_time("due_at")?, has_suspect })
        };
        self.all(sql, &names.iter().map(Arg::from).collect::<Vec<_>>(), read).await
    }

    /// How many could go on now, if there were slots.
    pub(crate) async fn count_waiting(&mut self, of: WorkOf, name: &str) -> Result<usize> {
        let (rows, args) = match of {
            WorkOf::Agent => {
                ("threads WHERE turn_id IS NOT NULL AND node IS NULL AND agent = $1", args![name].to_vec())
            }
            WorkOf::Workflow => (
                "runs WHERE node IS NULL AND workflow = $1 AND wake_at <= $2",
                args![name, self.now].to_vec(),
            ),
        };
        self.one(format!("SELECT count(*) AS count FROM {rows}"), &args, |row| row.count("count")).await
    }
}
