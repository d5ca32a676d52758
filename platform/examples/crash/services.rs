//! Stand-ins for the model and the diary. No two of their answers are alike, so it shows which one was used.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::Result;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::lock;
use crate::seen::{BOOK, ModelRequests, REPLY, StepCall, StepRequest, now};

/// What starts a message to which the model never gives an answer.
pub(crate) const DOOMED: &str = "doomed ";
const LONGEST_ANSWER_MILLIS: u64 = 200;
const LONGEST_STEP_MILLIS: u64 = 300;

pub(crate) struct Services {
    pub(crate) model_requests: Mutex<BTreeMap<String, ModelRequests>>,
    pub(crate) step_calls: Mutex<Vec<StepCall>>,
    /// How many of the next requests to the model go wrong.
    pub(crate) spoilt: Mutex<usize>,
    random: Mutex<fastrand::Rng>,
}

impl Services {
    /// Also gives their port.
    pub(crate) async fn start(random: fastrand::Rng) -> Result<(Arc<Self>, u16)> {
        let (model_requests, step_calls, spoilt) = Default::default();
        let services = Arc::new(Self { model_requests, step_calls, spoilt, random: random.into() });
        let router = Router::new().route("/chat/completions", post(complete)).route("/diary", post(diary));
        Ok((services.clone(), crate::wire::serve(router.with_state(services)).await?))
    }

    fn below(&self, end: u64) -> u64 {
        lock(&self.random).u64(..end)
    }
}

async fn complete(State(services): State<Arc<Services>>, Json(request): Json<Value>) -> Response {
    if let Err(rule) = ScriptedModel::check(&request) {
        return (StatusCode::BAD_REQUEST, rule).into_response();
    }
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let last = messages.iter().rfind(|message| message["role"] == "user");
    let words =
        ScriptedModel::words(last.and_then(|message| message["content"].as_str()).unwrap_or_default());
    let text = words.lines().next_back().unwrap_or_default().to_owned();
    {
        let mut all = lock(&services.model_requests);
        let of_turn = messages.iter().rev().take_while(|message| message["role"] != "user");
        let requests = all.entry(text.clone()).or_default();
        requests.arrivals.push(now());
        requests.calls.extend(
            of_turn.filter_map(|message| Some(message.get("tool_calls")?[0]["function"].to_string())),
        );
    }
    tokio::time::sleep(Duration::from_millis(services.below(LONGEST_ANSWER_MILLIS))).await;

    let is_spoilt = {
        let mut spoilt = lock(&services.spoilt);
        spoilt.checked_sub(1).map(|left| *spoilt = left).is_some()
    };
    if is_spoilt || text.starts_with(DOOMED) {
        return mishap(services.below(4));
    }
    if text.starts_with(BOOK) && messages.last().is_some_and(|last| last["role"] != "tool") {
        return ScriptedModel::calls_response(&[(
            "book",
            json!({ "message": text, "token": services.below(u64::MAX) }),
        )]);
    }
    ScriptedModel::text_response(&format!("{REPLY}{text} {}", services.below(u64::MAX)))
}

fn mishap(kind: u64) -> Response {
    let start =
        format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": { "content": "Half " } }] }));
    let start = stream::iter([Ok::<_, &str>(start)]);
    let body = match kind {
        0 => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        1 => return StatusCode::TOO_MANY_REQUESTS.into_response(),
        2 => Body::from_stream(start.chain(stream::iter([Err("the connection breaks")]))),
        _ => Body::from_stream(start.chain(stream::pending())),
    };
    ([("content-type", "text/event-stream")], body).into_response()
}

async fn diary(
    State(services): State<Arc<Services>>,
    headers: HeaderMap,
    Json(request): Json<StepRequest>,
) -> Json<u64> {
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).unwrap_or_default();
    let token = services.below(u64::MAX);
    lock(&services.step_calls).push(StepCall {
        request,
        idempotency_key: key.to_owned(),
        token,
        arrived_at: now(),
    });
    tokio::time::sleep(Duration::from_millis(services.below(LONGEST_STEP_MILLIS))).await;
    Json(token)
}
