//! The tools that book, list, move and cancel visits.
//!
//! They refuse a malformed field, which the model can mend at once. Whether a slot can be had is the run's decision.

use deskbell_sdk::{Result, RunHandle, Tool, ToolCall, define_tool};
use deskbell_workflows::{
    BookedVisit, BookingOutcome, MOVE_SIGNAL, NewTime, Visit, booking, local_time, parse_date, parse_time,
    upcoming_visits,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::run_key::{self, NO_SUCH_VISIT};

#[derive(Deserialize, JsonSchema)]
struct Cancellation {
    /// The visit's date, as YYYY-MM-DD.
    date: String,
    /// The visit's start time, as HH:MM on the 24-hour clock.
    time: String,
}

#[derive(Deserialize, JsonSchema)]
struct Move {
    /// The date that the visit has now, as YYYY-MM-DD.
    date: String,
    /// The start time that the visit has now, as HH:MM on the 24-hour clock.
    time: String,
    /// The date to move it to, as YYYY-MM-DD.
    new_date: String,
    /// The start time to move it to, as HH:MM on the 24-hour clock.
    new_time: String,
}

pub(super) fn book_appointment() -> Tool {
    define_tool("book_appointment", "Book a visit to the clinic.", async |call: ToolCall, visit: Visit| {
        let visit = visit.normalized()?.booked_from(call.address());
        let key = run_key::for_request(call.turn_id(), &visit);
        call.start(booking(), visit).key(key).await?;
        Ok("The request is being handled. A message with the outcome follows.")
    })
}

pub(super) fn list_visits() -> Tool {
    define_tool("list_visits", "List the patient's coming visits.", async |call: ToolCall, (): ()| {
        let lines: Vec<_> = visits(&call).await?.iter().map(ToString::to_string).collect();
        Ok(if lines.is_empty() { "The patient has no visit booked.".to_owned() } else { lines.join("\n") })
    })
}

pub(super) fn move_visit() -> Tool {
    define_tool("move_visit", "Move a booked visit to another time.", async |call: ToolCall, wish: Move| {
        let to = NewTime::new(parse_date(&wish.new_date)?, parse_time(&wish.new_time)?);
        run_of(&call, &wish.date, &wish.time).await?.signal(MOVE_SIGNAL, &to).await?;
        Ok("The request is being handled. The outcome follows in the chat in which the visit was booked.")
    })
}

pub(super) fn cancel_visit() -> Tool {
    define_tool("cancel_visit", "Cancel a booked visit.", async |call: ToolCall, visit: Cancellation| {
        run_of(&call, &visit.date, &visit.time).await?.cancel().await?;
        Ok("The visit is cancelled.")
    })
}

async fn visits(call: &ToolCall) -> Result<Vec<BookedVisit>> {
    upcoming_visits(&call.user(), &local_time(call.now(), call.env())?).await
}

/// Looks only in the user's own memory, so no model can reach another's visit.
async fn run_of(call: &ToolCall, date: &str, time: &str) -> Result<RunHandle<BookingOutcome>> {
    let visits = visits(call).await?;
    let id = run_key::of_visit(&visits, parse_date(date)?, parse_time(time)?).ok_or(NO_SUCH_VISIT)?;
    Ok(call.find_run(booking(), id).await?.ok_or(NO_SUCH_VISIT)?)
}
