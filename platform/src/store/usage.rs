//! Every request to a model, and what budgets have left.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args};
use super::{Connection, Page, Result};
use crate::clock::Timestamp;
use crate::usage::Usage;

/// Whose a call is or, as a filter, whose calls are meant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Payer {
    pub(crate) agent: Option<String>,
    pub(crate) user_id: Option<String>,
    pub(crate) thread_id: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) run_id: Option<String>,
}

#[derive(Clone)]
pub(crate) struct ModelCall {
    pub(crate) id: String,
    pub(crate) day: String,
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) created_at: Timestamp,
}

/// The days are inclusive.
#[derive(Default)]
pub(crate) struct UsageFilter {
    pub(crate) payer: Payer,
    pub(crate) from: Option<String>,
    pub(crate) to: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Grouping {
    #[default]
    Day,
    Agent,
    User,
    Thread,
    Turn,
    Model,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Total {
    /// The day, or the id of what was grouped by. `-` stands for calls that have none.
    pub(crate) id: String,
    calls: i64,
    #[serde(flatten)]
    usage: Usage,
}

const SUMS: &str = "CAST(COALESCE(sum(input_tokens), 0) AS BIGINT) AS input_tokens, CAST(COALESCE(sum(output_tokens), 0) AS BIGINT) AS output_tokens,
    CAST(COALESCE(sum(cached_tokens), 0) AS BIGINT) AS cached_tokens, CAST(sum(cost) AS BIGINT) AS cost, COALESCE(max(is_estimate), 0) AS is_estimate";

fn read_usage(row: &Row) -> Result<Usage> {
    Ok(Usage {
        input_tokens: row.get("input_tokens")?,
        output_tokens: row.get("output_tokens")?,
        cached_tokens: row.get("cached_tokens")?,
        cost: row.get("cost")?,
        is_estimate: row.get::<i64>("is_estimate")? != 0,
    })
}

impl UsageFilter {
    /// Adds the arguments of the conditions that it gives. Children's totals count only in the sums of a thread, a turn or a run,
    /// since wider ones have their calls already.
    fn conditions<'a>(&'a self, args: &mut Vec<Arg<'a>>, by: Option<Grouping>) -> String {
        let Payer { agent, user_id, thread_id, turn_id, run_id } = &self.payer;
        let tests = [
            ("agent = $", agent),
            ("user_id = $", user_id),
            // By way of its user, for whom there is an index.
            ("thread_id = $ AND user_id = (SELECT user_id FROM threads WHERE id = $)", thread_id),
            ("turn_id = $", turn_id),
            ("run_id = $", run_id),
            ("day >= $", &self.from),
            ("day <= $", &self.to),
        ];
        let mut conditions = String::from(match by {
            _ if thread_id.is_some() || turn_id.is_some() || run_id.is_some() => "1 = 1",
            Some(Grouping::Thread) => "(is_total = 0 OR thread_id IS NOT NULL)",
            Some(Grouping::Turn) => "(is_total = 0 OR turn_id IS NOT NULL)",
            _ => "is_total = 0",
        });
        for (test, value) in tests.into_iter().filter(|(_, value)| value.is_some()) {
            args.push(value.into());
            conditions += &format!(" AND {}", test.replace('$', &format!("${}", args.len())));
        }
        conditions
    }
}

impl Connection {
    /// Does nothing for a call that is stored already. `reservation` is the node, and what more the call could use.
    pub(crate) async fn insert_call(
        &mut self,
        payer: &Payer,
        call: &ModelCall,
        reservation: Option<(&str, Usage)>,
    ) -> Result<()> {
        let (Payer { agent, user_id, thread_id, turn_id, run_id }, ModelCall { id, day, model, .. }) =
            (payer, call);
        let Usage { input_tokens, output_tokens, cached_tokens, cost, is_estimate } = call.usage;
        let (node, more) = reservation.unzip();
        let (more_tokens, more_cost) = (more.map(|more| more.tokens()), more.and_then(|more| more.cost));
        let table = "usage (id, day, model, agent, user_id, thread_id, turn_id, run_id, input_tokens, output_tokens, cached_tokens, cost,
                            is_estimate, reserved_tokens, reserved_cost, node, created_at)";
        let row = *args![
            id,
            day,
            model,
            agent,
            user_id,
            thread_id,
            turn_id,
            run_id,
            input_tokens,
            output_tokens,
            cached_tokens,
            cost,
            i64::from(is_estimate),
            more_tokens,
            more_cost,
            node,
            call.created_at
        ];
        self.insert_rows(table, &[row], "ON CONFLICT (id) DO NOTHING").await
    }

    /// Adds what a child has used to its caller's sums. A run that was retried replaces its earlier total.
    pub(crate) async fn insert_total(&mut self, caller: &Payer, total: &ModelCall) -> Result<()> {
        if total.usage.tokens() > 0 {
            self.insert_call(caller, total, None).await?;
            self.execute("UPDATE usage SET is_total = 1 WHERE id = $1", args![&total.id]).await?;
            self.settle_call(total).await?;
        }
        Ok(())
    }

    /// Keeps all other calls from reserving or settling until the commit.
    pub(crate) async fn lock_budgets(&mut self) -> Result<()> {
        self.lock_name("budgets").await
    }

    /// What is stored of a call that has been reserved for, and not yet settled.
    pub(crate) async fn reserved_call(&mut self, id: &str) -> Result<Option<Usage>> {
        self.optional(
            format!("SELECT {SUMS} FROM usage WHERE id = $1 AND reserved_tokens IS NOT NULL GROUP BY id"),
            args![id],
            read_usage,
        )
        .await
    }

    pub(crate) async fn settle_call(&mut self, call: &ModelCall) -> Result<()> {
        let Usage { input_tokens, output_tokens, cached_tokens, cost, is_estimate } = call.usage;
        let sql = "UPDATE usage SET input_tokens = $2, output_tokens = $3, cached_tokens = $4, cost = $5, is_estimate = $6,
                                    reserved_tokens = NULL, reserved_cost = NULL, node = NULL WHERE id = $1";
        self.execute(
            sql,
            args![&call.id, input_tokens, output_tokens, cached_tokens, cost, i64::from(is_estimate)],
        )
        .await
        .map(drop)
    }

    /// The tokens and the cost that live nodes have reserved since `since`.
    pub(crate) async fn reserved(&mut self, filter: &UsageFilter, since: Timestamp) -> Result<(i64, i64)> {
        let mut args = vec![since.into()];
        let sql = format!(
            "WITH held AS MATERIALIZED (SELECT * FROM usage WHERE node IS NOT NULL)
             SELECT CAST(COALESCE(sum(reserved_tokens), 0) AS BIGINT) AS tokens, CAST(COALESCE(sum(reserved_cost), 0) AS BIGINT) AS cost
             FROM held WHERE created_at > $1 AND {}",
            filter.conditions(&mut args, None)
        );
        self.one(sql, &args, |row| Ok((row.get("tokens")?, row.get("cost")?))).await
    }

    pub(crate) async fn usage(&mut self, filter: &UsageFilter) -> Result<Usage> {
        let mut args = Vec::new();
        let sql = format!("SELECT {SUMS} FROM usage WHERE {}", filter.conditions(&mut args, None));
        self.one(sql, &args, read_usage).await
    }

    pub(crate) async fn usage_of_turn(&mut self, turn_id: &str) -> Result<Usage> {
        self.usage(&UsageFilter {
            payer: Payer { turn_id: Some(turn_id.to_owned()), ..Payer::default() },
            ..UsageFilter::default()
        })
        .await
    }

    /// In order of id.
    pub(crate) async fn usage_totals(
        &mut self,
        filter: &UsageFilter,
        by: Grouping,
        page: Page<&str>,
    ) -> Result<Vec<Total>> {
        let column = match by {
            Grouping::Day => "day",
            Grouping::Agent => "COALESCE(agent, '-')",
            Grouping::User => "COALESCE(user_id, '-')",
            Grouping::Thread => "COALESCE(thread_id, '-')",
            Grouping::Turn => "COALESCE(turn_id, '-')",
            Grouping::Model => "model",
        };
        let mut args = args![page.after, page.limit].to_vec();
        let conditions = filter.conditions(&mut args, Some(by));
        let sql = format!(
            "SELECT {column} AS name, count(*) FILTER (WHERE is_total = 0) AS calls, {SUMS} FROM usage WHERE {column} > $1 AND {conditions} GROUP BY 1 ORDER BY 1 LIMIT CAST($2 AS BIGINT)"
        );
        self.all(sql, &args, |row| {
            Ok(Total { id: row.get("name")?, calls: row.get("calls")?, usage: read_usage(row)? })
        })
        .await
    }
}
