//! Turns that another turn or a run has asked for.

use serde::{Deserialize, Serialize};

use super::connection::args;
use super::{Connection, Payer, Result};

/// The turn or the run that waits for a turn.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub(crate) payer: Payer,
    /// By which a run that is parked gets the output.
    pub(crate) signal: Option<String>,
}

impl Caller {
    pub(crate) fn id(&self) -> Option<&str> {
        self.payer.turn_id.as_deref().or(self.payer.run_id.as_deref())
    }
}

impl Connection {
    pub(crate) async fn turn_from(&mut self, origin: &str) -> Result<Option<String>> {
        self.optional("SELECT id FROM turns WHERE origin = $1", args![origin], |row| row.get("id")).await
    }

    /// With no `origin`, the operation that sent it can send another.
    pub(crate) async fn set_origin(
        &mut self,
        turn_id: &str,
        origin: Option<&str>,
        caller: Option<&Caller>,
    ) -> Result<()> {
        let caller_id = caller.and_then(Caller::id);
        let caller = caller.map(serde_json::to_string).transpose()?;
        let sql = "UPDATE turns SET origin = $2, caller_id = $3, caller = $4 WHERE id = $1";
        self.execute(sql, args![turn_id, origin, caller_id, &caller]).await.map(drop)
    }

    /// Latest first, so that ending them in this order starts none.
    pub(crate) async fn awaited_turns(&mut self, caller_id: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM turns WHERE caller_id = $1 AND ended_at IS NULL ORDER BY number DESC";
        self.all(sql, args![caller_id], |row| row.get("id")).await
    }

    /// The id, the agent and the current turn of each thread in which a turn or a run waits for an answer.
    pub(crate) async fn awaited_threads(&mut self, caller_id: &str) -> Result<Vec<(String, String, String)>> {
        let sql = "SELECT t.id, t.agent, t.turn_id FROM turns u JOIN threads t ON t.pk = u.thread_pk
                   WHERE u.caller_id = $1 AND u.ended_at IS NULL AND t.turn_id IS NOT NULL";
        self.all(sql, args![caller_id], |row| Ok((row.get("id")?, row.get("agent")?, row.get("turn_id")?)))
            .await
    }

    /// Or two calls that close one cycle from far apart would each miss the other's wait.
    pub(crate) async fn lock_waits(&mut self) -> Result<()> {
        self.lock_name("waits").await
    }

    /// The user's oldest thread whose id starts with `prefix`.
    pub(crate) async fn thread_starting_with(
        &mut self,
        user_id: &str,
        prefix: &str,
    ) -> Result<Option<String>> {
        let sql = "SELECT id FROM threads WHERE user_id = $1 AND id > $2 AND id < $3 ORDER BY pk LIMIT 1";
        self.optional(sql, args![user_id, prefix, &format!("{prefix}~")], |row| row.get("id")).await
    }

    /// Those that the thread's agent has asked for, and those that its children have put there.
    pub(crate) async fn approvals_involving(&mut self, thread_id: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM questions WHERE thread_id = $1 AND tool_call IS NOT NULL
                   UNION SELECT q.id FROM runs r JOIN questions q ON q.run_id = r.id
                         WHERE r.thread_id = $1 AND q.tool_call IS NOT NULL";
        self.all(sql, args![thread_id], |row| row.get("id")).await
    }
}
