//! The whole clinic on a real server, with a scripted model and a clock to move.

mod emergencies;
mod linking;
mod menu;
mod policies;
mod reminders;
mod scans;
mod texts;
mod visits;

use std::time::SystemTime;

use deskbell_platform::testing::{Desk, DeskBuilder};
use deskbell_sdk::Result;
use jiff::civil::DateTime;
use serde_json::{Value, json};

const AGENT: &str = "health-chat";
/// Far from UTC, so that a time taken from the wrong clock shows.
const ZONE: &str = "Asia/Tokyo";
/// A Wednesday. The clinic's clock starts on the Monday before.
const DAY: &str = "2027-01-06";

fn clinic() -> Result<DeskBuilder> {
    Ok(Desk::builder(crate::app()).config(format!("timezone = '{ZONE}'")).time(moment("2027-01-04T08:00")?))
}

fn moment(local: &str) -> Result<SystemTime> {
    Ok(SystemTime::try_from(local.parse::<DateTime>()?.in_tz(ZONE)?.timestamp())?)
}

async fn advance_to(desk: &Desk, local: &str) -> Result<()> {
    desk.advance(moment(local)?.duration_since(desk.now())?).await
}

/// Has the model call `tool` in `thread`, whose user has the same name, and gives the last thing said there.
async fn use_tool(desk: &Desk, thread: &str, tool: &str, arguments: Value) -> Result<String> {
    desk.model().calls(tool, arguments).says("One moment.");
    desk.chat_as(AGENT, thread, thread, "Please.").await?;
    last_said(desk, thread).await
}

async fn book(desk: &Desk, thread: &str, time: &str) -> Result<String> {
    use_tool(desk, thread, "book_appointment", json!({ "name": "Ana", "date": DAY, "time": time })).await
}

async fn last_said(desk: &Desk, thread: &str) -> Result<String> {
    Ok(desk.messages(thread).await?.last().ok_or("nothing was said")?.content().to_owned())
}

async fn times_said(desk: &Desk, thread: &str, words: &str) -> Result<usize> {
    Ok(desk.messages(thread).await?.iter().filter(|message| message.content().contains(words)).count())
}

/// The messages of the model's last request: first its instructions, and last a tool's result if it called one.
fn told_to_model(desk: &Desk) -> Vec<String> {
    let request = desk.model().requests().pop().unwrap();
    request["messages"].as_array().unwrap().iter().map(|message| message["content"].to_string()).collect()
}

fn tool_result(desk: &Desk) -> String {
    told_to_model(desk).pop().unwrap()
}

async fn list(desk: &Desk, path: &str) -> Result<Vec<Value>> {
    desk.settle().await?;
    Ok(desk.get(path).await?["data"].as_array().ok_or("not a list")?.clone())
}

async fn run_statuses(desk: &Desk) -> Result<Vec<Value>> {
    Ok(list(desk, "/v1/runs").await?.iter().map(|run| run["status"].clone()).collect())
}

#[track_caller]
fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "expected {part:?} in:\n{}", text.as_ref());
}
