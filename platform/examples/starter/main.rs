//! An agent that sets reminders. Try it with `cargo run -- chat`.

use std::process::ExitCode;
use std::time::Duration;

use deskbell_sdk::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A busy server is faster with it than with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    deskbell_platform::run(app())
}

fn app() -> App {
    let assistant = chat_agent("assistant", execute).tools([remind_me()]);
    App::new().agent(assistant).workflow(reminder())
}

/// Runs once for each message.
async fn execute(turn: Turn) -> Result<Reply> {
    if turn.has_model() {
        return turn.submit(turn.messages()).instructions("You set reminders.").await;
    }
    let text = turn.input().text().to_owned();
    turn.start("remind", reminder(), Reminder { minutes: 1, text }).await?;
    Ok(Reply::new("I have no model yet, so I will remind you of that in a minute."))
}

/// The model is told these comments.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Reminder {
    /// How long from now.
    minutes: u32,
    /// What to remind the user of.
    text: String,
}

fn remind_me() -> Tool {
    define_tool("remind_me", "Set a reminder.", async |call: ToolCall, what: Reminder| {
        call.start(reminder(), what).await?;
        Ok("The reminder is set.")
    })
}

/// A run of it is stored, so it carries on after a restart.
fn reminder() -> Workflow<Reminder> {
    workflow("reminder", async |run: Run, what: Reminder| {
        run.sleep("wait", Duration::from_mins(what.minutes.into())).await?;
        run.say("remind", format!("Reminder: {}", what.text)).await
    })
}

#[cfg(test)]
mod tests {
    use deskbell_platform::testing::Desk;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_reminder_comes_after_a_restart() -> Result<()> {
        let mut desk = Desk::start(app()).await?;
        desk.model().calls("remind_me", json!({ "minutes": 60, "text": "call Ana" })).says("I will.");
        let reply = desk.chat("assistant", "t", "Remind me in an hour to call Ana.").await?;
        assert_eq!(reply, "I will.");

        desk.settle().await?;
        desk.restart().await?;
        desk.advance(Duration::from_hours(1)).await?;

        let messages = desk.messages("t").await?;
        assert_eq!(messages.last().map(Message::content), Some("Reminder: call Ana"));
        Ok(())
    }
}
