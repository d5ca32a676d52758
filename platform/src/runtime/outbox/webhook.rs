//! One request to a webhook's endpoint, signed as Standard Webhooks.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use sha2::Sha256;

use crate::clock::Clock;
use crate::config::{Config, WebhookConfig};
use crate::outbound::{HttpClients, asked_wait, root_cause};

const REQUEST_TIME: Duration = Duration::from_secs(15);

pub(crate) struct Webhook {
    pub(crate) name: String,
    /// What its sends have as their channel.
    pub(crate) id: String,
    pub(crate) table: WebhookConfig,
    clients: HttpClients,
}

/// Why the other end does not have a send.
pub(super) struct Miss {
    /// It quotes neither the address nor the answer, which may repeat the address.
    pub(super) cause: String,
    /// It wants nothing more.
    pub(super) is_gone: bool,
    pub(super) asked_wait: Option<Duration>,
}

impl Miss {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_gone: false, asked_wait: None }
    }

    fn unreached(error: reqwest::Error) -> Self {
        Self::new(format!("the endpoint cannot be reached: {}", root_cause(&error.without_url())))
    }
}

impl Webhook {
    pub(in crate::runtime) fn configured(config: &Config) -> impl Iterator<Item = Self> {
        config.webhooks.iter().map(|(name, table)| Self {
            name: name.0.clone(),
            id: format!("webhooks.{}", name.0),
            table: table.clone(),
            clients: HttpClients::default(),
        })
    }

    /// The answer's body is never read, so it can be neither large nor slow.
    pub(super) async fn post(&self, id: &str, payload: String, clock: &Clock) -> Result<(), Miss> {
        let (url, timestamp) = (&self.table.url.0, clock.now().0 / 1000);
        let client = self.clients.for_url(url.as_str()).map_err(Miss::unreached)?;
        let request = client
            .post(url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, "Deskbell")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", self.signatures(&format!("{id}.{timestamp}."), &payload))
            .body(payload);
        let answer = clock.timeout(REQUEST_TIME, request.send()).await;
        let answer =
            answer.ok_or_else(|| Miss::new(format!("the endpoint did not answer in {REQUEST_TIME:?}")))?;
        let answer = answer.map_err(Miss::unreached)?;
        let (status, wait) = (answer.status(), answer.headers().get(RETRY_AFTER));
        if status.is_success() {
            return Ok(());
        }
        Err(Miss {
            cause: format!("the endpoint answered {}", status.as_u16()),
            is_gone: status == StatusCode::GONE,
            asked_wait: wait.and_then(|wait| asked_wait(wait.to_str().ok()?, clock.now().into())),
        })
    }

    /// One with each secret, so that the receiver may know any of them.
    fn signatures(&self, head: &str, payload: &str) -> String {
        let macs = self.table.secrets.keys().filter_map(|key| Hmac::<Sha256>::new_from_slice(key).ok());
        let signatures = macs.map(|mac| mac.chain_update(head).chain_update(payload).finalize().into_bytes());
        signatures.map(|bytes| format!("v1,{}", STANDARD.encode(bytes))).collect::<Vec<_>>().join(" ")
    }
}
