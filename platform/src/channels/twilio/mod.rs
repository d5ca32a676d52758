//! Twilio, for SMS and for WhatsApp.

mod doctor;
mod webhook;

use std::collections::BTreeMap;

use deskbell_sdk::internal::{BoxFuture, Template};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};

use super::markup::Markup;
use super::{Surroundings, phone, plain_id, request, template_value, whatsapp, with_numbered_choices};
use crate::config::TwilioConfig;
use crate::runtime::channel::{Adapter, Finding, Letter, Person, Received, Sent, Traits, Webhook};
use crate::store::{Contact, Fault, SendError};

const BASE_URL: &str = "https://api.twilio.com";
const WHATSAPP: &str = "whatsapp:";
const LONGEST_TEXT: usize = 1600;
const MOST_REDIRECTS: usize = 3;
/// By default Twilio tries a webhook again only once, and only if it cannot connect.
const RETRY_POLICY: &str = "#rc=3&rp=ct,rt,5xx";

pub(super) struct Twilio {
    config: TwilioConfig,
    around: Surroundings,
    traits: Traits,
    base_url: String,
    is_whatsapp: bool,
    /// The field that names the sender, and its value.
    sender: (&'static str, String),
}

impl Twilio {
    pub(super) fn new(config: &TwilioConfig, around: Surroundings) -> Result<Self, String> {
        let is_id = |id: &str, kind: &str| {
            id.starts_with(kind) && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        if !is_id(&config.account_sid, "AC") {
            return Err("`account_sid` must be the account's id, which starts with AC".into());
        }
        let (prefix, from) =
            config.from.strip_prefix(WHATSAPP).map_or(("", config.from.as_str()), |from| (WHATSAPP, from));
        let is_short_code = prefix.is_empty()
            && (3..=8).contains(&from.len())
            && from.bytes().all(|byte| byte.is_ascii_digit());
        let sender = match phone::person_at(from).and_then(|person| person.spelling) {
            Some(number) => ("From", format!("{prefix}{number}")),
            None if is_id(from, "MG") => ("MessagingServiceSid", from.to_owned()),
            None if is_short_code => ("From", from.to_owned()),
            None => return Err("`from` must be a number such as +12025550100, a short code or a messaging service's id, after `whatsapp:` for WhatsApp".into()),
        };
        let is_whatsapp = !prefix.is_empty();
        if let Some(name) = config
            .template
            .iter()
            .chain(config.templates.keys())
            .find(|name| !is_whatsapp || !is_id(name, "HX"))
        {
            return Err(format!(
                "`{name}` cannot be a template: only WhatsApp has them, and Twilio names them by ids that start with HX"
            ));
        }
        let traits = if is_whatsapp {
            whatsapp::traits(config.template.clone())
        } else {
            Traits {
                handle_kind: "sms",
                // Twilio queues what is faster than the number allows, but only for hours.
                sends_per_second: 10,
                stop_words: &["STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"],
                start_words: &["START", "UNSTOP", "YES"],
                ..Traits::default()
            }
        };
        let base_url = config.base_url.as_ref().map_or(BASE_URL.into(), ToString::to_string);
        Ok(Self { config: config.clone(), around, traits, base_url, is_whatsapp, sender })
    }

    /// Only for the configured hosts.
    fn authorized(&self, method: Method, url: &str) -> reqwest::Result<RequestBuilder> {
        let request = self.around.http.for_url(url)?.request(method, url);
        Ok(request.basic_auth(&self.config.account_sid, Some(self.config.auth_token.first().expose())))
    }

    fn account_url(&self) -> String {
        format!("{}/2010-04-01/Accounts/{}", self.base_url, self.config.account_sid)
    }

    /// Twilio redirects to its store of files, which gets no credentials.
    async fn fetch_media(&self, source: &str, limit: usize) -> Result<Vec<u8>, SendError> {
        let is_twilio =
            |url: &Url| Url::parse(&self.base_url).is_ok_and(|base| base.origin() == url.origin());
        let elsewhere = || SendError::new(Fault::Undeliverable, "its address is not Twilio's");
        let mut url = Url::parse(source).ok().filter(is_twilio).ok_or_else(elsewhere)?;
        for _ in 0..=MOST_REDIRECTS {
            let plain = || Ok(self.around.http.for_url(url.as_str())?.get(url.clone()));
            let response = request::send(if is_twilio(&url) {
                self.authorized(Method::GET, url.as_str())
            } else {
                plain()
            })
            .await?;
            let location = response
                .headers()
                .get("location")
                .and_then(|location| url.join(location.to_str().ok()?).ok());
            match location.filter(|_| response.status().is_redirection()) {
                Some(next) if next.scheme() == "https" || next.scheme() == url.scheme() => url = next,
                _ => return request::download(response, limit).await,
            }
        }
        Err(elsewhere())
    }
}

impl Adapter for Twilio {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn person_at(&self, address: &str) -> Option<Person> {
        if self.is_whatsapp { phone::whatsapp_person_at(address) } else { phone::person_at(address) }
    }

    fn webhook_suffix(&self) -> &'static str {
        RETRY_POLICY
    }

    fn receive(&self, webhook: &Webhook<'_>) -> Option<Received> {
        self.read_webhook(webhook)
    }

    fn render(&self, letter: &Letter<'_>) -> Vec<Value> {
        let markup = if self.is_whatsapp { Markup::WhatsApp } else { Markup::Plain };
        let mut marked = markup.mark(letter.text);
        marked.text = with_numbered_choices(marked.text, letter, &self.around.phrases);
        let files = letter.files.iter().map(|(_, url)| json!({ "MediaUrl": url }));
        files.chain(marked.split(LONGEST_TEXT).into_iter().map(|body| json!({ "Body": body }))).collect()
    }

    fn render_template(&self, template: &Template) -> Value {
        let variables: BTreeMap<_, _> =
            template.parameters.iter().map(|(name, value)| (name, template_value(value))).collect();
        json!({ "ContentSid": template.name, "ContentVariables": json!(variables).to_string() })
    }

    fn send<'a>(
        &'a self,
        part: &'a Value,
        to: &'a Contact,
        try_id: &'a str,
    ) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(async move {
            let (mut form, prefix) = (part.clone(), if self.is_whatsapp { WHATSAPP } else { "" });
            form["To"] = json!(format!(
                "{prefix}{}",
                to.spelling.as_deref().or(to.handle.as_deref()).unwrap_or_default()
            ));
            form[self.sender.0] = json!(self.sender.1);
            form["StatusCallback"] = json!(format!("{}?try={try_id}{RETRY_POLICY}", self.around.webhook_url));
            let request = self.authorized(Method::POST, &format!("{}/Messages.json", self.account_url()));
            let answer = request::json(request.map(|request| request.form(&form)), error_of_answer).await?;
            let provider_id = answer["sid"].as_str().and_then(plain_id);
            Ok(Sent {
                provider_id: provider_id
                    .ok_or(SendError::new(Fault::Unknown, "Twilio's answer has no message id"))?,
                person: None,
            })
        })
    }

    fn fetch<'a>(&'a self, source: &'a str, limit: usize) -> BoxFuture<'a, Result<Vec<u8>, SendError>> {
        Box::pin(self.fetch_media(source, limit))
    }

    fn diagnose(&self) -> BoxFuture<'_, Vec<Finding>> {
        Box::pin(self.examine())
    }
}

fn error_of_answer(body: &Value) -> Option<SendError> {
    Some(error(body["code"].as_i64()?, body["message"].as_str()))
}

/// A status has only the code.
fn error(code: i64, words: Option<&str>) -> SendError {
    let (fault, meaning) = match code {
        20_429 | 30_001 | 63_018 => (Fault::Temporary, "too many messages at once"),
        30_003 => (Fault::Temporary, "the phone cannot be reached"),
        20_003 => (Fault::Unauthorized, "`account_sid` and `auth_token` are refused"),
        63_016 => (Fault::WindowClosed, "the 24-hour window is closed"),
        21_610 => (Fault::OptedOut, "the user has opted out"),
        21_211 | 63_003 => (Fault::Undeliverable, "there is no such number"),
        21_408 => (Fault::Undeliverable, "the account may not send to this region"),
        30_006 => (Fault::Undeliverable, "the number is a landline"),
        30_007 => (Fault::Undeliverable, "the carrier filtered the message"),
        30_034 => (Fault::Undeliverable, "the sender is not registered for 10DLC"),
        _ => (Fault::Undeliverable, "see Twilio's list of errors"),
    };
    SendError::new(
        fault,
        format!(
            "Twilio's error {code}: {}",
            words.filter(|_| code != 20_003).unwrap_or(meaning).trim_end_matches('.')
        ),
    )
}
