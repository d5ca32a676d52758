//! A desk that holds every kind of stored thing, to erase from and to upgrade.
//!
//! The saved databases were written by this app, so its names, and the operations that its runs have recorded, must stay.

mod erasure;
mod tables;
mod upgrades;

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::*;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

/// In seconds.
const START: u64 = 21_000 * 86_400;
const MONTH: Duration = Duration::from_hours(30 * 24);
const PASSWORD: &str = "a long password";
const OPTED_OUT: &str = "12025550199";

/// All that they write has their word, and so do their names and addresses, but for their number.
#[derive(Clone, Copy)]
struct Person {
    word: &'static str,
    phone: &'static str,
}

const ANA: Person = Person { word: "quokkaberry", phone: "12025550101" };
const RUI: Person = Person { word: "wombatlime", phone: "12025550102" };

impl Person {
    fn thread(self, name: &str) -> String {
        format!("{}:{name}", self.word)
    }

    fn mail(self) -> String {
        format!("{}@example.org", self.word)
    }

    fn writes(self, rig: &Rig, thread: &str, command: &str) -> RequestBuilder {
        let message = format!("{command} {}", self.word);
        rig.chat_request(json!({ "thread_id": self.thread(thread), "user": self.word, "message": message }))
    }

    async fn id(self, rig: &Rig) -> Result<String> {
        Ok(text(&ok(rig.get(&format!("/v1/threads/{}", self.thread("web")))).await?["user_id"]).to_owned())
    }
}

fn visit() -> Workflow<String> {
    workflow("visit", async |run: Run, word: String| {
        let book = async |step: Step| {
            step.user().set(&word, &word).await?;
            step.personal_records().set(&format!("slot/{word}"), &word).await?;
            step.personal_records().set(&format!("old/{word}"), &word).await?;
            step.records().set("booked", &true).await?;
            step.notify_staff(Severity::Warning, &word).map(|()| word.clone())
        };
        run.step("book", book).await?;
        run.step("tidy", async |step| step.records().remove(&format!("old/{word}")).await).await?;
        let answer =
            run.ask("confirm", format!("Will {word} come?"), 12 * MONTH).choices(["Yes", "No"]).await?;
        let early = run.signal::<String>("early", MONTH).await?;
        run.say("thanks", format!("{} {}", answer.unwrap_or_default(), early.unwrap_or_default())).await
    })
}

fn reminders() -> Workflow<String> {
    workflow("reminders", async |run: Run, word: String| {
        run.sleep("two-days", 2 * DAY).await?;
        run.say("first", format!("Soon, {word}.")).await?;
        run.sleep("a-month", MONTH).await?;
        run.say("second", format!("Now, {word}.")).await
    })
}

fn greeting() -> Workflow<String> {
    workflow("greeting", async |run: Run, word: String| run.say("greet", format!("Hello, {word}.")).await)
}

/// A message is a command and a word.
async fn execute(turn: Turn) -> Result<Reply> {
    let (command, word) = turn.input().text().split_once(' ').unwrap_or_default();
    let word = word.trim().to_owned();
    match command {
        "model" => return turn.submit(turn.messages()).await,
        "recall" => return Ok(Reply::new(format!("{:?}", turn.user().get::<String>(&word).await?))),
        "visit" => {
            turn.state().set("word", &word).await?;
            turn.subscribe("the-news", "headline").await?;
            turn.start("visit", visit(), word.clone()).await?;
        }
        "remind" => drop(turn.start("reminders", reminders(), word.clone()).await?),
        "hold" => {
            turn.start("greeting", greeting(), word.clone()).await?.output(PATIENCE).await?;
            turn.resource::<Probe>()?.hold(&word).await;
        }
        _ => {}
    }
    Ok(Reply::new(format!("re: {word}")))
}

fn app() -> App {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Refund {
        whom: String,
    }
    let refund = define_tool("refund", "Pay back.", async |call: ToolCall, Refund { whom }| {
        call.resource::<Probe>().map(|probe| probe.mark(format!("refunded {whom}")))
    });
    let desk = chat_agent("desk", execute).tools([refund.approval(Approver::Staff, 12 * MONTH)]);
    let headline = async |_: Turn, (): ()| Ok(());
    let yearly = workflow("yearly", async |_: Run, (): ()| Ok(())).cron("0 0 1 1 *", ());
    App::new()
        .agent(desk.on("headline", headline))
        .workflow(visit())
        .workflow(reminders())
        .workflow(greeting())
        .workflow(yearly)
}

async fn empty_desk(app: App) -> Result<Rig> {
    let config = format!(
        "budgets.user.tokens = 1000000\n{WHATSAPP}template = 'new_message'\nhold_time = '365d'
         [email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'\ntrusted_authserv_id = 'mx'
         [webhooks.crm]\nurl = '${{MODEL_URL}}/nowhere'\nevents = ['note', 'notice']\nsecrets = ['whsec_{}']",
        STANDARD.encode([7; 32])
    );
    let rig = Rig::with_config(app, &config).await?;
    rig.set_time(UNIX_EPOCH + Duration::from_secs(START));
    Ok(rig)
}

/// Each person is left with a turn in hand, so it cannot settle.
async fn full_desk(app: App, people: &[Person]) -> Result<Rig> {
    let rig = empty_desk(app).await?;
    for person in people {
        begin_on_channels(&rig, *person).await?;
    }
    rig.meta().write(OPTED_OUT, "STOP").await?;
    // The window closes, so the reminder is held.
    rig.leap(3 * DAY).await?;
    add_staff(&rig).await?;
    for person in people {
        go_on(&rig, *person).await?;
    }
    rig.settle().await?;
    for person in people {
        assert!(!rig.found(person.word).await?.is_empty());
        accepted(person.writes(&rig, "busy", "hold")).await?;
        rig.probe.reached(person.word, 1).await;
        accepted(person.writes(&rig, "busy", "queued")).await?;
    }
    Ok(rig)
}

async fn begin_on_channels(rig: &Rig, person: Person) -> Result<()> {
    let word = person.word;
    let file = json!({ "name": format!("{word}.txt"), "media_type": "text/plain", "data": STANDARD.encode(word.repeat(2000)) });
    let first = json!({ "thread_id": person.thread("web"), "user": word, "name": word, "view": word, "message": format!("visit {word}"), "files": [file] });
    ok(rig.chat_request(first).header("idempotency-key", word)).await?;
    let addresses = format!("/v1/users/{}/addresses", person.id(rig).await?);
    for address in [format!("+{}", person.phone), person.mail()] {
        rig.post(&addresses).json(&json!({ "address": address })).send().await?.error_for_status()?;
    }
    rig.meta().write(person.phone, &format!("remind {word}")).await?;
    rig.email("desk")?.write(&person.mail(), word, &format!("hello {word}")).await?;
    let unverified = format!(
        "From: {}\r\nTo: desk@clinic.example\r\nSubject: {word}\r\n\r\nagain {word}\r\n",
        person.mail()
    );
    assert_eq!(rig.email("desk")?.post(unverified.as_bytes()).await?, 200);
    let bounce = format!(
        "From: MAILER-DAEMON@example.org\r\nTo: desk@clinic.example\r\nAuto-Submitted: auto-replied\r\nSubject: Undelivered\r\n\r\nNot to {}.",
        person.mail()
    );
    assert_eq!(rig.email("desk")?.post(bounce.as_bytes()).await?, 200);
    assert_eq!(rig.meta().post(format!("unreadable {} {word}", person.phone).as_bytes()).await?, 200);
    rig.settle().await
}

async fn add_staff(rig: &Rig) -> Result<()> {
    let invite =
        |name: &str| json!({ "name": name, "email": format!("{name}@clinic.example"), "role": "admin" });
    let link = rig.desk_post("/v1/staff", invite("lee")).await?["link"].take();
    rig.desk_post(
        "/v1/password-resets/redeem",
        json!({ "token": text(&link).rsplit('/').next(), "password": PASSWORD }),
    )
    .await?;
    rig.desk_post("/v1/staff", invite("kim")).await?;
    rig.desk_post("/v1/keys", json!({ "name": "reports", "scopes": ["read"] })).await?;
    ok(rig.get("/v1/stats")).await.map(drop)
}

async fn go_on(rig: &Rig, person: Person) -> Result<()> {
    let (word, id, web) =
        (person.word, person.id(rig).await?, format!("/v1/threads/{}", person.thread("web")));
    rig.model().calls("refund", json!({ "whom": word })).says(word);
    ok(person.writes(rig, "refund", "model")).await?;
    ok(person.writes(rig, "taken", "hello")).await?;
    let (run, taken) =
        (rig.run_of(&person.thread("web")).await?, format!("/v1/threads/{}", person.thread("taken")));
    rig.signal(text(&run["id"]), "early", json!(word)).await?;
    for (path, body) in [
        (format!("{web}/snapshots"), json!({ "label": word })),
        (format!("{web}/notes"), json!({ "text": word })),
        (format!("{web}/holdings"), json!({ "subject": format!("memory:{word}"), "why": word })),
        (format!("{web}/links"), json!({ "address": format!("{word}@work.example") })),
        (format!("{taken}/takeover"), json!({})),
        (format!("{taken}/replies"), json!({ "message": word })),
        (format!("{taken}/notifications"), json!({ "line": word, "wake": true })),
        (format!("/v1/users/{id}/activity"), json!({ "line": word })),
        (format!("/v1/users/{id}/memory/{word}/comments"), json!({ "text": word })),
        (format!("/v1/records/slot%2F{word}/comments"), json!({ "text": word })),
    ] {
        rig.desk_post(&path, body).await.map_err(|error| format!("{path}: {error}"))?;
    }
    let sign_in = json!({ "email": "lee@clinic.example", "password": PASSWORD });
    let session = rig.keyless(Method::POST, "/v1/sessions").json(&sign_in).send().await?;
    let cookie = session.headers()["set-cookie"].to_str()?.split(';').next().unwrap_or_default();
    let record = rig
        .keyless(Method::PUT, &format!("/v1/records/invoice%2F{word}"))
        .header("cookie", cookie)
        .header("x-deskbell-console", "1");
    ok(record.json(&json!({ "value": word, "user_id": id }))).await.map(drop)
}

impl Rig {
    /// `advance` would stop at each of the failing webhook's hundreds of tries.
    async fn leap(&self, time: Duration) -> Result<()> {
        self.settle().await?;
        self.set_time(self.now() + time);
        self.settle().await
    }

    async fn desk_post(&self, path: &str, body: Value) -> Result<Value> {
        deskbell_platform::testing::Desk::post(self, path, body).await
    }

    pub(crate) fn erasure(&self, user_id: &str) -> RequestBuilder {
        self.keyless(Method::DELETE, &format!("/v1/users/{user_id}")).bearer_auth(self.api_key())
    }
}
