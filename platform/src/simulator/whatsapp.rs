//! Meta's side of one number, and the phones of the people who write to it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use deskbell_sdk::{File, Result};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::graph;
use crate::clock::{Clock, Timestamp};
use crate::config::{Config, Environment, WhatsAppConfig};
use crate::outbound::HttpClients;
use crate::store::new_id;

/// A stand-in for the WhatsApp Cloud API, from [`Desk::whatsapp`](crate::testing::Desk::whatsapp). It refuses what
/// Meta refuses, and reports what it takes as delivered. The templates that the channel's table names are approved.
///
/// People are named by their numbers, such as `+12025550101`.
pub struct SimulatedWhatsApp {
    meta: Arc<Meta>,
    _server: AbortOnDropHandle<()>,
}

/// A message as a phone shows it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PhoneMessage {
    /// Its text or caption, in WhatsApp's formatting. A template has its parameters here.
    pub text: String,
    /// The titles of its buttons or of its list's rows. A template has the button `Show message`.
    pub buttons: Vec<String>,
    /// The name of its template, if it is one.
    pub template: Option<String>,
    /// Its image or document.
    pub file: Option<File>,
    #[doc(hidden)]
    pub id: String,
    #[doc(hidden)]
    pub request: Value,
}

/// What goes wrong with one send.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Mishap {
    /// It is refused with this error code of Meta's.
    Refused(i64),
    /// It is accepted, and then a status says that it failed with this code.
    Failed(i64),
    /// It arrives, and no status follows.
    NoStatus,
    /// The connection breaks before an answer. It may have arrived, and then a status may follow.
    #[doc(hidden)]
    Unanswered {
        /// Whether it arrives.
        arrives: bool,
        /// Whether a status says so.
        has_status: bool,
    },
    /// The request is never answered, and does not arrive.
    Hangs,
    /// It arrives with no status, and is answered at `let_answer_go`.
    #[doc(hidden)]
    AnswerWaits,
}

pub(super) struct Meta {
    pub(super) config: WhatsAppConfig,
    pub(super) url: String,
    pub(super) clock: Clock,
    pub(super) http: HttpClients,
    pub(super) changed: watch::Sender<()>,
    pub(super) may_answer: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    webhook_url: Option<String>,
    /// By the digits of a number, or by a person's id.
    pub(super) phones: HashMap<String, Phone>,
    pub(super) media: BTreeMap<String, File>,
    pub(super) requests: Vec<(Value, Option<i64>)>,
}

#[derive(Default)]
pub(super) struct Phone {
    pub(super) wrote_at: Option<Timestamp>,
    pub(super) paced_until: i64,
    pub(super) messages: Vec<PhoneMessage>,
    pub(super) mishaps: VecDeque<Mishap>,
}

/// The keys of a channel's table that need no account.
pub(crate) const SETTINGS: &str = "phone_number_id = \"100000000000001\"\nbusiness_account_id = \"200000000000001\"
app_secret = \"simulated-app-secret\"\nverify_token = \"simulated-verify-token\"\naccess_token = \"simulated-access-token\"\n";

impl SimulatedWhatsApp {
    /// The table `[whatsapp.main]`, with made-up credentials and the template `new_message`.
    pub(crate) fn table(agent: &str) -> String {
        format!("[whatsapp.main]\nagent = {}\ntemplate = \"new_message\"\n{SETTINGS}", json!(agent))
    }

    /// Takes the credentials and templates from `config`, and points that at itself.
    pub(crate) async fn stand_in(config: &mut WhatsAppConfig, clock: Clock) -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        config.base_url = Some(format!("{url}/v26.0").try_into()?);
        let (changed, state) = (watch::Sender::new(()), Mutex::default());
        let meta = Arc::new(Meta {
            config: config.clone(),
            url,
            clock,
            http: HttpClients::default(),
            changed,
            may_answer: Notify::new(),
            state,
        });
        let router = graph::router(meta.clone());
        let server = tokio::spawn(async { drop(axum::serve(listener, router).await) });
        Ok(Self { meta, _server: AbortOnDropHandle::new(server) })
    }

    /// For a server in another process. Gives the table for its configuration, which ends with `more_keys`.
    #[doc(hidden)]
    pub async fn start(agent: &str, more_keys: &str) -> Result<(Self, String)> {
        let table = format!("{}{more_keys}\n", Self::table(agent));
        let mut config = Config::parse(&table, "the table", &Environment::default())?;
        let simulator =
            Self::stand_in(config.whatsapp.get_mut("main").ok_or("no table")?, Clock::default()).await?;
        let table = table.replacen('\n', &format!("\nbase_url = \"{}/v26.0\"\n", simulator.meta.url), 1);
        Ok((simulator, table))
    }

    #[doc(hidden)]
    pub fn set_webhook_url(&self, url: String) {
        self.meta.state().webhook_url = Some(url);
    }

    /// Sends a text from a person's phone. It returns once the server has stored it.
    pub async fn write(&self, from: &str, text: &str) -> Result<()> {
        self.post_message(from, json!({ "type": "text", "text": { "body": text } })).await
    }

    /// Sends an image or a document from a person's phone.
    pub async fn attach(&self, from: &str, file: File, caption: &str) -> Result<()> {
        let (id, kind) = (
            fastrand::u64(..).to_string(),
            if file.media_type().starts_with("image/") { "image" } else { "document" },
        );
        let mut content = json!({ "id": id, "mime_type": file.media_type(), "caption": caption });
        if kind == "document" {
            content["filename"] = json!(file.name());
        }
        self.add_media(&id, file);
        self.post_message(from, json!({ "type": kind, kind: content })).await
    }

    /// Taps the button or the row with this title, in the latest message that has one.
    pub async fn tap(&self, from: &str, title: &str) -> Result<()> {
        let has_title = |message: &PhoneMessage| {
            message.buttons.iter().position(|button| button.eq_ignore_ascii_case(title))
        };
        let found =
            self.received(from).into_iter().rev().find_map(|message| Some((has_title(&message)?, message)));
        let (index, PhoneMessage { id, request, buttons, .. }) =
            found.ok_or(format!("no message has the button {title:?}"))?;
        let action = &request["interactive"]["action"];
        let reply = |kind: &str, content: &Value| json!({ "type": "interactive", "interactive": { "type": kind, kind: content } });
        let mut message = match request["interactive"]["type"].as_str() {
            Some("button") => reply("button_reply", &action["buttons"][index]["reply"]),
            Some(_) => reply("list_reply", &action["sections"][0]["rows"][index]),
            None => {
                json!({ "type": "button", "button": { "text": buttons[index], "payload": buttons[index] } })
            }
        };
        message["context"] = json!({ "id": id });
        self.post_message(from, message).await
    }

    /// All that has arrived on a person's phone, oldest first.
    pub fn received(&self, by: &str) -> Vec<PhoneMessage> {
        self.meta.state().phone(by).messages.clone()
    }

    /// Has a send to this person go wrong: the next one, after those that earlier calls have spoilt.
    pub fn spoil_next(&self, to: &str, mishap: Mishap) {
        self.meta.state().phone(to).mishaps.push_back(mishap);
    }

    #[doc(hidden)]
    pub fn let_answer_go(&self) {
        self.meta.may_answer.notify_one();
    }

    /// Adds `from`, and an `id` and a `timestamp` unless it has them, to a message in Meta's form, and delivers it.
    #[doc(hidden)]
    pub async fn post_message(&self, from: &str, mut message: Value) -> Result<()> {
        let (digits, seconds) = (from.trim_start_matches('+'), self.meta.clock.now().0 / 1000);
        let mut contact = json!({ "profile": { "name": "Simulated Person" } });
        let (message_key, contact_key) =
            if digits.contains('.') { ("from_user_id", "user_id") } else { ("from", "wa_id") };
        (message[message_key], contact[contact_key]) = (json!(digits), json!(digits));
        for (key, value) in [("id", new_id("wamid")), ("timestamp", seconds.to_string())] {
            message[key] = message.get(key).cloned().unwrap_or(json!(value));
        }
        match self
            .post(self.envelope(json!({ "contacts": [contact], "messages": [message] })).as_bytes())
            .await?
        {
            200 => Ok(()),
            status => Err(format!("the webhook answered {status}").into()),
        }
    }

    /// The body of a webhook with one change, whose value has these lists.
    #[doc(hidden)]
    pub fn envelope(&self, lists: Value) -> String {
        self.meta.envelope(lists)
    }

    /// Signs and delivers a webhook once, and gives the status. Its messages open their senders' windows.
    #[doc(hidden)]
    pub async fn post(&self, body: &[u8]) -> Result<u16> {
        let webhook: Value = serde_json::from_slice(body).unwrap_or_default();
        let all = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let changes = all(&webhook["entry"]).into_iter().flat_map(|entry| all(&entry["changes"]));
        for message in changes.flat_map(|change| all(&change["value"]["messages"])) {
            let at = message["timestamp"]
                .as_str()
                .and_then(|seconds| seconds.parse::<i64>().ok())
                .map(|seconds| Timestamp(seconds.saturating_mul(1000)));
            for name in [
                &message["from"],
                &message["from_user_id"],
                &message["system"]["wa_id"],
                &message["system"]["user_id"],
            ]
            .into_iter()
            .filter_map(Value::as_str)
            {
                let mut state = self.meta.state();
                state.phone(name).wrote_at = state.phone(name).wrote_at.max(at);
            }
        }
        self.meta.deliver(body).await
    }

    #[doc(hidden)]
    pub fn add_media(&self, id: &str, file: File) {
        self.meta.state().media.insert(id.to_owned(), file);
    }

    /// The body of every request to send or to mark as read, with the code by which it was refused.
    #[doc(hidden)]
    pub fn requests(&self) -> Vec<(Value, Option<i64>)> {
        self.meta.state().requests.clone()
    }

    /// Changes with each such request.
    #[doc(hidden)]
    pub fn changes(&self) -> watch::Receiver<()> {
        self.meta.changed.subscribe()
    }
}

impl State {
    pub(super) fn phone(&mut self, name: &str) -> &mut Phone {
        self.phones.entry(name.trim_start_matches('+').to_owned()).or_default()
    }
}

impl Meta {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn envelope(&self, mut value: Value) -> String {
        value["messaging_product"] = json!("whatsapp");
        value["metadata"] =
            json!({ "display_phone_number": "12025550100", "phone_number_id": self.config.phone_number_id });
        let entry = json!({ "id": self.config.business_account_id, "changes": [{ "field": "messages", "value": value }] });
        json!({ "object": "whatsapp_business_account", "entry": [entry] }).to_string()
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<String> {
        let mac = Hmac::<Sha256>::new_from_slice(self.config.app_secret.first().expose().as_bytes())?;
        Ok(hex::encode(mac.chain_update(message).finalize().into_bytes()))
    }

    pub(super) async fn deliver(&self, body: &[u8]) -> Result<u16> {
        let url = self.state().webhook_url.clone().ok_or("the simulator has no server to write to")?;
        let request = self
            .http
            .for_url(&url)?
            .post(&url)
            .header("x-hub-signature-256", format!("sha256={}", self.sign(body)?));
        Ok(request
            .header("content-type", "application/json")
            .body(body.to_vec())
            .send()
            .await?
            .status()
            .as_u16())
    }
}
