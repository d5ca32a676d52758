//! The workflow that looks for an emergency in what a person has written. It is no medical device.

mod excerpt;
mod opinion;
mod rules;

use deskbell_sdk::{Result, Run, Severity, Step, Workflow, workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::excerpt::excerpt;
pub use self::rules::names_an_emergency;

/// What a person with a red flag is told.
pub const EMERGENCY_ADVICE: &str = "This may be an emergency. Please seek emergency care now: call your local \
    emergency number, or go to the nearest emergency department. Do not wait for an answer here.";

/// What a person has said about their health.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Symptoms {
    /// Their words.
    text: String,
    /// Whether the person has had the advice, so that a red flag leaves only staff to tell.
    #[serde(default)]
    advised: bool,
}

impl Symptoms {
    /// Words that nobody has judged yet.
    pub fn unchecked(text: impl Into<String>) -> Self {
        Self { text: text.into(), advised: false }
    }

    /// Words that [name an emergency](names_an_emergency), from a person who is given [`EMERGENCY_ADVICE`] by
    /// the caller. They are cut down to that part, so that no message is too long to raise the alarm.
    pub fn advised(text: &str) -> Self {
        Self { text: excerpt(text), advised: true }
    }
}

/// The output of [`red_flag`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It may be an emergency. Staff and the person have been told.
    RedFlag,
    /// Neither the rules nor the model found one.
    Clear,
}

/// Alerts staff and tells the person to seek emergency care, unless the rules find nothing and a model plainly
/// agrees.
pub fn red_flag() -> Workflow<Symptoms, Verdict> {
    workflow("red-flag", async |run: Run, symptoms: Symptoms| {
        let Some(ground) = ground_for_alarm(&run, &symptoms).await? else { return Ok(Verdict::Clear) };
        let notice = format!("Possible emergency ({ground}): {:?}", excerpt(&symptoms.text));
        run.step("alert", async move |step: Step| step.notify_staff(Severity::Urgent, notice)).await?;
        if !symptoms.advised {
            run.say("advise", EMERGENCY_ADVICE).await?;
        }
        Ok(Verdict::RedFlag)
    })
}

async fn ground_for_alarm(run: &Run, symptoms: &Symptoms) -> Result<Option<&'static str>> {
    // In a step, so that a change to the rules cannot send a replay down another path.
    let matches = names_an_emergency(&symptoms.text);
    if run.step("rules", async move |_| Ok(matches)).await? {
        return Ok(Some("a fixed rule matched"));
    }
    // No retries: a false alarm costs less than a late one.
    let asking = run.step("ask-model", |step| opinion::ask(step, &symptoms.text));
    Ok(match asking.retries(0).timeout(opinion::TIMEOUT).await {
        Ok(Some(Verdict::Clear)) => None,
        Ok(Some(Verdict::RedFlag)) => Some("the model thinks so"),
        Ok(None) => Some("the model's verdict was unclear"),
        Err(_) => Some("the model could not be asked"),
    })
}
