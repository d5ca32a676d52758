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
        let caller_id =
            caller.and_then(|Caller { payer, .. }| payer.turn_id.as_deref().or(payer.run_id.as_deref()));
        let caller = caller.map(serde_json::to_string).transpose()?;
        let sql = "UPDATE turns SET origin = $2, caller_id = $3, caller = $4 WHERE id = $1";
        self.execute(sql, args![turn_id, origin, caller_id, &caller]).await.map(drop)
    }

    /// Latest first, so that ending them in this order starts none.
    pub(crate) async fn awaited_turns(&mut self, caller_id: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM turns WHERE caller_id = $1 AND ended_at IS NULL ORDER BY number DESC";
        self.all(sql, args![caller_id], |row| row.get("id")).await
    }
}
