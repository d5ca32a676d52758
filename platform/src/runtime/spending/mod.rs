//! Recording what model calls use, and keeping it within the budgets.

mod budgets;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use deskbell_sdk::internal::BoxFuture;
use deskbell_sdk::{ErrorKind, UsageOf};

use super::{Runtime, lasting, lock, storage_error};
use crate::clock::Timestamp;
use crate::models::{Fault, Meter, Model, ModelError};
use crate::store::{Connection, ModelCall, Payer, Result, UsageFilter, new_id};
use crate::telemetry::Tally;
use crate::usage::Usage;
use budgets::{Allowance, Refusal, Reservation, Verdict};

/// How long a call waits before it looks again at what other nodes have reserved.
const RESERVATION_POLL: Duration = Duration::from_millis(500);

/// The calls of one turn, or of one try of a step.
///
/// With no budget they cost no commit of their own, but go along with the turn's. Dropping it stores what is left, since
/// what a cancelled turn has used is a fact, whoever holds its claim.
pub(super) struct Tab {
    runtime: Arc<Runtime>,
    /// The turn is a playground's and `runtime` its sponsor, so the calls cannot go along with the turn's commits.
    is_sponsored: bool,
    pub(super) payer: Payer,
    calls: Mutex<Vec<TabbedCall>>,
    /// The latest. Staff are not told at once, since a shorter prompt may yet fit.
    refusal: Mutex<Option<Refusal>>,
}

#[derive(Clone)]
struct TabbedCall {
    call: ModelCall,
    /// Those that it has a reservation under.
    allowances: Vec<Allowance>,
    has_ended: bool,
    is_stored: bool,
    is_counted: Arc<AtomicBool>,
}

/// Calls to store. Doing so twice does no harm.
pub(super) struct Bill {
    payer: Payer,
    calls: Vec<TabbedCall>,
}

impl Bill {
    /// In a commit of its own, which no fence guards.
    async fn store(connection: &mut Connection, (bill, is_sponsored): &(Arc<Self>, bool)) -> Result<()> {
        let payer = present_payer(connection, &bill.payer, *is_sponsored).await?;
        bill.store_for(connection, &payer).await
    }

    /// For the thread's user as of now, since the one that the turn began with may have been merged into another.
    pub(super) async fn store_in(
        &self,
        connection: &mut Connection,
        thread: &crate::store::Thread,
    ) -> Result<()> {
        self.store_for(connection, &Payer { user_id: Some(thread.user_id.clone()), ..self.payer.clone() })
            .await
    }

    async fn store_for(&self, connection: &mut Connection, payer: &Payer) -> Result<()> {
        for TabbedCall { call, allowances, is_counted, .. } in &self.calls {
            connection.tally(Tally::Tokens {
                model: call.model.clone(),
                usage: call.usage,
                is_counted: is_counted.clone(),
            });
            match allowances.as_slice() {
                [] => connection.insert_call(payer, call, None).await?,
                allowances => budgets::settle(connection, call, allowances).await?,
            }
        }
        Ok(())
    }
}

/// Locks the payer's thread, whose user may have been merged into another or erased. A playground's threads were never here.
async fn present_payer(connection: &mut Connection, payer: &Payer, is_sponsored: bool) -> Result<Payer> {
    let Some(id) = payer.thread_id.as_ref().filter(|_| !is_sponsored) else { return Ok(payer.clone()) };
    Ok(match connection.lock_thread(id).await? {
        Some(locked) => Payer { user_id: Some(locked.thread.user_id), ..payer.clone() },
        None => Payer { agent: payer.agent.clone(), ..Payer::default() },
    })
}

impl Tab {
    pub(super) fn new(runtime: Arc<Runtime>, payer: Payer) -> Self {
        let (is_sponsored, runtime) = (runtime.sponsor.is_some(), runtime.sponsor.clone().unwrap_or(runtime));
        Self { runtime, is_sponsored, payer, calls: Mutex::default(), refusal: Mutex::default() }
    }

    /// The most tokens that a prompt could reserve if nothing had been spent. `None` with no budget.
    pub(super) fn longest_prompt(&self, model: &Model, output_tokens: u32) -> Option<i64> {
        let allowances = self.runtime.allowances(&self.payer, self.runtime.clock.now());
        let affordable =
            |allowance: &Allowance| allowance.affordable(allowance.limit, output_tokens.into(), model.price);
        allowances.iter().map(affordable).min()
    }

    /// For a call that is given up on because of a budget.
    pub(super) async fn tell_of_refusal(&self) {
        let Some(refusal) = lock(&self.refusal).clone() else { return };
        if let Err(error) = self.runtime.persist(budgets::tell_staff, refusal).await {
            tracing::warn!(%error, "staff cannot be told of a spent budget");
        }
    }

    /// For one of the turn's commits.
    pub(super) fn bill(&self) -> Bill {
        if self.is_sponsored {
            Bill { payer: self.payer.clone(), calls: Vec::new() }
        } else {
            self.unstored()
        }
    }

    /// Of the calls that have ended, and are not known to be stored.
    fn unstored(&self) -> Bill {
        Bill {
            payer: self.payer.clone(),
            calls: lock(&self.calls)
                .iter()
                .filter(|call| call.has_ended && !call.is_stored)
                .cloned()
                .collect(),
        }
    }

    pub(super) fn mark_stored(&self, bill: &Bill) {
        for call in lock(&self.calls).iter_mut() {
            call.is_stored |= bill.calls.iter().any(|billed| billed.call.id == call.call.id);
        }
    }

    pub(super) async fn store(&self) -> Result<()> {
        let bill = Arc::new(self.unstored());
        if !bill.calls.is_empty() {
            self.runtime
                .outlast_outage(|| self.runtime.store.write(Bill::store, (bill.clone(), self.is_sponsored)))
                .await?;
            self.mark_stored(&bill);
        }
        Ok(())
    }

    pub(super) fn total(&self) -> Usage {
        let mut total = Usage::default();
        lock(&self.calls).iter().for_each(|call| total += call.call.usage);
        total
    }

    /// `day` is none for all time, and holds none for today.
    pub(super) async fn usage(
        &self,
        of: UsageOf,
        day: Option<Option<String>>,
    ) -> deskbell_sdk::Result<deskbell_sdk::Usage> {
        let (own, runtime) = (&self.payer, &self.runtime);
        let known = |id: &Option<String>| {
            id.clone()
                .map(Some)
                .ok_or_else(|| lasting(ErrorKind::Invalid, "the run has no thread, user or agent"))
        };
        let payer = match of {
            UsageOf::Turn => {
                Payer { turn_id: own.turn_id.clone(), run_id: own.run_id.clone(), ..Payer::default() }
            }
            UsageOf::Thread => Payer { thread_id: known(&own.thread_id)?, ..Payer::default() },
            UsageOf::User => Payer { user_id: known(&own.user_id)?, ..Payer::default() },
            UsageOf::Agent => Payer { agent: known(&own.agent)?, ..Payer::default() },
            _ => Payer::default(),
        };
        let day = day.map(|day| {
            day.map_or(Ok(runtime.day_of(runtime.clock.now())), |day| day.parse::<jiff::civil::Date>())
        });
        let day = day
            .transpose()
            .map_err(|_| lasting(ErrorKind::Invalid, "a day is written as 2027-01-06"))?
            .map(|day| day.to_string());
        let filter = UsageFilter { payer, from: day.clone(), to: day };
        self.store().await.map_err(storage_error)?;
        Ok(runtime
            .outlast_outage(|| async { runtime.store.read().await?.usage(&filter).await })
            .await
            .map_err(storage_error)?
            .into())
    }

    fn store_later(&self, bill: Bill) {
        if bill.calls.is_empty() {
            return;
        }
        let (runtime, is_sponsored) = (self.runtime.clone(), self.is_sponsored);
        self.runtime.workers.spawn(async move {
            if let Err(error) = runtime.persist(Bill::store, (Arc::new(bill), is_sponsored)).await {
                tracing::warn!(%error, "a model call's usage cannot be stored");
            }
            runtime.reservations_ended.notify_waiters();
        });
    }

    /// A call that would fit but for what others have reserved waits for them to end.
    async fn reserve(&self, reservation: Reservation) -> Result<(), ModelError> {
        let (runtime, reservation) = (&self.runtime, Arc::new(reservation));
        loop {
            let ended = runtime.reservations_ended.notified();
            match runtime.outlast_outage(|| runtime.store.write(budgets::reserve, reservation.clone())).await
            {
                Ok(Verdict::Reserved) => return Ok(()),
                Ok(Verdict::Spent(refusal)) => {
                    let error = ModelError::over_budget(refusal.cause(), refusal.affordable);
                    *lock(&self.refusal) = Some(*refusal);
                    return Err(error);
                }
                Ok(Verdict::Busy) => drop(tokio::time::timeout(RESERVATION_POLL, ended).await),
                Err(error) => {
                    return Err(ModelError::new(
                        Fault::Lasting,
                        format!("its budget cannot be checked: {error}"),
                    ));
                }
            }
        }
    }
}

impl Meter for Tab {
    fn has_budget(&self) -> bool {
        self.runtime.budgets_of(&self.payer).next().is_some()
    }

    fn begin<'a>(
        &'a self,
        model: &'a Model,
        likely: Usage,
        most: Usage,
    ) -> BoxFuture<'a, Result<usize, ModelError>> {
        Box::pin(async move {
            let (runtime, now) = (&self.runtime, self.runtime.clock.now());
            let (day, allowances) = (runtime.day_of(now), runtime.allowances(&self.payer, now));
            if model.price.is_none() && allowances.iter().any(|allowance| allowance.is_of_cost) {
                return Err(ModelError::new(
                    Fault::Lasting,
                    "a budget limits cost, and no alias gives this model a `price`",
                ));
            }
            let call = ModelCall {
                id: new_id("call"),
                day: day.to_string(),
                model: model.id.clone(),
                usage: Usage::default(),
                created_at: now,
            };
            let number = {
                let mut calls = lock(&self.calls);
                calls.push(TabbedCall {
                    call: call.clone(),
                    allowances: allowances.clone(),
                    has_ended: false,
                    is_stored: false,
                    is_counted: Arc::default(),
                });
                calls.len() - 1
            };
            if !allowances.is_empty() {
                let (call, most) =
                    (ModelCall { usage: likely.at(model.price), ..call }, most.at(model.price));
                self.reserve(Reservation {
                    is_sponsored: self.is_sponsored,
                    runtime: runtime.clone(),
                    payer: self.payer.clone(),
                    call,
                    most,
                    price: model.price,
                    allowances,
                })
                .await?;
            }
            Ok(number)
        })
    }

    fn failed(&self, model: &Model, kind: &'static str) {
        self.runtime.store.hub.metrics.count(&Tally::ModelError { model: model.id.clone(), kind });
    }

    fn end(&self, number: usize, model: &Model, usage: Usage) {
        let ended = lock(&self.calls).get_mut(number).map(|tabbed| {
            (tabbed.call.usage, tabbed.has_ended) = (usage.at(model.price), true);
            tabbed.clone()
        });
        // Others may be waiting for its reservation.
        let calls = ended.into_iter().filter(|call| !call.allowances.is_empty()).collect::<Vec<_>>();
        if !calls.is_empty() {
            self.store_later(Bill { payer: self.payer.clone(), calls });
        }
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        let mut calls = std::mem::take(&mut *lock(&self.calls));
        // One that never began may have been dropped while its reservation was being committed.
        calls.retain(|call| !call.is_stored);
        self.store_later(Bill { payer: self.payer.clone(), calls });
    }
}

impl Runtime {
    pub(super) fn day_of(&self, time: Timestamp) -> jiff::civil::Date {
        self.timezone.to_datetime(jiff::Timestamp::from_millisecond(time.0).unwrap_or_default()).date()
    }
}
