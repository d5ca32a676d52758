//! Twilio's side of an account. It refuses what Twilio refuses, and shares no code with the channel.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::Result;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use tokio::net::TcpListener;

use crate::support::PATIENCE;

pub(super) const TOKEN: &str = "test-token";
/// Only ever signed: requests go to the desk's own address.
pub(super) const PUBLIC_URL: &str = "https://desk.example";
/// The approved templates, each with its variables.
const TEMPLATES: [(&str, &[&str]); 2] = [("HX1", &[]), ("HX2", &["1"])];

pub(super) type Form = HashMap<String, String>;

/// What becomes of a send.
pub(super) enum Fate {
    /// With this HTTP status and this code.
    Refused(u16, u32),
    /// These statuses, each with its code, are posted before the answer.
    Early(Vec<(&'static str, &'static str)>),
}

#[derive(Default)]
pub(super) struct Account {
    pub(super) desk_url: String,
    /// The sends that were taken, each with its `sid`.
    pub(super) taken: Vec<Form>,
    pub(super) refused: Vec<u32>,
    pub(super) fates: VecDeque<Fate>,
    /// The addresses on WhatsApp whose window is open.
    pub(super) windows: HashSet<String>,
    /// Whether each request to the store of files had credentials.
    pub(super) downloads: Vec<bool>,
}

#[derive(Clone)]
pub(super) struct Twilio {
    pub(super) url: String,
    pub(super) store_url: String,
    account: Arc<Mutex<Account>>,
    http: reqwest::Client,
}

pub(super) fn sign(token: &str, url: &str, fields: &[(&str, &str)]) -> String {
    let fields: String =
        BTreeSet::from_iter(fields).iter().flat_map(|(name, value)| [*name, *value]).collect();
    let mac = Hmac::<sha1::Sha1>::new_from_slice(token.as_bytes()).expect("any key will do");
    STANDARD.encode(mac.chain_update(url).chain_update(fields).finalize().into_bytes())
}

impl Twilio {
    pub(super) async fn start() -> Result<Self> {
        let (api, store) = (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
        let twilio = Self {
            url: format!("http://{}", api.local_addr()?),
            store_url: format!("http://{}", store.local_addr()?),
            account: Arc::default(),
            http: reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(PATIENCE).build()?,
        };
        let routes = Router::new()
            .route("/2010-04-01/Accounts/AC1/Messages.json", post(message))
            .route("/photo", get(async || crate::support::PNG))
            .route("/media/{name}", get(media));
        tokio::spawn(axum::serve(api, routes.with_state(twilio.clone())).into_future());
        tokio::spawn(
            axum::serve(store, Router::new().fallback(file).with_state(twilio.clone())).into_future(),
        );
        Ok(twilio)
    }

    pub(super) fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().expect("no test has failed")
    }

    /// Posts a signed form to what is behind a public address, which must answer as Twilio expects.
    pub(super) async fn post(&self, url: &str, fields: &[(&str, &str)]) -> Result<()> {
        let url = url.split('#').next().unwrap_or_default();
        let path = url.strip_prefix(PUBLIC_URL).ok_or("it is not the desk's public address")?;
        let request = self.http.post(format!("{}{path}", self.account().desk_url));
        let answer =
            request.header("x-twilio-signature", sign(TOKEN, url, fields)).form(fields).send().await?;
        assert_eq!((answer.status().as_u16(), answer.headers()["content-type"].to_str()?), (200, "text/xml"));
        assert_eq!(answer.text().await?, "<Response/>");
        Ok(())
    }

    pub(super) async fn report(&self, send: &Form, status: &str, code: &str) -> Result<()> {
        let fields = [("MessageSid", &*send["sid"]), ("MessageStatus", status), ("ErrorCode", code)];
        self.post(&send["StatusCallback"], &fields).await
    }
}

fn is_authorized(headers: &HeaderMap) -> bool {
    let expected = format!("Basic {}", STANDARD.encode(format!("AC1:{TOKEN}")));
    headers.get("authorization").is_some_and(|given| *given == expected)
}

/// The code by which Twilio refuses a form.
fn fault(form: &Form) -> Option<u32> {
    let field = |name: &str| form.get(name).map(String::as_str).filter(|value| !value.trim().is_empty());
    let (to, from) = (field("To").unwrap_or_default(), field("From"));
    let on_whatsapp = to.starts_with("whatsapp:");
    let fits_template = |sid| {
        let values = serde_json::from_str::<Form>(field("ContentVariables").unwrap_or("{}")).ok()?;
        let (_, variables) = TEMPLATES.iter().find(|(known, _)| *known == sid)?;
        let is_given = |name: &&str| values.get(*name).is_some_and(|value| !value.contains(['\n', '\t']));
        (values.len() == variables.len() && variables.iter().all(is_given)).then_some(())
    };
    let has_content = field("Body").or(field("MediaUrl")).is_some();
    [
        (21_211, !(to.trim_start_matches("whatsapp:").starts_with('+') || on_whatsapp && to.contains('.'))),
        (21_603, from.or(field("MessagingServiceSid")).is_none()),
        (21_910, from.is_some_and(|from| from.starts_with("whatsapp:") != on_whatsapp)),
        (21_602, has_content == field("ContentSid").is_some()),
        (21_656, field("ContentSid").is_some_and(|sid| fits_template(sid).is_none())),
        (21_617, field("Body").is_some_and(|body| body.encode_utf16().count() > 1600)),
    ]
    .into_iter()
    .find_map(|(code, applies)| applies.then_some(code))
}

async fn message(State(twilio): State<Twilio>, headers: HeaderMap, body: String) -> Response {
    let mut form: Form = form_urlencoded::parse(body.as_bytes()).into_owned().collect();
    let fate = match fault(&form) {
        _ if !is_authorized(&headers) => Fate::Refused(401, 20_003),
        Some(code) => Fate::Refused(400, code),
        None => {
            let (mut account, to) = (twilio.account(), &form["To"]);
            let is_closed = to.starts_with("whatsapp:") && !account.windows.contains(to);
            let statuses = if is_closed && !form.contains_key("ContentSid") {
                vec![("undelivered", "63016")]
            } else {
                vec![]
            };
            account.fates.pop_front().unwrap_or(Fate::Early(statuses))
        }
    };
    match fate {
        Fate::Refused(status, code) => {
            twilio.account().refused.push(code);
            let status = StatusCode::from_u16(status).expect("it is a status");
            (status, Json(json!({ "code": code, "message": "Refused." }))).into_response()
        }
        Fate::Early(statuses) => {
            form.insert("sid".into(), format!("SM{}", fastrand::u64(..)));
            twilio.account().taken.push(form.clone());
            for (status, code) in statuses {
                twilio.report(&form, status, code).await.expect("the desk takes a status");
            }
            (StatusCode::CREATED, Json(json!({ "sid": form["sid"], "status": "queued" }))).into_response()
        }
    }
}

async fn media(State(twilio): State<Twilio>, Path(name): Path<String>, headers: HeaderMap) -> Response {
    match name.as_str() {
        _ if !is_authorized(&headers) => StatusCode::UNAUTHORIZED.into_response(),
        "circle" => Redirect::temporary("/media/circle").into_response(),
        _ => Redirect::temporary(&format!("{}/{name}", twilio.store_url)).into_response(),
    }
}

async fn file(State(twilio): State<Twilio>, uri: axum::http::Uri, headers: HeaderMap) -> &'static str {
    twilio.account().downloads.push(headers.contains_key("authorization"));
    if uri.path() == "/voice" { "OggS" } else { "bytes" }
}
