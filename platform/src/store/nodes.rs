//! The servers that hold claims, and taking claims back.

use std::collections::BTreeMap;
use std::time::Duration;

use super::connection::{Arg, Row, args, placeholders};
use super::{Change, Connection, DRIVER, Result, StoreError};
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
    /// `false` if the node had none, or it had lapsed.
    pub(crate) async fn renew_lease(
        &mut self,
        node: &str,
        lease: Duration,
        offers: &[String],
    ) -> Result<bool> {
        let now = self.database_now();
        let renew =
            format!("UPDATE nodes SET lease_until = {now} + $2 WHERE id = $1 AND lease_until >= {now}");
        if self.execute(renew, args![node, millis(lease)]).await? > 0 {
            return Ok(true);
        }
        let begin = format!(
            "INSERT INTO nodes (id, lease_until, steady_at, offers) VALUES ($1, {now} + $2, 0, $3)
             ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until, steady_at = {now} + $2 / 2"
        );
        self.execute(begin, args![node, millis(lease), &serde_json::to_string(offers)?]).await.map(|_| false)
    }

    /// The id of each other node, and what it offers.
    pub(crate) async fn other_nodes(&mut self, node: &str) -> Result<BTreeMap<String, Vec<String>>> {
        let read = |row: &Row| Ok((row.get("id")?, row.json("offers")?));
        Ok(self
            .all("SELECT id, offers FROM nodes WHERE id <> $1", args![node], read)
            .await?
            .into_iter()
            .collect())
    }

    /// Takes those of the posts that are free, and gives all that the node holds.
    pub(crate) async fn take_posts(&mut self, node: &str, wanted: &[String]) -> Result<Vec<String>> {
        let read = |row: &Row| Ok((row.get::<String>("name")?, row.get::<&str>("node")? == node));
        let mut posts = self.all("SELECT name, node FROM posts", args![], read).await?;
        for name in wanted {
            if posts.iter().all(|(taken, _)| taken != name) {
                let sql = "INSERT INTO posts (name, node) SELECT $1, id FROM nodes WHERE id = $2 ON CONFLICT (name) DO NOTHING";
                posts.push((name.clone(), self.execute(sql, args![name, node]).await? > 0));
            }
        }
        Ok(posts.into_iter().filter_map(|(name, is_ours)| is_ours.then_some(name)).collect())
    }

    /// Fails as stale unless the node holds the post, which it then does until the commit.
    pub(crate) async fn lock_post(&mut self, name: &str, node: &str) -> Result<()> {
        if !self.is_postgres() {
            return Ok(());
        }
        let sql = format!("SELECT name FROM posts WHERE name = $1 AND node = $2 {}", self.for_update());
        self.optional(sql, args![name, node], |_| Ok(())).await?.ok_or(StoreError::Stale)
    }

    /// Frees the claims, posts and reservations of every other node whose lease is over. Their attempts stay counted.
    ///
    /// When the database has been away, all leases are over, so a node whose own was gives the others time to come back.
    pub(crate) async fn release_dead_nodes(&mut self, this_node: &str) -> Result<()> {
        let now = self.database_now();
        let dead = format!(
            "DELETE FROM nodes WHERE lease_until < {now}
             AND EXISTS (SELECT 1 FROM nodes WHERE id = $1 AND lease_until >= {now} AND steady_at <= {now})"
        );
        self.execute(dead, args![this_node]).await?;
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
        self.changes.extend([Change::Work, Change::Sends]);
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
                   WHERE node IS NULL AND due_at IS NOT NULL AND channel <> $1 GROUP BY channel";
        self.all(sql, args![DRIVER], |row| Ok((row.get("kind")?, row.get("name")?, row.get("count")?))).await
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
