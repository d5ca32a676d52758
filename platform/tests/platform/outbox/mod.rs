//! What goes out by a channel, as a simulated WhatsApp sees it.

mod consent;
mod crashes;
mod failures;
mod fallback;
mod questions;
mod quiet_hours;
mod reaching_out;
mod rendering;
mod retries;
mod statuses;
mod window;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use deskbell_platform::testing::{Mishap, PhoneMessage};
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

const ANA: &str = "+12025550101";
const BEN: &str = "+12025550102";
const MINUTE: Duration = Duration::from_mins(1);
const ANNOUNCED: &str = "template = 'news'\ntemplates = { visit = ['1', '2'], hello = ['name'] }";
const LOST: Mishap = Mishap::Unanswered { arrives: false, has_status: false };

fn table(name: &str, number: u8, keys: &str) -> String {
    format!(
        "[whatsapp.{name}]\nagent = 'desk'\nphone_number_id = '{number}'\napp_secret = 'secret-of-{name}'
         verify_token = 'verify-{name}'\naccess_token = 'token-of-{name}'\n{keys}\n"
    )
}

/// Has `[whatsapp.main]` with these keys. It is noon in UTC.
async fn desk(keys: &str) -> Result<Rig> {
    desk_with(&table("main", 1, keys)).await
}

async fn desk_with(config: &str) -> Result<Rig> {
    let rig = Rig::with_config(app(), config).await?;
    rig.set_time(at("2040-01-10T12:00Z")?);
    Ok(rig)
}

fn at(time: &str) -> Result<SystemTime> {
    Ok(UNIX_EPOCH + Duration::from_millis(time.parse::<jiff::Timestamp>()?.as_millisecond().try_into()?))
}

fn seconds(time: SystemTime) -> Result<u64> {
    Ok(time.duration_since(UNIX_EPOCH)?.as_secs())
}

/// Three parts, which start with `a`, `b` and `c`.
fn long_text() -> String {
    ["a", "b", "c"].map(|letter| format!("{letter} ").repeat(1500).trim_end().to_owned()).join("\n\n")
}

/// The agent echoes, but for a few words.
fn app() -> App {
    let agent = chat_agent("desk", async |turn: Turn| match turn.input().text() {
        "long" => Ok(Reply::new(long_text())),
        "map" => Ok(Reply::new("**Here.**").attach(File::new("map.png", "image/png", "a map"))),
        "hold" => {
            turn.resource::<Probe>()?.hold("hold").await;
            Ok(Reply::new(long_text()))
        }
        words if words == "model" || turn.input().kind() != InputKind::Message => {
            turn.submit(turn.messages()).await
        }
        words => Ok(Reply::new(format!("re: {words}"))),
    });
    App::new().agent(agent.tools([quick_tool("refund").approval(Approver::User, DAY)])).workflow(speaker())
}

/// Says `text` with the options in its input. With `choices` it asks, and with `wait` it gives the delivery.
fn speaker() -> Workflow<Value, Value> {
    macro_rules! with_options {
        ($speech:expr, $input:expr) => {{
            let mut speech = $speech;
            for (option, value) in $input.as_object().into_iter().flatten() {
                let items = value.as_array().map_or(&[][..], Vec::as_slice);
                speech = match option.as_str() {
                    "to" => speech.to(text(value)),
                    "via" => speech.via(text(value)),
                    "marketing" => speech.marketing(),
                    "deadline" => speech.deadline(at(text(value))?),
                    "template" => {
                        let parameters = items[1..].chunks(2).map(|pair| (text(&pair[0]), text(&pair[1])));
                        speech.template(text(&items[0]), parameters)
                    }
                    "files" => items.chunks(2).fold(speech, |speech, file| {
                        speech.attach(File::new(text(&file[0]), text(&file[1]), text(&file[0])))
                    }),
                    _ => speech,
                };
            }
            speech
        }};
    }
    workflow("speak", async |run: Run, input: Value| {
        let words = text(&input["text"]);
        if let Some(choices) = input["choices"].as_array() {
            let question = with_options!(run.ask("it", words, 3 * DAY), input);
            return Ok(json!({ "answer": question.choices(choices.iter().map(text)).await? }));
        }
        let say = with_options!(run.say("it", words), input);
        match input["wait"].as_bool() {
            Some(_) => Ok(json!(say.delivered(HOUR).await?)),
            None => say.await.map(|()| Value::Null),
        }
    })
}

/// `<template: parameters>`, or `(file) text [buttons]`. A long text is cut to its first letter.
fn shown(message: &PhoneMessage) -> String {
    let PhoneMessage { text, buttons, template, file, .. } = message;
    if let Some(name) = template {
        return if text.is_empty() { format!("<{name}>") } else { format!("<{name}: {text}>") };
    }
    let words = if text.len() > 1000 { text.chars().take(1).chain(['…']).collect() } else { text.clone() };
    let file = file.as_ref().map(|file| format!("({})", String::from_utf8_lossy(file.bytes())));
    let buttons = (!buttons.is_empty()).then(|| format!("[{}]", buttons.join("|")));
    [file, Some(words).filter(|words| !words.is_empty()), buttons]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

/// A status in Meta's form, with the data that the send asked to have repeated.
fn status_of(message: &PhoneMessage, status: &str) -> Value {
    let data = &message.request["biz_opaque_callback_data"];
    json!({ "id": message.id, "status": status, "biz_opaque_callback_data": data })
}

fn failure_of(message: &PhoneMessage, code: i64) -> Value {
    let mut status = status_of(message, "failed");
    status["errors"] = json!([{ "code": code, "title": "It failed" }]);
    status
}

/// Each waits until the desk has settled.
trait Phones {
    /// Writes `hi`, which is answered with `re: hi`. Gives the thread's id.
    async fn greet(&self, from: &str) -> Result<String>;
    /// Writes to somebody by the route, and gives the thread's id.
    async fn write_to(&self, to: &str, message: &str) -> Result<String>;
    /// Starts a [`speaker`], and gives the run's id.
    async fn speak(&self, thread: Option<&str>, input: Value) -> Result<String>;
    async fn output(&self, run: &str) -> Result<Value>;
    async fn seen(&self, by: &str) -> Result<Vec<String>>;
    async fn report(&self, status: Value) -> Result<()>;
    /// Of each message that goes out: `status`, or `status kind` with an error.
    async fn deliveries(&self, thread: &str) -> Result<Vec<String>>;
    /// Has the person start a turn with the model, and gives what that is told with their message.
    async fn next_prompt(&self, from: &str) -> Result<String>;
    fn spoil(&self, to: &str, mishaps: &[Mishap]);
    fn last_to(&self, to: &str) -> PhoneMessage;
}

impl Phones for Rig {
    async fn greet(&self, from: &str) -> Result<String> {
        self.meta().write(from, "hi").await?;
        self.settle().await?;
        Ok(text(&self.list("/v1/threads").await?.last().ok_or("no thread")?["id"]).to_owned())
    }

    async fn write_to(&self, to: &str, message: &str) -> Result<String> {
        let request = self.post("/v1/channels/whatsapp.main/messages");
        let (status, body) = send(request.json(&json!({ "to": to, "message": message }))).await?;
        assert_eq!(status, 202, "{body}");
        self.settle().await.map(|()| text(&body["thread_id"]).to_owned())
    }

    async fn speak(&self, thread: Option<&str>, input: Value) -> Result<String> {
        let id = self.launch("speak", json!({ "thread_id": thread, "input": input })).await?;
        self.settle().await.map(|()| id)
    }

    async fn output(&self, run: &str) -> Result<Value> {
        let run = self.run(run).await?;
        Ok(run[if run["status"] == "done" { "output" } else { "status" }].clone())
    }

    async fn seen(&self, by: &str) -> Result<Vec<String>> {
        self.settle().await.map(|()| self.meta().received(by).iter().map(shown).collect())
    }

    async fn report(&self, status: Value) -> Result<()> {
        let webhook = self.meta().envelope(json!({ "statuses": [status] }));
        assert_eq!(self.meta().post(webhook.as_bytes()).await?, 200);
        self.settle().await
    }

    async fn deliveries(&self, thread: &str) -> Result<Vec<String>> {
        self.settle().await?;
        let line = |message: &Value| {
            let delivery = message.get("delivery")?;
            let kind = delivery["error"]["kind"].as_str().map(|kind| format!(" {kind}"));
            Some(format!("{}{}", text(&delivery["status"]), kind.unwrap_or_default()))
        };
        Ok(self.list(&format!("/v1/threads/{thread}/messages")).await?.iter().filter_map(line).collect())
    }

    async fn next_prompt(&self, from: &str) -> Result<String> {
        self.model().says("I see.");
        self.meta().write(from, "model").await?;
        self.settle().await?;
        Ok(self.last_news_and_words())
    }

    fn spoil(&self, to: &str, mishaps: &[Mishap]) {
        mishaps.iter().for_each(|mishap| self.meta().spoil_next(to, *mishap));
    }

    fn last_to(&self, to: &str) -> PhoneMessage {
        self.meta().received(to).pop().expect("something has arrived")
    }
}

/// The code by which each request to send to somebody was refused, if it was.
fn tries(rig: &Rig, to: &str) -> Vec<Option<i64>> {
    rig.meta().requests().into_iter().filter(|(body, _)| body["to"] == to).map(|(_, code)| code).collect()
}
