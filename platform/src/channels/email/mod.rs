//! Email: in by IMAP or a webhook, out by SMTP.

mod account;
mod address;
mod arrival;
mod compose;
mod doctor;
mod gist;
mod imap;
mod mailbox;
pub(crate) mod oauth;
mod read;
mod robot_subjects;
mod robots;
mod sender;
mod smtp;
mod supplement;
mod trust;
mod webhook;

use std::time::Duration;

use deskbell_sdk::internal::BoxFuture;
use serde_json::Value;

use super::Surroundings;
use crate::config::{Config, EmailConfig};
use crate::runtime::channel::{
    Adapter, Finding, Intake, Letter, Person, Received, Sent, Supplement, Threading, Traits, Webhook,
};
use crate::store::{Contact, MessageData, SendError};
use account::{Account, Protocol};
use arrival::Reader;

const LARGEST_AT_PROVIDERS: usize = 25_000_000;

pub(super) struct Email {
    config: EmailConfig,
    around: Surroundings,
    traits: Traits,
    reader: Reader,
    /// The other mailboxes, for which this one's webhook may be given mail.
    siblings: Vec<Reader>,
    smtp: Account,
    imap: Option<Account>,
    tokens: Option<oauth::Tokens>,
}

impl Email {
    pub(super) fn new(table: &EmailConfig, config: &Config, around: Surroundings) -> Result<Self, String> {
        for listed in [&table.address].into_iter().chain(&table.aliases).chain(&table.relays) {
            address::canonical(listed)
                .ok_or(format!("{listed:?} must be a bare address, such as desk@clinic.example"))?;
        }
        if config.email.values().filter(|other| other.address.eq_ignore_ascii_case(&table.address)).count()
            > 1
        {
            return Err("another table has the same `address`".into());
        }
        if table.trusted_authserv_id.as_ref().is_some_and(|id| id.is_empty() || id.contains([' ', ';'])) {
            return Err(
                "`trusted_authserv_id` must be one name, such as mx.google.com or microsoft-365".into()
            );
        }
        if table.sendgrid_public_key.as_deref().is_some_and(|key| webhook::sendgrid_key(key).is_none()) {
            return Err("`sendgrid_public_key` must be the key in base64, as SendGrid shows it".into());
        }
        // A signature is checked against the whole request, and only then can staff be told of a mail that is too large.
        let is_signed = table.mailgun_signing_key.is_some() || table.sendgrid_public_key.is_some();
        let largest_mail = config.limits.file_bytes.max(if is_signed { LARGEST_AT_PROVIDERS } else { 0 });
        let readers =
            config.email.iter().map(|(name, other)| Reader::new(format!("email.{name}"), other, config));
        let traits = Traits {
            description: "email, which shows Markdown and files, and no buttons",
            address_kind: "email",
            redelivers: true,
            handle_kind: "email-thread",
            is_threaded: true,
            embeds_files: true,
            sends_per_second: 10,
            request_time: Duration::from_mins(3),
            messages_per_minute: 10,
            messages_per_day: Some(50),
            total_messages_per_hour: Some(table.total_messages_per_hour.map_or(500, |count| count.0)),
            // A provider wraps the mail in JSON or in a form.
            largest_webhook: largest_mail * 2 + 1_000_000,
            ..Traits::default()
        };
        Ok(Self {
            reader: Reader::new(around.channel_id.clone(), table, config),
            siblings: readers.filter(|other| other.channel_id != around.channel_id).collect(),
            smtp: Account::new(Protocol::Smtp, &table.smtp_url, table)?,
            imap: table.imap_url.as_ref().map(|url| Account::new(Protocol::Imap, url, table)).transpose()?,
            tokens: table
                .oauth
                .as_ref()
                .map(|oauth| oauth::Tokens::new(oauth, around.http.clone()))
                .transpose()?,
            config: table.clone(),
            around,
            traits,
        })
    }
}

impl Adapter for Email {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn person_at(&self, address: &str) -> Option<Person> {
        address::person_at(address)
    }

    fn has_webhook(&self) -> bool {
        let config = &self.config;
        config.webhook_secret.is_some()
            || config.mailgun_signing_key.is_some()
            || config.sendgrid_public_key.is_some()
    }

    fn admits(&self, webhook: &Webhook<'_>) -> bool {
        self.may_be_genuine(webhook)
    }

    fn receive(&self, webhook: &Webhook<'_>) -> Option<Received> {
        self.read_webhook(webhook)
    }

    fn prepare<'a>(&'a self, intake: &'a Intake) -> BoxFuture<'a, ()> {
        Box::pin(self.mark_old_mail(intake))
    }

    fn listen<'a>(&'a self, intake: &'a Intake) -> BoxFuture<'a, ()> {
        Box::pin(self.watch_mailbox(intake))
    }

    fn supplement(
        &self,
        threading: &Threading,
        cited: Option<&MessageData>,
        last_context: Option<&Value>,
    ) -> Supplement {
        self.find_news(threading, cited, last_context)
    }

    fn render(&self, letter: &Letter<'_>) -> Vec<Value> {
        vec![serde_json::json!(self.draft(letter))]
    }

    fn send<'a>(
        &'a self,
        part: &'a Value,
        to: &'a Contact,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(self.submit(part, to))
    }

    fn diagnose(&self) -> BoxFuture<'_, Vec<Finding>> {
        Box::pin(self.examine())
    }
}
