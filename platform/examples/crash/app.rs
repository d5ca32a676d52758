//! What the nodes serve: an agent whose tool starts a booking, each step of which calls the diary, and a cron line.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use deskbell_sdk::{App, Result, Run, ToolCall, Turn, Workflow, chat_agent, define_tool, workflow};
use serde::{Deserialize, Serialize};

use crate::seen::{CONFIRMATION, STEPS, StepRequest, StepResult, now};

pub(crate) const AGENT: &str = "desk";
/// From a node's folder. All nodes add to the one file.
pub(crate) const RESULTS: &str = "../results";

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Booking {
    message: String,
}

/// The id of this process, and when it started.
struct Process((u32, u64));

pub(crate) fn app() -> App {
    let book = define_tool("book", "Book a visit.", async |call: ToolCall, visit: Booking| {
        call.start(booking(), visit).await?;
        Ok("Started.")
    });
    let desk = chat_agent(AGENT, async |turn: Turn| turn.submit(turn.messages()).await).tools([book]);
    let tick = workflow("tick", async |_: Run, (): ()| Ok(())).cron("* * * * *", ());
    App::new()
        .agent(desk)
        .workflow(booking())
        .workflow(tick)
        .resource(async |_| Ok(Process((std::process::id(), now()))))
}

fn booking() -> Workflow<Booking> {
    workflow("booking", async |run: Run, Booking { message }: Booking| {
        let held = call_diary(&run, &message, 0, None).await?;
        let paid = call_diary(&run, &message, 1, Some(held)).await?;
        // So that every run parks, and is replayed.
        run.sleep("wait", Duration::from_millis(500)).await?;
        let filed = call_diary(&run, &message, 2, Some(paid)).await?;
        run.say("confirm", format!("{CONFIRMATION}{message} {filed}")).await
    })
}

async fn call_diary(run: &Run, booking: &str, step: usize, handed: Option<u64>) -> Result<u64> {
    let (message, booking, run_id) = (booking.to_owned(), booking.to_owned(), run.id().to_owned());
    let call = run.step(STEPS[step], async move |own| {
        let process = own.resource::<Process>()?.0;
        let request = StepRequest { booking, run_id, step, handed, begun_at: now(), process };
        own.http("POST", own.env().get("DIARY_URL")?).json(&request).await?.json()
    });
    let token = call.retries(20).backoff(Duration::from_millis(50)).await?;
    // Outside any step, so that the checker sees what each pass through the workflow was given.
    let result = StepResult { booking: message, step, token, process: std::process::id(), at: now() };
    let line = serde_json::to_string(&result)? + "\n";
    File::options().create(true).append(true).open(RESULTS)?.write_all(line.as_bytes())?;
    Ok(token)
}
