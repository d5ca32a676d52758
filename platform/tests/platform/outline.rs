//! A small clinic, written as an author would, from message to reminder.

use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use deskbell_platform::testing::Desk;
use deskbell_sdk::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

fn health_chat() -> Agent {
    chat_agent("health-chat", execute).model("default").tools([book_appointment()])
}

async fn execute(turn: Turn) -> Result<Reply> {
    turn.submit(turn.messages()).instructions("You are the front desk for a small clinic.").await
}

fn book_appointment() -> Tool {
    define_tool("book_appointment", "Book a visit.", async |call: ToolCall, visit: Visit| {
        call.start(booking(), visit).await?;
        Ok("Started. A confirmation follows.")
    })
}

fn booking() -> Workflow<Visit> {
    workflow("booking", async |run: Run, visit: Visit| {
        let slot = run
            .step("reserve", async |step| {
                let slot = Slot::parse(&visit).permanent()?;
                step.resource::<Diary>()?.book(&slot, step.idempotency_key()).await?;
                step.user().set("last_visit", &slot).await?;
                Ok(slot)
            })
            .await?;
        run.say("confirm", format!("You are booked for {slot}.")).await?;
        run.sleep_until("day-before", slot.day_before()).await?;
        run.say("remind", format!("See you tomorrow, {slot}.")).await
    })
}

fn app() -> App {
    App::new()
        .agent(health_chat())
        .workflow(booking())
        .resource(async |env| Diary::connect(env.get("DIARY_URL")?).await)
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Visit {
    time: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Slot(jiff::Timestamp);

impl Slot {
    fn parse(visit: &Visit) -> Result<Self, jiff::Error> {
        visit.time.parse().map(Self)
    }

    fn day_before(&self) -> SystemTime {
        UNIX_EPOCH + self.0.as_duration().unsigned_abs() - Duration::from_hours(24)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%-d %B at %H:%M").fmt(f)
    }
}

/// Each slot, and the key under which it was booked.
struct Diary(Mutex<Vec<(Slot, String)>>);

impl Diary {
    async fn connect(_url: &str) -> Result<Self> {
        Ok(Self(Mutex::default()))
    }

    async fn book(&self, slot: &Slot, key: &str) -> Result<()> {
        let mut booked = self.0.lock().map_err(|_| "the diary is torn")?;
        if booked.iter().any(|(taken, by)| taken == slot && by != key) {
            return Err(Error::from("the slot is taken").permanent());
        }
        booked.push((slot.clone(), key.to_owned()));
        Ok(())
    }
}

async fn said(desk: &Desk) -> Result<Vec<String>> {
    Ok(desk.messages("t").await?.iter().skip(1).map(|message| message.content().to_owned()).collect())
}

#[tokio::test]
async fn a_visit_is_booked_confirmed_and_reminded_of_the_day_before() -> Result<()> {
    let monday = SystemTime::try_from("2031-03-03T10:00Z".parse::<jiff::Timestamp>()?)?;
    let desk = Desk::builder(app()).config("env.DIARY_URL = 'memory:'").time(monday).start().await?;
    desk.model().calls("book_appointment", json!({ "time": "2031-03-06T10:00Z" })).says("I am on it.");

    assert_eq!(desk.chat("health-chat", "t", "Thursday at ten, please.").await?, "I am on it.");

    desk.advance(Duration::from_hours(47)).await?;
    assert_eq!(said(&desk).await?, ["I am on it.", "You are booked for 6 March at 10:00."]);
    desk.advance(Duration::from_hours(1)).await?;
    assert_eq!(said(&desk).await?[2..], ["See you tomorrow, 6 March at 10:00."]);
    Ok(())
}
