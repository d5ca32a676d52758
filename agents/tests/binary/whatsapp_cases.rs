//! The webhooks of `tests/data/whatsapp`, against a stand-in that refuses what Meta refuses.

use std::collections::{BTreeMap, BTreeSet};

use deskbell_platform::testing::{Mishap, PhoneMessage};
use deskbell_sdk::File;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Database, Number, assert_contains, serve};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/whatsapp");

#[derive(Deserialize)]
struct Expected {
    turns: usize,
    model_sees: Vec<String>,
    reply_to: Option<String>,
}

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{FOLDER}/{name}")).expect(name)
}

struct Scene {
    number: Number,
    database: Database,
}

impl Scene {
    async fn begin() -> Self {
        let number = Number::start("", "").await;
        Self { database: number.site.database().await, number }
    }

    /// Delivers a case's bytes as of now, and waits for all that follows from them.
    async fn post(&mut self, body: &str) {
        let body = body.replace("1700000000", &Timestamp::now().as_second().to_string());
        assert_eq!(self.number.meta.post(body.as_bytes()).await.expect("an answer"), 200);
        self.database.settle().await;
    }

    /// Has somebody write a minute ago, and gives the reply.
    async fn earlier(&mut self, from: &str, text: &str) -> PhoneMessage {
        let timestamp = (Timestamp::now().as_second() - 60).to_string();
        let message = json!({ "type": "text", "text": { "body": text }, "timestamp": timestamp });
        self.number.meta.post_message(from, message).await.expect("it is taken");
        self.database.settle().await;
        self.number.meta.received(from).pop().expect("a reply")
    }

    /// The last message of each request to the model.
    fn seen(&self) -> Vec<String> {
        let last =
            |request: &Value| Some(request["messages"].as_array()?.last()?["content"].as_str()?.into());
        self.number.model.script.requests().iter().map(|request| last(request).expect("text")).collect()
    }

    /// Every request to send, none of which may have been refused.
    fn sent(&self) -> Vec<Value> {
        let (bodies, refusals): (Vec<_>, Vec<_>) = self.number.meta.requests().into_iter().unzip();
        assert!(refusals.iter().all(Option::is_none), "{refusals:?} for {bodies:#?}");
        bodies.into_iter().filter(|body| body["status"] != "read").collect()
    }

    /// `list` is `messages` or `events`.
    async fn of_last_thread(&self, list: &str) -> Vec<Value> {
        let thread = self.number.server.list("/v1/threads").await.pop().expect("a thread");
        self.number
            .server
            .list(&format!("/v1/threads/{}/{list}", thread["id"].as_str().expect("an id")))
            .await
    }

    /// The data of the last thread's events of this name.
    async fn events(&self, name: &str) -> Vec<Value> {
        let events = self.of_last_thread("events").await;
        events.iter().filter(|event| event["name"] == name).map(|event| event["data"].clone()).collect()
    }

    async fn write_first(&mut self, request: Value) {
        let request = self.number.server.post("/v1/channels/whatsapp.main/messages", &request);
        assert_eq!(request.send().await.expect("an answer").status(), 202);
        self.database.settle().await;
    }
}

#[tokio::test]
async fn every_case_has_its_turns_and_its_recipient_and_counts_once_across_a_crash() {
    let cases: BTreeMap<String, Expected> = serde_json::from_str(&read("expected.json")).unwrap();
    let files =
        std::fs::read_dir(FOLDER).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let files: BTreeSet<_> = files.filter(|name| name.starts_with(char::is_numeric)).collect();
    assert!(files.iter().eq(cases.keys()) && !files.is_empty());

    let (mut scene, mut turns) = (Scene::begin().await, 0);
    for (name, expected) in &cases {
        scene.post(&read(name)).await;
        let (seen, sent) = (scene.seen().split_off(turns), scene.sent().split_off(turns));
        turns += expected.turns;
        assert_eq!(scene.database.count("turns").await, turns as i64, "{name}");
        assert_eq!((seen.len(), sent.len()), (expected.turns, expected.turns), "{name}");
        assert!(seen.iter().all(|text| !text.trim().is_empty()), "{name}");
        expected.model_sees.iter().for_each(|part| assert_contains(&seen.concat(), part));
        let Some(recipient) = &expected.reply_to else { continue };
        let address = match recipient.contains('.') {
            true => json!([null, recipient]),
            false => json!([format!("+{recipient}"), null]),
        };
        assert!(
            sent.iter().any(|body| json!([body["to"], body["recipient"]]) == address),
            "{name}: {sent:?}"
        );
    }
    for (sender, reply) in
        [("12025550122", "Where is my parcel?"), ("12025550172", "Can I change my address?")]
    {
        assert_eq!(scene.number.meta.received(sender)[0].text, format!("Re: {reply}"));
    }
    assert_contains(&scene.seen().concat(), "send it again");

    scene.number.server.kill_under(&scene.number.meta);
    scene.number.server = serve(&scene.number.site, &scene.number.meta).await;
    for name in cases.keys() {
        scene.post(&read(name)).await;
    }
    assert_eq!((scene.database.count("turns").await, scene.sent().len()), (turns as i64, turns));
}

#[tokio::test]
async fn media_is_stored_under_its_label_and_a_failed_download_is_reported() {
    let mut scene = Scene::begin().await;
    for (case, label) in [
        ("03-voice-note", "voice message"),
        ("05-document", "lease 2024 (final).pdf"),
        ("06-sticker", "sticker"),
    ] {
        let (id, content) = (format!("3000000000000{}", &case[..2]), format!("case{}", &case[..2]));
        scene.number.meta.add_media(&id, File::new("", "application/octet-stream", content.clone()));
        scene.post(&read(&format!("{case}.json"))).await;
        assert_contains(&scene.seen().pop().unwrap(), label);
        let file = scene.of_last_thread("messages").await[0]["files"][0].clone();
        assert_eq!(file["name"], label);
        let download = scene.number.server.get(&format!("/v1/files/{}", file["id"].as_str().unwrap()));
        assert_eq!(download.send().await.unwrap().text().await.unwrap(), content);
    }
    scene.post(&read("02-image-caption.json")).await;
    let notices = scene.number.server.list("/v1/notices").await;
    assert_eq!((notices.len(), scene.sent().len()), (1, 4));
    assert_contains(&notices[0].to_string(), "could not be fetched");
}

#[tokio::test]
async fn reactions_deletions_echoes_and_a_marketing_stop_are_recorded() {
    let mut scene = Scene::begin().await;
    scene.post(&read("09-reaction-added-and-removed.json")).await;
    let emojis: Vec<_> = scene.events("reaction").await.iter().map(|data| data["emoji"].clone()).collect();
    assert_eq!(emojis, [json!("👍"), Value::Null]);
    scene.post(&read("16-edit-and-revoke.json")).await;
    assert_eq!(scene.events("message.deleted").await.len(), 1);
    scene.post(&read("26-echo-and-marketing-stop.json")).await;
    assert_eq!(scene.events("takeover").await[0]["author"], "The owner");
    assert!(
        scene
            .events("message")
            .await
            .iter()
            .any(|message| message["content"] == "Owner here, I will call you")
    );

    let thread = scene.number.server.list("/v1/threads").await.pop().expect("a thread");
    let handback = format!("/v1/threads/{}/handback", thread["id"].as_str().expect("an id"));
    let answer = scene.number.server.post(&handback, &json!({})).send().await.expect("an answer");
    assert!(answer.status().is_success());
    scene.earlier("+12025550126", "Hello").await;
    scene.write_first(json!({ "to": "+12025550126", "message": "Half price!", "marketing": true })).await;
    scene.write_first(json!({ "to": "+12025550126", "message": "Your results are in." })).await;
    let received = scene.number.meta.received("+12025550126");
    assert_eq!((received.len(), received[1].text.as_str()), (2, "Your results are in."));
}

#[tokio::test]
async fn people_keep_their_threads_under_a_new_number_or_id() {
    let mut scene = Scene::begin().await;
    for old in ["+12025550114", "US.900000000000000065"] {
        scene.earlier(old, "Before").await;
    }
    scene.post(&read("14-system-identity-changes.json")).await;
    for new in ["+12025550164", "US.900000000000000066"] {
        assert_eq!(scene.earlier(new, "After").await.text, "Re: After");
    }
    assert_eq!((scene.database.count("users").await, scene.database.count("threads").await), (2, 2));
}

#[tokio::test]
async fn a_brazilian_number_is_one_user_with_or_without_its_ninth_digit() {
    let mut scene = Scene::begin().await;
    scene.write_first(json!({ "to": "+5531985550124", "message": "Seu pedido saiu." })).await;
    scene.post(&read("24-brazil-no-ninth-digit.json")).await;
    assert_eq!(scene.database.count("users").await, 1);
    assert_eq!(scene.number.meta.received("553185550124")[0].text, "Seu pedido saiu.");
}

#[tokio::test]
async fn a_quoted_message_that_is_stored_reaches_the_model() {
    let mut scene = Scene::begin().await;
    let reply = scene.earlier("+12025550117", "The blue room?").await;
    scene.post(&read("17-reply-context.json").replace("wamid.OUT17", &reply.id)).await;
    assert_contains(&scene.seen()[1], "Re: The blue room?");
}

#[tokio::test]
async fn statuses_out_of_order_end_as_read() {
    let mut scene = Scene::begin().await;
    scene.number.meta.spoil_next("+12025550120", Mishap::NoStatus);
    let reply = scene.earlier("+12025550120", "Hello").await;
    scene.post(&read("20-statuses-out-of-order.json").replace("wamid.OUT20", &reply.id)).await;
    assert_eq!(scene.of_last_thread("messages").await[1]["delivery"]["status"], "read");
}

#[tokio::test]
async fn a_send_that_the_window_fails_later_is_held_and_not_sent_again_as_text() {
    let mut scene = Scene::begin().await;
    scene.number.meta.spoil_next("+12025550121", Mishap::NoStatus);
    let reply = scene.earlier("+12025550121", "Hello").await;
    scene.post(&read("21-status-failed-window-closed.json").replace("wamid.OUT21", &reply.id)).await;
    let kinds: Vec<_> = scene.sent().iter().map(|body| body["type"].clone()).collect();
    assert_eq!(kinds, ["text", "template"]);
    assert_eq!(scene.of_last_thread("messages").await[1]["delivery"]["status"], "held");
}
