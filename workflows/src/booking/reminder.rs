//! Asking on the day before whether the patient is coming.

use std::time::SystemTime;

use deskbell_sdk::{Result, Run, Step};

use super::Change;
use super::hold::Hold;

const YES: &str = "Yes";
const NO: &str = "No";

/// Waits until the visit starts, unless the patient declines it. Silence keeps it.
pub(super) async fn until_visit(run: &Run, round: u64, hold: &Hold) -> Result<Change> {
    let start = SystemTime::try_from(hold.starts_at)?;
    if let Some(time) = hold.remind_at {
        run.sleep_until(format!("day-before-{round}"), SystemTime::try_from(time)?).await?;
        match remind(run, round, hold, start).await?.as_deref() {
            Some(YES) => run.say(format!("thank-{round}"), "Thank you. See you then.").await?,
            Some(NO) => return Ok(Change::Declined),
            _ => {}
        }
    }
    run.sleep_until(format!("start-{round}"), start).await?;
    Ok(Change::Started)
}

/// Downtime can make the reminder late. So it does not say "tomorrow", and is left out once the visit has begun.
async fn remind(run: &Run, round: u64, hold: &Hold, start: SystemTime) -> Result<Option<String>> {
    let time_left = async move |step: Step| Ok(start.duration_since(step.now()).ok());
    let Some(time_left) = run.step(format!("time-left-{round}"), time_left).await? else { return Ok(None) };
    let question = format!(
        "Reminder: {} has a visit on {}. Are you coming? Reply {YES} to keep the visit, or {NO} to give it up.",
        hold.visit.name, hold.visit.slot,
    );
    run.ask(format!("remind-{round}"), question, time_left).choices([YES, NO]).await
}
