//! The tool for symptoms that the fixed rules let through.

use std::time::Duration;

use deskbell_sdk::{Tool, ToolCall, define_tool};
use deskbell_workflows::{Symptoms, Verdict, red_flag};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::run_key;

/// A little longer than `red-flag` gives its own model.
const WAIT: Duration = Duration::from_secs(12);

#[derive(Deserialize, JsonSchema)]
struct Complaint {
    /// The symptoms, in the patient's own words.
    symptoms: String,
}

pub(super) fn check_symptoms() -> Tool {
    let description = "Check whether symptoms may be an emergency. Use it whenever you are in doubt.";
    define_tool("check_symptoms", description, async |call: ToolCall, complaint: Complaint| {
        let key = run_key::for_request(call.turn_id(), &complaint.symptoms);
        let run = call.start(red_flag(), Symptoms::unchecked(complaint.symptoms)).key(key).await?;
        Ok(match run.output(WAIT).await {
            Ok(Some(Verdict::Clear)) => {
                "No sign of an emergency was found. That is no diagnosis: offer a visit, and say to seek \
                 emergency care if it gets worse."
            }
            Ok(Some(Verdict::RedFlag)) => {
                "This may be an emergency, and staff have been alerted. Tell the patient to seek emergency \
                 care now, and do not offer a visit instead."
            }
            Ok(None) | Err(_) => {
                "The check gave no verdict. To be safe, tell the patient to seek emergency care now."
            }
        })
    })
}
