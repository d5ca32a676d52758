//! Budgets. The most that a call could use is reserved before it, so that calls at the same moment cannot overspend.

use std::sync::Arc;

use deskbell_sdk::Severity;

use crate::clock::{Timestamp, millis};
use crate::config::{Budget, BudgetPeriod, Price};
use crate::runtime::Runtime;
use crate::store::{Connection, ModelCall, NewEvent, Payer, Result, UsageFilter};
use crate::usage::{COST_UNIT, Usage};

/// One limit of one budget, in the current period. What it has spent is kept in a counter.
#[derive(Clone)]
pub(super) struct Allowance {
    /// As in "the user user_1's daily budget".
    title: String,
    payer: Payer,
    first_day: String,
    /// The counter's window.
    period: i64,
    pub(super) limit: i64,
    pub(super) is_of_cost: bool,
}

impl Allowance {
    fn counter(&self) -> String {
        format!("budget:{}:{}", if self.is_of_cost { "cost" } else { "tokens" }, self.title)
    }

    fn amount(&self, usage: &Usage) -> i64 {
        if self.is_of_cost { usage.cost.unwrap_or(0) } else { usage.tokens() }
    }

    /// How many tokens a prompt may reserve out of `left`, besides those of its answer.
    pub(super) fn affordable(&self, left: i64, output_tokens: i64, price: Option<Price>) -> i64 {
        const MANY: i64 = 1_000_000;
        let left = left.saturating_sub(self.amount(&Usage { output_tokens, ..Usage::default() }.at(price)));
        match self.amount(&Usage { input_tokens: MANY, ..Usage::default() }.at(price)) {
            _ if left < 0 => 0,
            0 => i64::MAX,
            of_many => (left as f64 * MANY as f64 / of_many as f64) as i64,
        }
    }

    fn words(&self, amount: i64) -> String {
        if self.is_of_cost { format!("{}", amount as f64 / COST_UNIT) } else { format!("{amount} tokens") }
    }
}

impl Runtime {
    /// Each with whose it is, in words and as a filter.
    pub(super) fn budgets_of<'a>(
        &'a self,
        payer: &'a Payer,
    ) -> impl Iterator<Item = (Budget, String, Payer)> {
        let user = (self.budgets.user.zip(payer.user_id.as_ref())).map(|(budget, id)| {
            (budget, format!(" of the user {id}"), Payer { user_id: Some(id.clone()), ..Payer::default() })
        });
        let agent = (payer.agent.as_ref().and_then(|id| self.budgets.agents.get_key_value(id))).map(
            |(id, budget)| {
                (
                    *budget,
                    format!(" of the agent {id}"),
                    Payer { agent: Some(id.clone()), ..Payer::default() },
                )
            },
        );
        user.into_iter()
            .chain(agent)
            .chain(self.budgets.overall.map(|budget| (budget, " overall".into(), Payer::default())))
    }

    pub(super) fn allowances(&self, payer: &Payer, now: Timestamp) -> Vec<Allowance> {
        let (mut allowances, today) = (Vec::new(), self.day_of(now));
        for (Budget { tokens, cost, per }, whose, payer) in self.budgets_of(payer) {
            let (adjective, first) = match per {
                BudgetPeriod::Day => ("daily", today),
                BudgetPeriod::Month => ("monthly", today.first_of_month()),
            };
            let period = i64::from(first.year()) * 1000 + i64::from(first.day_of_year());
            let limits = [
                (tokens.map(|tokens| i64::try_from(tokens).unwrap_or(i64::MAX)), false),
                (cost.map(|cost| (cost.0 * COST_UNIT).round() as i64), true),
            ];
            for (limit, is_of_cost) in
                limits.into_iter().filter_map(|(limit, is_of_cost)| Some((limit?, is_of_cost)))
            {
                let (title, first_day) = (format!("the {adjective} budget{whose}"), first.to_string());
                allowances.push(Allowance {
                    title,
                    payer: payer.clone(),
                    first_day,
                    period,
                    limit,
                    is_of_cost,
                });
            }
        }
        allowances
    }
}

pub(super) struct Reservation {
    pub(super) runtime: Arc<Runtime>,
    pub(super) payer: Payer,
    pub(super) is_sponsored: bool,
    /// With what it is likely to use. That counts as spent at once, and stays so if the process dies.
    pub(super) call: ModelCall,
    pub(super) most: Usage,
    pub(super) price: Option<Price>,
    pub(super) allowances: Vec<Allowance>,
}

pub(super) enum Verdict {
    Reserved,
    /// It would fit but for other calls' reservations.
    Busy,
    Spent(Box<Refusal>),
}

#[derive(Clone)]
pub(super) struct Refusal {
    allowance: Allowance,
    spent: i64,
    needed: i64,
    pub(super) affordable: i64,
}

impl Refusal {
    /// It would not fit even if nothing had been used.
    fn is_oversized(&self) -> bool {
        self.needed > self.allowance.limit
    }

    pub(super) fn cause(&self) -> String {
        let Self { allowance, spent, needed, .. } = self;
        let [spent, limit, needed] = [*spent, allowance.limit, *needed].map(|amount| allowance.words(amount));
        let state = if self.is_oversized() { "too small" } else { "spent" };
        format!("{} is {state}: {spent} of {limit} are used, and a call could take {needed}", allowance.title)
    }
}

pub(super) async fn reserve(connection: &mut Connection, reservation: &Reservation) -> Result<Verdict> {
    let Reservation { runtime, payer, is_sponsored, call, most, price, allowances } = reservation;
    let payer = &super::present_payer(connection, payer, *is_sponsored).await?;
    connection.lock_budgets().await?;
    if connection.reserved_call(&call.id).await?.is_some() {
        return Ok(Verdict::Reserved);
    }
    // No call lasts longer, so an older reservation has lost its owner.
    let (since, mut is_busy) = (Timestamp(connection.now().0 - millis(runtime.limits.model_time)), false);
    let mut refusals = Vec::new();
    for allowance in allowances {
        let filter =
            UsageFilter { payer: allowance.payer.clone(), from: Some(allowance.first_day.clone()), to: None };
        let (spent, needed) = (spent(connection, allowance, &filter).await?, allowance.amount(most));
        if spent.saturating_add(needed) > allowance.limit {
            let affordable = allowance.affordable(allowance.limit - spent, most.output_tokens, *price);
            refusals.push(Refusal { allowance: allowance.clone(), spent, needed, affordable });
            continue;
        }
        let (tokens, cost) = connection.reserved(&filter, since).await?;
        is_busy |= (spent + needed).saturating_add(if allowance.is_of_cost { cost } else { tokens })
            > allowance.limit;
    }
    if let Some(tightest) = refusals.into_iter().min_by_key(|refusal| refusal.affordable) {
        return Ok(Verdict::Spent(Box::new(tightest)));
    }
    if is_busy {
        return Ok(Verdict::Busy);
    }
    let cost = most.cost.map(|cost| cost - call.usage.cost.unwrap_or(0));
    let more = Usage { input_tokens: most.tokens() - call.usage.tokens(), cost, ..Usage::default() };
    let call = ModelCall { created_at: connection.now(), ..call.clone() };
    connection.insert_call(payer, &call, Some((&runtime.node, more))).await?;
    for allowance in allowances {
        connection
            .add_to_count(&allowance.counter(), allowance.period, allowance.amount(&call.usage))
            .await?;
    }
    Ok(Verdict::Reserved)
}

/// A counter starts from the calls that its period has had, so that a new budget counts those too.
async fn spent(connection: &mut Connection, allowance: &Allowance, filter: &UsageFilter) -> Result<i64> {
    let counter = allowance.counter();
    if let Some(spent) = connection.count(&counter, allowance.period).await? {
        return Ok(spent);
    }
    connection.forget_counts_before(&counter, allowance.period).await?;
    let so_far = allowance.amount(&connection.usage(filter).await?);
    connection.add_to_count(&counter, allowance.period, so_far).await
}

/// Once for each budget and period. One oversized call must not use up the notice that the budget is spent.
pub(super) async fn tell_staff(connection: &mut Connection, refusal: &Refusal) -> Result<()> {
    let Allowance { title, payer, period, .. } = &refusal.allowance;
    let told = format!("told:{}:{title}", if refusal.is_oversized() { "oversized" } else { "spent" });
    if connection.add_to_count(&told, *period, 1).await? == 1 {
        connection.forget_counts_before(&told, *period).await?;
        let severity = if payer.user_id.is_some() { Severity::Warning } else { Severity::Urgent };
        let words = format!("No model is asked, since {}.", refusal.cause());
        connection.insert_loose_event(NewEvent::notice(severity, &words)?).await?;
    }
    Ok(())
}

/// Replaces what was likely by what was used, and ends the reservation.
pub(super) async fn settle(
    connection: &mut Connection,
    call: &ModelCall,
    allowances: &[Allowance],
) -> Result<()> {
    connection.lock_budgets().await?;
    let Some(likely) = connection.reserved_call(&call.id).await? else { return Ok(()) };
    for allowance in allowances {
        connection
            .add_to_count(
                &allowance.counter(),
                allowance.period,
                allowance.amount(&call.usage) - allowance.amount(&likely),
            )
            .await?;
    }
    connection.settle_call(call).await
}
