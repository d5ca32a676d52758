//! Meta's WhatsApp Cloud API.

mod content;
mod doctor;
mod errors;
mod media;
mod render;
mod webhook;

use std::collections::BTreeMap;
use std::time::Duration;

use deskbell_sdk::internal::{BoxFuture, Template};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Surroundings, phone, plain_id, request};
use crate::config::WhatsAppConfig;
use crate::runtime::channel::{Adapter, Finding, Letter, Person, Received, Sent, Traits, Webhook};
use crate::store::{Contact, Fault, SendError};

const BASE_URL: &str = "https://graph.facebook.com/v26.0";

pub(super) struct WhatsApp {
    config: WhatsAppConfig,
    around: Surroundings,
    traits: Traits,
    base_url: String,
    /// A Meta app has one webhook for all its numbers. This is the channel of each, by the number's id.
    channels_of_app: BTreeMap<String, String>,
}

impl WhatsApp {
    pub(super) fn new(
        config: &WhatsAppConfig,
        all: &BTreeMap<String, WhatsAppConfig>,
        around: Surroundings,
    ) -> Result<Self, String> {
        for (key, id) in [
            ("phone_number_id", Some(&config.phone_number_id)),
            ("business_account_id", config.business_account_id.as_ref()),
        ] {
            if id.is_some_and(|id| id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_digit())) {
                return Err(format!(
                    "`{key}` must be the digits that Meta's dashboard shows as that id, not a phone number"
                ));
            }
        }
        if all.values().filter(|other| other.phone_number_id == config.phone_number_id).count() > 1 {
            return Err("another table has the same `phone_number_id`".into());
        }
        let of_app = all.iter().filter(|(_, other)| other.app_secret.first() == config.app_secret.first());
        Ok(Self {
            channels_of_app: of_app
                .map(|(name, other)| (other.phone_number_id.clone(), format!("whatsapp.{name}")))
                .collect(),
            base_url: config.base_url.as_ref().map_or(BASE_URL.into(), ToString::to_string),
            traits: traits(config.template.clone()),
            config: config.clone(),
            around,
        })
    }

    /// Only for the configured hosts.
    fn authorized(&self, method: Method, url: &str) -> reqwest::Result<RequestBuilder> {
        Ok(self.around.http.for_url(url)?.request(method, url).bearer_auth(self.config.access_token.expose()))
    }

    async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, SendError> {
        let request = self.authorized(Method::GET, &format!("{}/{path}", self.base_url));
        request::json(request.map(|request| request.query(query)), errors::of_answer).await
    }

    async fn post_message(&self, mut body: Value) -> Result<Value, SendError> {
        body["messaging_product"] = json!("whatsapp");
        let request = self
            .authorized(Method::POST, &format!("{}/{}/messages", self.base_url, self.config.phone_number_id));
        request::json(request.map(|request| request.json(&body)), errors::of_answer).await
    }
}

/// WhatsApp's rules, whoever carries the messages.
pub(super) fn traits(template: Option<String>) -> Traits {
    Traits {
        description: "WhatsApp, which shows bold, italics, lists, buttons and files, and no tables",
        handle_kind: "whatsapp",
        redelivers: true,
        window: Some(Duration::from_hours(24)),
        template,
        sends_per_second: 80,
        pace: Some((Duration::from_secs(6), 45)),
        // Meta's own limit is 3 MB.
        largest_webhook: 4_000_000,
        ..Traits::default()
    }
}

impl Adapter for WhatsApp {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn person_at(&self, address: &str) -> Option<Person> {
        phone::whatsapp_person_at(address)
    }

    fn receive(&self, webhook: &Webhook<'_>) -> Option<Received> {
        if webhook.is_get { self.shake_hands(webhook.query) } else { self.read_webhook(webhook) }
    }

    fn render(&self, letter: &Letter<'_>) -> Vec<Value> {
        render::message(letter, &self.around.phrases)
    }

    fn render_template(&self, template: &Template) -> Value {
        render::template(template, self.language())
    }

    fn send<'a>(
        &'a self,
        part: &'a Value,
        to: &'a Contact,
        try_id: &'a str,
    ) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(async move {
            let mut body = part.clone();
            body["biz_opaque_callback_data"] = json!(try_id);
            // An id in `to` is accepted, and never delivered.
            match &to.spelling {
                Some(number) => body["to"] = json!(number),
                None => body["recipient"] = json!(to.handle),
            }
            let answer = self.post_message(body).await?;
            let provider_id = answer["messages"][0]["id"].as_str().and_then(plain_id);
            Ok(Sent {
                provider_id: provider_id
                    .ok_or(SendError::new(Fault::Unknown, "Meta's answer has no message id"))?,
                person: answer["contacts"][0]["wa_id"].as_str().and_then(phone::person_with_digits),
            })
        })
    }

    fn fetch<'a>(&'a self, source: &'a str, limit: usize) -> BoxFuture<'a, Result<Vec<u8>, SendError>> {
        Box::pin(self.fetch_media(source, limit))
    }

    fn show_typing<'a>(&'a self, provider_id: &'a str) -> BoxFuture<'a, bool> {
        let body =
            json!({ "status": "read", "message_id": provider_id, "typing_indicator": { "type": "text" } });
        Box::pin(async { self.config.read_receipts.unwrap_or(true) && self.post_message(body).await.is_ok() })
    }

    fn diagnose(&self) -> BoxFuture<'_, Vec<Finding>> {
        Box::pin(self.examine())
    }
}

impl WhatsApp {
    fn language(&self) -> &str {
        self.config.language.as_deref().unwrap_or("en_US")
    }
}
