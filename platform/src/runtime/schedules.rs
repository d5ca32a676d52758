//! Starting runs on cron schedules.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use deskbell_sdk::internal::WorkflowDefinition;
use jiff::tz::TimeZone;

use super::Runtime;
use crate::clock::Timestamp;
use crate::store::{self, Connection, NewRun, new_id};

pub(super) struct Schedule {
    /// Under which it is stored. A changed line is a new schedule.
    name: String,
    workflow: String,
    input: String,
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub(super) fn all_of(workflow: &WorkflowDefinition, default_zone: &str) -> Result<Vec<Self>, String> {
        let mut schedules: Vec<Self> = Vec::new();
        for (line, input) in &workflow.schedules {
            let bad = |cause: String| {
                format!("the workflow `{}` has the cron line {line:?}: {cause}", workflow.name)
            };
            let (cron, zone) = parse(line, default_zone).map_err(bad)?;
            let input = input.clone().map_err(bad)?;
            (workflow.input.check)(&input, "the input").map_err(|error| bad(error.to_string()))?;
            let twins =
                workflow.schedules[..schedules.len()].iter().filter(|(other, _)| other == line).count();
            let name = format!("{}/{twins}/{line}", workflow.name);
            let schedule = Self { name, workflow: workflow.name.clone(), input, cron, zone };
            schedule.next_after(Timestamp(0)).ok_or_else(|| bad("that day never comes".into()))?;
            schedules.push(schedule);
        }
        Ok(schedules)
    }

    fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let second = jiff::Timestamp::from_second(time.0.div_euclid(1000)).ok()?;
        let next =
            self.cron.find_next_occurrence(&second.to_zoned_datetime(self.zone.clone()), false).ok()?;
        Some(Timestamp(next.timestamp().as_second() * 1000))
    }
}

fn parse(line: &str, default_zone: &str) -> Result<(Cron, TimeZone), String> {
    let (zone, fields) = match line.trim().strip_prefix("CRON_TZ=") {
        Some(rest) => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        None => (default_zone, line),
    };
    let zone = TimeZone::get(zone).map_err(|_| format!("`{zone}` is not a time zone"))?;
    // As in classic cron, a time of day that the clocks skip or repeat still comes once.
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(fields.trim());
    Ok((cron.map_err(|cause| format!("expected minute, hour, day, month and weekday: {cause}"))?, zone))
}

impl Runtime {
    /// When a schedule next needs looking at, as far as this node knows.
    pub(super) fn next_schedule(&self) -> Timestamp {
        Timestamp(self.next_schedule.load(Ordering::SeqCst))
    }

    pub(super) async fn serve_schedules(self: &Arc<Self>) -> store::Result<()> {
        if self.next_schedule() <= self.clock.now() {
            self.next_schedule.store(self.store.write(serve, self.clone()).await?.0, Ordering::SeqCst);
        }
        Ok(())
    }
}

/// Starts one run for each schedule that has had a time since it was last served, and gives the next time.
async fn serve(connection: &mut Connection, runtime: &Runtime) -> store::Result<Timestamp> {
    let mut soonest = Timestamp::NEVER;
    for schedule in &runtime.registry.schedules {
        let (from, until) = connection.serve_schedule(&schedule.name).await?;
        if schedule.next_after(from).is_some_and(|time| time <= until) {
            let (workflow, input) = (schedule.workflow.clone(), schedule.input.clone());
            connection
                .insert_run(&NewRun { id: new_id("run"), workflow, input, ..NewRun::default() }, None)
                .await?;
        }
        soonest = soonest.min(schedule.next_after(until).unwrap_or(Timestamp::NEVER));
    }
    Ok(soonest)
}
