//! Email, in by webhooks and out to a simulated mail server.

mod bounces;
mod brake;
mod choices;
mod configuration;
mod consent;
mod forgery;
mod limits;
mod providers;
mod reaching_out;
mod reading;
mod relays;
mod robots;
mod samples;
mod sending;
mod threads;
mod webhooks;

use std::time::{Duration, UNIX_EPOCH};

use deskbell_platform::testing::{ReceivedMail, SimulatedEmail};
use deskbell_sdk::*;
use mail_parser::MessageParser;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const ANA: &str = "ana@example.org";
const BEN: &str = "ben@example.org";
const DESK: &str = "desk@clinic.example";
const SECRET: &str = "the-secret";
const TRUSTING: &str = "trusted_authserv_id = 'mx.clinic.example'";
const VOUCHED: &str = "Authentication-Results: mx.clinic.example; dmarc=pass header.from=example.org\n";
/// In seconds. A day begins, so that no window of the brake ends during a test.
const START: u64 = 25_600 * 86_400;
const UNBRAKED: &str = "messages_per_minute = 1000\nmessages_per_day = 1000";
const NOTHING: [&str; 0] = [];

fn table(name: &str, address: &str, keys: &str) -> String {
    let brake = if keys.contains("messages_per") { "" } else { UNBRAKED };
    format!(
        "[email.{name}]\nagent = 'desk'\naddress = '{address}'\nsmtp_url = 'smtp://simulated'
         webhook_secret = '{SECRET}'\nsends_per_second = 1000\n{brake}\n{keys}\n"
    )
}

/// Has `[email.desk]` with these keys.
async fn desk(keys: &str) -> Result<Rig> {
    desk_with(&table("desk", DESK, keys)).await
}

async fn desk_with(config: &str) -> Result<Rig> {
    let rig = Rig::with_config(app(), config).await?;
    rig.set_time(UNIX_EPOCH + Duration::from_secs(START));
    Ok(rig)
}

/// The agent echoes, but for a few words.
fn app() -> App {
    let agent = chat_agent("desk", async |turn: Turn| match turn.input().text() {
        "model" => turn.submit(turn.messages()).await,
        "remember" => {
            turn.start("remember", remember(), ()).await?;
            Ok(Reply::new("Noted."))
        }
        "recall" => {
            let memory = turn.user().get::<String>("illness").await?.unwrap_or("nothing".into());
            Ok(Reply::new(format!("{} earlier, {memory}", turn.messages().len() - 1)))
        }
        words => Ok(Reply::new(format!("re: {words}"))),
    });
    App::new().agent(agent).workflow(remember()).workflow(speaker())
}

fn remember() -> Workflow<()> {
    workflow("remember", async |run: Run, (): ()| {
        run.step("note", async |step| step.user().set("illness", "asthma").await).await
    })
}

/// Says `text` with the options in its input. With `choices` it asks, and otherwise it gives the delivery.
fn speaker() -> Workflow<Value, Value> {
    macro_rules! with_options {
        ($speech:expr, $input:expr) => {
            $input.as_object().into_iter().flatten().fold(
                $speech,
                |speech, (option, value)| match &**option {
                    "to" => speech.to(text(value)),
                    "or_to" => speech.or_to(text(value)),
                    "subject" => speech.subject(text(value)),
                    "file" => speech.attach(File::new(text(&value[0]), text(&value[1]), text(&value[2]))),
                    _ => speech,
                },
            )
        };
    }
    workflow("speak", async |run: Run, input: Value| {
        let words = text(&input["text"]);
        Ok(match input["choices"].as_array() {
            Some(choices) => {
                json!(
                    with_options!(run.ask("it", words, DAY), input).choices(choices.iter().map(text)).await?
                )
            }
            None => json!(with_options!(run.say("it", words), input).delivered(DAY).await?),
        })
    })
}

/// `headers` come first, each ending its line. Those that they lack are added.
fn mail(from: &str, headers: &str, body: &str) -> String {
    let id = format!("<{}@example.org>", fastrand::u64(..));
    let usual = [("From", from), ("To", DESK), ("Subject", "A visit"), ("Message-ID", &id)];
    let lacking = usual.iter().filter(|(name, _)| !format!("\n{headers}").contains(&format!("\n{name}:")));
    let lacking: String = lacking.map(|(name, value)| [name, ": ", value, "\n"].concat()).collect();
    format!("{headers}{lacking}\n{body}\n").replace('\n', "\r\n")
}

/// Unfolded. It is empty if there is none.
fn header(mail: &ReceivedMail, name: &'static str) -> String {
    let parsed = MessageParser::default().parse(&mail.raw).expect("it is a mail");
    parsed.header_raw(name).unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The header of an answer to it.
fn citing(mail: &ReceivedMail) -> String {
    format!("In-Reply-To: {}\n", header(mail, "Message-ID"))
}

/// Each waits until the desk has settled.
trait Mailroom {
    fn server(&self) -> &SimulatedEmail;
    async fn deliver(&self, raw: impl AsRef<[u8]>) -> Result<()>;
    /// Delivers a mail that must get one answer, and gives that.
    async fn exchange(&self, from: &str, headers: &str, body: &str) -> Result<ReceivedMail>;
    async fn texts(&self, by: &str) -> Result<Vec<String>>;
    fn last_to(&self, to: &str) -> ReceivedMail;
    async fn newest_thread(&self) -> Result<Value>;
    async fn log(&self, thread: &Value) -> Result<Vec<Value>>;
    async fn download(&self, id: &str) -> Result<Vec<u8>>;
    /// Starts a [`speaker`], and gives the run's id.
    async fn speak(&self, thread: Option<&Value>, input: Value) -> Result<String>;
    /// The status, until it is done.
    async fn output(&self, run: &str) -> Result<Value>;
}

impl Mailroom for Rig {
    fn server(&self) -> &SimulatedEmail {
        self.email("desk").expect("it is simulated")
    }

    async fn deliver(&self, raw: impl AsRef<[u8]>) -> Result<()> {
        assert_eq!(self.server().post(raw.as_ref()).await?, 200);
        self.settle().await
    }

    async fn exchange(&self, from: &str, headers: &str, body: &str) -> Result<ReceivedMail> {
        let before = self.server().received(from).len();
        self.deliver(mail(from, headers, body)).await?;
        let mut answers = self.server().received(from).split_off(before);
        assert_eq!(answers.len(), 1, "{from}\n{headers}\n{body}\n{:?}", self.notices().await?.last());
        Ok(answers.remove(0))
    }

    async fn texts(&self, by: &str) -> Result<Vec<String>> {
        self.settle().await.map(|()| self.server().received(by).into_iter().map(|mail| mail.text).collect())
    }

    fn last_to(&self, to: &str) -> ReceivedMail {
        self.server().received(to).pop().expect("something has arrived")
    }

    async fn newest_thread(&self) -> Result<Value> {
        self.settle().await?;
        Ok(self.list("/v1/threads").await?.pop().ok_or("there is no thread")?)
    }

    async fn log(&self, thread: &Value) -> Result<Vec<Value>> {
        self.settle().await?;
        self.list(&format!("/v1/threads/{}/messages", text(&thread["id"]))).await
    }

    async fn download(&self, id: &str) -> Result<Vec<u8>> {
        Ok(self.get(&format!("/v1/files/{id}")).send().await?.error_for_status()?.bytes().await?.into())
    }

    async fn speak(&self, thread: Option<&Value>, input: Value) -> Result<String> {
        let thread = thread.map(|thread| &thread["id"]);
        let id = self.launch("speak", json!({ "thread_id": thread, "input": input })).await?;
        self.settle().await.map(|()| id)
    }

    async fn output(&self, run: &str) -> Result<Value> {
        let run = self.run(run).await?;
        Ok(run[if run["status"] == "done" { "output" } else { "status" }].clone())
    }
}
