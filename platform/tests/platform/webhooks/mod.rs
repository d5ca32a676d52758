//! Outgoing webhooks, posted to a receiver of the test's own.

mod failing;
mod sending;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::*;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3";
const PATH: &str = "/private-path?key=private-query";
const MINUTE: Duration = Duration::from_secs(60);
/// In place of a status: the request is held at the receiver's probe.
const HANG: u16 = 0;

#[derive(Clone)]
struct Post {
    path: String,
    id: String,
    timestamp: String,
    signature: String,
    body: String,
}

impl Post {
    fn event(&self) -> Value {
        serde_json::from_str(&self.body).expect("the body is JSON")
    }

    fn signed_with(&self, secret: &str) -> String {
        sign(secret, &format!("{}.{}.{}", self.id, self.timestamp, self.body))
    }
}

fn sign(secret: &str, content: &str) -> String {
    let key = STANDARD.decode(secret.trim_start_matches("whsec_")).expect("base64");
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("any key fits").chain_update(content);
    format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
}

#[derive(Default)]
struct Script {
    posts: Vec<Post>,
    status: u16,
    headers: HeaderMap,
}

struct Receiver {
    origin: String,
    script: Arc<Mutex<Script>>,
    probe: Probe,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Receiver {
    async fn start(status: u16) -> Result<Self> {
        let (script, probe) =
            (Arc::new(Mutex::new(Script { status, ..Script::default() })), Probe::default());
        let (shared, held) = (script.clone(), probe.clone());
        let answer = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let header = |name: &str| headers[name].to_str().expect("ASCII").to_owned();
            let (id, timestamp) = (header("webhook-id"), header("webhook-timestamp"));
            let post =
                Post { path: uri.to_string(), id, timestamp, signature: header("webhook-signature"), body };
            let (status, headers) = {
                let mut script = shared.lock().expect("not poisoned");
                script.posts.push(post);
                (script.status, script.headers.clone())
            };
            held.mark("post");
            if status == HANG {
                held.hold("hang").await;
            }
            (StatusCode::from_u16(status).unwrap_or(StatusCode::OK), headers, format!("This was {uri}."))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let server = tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Ok(Self { origin, script, probe, _server: AbortOnDropHandle::new(server) })
    }

    fn table(&self, name: &str, events: &[&str]) -> String {
        format!(
            "[webhooks.{name}]\nurl = '{}{PATH}'\nevents = {events:?}\nsecrets = ['{SECRET}']\n",
            self.origin
        )
    }

    fn answers(&self, status: u16, headers: &[(&'static str, &str)]) {
        let mut script = self.script.lock().expect("not poisoned");
        script.status = status;
        script.headers.clear();
        for (name, value) in headers {
            script.headers.insert(*name, value.parse().expect("a header's value"));
        }
    }

    /// Those since the last call.
    fn take(&self) -> Vec<Post> {
        std::mem::take(&mut self.script.lock().expect("not poisoned").posts)
    }

    /// The words of the messages since the last call.
    fn words(&self) -> Vec<String> {
        self.take().iter().map(|post| text(&post.event()["data"]["content"]).to_owned()).collect()
    }
}

/// A desk that echoes, and posts its messages to `[webhooks.crm]`.
async fn desk(status: u16) -> Result<(Rig, Receiver)> {
    let receiver = Receiver::start(status).await?;
    Ok((Rig::with_config(echo(), &receiver.table("crm", &["message"])).await?, receiver))
}

async fn deliveries(rig: &Rig) -> Result<Vec<Value>> {
    rig.settle().await?;
    rig.list("/v1/webhooks/crm/deliveries").await
}

async fn resend(rig: &Rig, what: &str) -> Result<Value> {
    let mut answer = ok(rig.post(&format!("/v1/webhooks/crm{what}/resend")).json(&json!({}))).await?;
    rig.settle().await?;
    Ok(answer["resent"].take())
}
