//! The servers that hold claims, and taking claims back.

use std::time::Duration;

use super::connection::{Arg, Row, args, placeholders};
use super::{Change, Connection, Result};
use crate::clock::millis;

/// One claim, on a turn, a run or a send.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Claimed {
    /// The turn's, the run's or the send's.
    pub(crate) id: String,
    pub(crate) fence: i64,
}

/// Each table that holds claims, and the column that names what is claimed.
const CLAIMS: [(&str, &str); 3] = [("threads", "turn_id"), ("runs", "id"), ("outbox", "id")];

impl Connection {
    pub(crate) async fn renew_lease(&mut self, node: &str, lease: Duration) -> Result<()> {
        let sql = format!(
            "INSERT INTO nodes (id, lease_until) VALUES ($1, {} + $2)
             ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until",
            self.database_now()
        );
        self.execute(sql, args![node, millis(lease)]).await.map(drop)
    }

    /// Frees the claims and reservations of every other node whose lease is over. Their attempts stay counted.
    pub(crate) async fn release_dead_nodes(&mut self, this_node: &str) -> Result<()> {
        self.execute(format!("DELETE FROM nodes WHERE lease_until < {}", self.database_now()), args![])
            .await?;
        let reservations = "UPDATE usage SET node = NULL WHERE node IS NOT NULL AND node <> $1 AND node NOT IN (SELECT id FROM nodes)";
        self.execute(reservations, args![this_node]).await?;
        for (table, id) in CLAIMS {
            let sql = format!(
                "UPDATE {table} SET node = NULL, fence = fence + 1 WHERE id IN (
                     SELECT id FROM {table}
                     WHERE {id} IS NOT NULL AND node IS NOT NULL AND node <> $1 AND node NOT IN (SELECT id FROM nodes)
                     {})",
                self.skip_locked()
            );
            if self.execute(sql, args![this_node]).await? > 0 {
                self.changes.extend([Change::Work, Change::Sends]);
            }
        }
        Ok(())
    }

    /// Frees all of a node's claims as it stops. Their attempts are not held against them.
    pub(crate) async fn hand_back(&mut self, node: &str) -> Result<()> {
        for (table, id) in CLAIMS {
            let sql = format!(
                "UPDATE {table} SET node = NULL, fence = fence + 1, attempts = attempts - 1
                 WHERE {id} IS NOT NULL AND node = $1"
            );
            self.execute(sql, args![node]).await?;
        }
        self.execute("DELETE FROM nodes WHERE id = $1", args![node]).await.map(drop)
    }

    pub(crate) async fn claims_of(&mut self, node: &str) -> Result<Vec<Claimed>> {
        let sql = "SELECT turn_id AS id, fence FROM threads WHERE turn_id IS NOT NULL AND node = $1
                   UNION ALL SELECT id, fence FROM runs WHERE node = $1
                   UNION ALL SELECT id, fence FROM outbox WHERE node = $1";
        self.all(sql, args![node], |row: &Row| Ok(Claimed { id: row.get("id")?, fence: row.get("fence")? }))
            .await
    }

    pub(crate) async fn release(&mut self, claim: &Claimed) -> Result<()> {
        for (table, id) in CLAIMS {
            let sql =
                format!("UPDATE {table} SET node = NULL, fence = fence + 1 WHERE {id} = $1 AND fence = $2");
            self.execute(sql, args![&claim.id, claim.fence]).await?;
        }
        self.changes.extend([Change::Work, Change::Sends]);
        Ok(())
    }

    /// Each `agent`, `workflow` and `channel` that has unfinished work: that word, its name and a count.
    pub(crate) async fn unfinished_work(&mut self) -> Result<Vec<(String, String, i64)>> {
        let sql = "SELECT 'agent' AS kind, agent AS name, count(*) AS count FROM threads
                   WHERE turn_id IS NOT NULL GROUP BY agent
                   UNION ALL SELECT 'workflow', workflow, count(*) FROM runs
                   WHERE status IN ('running', 'parked') GROUP BY workflow
                   UNION ALL SELECT 'channel', channel, count(*) FROM outbox
                   WHERE node IS NULL AND due_at IS NOT NULL GROUP BY channel";
        self.all(sql, args![], |row| Ok((row.get("kind")?, row.get("name")?, row.get("count")?))).await
    }

    /// Whether no turn of these agents is unfinished, and no run or send of these workflows and channels is claimed
    /// or due.
    pub(crate) async fn is_idle(
        &mut self,
        agents: &[String],
        workflows: &[String],
        channels: &[String],
    ) -> Result<bool> {
        // What was woken after `now` was read is due later than that. A run's status shows it; a send gets some slack.
        let sql = format!(
            "SELECT id FROM threads WHERE turn_id IS NOT NULL AND agent IN ({})
             UNION ALL SELECT id FROM runs WHERE (status = 'running' OR wake_at <= $1) AND workflow IN ({})
             UNION ALL SELECT id FROM outbox WHERE due_at <= $1 + 500 AND channel IN ({}) LIMIT 1",
            placeholders(2, agents.len()),
            placeholders(2 + agents.len(), workflows.len()),
            placeholders(2 + agents.len() + workflows.len(), channels.len()),
        );
        let mut args = vec![self.now.into()];
        args.extend(agents.iter().chain(workflows).chain(channels).map(Arg::from));
        Ok(self.optional(sql, &args, |_| Ok(())).await?.is_none())
    }
}
