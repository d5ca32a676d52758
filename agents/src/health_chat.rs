//! The clinic's front desk.

use deskbell_sdk::{Agent, Reply, Result, Tool, ToolCall, Turn, chat_agent, define_tool};
use deskbell_workflows::{OPENING_HOURS, Visit, booking, local_time};
use jiff::civil::Date;

use crate::menu;

/// Declares no model, so that the clinic also opens without one, as a plain menu.
pub(crate) fn health_chat() -> Agent {
    chat_agent("health-chat", execute).tools([book_appointment()])
}

async fn execute(turn: Turn) -> Result<Reply> {
    let clinic = turn.env().get("CLINIC_NAME").unwrap_or("Maple Clinic");
    let now = local_time(turn.now(), turn.env())?;
    if turn.has_model() {
        turn.submit(turn.messages()).instructions(instructions(clinic, now.date())).await
    } else {
        menu::reply(&turn, clinic, &now).await
    }
}

/// Leaves out the time of day, so that the prompt stays the same all day and providers can cache it.
fn instructions(clinic: &str, today: Date) -> String {
    format!(
        "You are the front desk of {clinic}. Today is {today}.\n\
         The clinic is open {OPENING_HOURS}. A visit takes half an hour and starts on the hour or half hour.\n\
         To book a visit, call book_appointment with the patient's name, the date and the time. \
         Ask for any of these that you have not been told.\n\
         The outcome reaches the patient in a separate message, so do not confirm a visit yourself.\n\
         Answer briefly, and give no medical advice.",
        today = today.strftime("%A %Y-%m-%d"),
    )
}

fn book_appointment() -> Tool {
    define_tool("book_appointment", "Book a visit to the clinic.", async |call: ToolCall, visit: Visit| {
        // The model can mend a malformed field at once. Whether the slot can be had is the run's decision.
        call.start(booking(), visit.normalized()?).await?;
        Ok("The request is being handled. A message with the outcome follows.")
    })
}
