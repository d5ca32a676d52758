//! A mail server for one mailbox, and the mail clients of the people who write to it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use deskbell_sdk::{File, Result};
use lettre::Message;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, MultiPart, SinglePart};
use mail_parser::{MessageParser, MimeHeaders};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::smtp;
use crate::config::{ApiKey, Config, EmailConfig, Environment, Secret};
use crate::outbound::HttpClients;
use crate::store::new_id;

const WEBHOOK_SECRET: &str = "simulated-webhook-secret";

/// A stand-in for a mailbox's servers, from [`Desk::email`](crate::testing::Desk::email). It refuses what SMTP forbids.
/// If the channel's table has a `trusted_authserv_id`, it vouches for every sender under that name.
pub struct SimulatedEmail {
    post: Arc<PostOffice>,
    config: EmailConfig,
    http: HttpClients,
    _server: AbortOnDropHandle<()>,
}

/// A mail as a person's client shows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReceivedMail {
    /// Its subject.
    pub subject: String,
    /// Its plain text.
    pub text: String,
    /// Its attachments.
    pub files: Vec<File>,
    /// All of it, as it was sent.
    pub raw: String,
    #[doc(hidden)]
    pub arrived_at: SystemTime,
}

#[derive(Default)]
pub(super) struct PostOffice {
    pub(super) changed: watch::Sender<()>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    webhook_url: Option<String>,
    /// By the envelope's recipient, in lower case.
    pub(super) mails: HashMap<String, Vec<(String, SystemTime)>>,
    pub(super) answers: HashMap<String, VecDeque<u16>>,
}

impl PostOffice {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SimulatedEmail {
    /// The table `[email.desk]`, for `desk@deskbell.example`.
    pub(crate) fn table(agent: &str) -> String {
        format!(
            "[email.desk]\nagent = {}\naddress = \"desk@deskbell.example\"\nsmtp_url = \"smtp://simulated\"\n",
            json!(agent)
        )
    }

    /// Points `config` at itself, and takes all that could lead to a real server out of it.
    pub(crate) async fn stand_in(config: &mut EmailConfig) -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        config.smtp_url = Secret::new(format!("smtp://{}", listener.local_addr()?));
        (config.imap_url, config.password, config.oauth) = (None, None, None);
        config.webhook_secret.get_or_insert(crate::config::Live::new(crate::config::AnyOf::only(
            ApiKey::try_from(WEBHOOK_SECRET.to_owned())?,
        )));
        let post = Arc::<PostOffice>::default();
        let server = AbortOnDropHandle::new(tokio::spawn(smtp::serve(listener, post.clone())));
        Ok(Self { post, config: config.clone(), http: HttpClients::default(), _server: server })
    }

    /// For a server in another process. Gives the table for its configuration, which ends with `more_keys`.
    #[doc(hidden)]
    pub async fn start(agent: &str, more_keys: &str) -> Result<(Self, String)> {
        let table = format!("{}webhook_secret = \"{WEBHOOK_SECRET}\"\n{more_keys}\n", Self::table(agent));
        let mut config = Config::parse(&table, "the table", &Environment::default())?;
        let simulator = Self::stand_in(config.email.get_mut("desk").ok_or("no table")?).await?;
        let table = table.replacen("smtp://simulated", simulator.config.smtp_url.expose(), 1);
        Ok((simulator, table))
    }

    #[doc(hidden)]
    pub fn set_webhook_url(&self, url: String) {
        self.post.state().webhook_url = Some(url);
    }

    /// Sends a new mail. It returns once the server has stored it.
    pub async fn write(&self, from: &str, subject: &str, text: &str) -> Result<()> {
        self.send(from, Some(subject), text, None).await
    }

    /// Answers the latest mail that the person has received, quoting it as a client does.
    pub async fn reply(&self, from: &str, text: &str) -> Result<()> {
        self.send(from, None, text, None).await
    }

    /// With no `subject`, it is a reply.
    pub(crate) async fn send(
        &self,
        from: &str,
        subject: Option<&str>,
        text: &str,
        file: Option<File>,
    ) -> Result<()> {
        let domain = from.rsplit('@').next().unwrap_or_default();
        let mut mail =
            Message::builder().from(from.parse()?).message_id(Some(format!("<{}@{domain}>", new_id("mail"))));
        let mut text = text.to_owned();
        if let Some(subject) = subject {
            mail = mail.to(self.config.address.parse()?).subject(subject);
        } else {
            let last = self.received(from).pop().ok_or(format!("{from} has received no mail to answer"))?;
            let parsed = MessageParser::default().parse(&last.raw).ok_or("the last mail cannot be read")?;
            let to = parsed
                .reply_to()
                .or(parsed.from())
                .and_then(|list| list.first()?.address())
                .unwrap_or_default();
            let id = format!("<{}>", parsed.message_id().unwrap_or_default());
            let references = format!("{} {id}", parsed.header_raw("References").unwrap_or_default());
            mail = (mail
                .to(to.parse()?)
                .subject(format!("Re: {}", last.subject.trim_start_matches("Re: ")))
                .in_reply_to(id))
            .references(references.split_whitespace().collect::<Vec<_>>().join(" "));
            text += &format!(
                "\n\nOn 5 Jan 2027 at 10:00, <{}> wrote:\n> {}\n",
                self.config.address,
                last.text.replace('\n', "\n> ")
            );
        }
        if let Some(name) = &self.config.trusted_authserv_id {
            let start = if name == "microsoft-365" { "spf=none" } else { name };
            let name = HeaderName::new_from_ascii_str("Authentication-Results");
            mail =
                mail.raw_header(HeaderValue::new(name, format!("{start}; dmarc=pass header.from={domain}")));
        }
        let mut body = MultiPart::mixed().singlepart(SinglePart::plain(text));
        if let Some(file) = file {
            body = body.singlepart(
                Attachment::new(file.name().into())
                    .body(file.bytes().to_vec(), ContentType::parse(file.media_type())?),
            );
        }
        match self.post(&mail.multipart(body)?.formatted()).await? {
            200 => Ok(()),
            status => Err(format!("the webhook answered {status}").into()),
        }
    }

    /// Delivers a mail just as it is, and gives the webhook's status.
    pub async fn post(&self, raw: &[u8]) -> Result<u16> {
        let url = self.post.state().webhook_url.clone().ok_or("the simulator has no server to write to")?;
        let request = self
            .http
            .for_url(&url)?
            .post(&url)
            .basic_auth("mail", self.config.webhook_secret.as_ref().map(|secret| secret.first().expose()));
        Ok(request.body(raw.to_vec()).send().await?.status().as_u16())
    }

    pub(crate) fn recipients(&self) -> Vec<String> {
        self.post.state().mails.keys().cloned().collect()
    }

    /// All that has arrived for a person, oldest first.
    pub fn received(&self, by: &str) -> Vec<ReceivedMail> {
        let read = |(raw, arrived_at): &(String, SystemTime)| {
            let parsed = MessageParser::default().parse(raw).unwrap_or_default();
            let file = |part: &mail_parser::MessagePart<'_>| {
                let media_type = part
                    .content_type()
                    .map(|kind| format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default()));
                File::new(
                    part.attachment_name().unwrap_or_default(),
                    media_type.unwrap_or_default(),
                    part.contents(),
                )
            };
            ReceivedMail {
                subject: parsed.subject().unwrap_or_default().to_owned(),
                text: parsed.body_text(0).unwrap_or_default().replace("\r\n", "\n").trim_end().to_owned(),
                files: parsed.attachments().map(file).collect(),
                raw: raw.clone(),
                arrived_at: *arrived_at,
            }
        };
        self.post.state().mails.get(&by.to_lowercase()).into_iter().flatten().map(read).collect()
    }

    /// Has the next mail to this person, after those that earlier calls have spoilt, refused with this SMTP code. With 0,
    /// it arrives, and the connection breaks before the server says so.
    pub fn spoil_next(&self, to: &str, code: u16) {
        self.post.state().answers.entry(to.to_lowercase()).or_default().push_back(code);
    }

    /// Changes with each mail that arrives.
    #[doc(hidden)]
    pub fn changes(&self) -> watch::Receiver<()> {
        self.post.changed.subscribe()
    }
}
