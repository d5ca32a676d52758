//! What happened on a day, by agent. A day that is over is added up once, by whoever first asks for it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::connection::{Row, args};
use super::{Connection, Result};
use crate::clock::Timestamp;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) messages: i64,
    pub(crate) turns: i64,
    pub(crate) failures: i64,
    /// The turns that ended well, and how long they took in all.
    pub(crate) answers: i64,
    pub(crate) answer_millis: i64,
    pub(crate) tokens: i64,
    pub(crate) cost: i64,
}

/// By agent. Model calls that have none are under the empty name.
pub(crate) type Tallies = BTreeMap<String, Tally>;

/// With no index on the times of events and turns, they are reached by way of the threads that lived then.
const LIVED_THEN: &str = "t.updated_at >= $1 AND t.created_at < $2";

impl Connection {
    /// `day` is the date of `span`, as `usage` has it.
    pub(crate) async fn tally_day(&mut self, day: &str, span: &Range<Timestamp>) -> Result<Tallies> {
        let (mut tallies, span) = (Tallies::new(), args![span.start, span.end]);
        let sql = format!(
            "SELECT agent, CAST(sum((
                 SELECT count(*) FROM events e WHERE e.thread_pk = t.pk AND e.number > t.undone AND e.name = 'message'
                 AND e.created_at >= $1 AND e.created_at < $2)) AS BIGINT) AS messages
             FROM threads t WHERE {LIVED_THEN} AND root_id IS NULL GROUP BY agent"
        );
        for (agent, messages) in
            self.all(sql, span, |row| Ok((row.get("agent")?, row.get("messages")?))).await?
        {
            tallies.entry(agent).or_default().messages = messages;
        }

        let sql = format!(
            "SELECT t.agent, u.status, count(*) AS turns, CAST(sum(u.ended_at - u.created_at) AS BIGINT) AS millis
             FROM threads t CROSS JOIN turns u
             WHERE {LIVED_THEN} AND u.thread_pk = t.pk AND u.ended_at >= $1 AND u.ended_at < $2 GROUP BY 1, 2"
        );
        let read = |row: &Row| {
            Ok((row.get("agent")?, row.variant("status")?, row.get("turns")?, row.get("millis")?))
        };
        for (agent, status, turns, millis) in self.all::<(_, _, i64, _)>(sql, span, read).await? {
            let tally = tallies.entry(agent).or_default();
            tally.turns += turns;
            match status {
                super::TurnStatus::Done => (tally.answers, tally.answer_millis) = (turns, millis),
                super::TurnStatus::Failed => tally.failures = turns,
                _ => {}
            }
        }

        let sql = "SELECT COALESCE(agent, '') AS agent, CAST(sum(input_tokens + output_tokens) AS BIGINT) AS tokens,
                          CAST(COALESCE(sum(cost), 0) AS BIGINT) AS cost
                   FROM usage WHERE day = $1 AND is_total = 0 GROUP BY 1";
        let read = |row: &Row| Ok((row.get("agent")?, (row.get("tokens")?, row.get("cost")?)));
        for (agent, used) in self.all(sql, args![day], read).await? {
            let tally = tallies.entry(agent).or_default();
            (tally.tokens, tally.cost) = used;
        }
        Ok(tallies)
    }

    /// By the times at which the days start.
    pub(crate) async fn kept_tallies(&mut self, span: Range<Timestamp>) -> Result<HashMap<i64, Tallies>> {
        let sql = "SELECT starts_at, tallies FROM days WHERE starts_at >= $1 AND starts_at < $2";
        let read = |row: &Row| Ok((row.get("starts_at")?, row.json("tallies")?));
        Ok(self.all(sql, args![span.start, span.end], read).await?.into_iter().collect())
    }

    pub(crate) async fn keep_tallies(&mut self, starts_at: Timestamp, tallies: &Tallies) -> Result<()> {
        let sql = "INSERT INTO days (starts_at, tallies) VALUES ($1, $2) ON CONFLICT (starts_at) DO NOTHING";
        self.execute(sql, args![starts_at, &serde_json::to_string(tallies)?]).await.map(drop)
    }
}
