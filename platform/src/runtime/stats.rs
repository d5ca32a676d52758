//! Figures by day, in the configured time zone.

use std::ops::Range;
use std::time::Duration;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Serialize;

use super::Runtime;
use crate::clock::Timestamp;
use crate::store::{Connection, Result, Tallies, Tally};
use crate::usage::COST_UNIT;

/// A model call counts for the day on which it began, and may be stored only when its turn ends.
const SETTLING_TIME: Duration = Duration::from_hours(1);

#[derive(Serialize, JsonSchema)]
pub(crate) struct DayStats {
    pub(crate) id: String,
    messages: i64,
    turns: i64,
    failures: i64,
    /// From a message's arrival to its reply, on average.
    response_ms: Option<i64>,
    tokens: i64,
    cost: f64,
}

impl DayStats {
    fn new(day: Date, tallies: &Tallies, agent: Option<&str>) -> Self {
        let meant = tallies.iter().filter(|(id, _)| agent.is_none_or(|agent| agent == *id));
        let sum = |field: fn(&Tally) -> i64| {
            meant.clone().map(|(_, tally)| field(tally)).fold(0, i64::saturating_add)
        };
        Self {
            id: day.to_string(),
            messages: sum(|tally| tally.messages),
            turns: sum(|tally| tally.turns),
            failures: sum(|tally| tally.failures),
            response_ms: sum(|tally| tally.answer_millis).checked_div(sum(|tally| tally.answers)),
            tokens: sum(|tally| tally.tokens),
            cost: sum(|tally| tally.cost) as f64 / COST_UNIT,
        }
    }
}

impl Runtime {
    pub(crate) fn today(&self) -> Date {
        self.day_of(self.clock.now())
    }

    /// `days` are in order.
    pub(crate) async fn stats(&self, days: &[Date], agent: Option<&str>) -> Result<Vec<DayStats>> {
        async fn keep(connection: &mut Connection, (start, tallies): &(Timestamp, Tallies)) -> Result<()> {
            connection.keep_tallies(*start, tallies).await
        }
        let (Some(first), Some(last)) = (days.first(), days.last()) else { return Ok(Vec::new()) };
        let whole = self.span_of(*first).start..self.span_of(*last).end;
        let (mut kept, now) = (self.store.read().await?.kept_tallies(whole).await?, self.clock.now());
        let mut stats = Vec::new();
        for day in days {
            let span = self.span_of(*day);
            let tallies = match kept.remove(&span.start.0) {
                Some(tallies) => tallies,
                None if span.start > now => Tallies::new(),
                None => {
                    let tallies = self.store.read().await?.tally_day(&day.to_string(), &span).await?;
                    if span.end.after(SETTLING_TIME) <= now {
                        self.store.write(keep, (span.start, tallies.clone())).await?;
                    }
                    tallies
                }
            };
            stats.push(DayStats::new(*day, &tallies, agent));
        }
        Ok(stats)
    }

    fn span_of(&self, day: Date) -> Range<Timestamp> {
        let start = |day: Result<Date, jiff::Error>| {
            let start = day.and_then(|day| self.timezone.to_timestamp(day.into()));
            start.map_or(Timestamp::NEVER, |start| Timestamp(start.as_millisecond()))
        };
        start(Ok(day))..start(day.tomorrow())
    }
}
