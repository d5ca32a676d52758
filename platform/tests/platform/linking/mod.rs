//! One person on every channel.

mod codes;
mod limits;
mod mail;
mod undoing;

use std::time::{Duration, UNIX_EPOCH};

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::*;

const ANA: &str = "+12025550101";
const MAILBOX: &str = "ana@example.org";
const MINUTE: Duration = Duration::from_secs(60);
const MAIL: &str =
    "[email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'\n";
const TRUSTING: &str = "trusted_authserv_id = 'mx.clinic.example'\n";

/// The agent does as it is told, and otherwise asks the model, which has the tools.
fn app() -> App {
    let agent = chat_agent("desk", async |turn: Turn| {
        let outcome = |done: Result<()>| done.map_or_else(|error| error.to_string(), |()| "Done.".into());
        let words = turn.input().text();
        Ok(Reply::new(match words.split_once(' ').unwrap_or((words, "")) {
            ("link", address) => outcome(turn.link(address).await),
            ("unlink", address) => outcome(turn.unlink(address).await),
            ("remember", what) => outcome(turn.start("note", remember(), what.to_owned()).await.map(drop)),
            ("recall", _) => turn.user().get("note").await?.unwrap_or("Nothing.".to_owned()),
            _ => return turn.submit(turn.messages()).await,
        }))
    });
    App::new().agent(agent.tools(link_tools())).workflow(remember()).workflow(asking())
}

fn remember() -> Workflow<String> {
    workflow("remember", async |run: Run, what: String| {
        run.step("note", async move |step| step.user().set("note", &what).await).await
    })
}

fn asking() -> Workflow<(), Option<String>> {
    workflow("asking", async |run: Run, (): ()| run.ask("it", "Your member number?", DAY).await)
}

/// At midnight, so that no window of a limit ends during the test. The thread `web` has remembered `asthma`.
async fn desk_with(config: &str) -> Result<Rig> {
    let rig = Rig::with_config(app(), config).await?;
    rig.set_time(UNIX_EPOCH + DAY * 25_600);
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    rig.ask("web", "remember asthma").await?;
    rig.settle().await.map(|()| rig)
}

/// Ana has written on WhatsApp, so its window is open.
async fn desk() -> Result<Rig> {
    let rig = desk_with(&format!("{WHATSAPP}template = 'news'\n")).await?;
    assert_eq!(by_phone(&rig, "recall").await?, "Nothing.");
    Ok(rig)
}

async fn on_phone(rig: &Rig) -> Result<Vec<String>> {
    rig.settle().await?;
    let messages = rig.whatsapp("main")?.received(ANA).into_iter();
    Ok(messages.map(|message| message.template.unwrap_or(message.text)).collect())
}

/// Gives the last message on the phone.
async fn by_phone(rig: &Rig, words: &str) -> Result<String> {
    rig.whatsapp("main")?.write(ANA, words).await?;
    Ok(on_phone(rig).await?.pop().unwrap_or_default())
}

#[track_caller]
fn code_in(message: &str) -> String {
    message.strip_prefix("Your code is ").unwrap_or_else(|| panic!("no code: {message}"))[..6].to_owned()
}

/// Asks in the thread `web`, and reads the code off Ana's phone.
async fn code_by_phone(rig: &Rig) -> Result<String> {
    assert_eq!(rig.ask("web", &format!("link {ANA}")).await?, "Done.");
    Ok(code_in(&on_phone(rig).await?.pop().unwrap_or_default()))
}

fn other_than(code: &str, step: u32) -> String {
    format!("{:06}", (code.parse::<u32>().expect("it is a number") + step) % 1_000_000)
}

fn request_code(rig: &Rig, thread: &str, address: &str) -> RequestBuilder {
    rig.post(&format!("/v1/threads/{thread}/links")).json(&json!({ "address": address }))
}

/// What the model is told before these words in the thread `web`.
async fn verdict(rig: &Rig, words: &str) -> Result<String> {
    rig.ask("web", words).await.map(|_| rig.last_told().context)
}

async fn user_of(rig: &Rig, thread: &str) -> Result<String> {
    Ok(text(&ok(rig.get(&format!("/v1/threads/{thread}"))).await?["user_id"]).to_owned())
}

async fn addresses(rig: &Rig) -> Result<Value> {
    let user = ok(rig.get(&format!("/v1/users/{}", user_of(rig, "web").await?))).await?;
    Ok(column(user["addresses"].as_array().ok_or("no addresses")?, "address"))
}

/// It is in nothing that the routes give, and the model was never told it.
async fn assert_secret(rig: &Rig, code: &str) -> Result<()> {
    rig.settle().await?;
    let mut all = vec![json!(rig.model().requests()), ok(rig.get("/v1/notices")).await?];
    for id in rig.thread_ids("").await? {
        for part in ["messages", "events", "export"] {
            all.push(ok(rig.get(&format!("/v1/threads/{id}/{part}"))).await?);
        }
    }
    let all = json!(all).to_string().replace("\\n", " ");
    assert!(
        !all.split(|character: char| !character.is_alphanumeric()).any(|word| word == code),
        "{code}: {all}"
    );
    Ok(())
}
