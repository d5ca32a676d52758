//! Asking on the day before whether the patient is coming.

use std::time::{Duration, SystemTime};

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

/// Asks at `phone` or, if that cannot be reached, in the run's thread, and thanks for a Yes in the same place.
///
/// Downtime can make the reminder late. So it does not say "tomorrow", and is left out once the visit has begun.
async fn remind(
    run: &Run,
    round: u64,
    hold: &Hold,
    start: SystemTime,
    phone: Option<&str>,
) -> Result<Option<String>> {
    let question = format!(
        "Reminder: {} has a visit on {}. Are you coming? Reply {YES} to keep the visit, or {NO} to give it up.",
        hold.visit.name, hold.visit.slot,
    );
    let ask =
        |name: String, time_left| run.ask(name, &question, time_left).choices([YES, NO]).deadline(start);
    let thank = || run.say(format!("thank-{round}"), THANKS);

    if let Some(phone) = phone
        && let Some(time_left) = time_until(run, format!("time-left-{round}-text"), start).await?
        && let Some(Some(answer)) =
            if_reachable(ask(format!("remind-{round}-text"), time_left).to(phone).await)?
    {
        if answer == YES {
            if_reachable(thank().to(phone).await)?;
        }
        return Ok(Some(answer));
    }
    // Silence on the phone uses up the time. A question that cannot be delivered ends at once.
    let Some(time_left) = time_until(run, format!("time-left-{round}"), start).await? else {
        return Ok(None);
    };
    let answer = ask(format!("remind-{round}"), time_left).await?;
    if answer.as_deref() == Some(YES) {
        thank().await?;
    }
    Ok(answer)
}

async fn time_until(run: &Run, name: String, start: SystemTime) -> Result<Option<Duration>> {
    run.step(name, async move |step: Step| {
        Ok(start.duration_since(step.now()).ok().filter(|left| !left.is_zero()))
    })
    .await
}
