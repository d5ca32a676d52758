//! The stand-ins for Meta and a mail server, and the load balancer by which their webhooks reach the nodes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use deskbell_platform::testing::{ReceivedMail, SimulatedEmail, SimulatedWhatsApp};
use deskbell_sdk::Result;
use serde_json::{Value, json};

use crate::app::AGENT;
use crate::lock;
use crate::nodes::Addresses;
use crate::seen::{Received, millis, now};

/// The brakes would set messages aside, and that is no fault.
const KEYS: &str = "messages_per_minute = 1000\nmessages_per_day = 1000\nsends_per_second = 1000\n";
const MAIL_KEYS: &str = "total_messages_per_hour = 100000000\ntrusted_authserv_id = 'mx.deskbell.example'";

pub(crate) struct Providers {
    pub(crate) meta: SimulatedWhatsApp,
    pub(crate) mail: SimulatedEmail,
    /// Their part of the configuration.
    pub(crate) tables: String,
    balancer: Arc<Balancer>,
}

struct Balancer {
    nodes: Arc<Addresses>,
    /// When a status was first acknowledged, by the id of its message.
    statuses: Mutex<HashMap<String, u64>>,
    /// By recipient: what Meta was asked to repeat of each send that it failed, and when that status was acknowledged.
    failures: Mutex<HashMap<String, Vec<(Value, u64)>>>,
}

impl Providers {
    pub(crate) async fn start(nodes: Arc<Addresses>) -> Result<Self> {
        let (meta, of_meta) = SimulatedWhatsApp::start(AGENT, KEYS).await?;
        let (mail, of_mail) = SimulatedEmail::start(AGENT, &format!("{KEYS}{MAIL_KEYS}")).await?;
        let balancer = Arc::new(Balancer { nodes, statuses: Mutex::default(), failures: Mutex::default() });
        let port =
            crate::wire::serve(axum::Router::new().fallback(pass_on).with_state(balancer.clone())).await?;
        meta.set_webhook_url(format!("http://127.0.0.1:{port}/webhooks/whatsapp/main"));
        mail.set_webhook_url(format!("http://127.0.0.1:{port}/webhooks/email/desk"));
        Ok(Self { meta, mail, tables: of_meta + &of_mail, balancer })
    }

    /// Each of these two gives whether it was acknowledged. The same `number` makes the same message.
    pub(crate) async fn text(&self, phone: &str, number: usize, text: &str) -> bool {
        let message =
            json!({ "id": format!("wamid.{phone}.{number}"), "type": "text", "text": { "body": text } });
        self.meta.post_message(phone, message).await.is_ok()
    }

    pub(crate) async fn mail(&self, address: &str, number: usize, text: &str) -> bool {
        let references = if number > 0 { format!("References: <0.{address}>\r\n") } else { String::new() };
        let raw = format!(
            "Authentication-Results: mx.deskbell.example; dmarc=pass header.from=people.example\r\nFrom: {address}\r\n\
             To: desk@deskbell.example\r\nSubject: A visit\r\nMessage-ID: <{number}.{address}>\r\n{references}\r\n{text}\r\n"
        );
        self.mail.post(raw.as_bytes()).await.is_ok_and(|status| status == 200)
    }

    pub(crate) fn on_phone(&self, phone: &str) -> Vec<Received> {
        let failures = self.failures(phone);
        let (messages, statuses) = (self.meta.received(phone), lock(&self.balancer.statuses));
        let received = messages.into_iter().map(|message| Received {
            arrived_at: time_in_id(&message.id).unwrap_or_default(),
            tried_at: message.request["biz_opaque_callback_data"].as_str().and_then(time_in_id),
            status_taken_at: statuses.get(&message.id).copied(),
            failure_taken_at: failures.get(&message.text).copied(),
            text: message.text,
        });
        received.collect()
    }

    /// When a failure was last acknowledged, by the text of its send.
    fn failures(&self, phone: &str) -> HashMap<String, u64> {
        let failures =
            lock(&self.balancer.failures).get(phone.trim_start_matches('+')).cloned().unwrap_or_default();
        let with_text = |(repeated, taken_at): (Value, u64)| {
            let mut requests = self.meta.requests().into_iter();
            let (request, _) =
                requests.find(|(request, _)| request["biz_opaque_callback_data"] == repeated)?;
            Some((request["text"]["body"].as_str()?.to_owned(), taken_at))
        };
        failures.into_iter().filter_map(with_text).collect()
    }

    pub(crate) fn in_mailbox(&self, address: &str) -> Vec<Received> {
        let received = |mail: ReceivedMail| Received::at(millis(mail.arrived_at), mail.text);
        self.mail.received(address).into_iter().map(received).collect()
    }
}

/// The id of a message, and the one that Meta is asked to repeat, each end with a UUID of version 7, which starts with its time.
fn time_in_id(id: &str) -> Option<u64> {
    u64::from_str_radix(id.rsplit('_').next()?.get(..12)?, 16).ok()
}

async fn pass_on(
    State(balancer): State<Arc<Balancer>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> StatusCode {
    let Some(request) = balancer.nodes.request(reqwest::Method::POST, uri.path()) else {
        return StatusCode::BAD_GATEWAY;
    };
    let answer = request.headers(headers).body(body.clone()).send().await;
    let status = answer.map_or(StatusCode::BAD_GATEWAY, |answer| answer.status());
    let webhook: Value = serde_json::from_slice(&body).unwrap_or_default();
    let update = &webhook["entry"][0]["changes"][0]["value"]["statuses"][0];
    if let Some((id, recipient)) = update["id"].as_str().zip(update["recipient_id"].as_str())
        && status.is_success()
    {
        lock(&balancer.statuses).entry(id.to_owned()).or_insert_with(now);
        if update["status"] == "failed" {
            let failure = (update["biz_opaque_callback_data"].clone(), now());
            lock(&balancer.failures).entry(recipient.to_owned()).or_default().push(failure);
        }
    }
    status
}
