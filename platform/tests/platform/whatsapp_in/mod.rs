//! What comes in by WhatsApp, from the webhook to the model.

mod brakes;
mod bursts;
mod configuration;
mod consent;
mod content;
mod identity;
mod media;
mod strays;
mod webhooks;

use std::ops::{Deref, DerefMut};
use std::time::{Duration, UNIX_EPOCH};

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

const ANA: &str = "12025550101";
const BEN: &str = "12025550102";

/// The table of the number with this id.
fn table(name: &str, id: u32) -> String {
    format!(
        "[whatsapp.{name}]\nagent = 'desk'\nphone_number_id = '{id}'\napp_secret = 'app-secret'
verify_token = 'verify-token'\naccess_token = 'access-token'\n"
    )
}

fn signature(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).expect("any key will do");
    format!("sha256={}", hex::encode(mac.chain_update(body).finalize().into_bytes()))
}

fn envelope(values: &[Value]) -> String {
    let changes: Vec<_> = values.iter().map(|value| json!({ "field": "messages", "value": value })).collect();
    json!({ "object": "whatsapp_business_account", "entry": [{ "changes": changes }] }).to_string()
}

fn words(body: &str) -> Value {
    of_type("text", json!({ "body": body }))
}

fn of_type(kind: &str, content: Value) -> Value {
    json!({ "type": kind, kind: content })
}

fn with(mut item: Value, key: &str, value: impl Into<Value>) -> Value {
    item[key] = value.into();
    item
}

/// A desk with `[whatsapp.main]`, whose model says `Noted.`.
struct Line(Rig);

impl Line {
    /// `more` follows the table's keys.
    async fn start(app: App, more: &str) -> Result<Self> {
        let line = Self(Rig::with_config(app, &format!("{}{more}", table("main", 1))).await?);
        line.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
        // At midnight, so that no minute, hour or day ends during the test.
        line.set_time(UNIX_EPOCH + Duration::from_secs(line.seconds().next_multiple_of(DAY.as_secs())));
        Ok(line)
    }

    fn seconds(&self) -> u64 {
        self.now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_secs()
    }

    /// A message that was written `age` seconds ago. `sender` is a number, an id, or both with a space between.
    fn item(&self, sender: &str, age: u64, mut item: Value) -> Value {
        for name in sender.split_whitespace() {
            item[if name.contains('.') { "from_user_id" } else { "from" }] = json!(name);
        }
        item["id"] = item.get("id").cloned().unwrap_or(json!(format!("wamid.{}", fastrand::u64(..))));
        with(item, "timestamp", (self.seconds() - age).to_string())
    }

    /// Returns once it is stored.
    async fn deliver(&self, lists: Value) -> Result<()> {
        assert_eq!(self.meta().post(self.meta().envelope(lists).as_bytes()).await?, 200);
        Ok(())
    }

    /// Returns once the desk has settled.
    async fn receive(&self, sender: &str, age: u64, item: Value) -> Result<()> {
        self.deliver(json!({ "messages": [self.item(sender, age, item)] })).await?;
        self.settle().await
    }

    async fn write(&self, sender: &str, body: &str) -> Result<()> {
        self.receive(sender, 0, words(body)).await
    }

    fn unsigned(&self, body: impl Into<reqwest::Body>) -> RequestBuilder {
        self.keyless(Method::POST, "/webhooks/whatsapp/main").body(body)
    }

    fn signed(&self, body: impl Into<Vec<u8>>) -> RequestBuilder {
        let body = body.into();
        self.unsigned(body.clone()).header("x-hub-signature-256", signature("app-secret", &body))
    }

    /// The texts that have arrived on a phone.
    fn phone(&self, of: &str) -> Vec<String> {
        self.meta().received(of).into_iter().map(|message| message.text).collect()
    }

    /// One field of each thread, oldest first.
    async fn threads(&self, field: &str) -> Result<Vec<String>> {
        Ok(self.list("/v1/threads").await?.iter().map(|thread| text(&thread[field]).to_owned()).collect())
    }

    /// The messages or the events of the first thread.
    async fn log(&self, list: &str) -> Result<Vec<Value>> {
        self.list(&format!("/v1/threads/{}/{list}", self.threads("id").await?[0])).await
    }

    /// The user of the thread at this place in the list.
    async fn user(&self, thread: usize) -> Result<Value> {
        ok(self.get(&format!("/v1/users/{}", self.threads("user_id").await?[thread]))).await
    }

    /// The last message of the model's last request.
    fn model_saw(&self) -> String {
        self.last_news_and_words()
    }
}

impl Deref for Line {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl DerefMut for Line {
    fn deref_mut(&mut self) -> &mut Rig {
        &mut self.0
    }
}
