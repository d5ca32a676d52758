//! Asking on the day before whether the patient is coming.

use std::time::SystemTime;

use deskbell_sdk::{Result, Run, Step};

use super::Change;
use super::hold::Hold;
use super::texting::if_reachable;

const YES: &str = "Yes";
const NO: &str = "No";
const THANKS: &str = "Thank you. See you then.";

/// Waits until the visit starts, unless the patient declines it. Silence keeps it.
pub(super) async fn until_visit(run: &Run, round: u64, hold: &Hold, phone: Option<&str>) -> Result<Change> {
    let start = SystemTime::try_from(hold.starts_at)?;
    if let Some(time) = hold.remind_at {
        run.sleep_until(format!("day-before-{round}"), SystemTime::try_from(time)?).await?;
        if remind(run, round, hold, start, phone).await?.as_deref() == Some(NO) {
            return Ok(Change::Declined);
        }
    }
    run.sleep_until(format!("start-{round}"), start).await?;
    Ok(Change::Started)
}

/// Asks at `phone`, or else in the run's thread, and thanks for a Yes in the same place.
///
/// Downtime can make the reminder late. So it does not say "tomorrow", and is left out once the visit has begun.
async fn remind(
    run: &Run,
    round: u64,
    hold: &Hold,
    start: SystemTime,
    phone: Option<&str>,
) -> Result<Option<String>> {
    let time_left = async move |step: Step| Ok(start.duration_since(step.now()).ok());
    let Some(time_left) = run.step(format!("time-left-{round}"), time_left).await? else { return Ok(None) };
    let question = format!(
        "Reminder: {} has a visit on {}. Are you coming? Reply {YES} to keep the visit, or {NO} to give it up.",
        hold.visit.name, hold.visit.slot,
    );
    let ask = |name: String| run.ask(name, &question, time_left).choices([YES, NO]).deadline(start);
    let thank = || run.say(format!("thank-{round}"), THANKS);

    if let Some(phone) = phone
        && let Some(answer) = if_reachable(ask(format!("remind-{round}-text")).to(phone).await)?
    {
        if answer.as_deref() == Some(YES) {
            if_reachable(thank().to(phone).await)?;
        }
        return Ok(answer);
    }
    let answer = ask(format!("remind-{round}")).await?;
    if answer.as_deref() == Some(YES) {
        thank().await?;
    }
    Ok(answer)
}
