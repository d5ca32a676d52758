//! A provider that gives scripted answers, and remembers which thoughts are its own.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::State;
use axum::http::HeaderMap;
use axum::serve::ListenerExt;
use axum::{Json, Router};

use super::rules::{self, require};
use super::told::{self, Told};
use super::wire::{self, Part};
use super::*;

#[derive(Default)]
struct Script {
    answers: VecDeque<Response>,
    requests: Vec<Value>,
    /// Each with the id of the first call that it led to.
    thoughts: Vec<(Value, Option<String>)>,
    broken_rules: Vec<String>,
}

/// A broken rule fails the test, even if a second try then hides it.
pub(super) struct StandIn {
    api: Api,
    pub(super) url: String,
    script: Arc<Mutex<Script>>,
}

impl StandIn {
    pub(super) async fn start(api: Api) -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (url, script) =
            (format!("http://{}/v1", listener.local_addr()?), Arc::<Mutex<Script>>::default());
        let route = ["/v1/chat/completions", "/v1/responses", "/v1/messages"][api as usize];
        let router =
            Router::new().route(route, axum::routing::post(answer)).with_state((api, script.clone()));
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { api, url, script })
    }

    pub(super) fn responds(&self, response: Response) -> &Self {
        lock(&self.script).answers.push_back(response);
        self
    }

    pub(super) fn answers(&self, parts: &[Part<'_>]) -> &Self {
        let call =
            parts.iter().find_map(|part| if let Call(id, ..) = part { Some(id.to_string()) } else { None });
        for part in parts {
            if let Thought(thought) = part {
                lock(&self.script).thoughts.push((wire::sealed(self.api, thought), call.clone()));
            }
        }
        self.responds(streamed(wire::events(self.api, parts, false).concat()))
    }

    pub(super) fn says(&self, words: &str) -> &Self {
        self.answers(&[Text(words)])
    }

    /// For a thought in an answer that the test writes itself.
    pub(super) fn owns(&self, thought: &Value) -> &Self {
        lock(&self.script).thoughts.push((thought.clone(), None));
        self
    }

    pub(super) fn requests(&self) -> Vec<Value> {
        lock(&self.script).requests.clone()
    }

    pub(super) fn asked(&self) -> usize {
        lock(&self.script).requests.len()
    }

    pub(super) fn last_request(&self) -> Value {
        self.requests().pop().expect("it was asked")
    }

    /// The last request's history, a line for each part.
    pub(super) fn told(&self) -> Vec<String> {
        told::read(self.api, &self.last_request()).iter().map(Told::line).collect()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(lock(&self.script).broken_rules, [""; 0], "{:?}", self.api);
        }
    }
}

async fn answer(
    State((api, script)): State<(Api, Arc<Mutex<Script>>)>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let mut script = lock(&script);
    script.requests.push(request.clone());
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let key = match api {
        Api::Messages => header("x-api-key"),
        _ => header("authorization").and_then(|value| value.strip_prefix("Bearer ")),
    };
    if key != Some(&api.key()) {
        let message = format!("Incorrect key: {}", key.unwrap_or_default());
        return error(401, json!({ "type": "authentication_error", "message": message }));
    }
    if request["model"] == "unknown" {
        return error(404, json!({ "type": "not_found_error", "message": "model: unknown" }));
    }
    let verdict = rules::check(api, &headers, &request).and_then(|()| script.check_thoughts(api, &request));
    verdict.and_then(|()| script.answers.pop_front().ok_or("no answer is left".into())).unwrap_or_else(
        |rule| {
            script.broken_rules.push(format!("{rule}: {request}"));
            error(400, json!({ "type": "invalid_request_error", "message": rule }))
        },
    )
}

impl Script {
    fn check_thoughts(&self, api: Api, request: &Value) -> std::result::Result<(), String> {
        let told = told::read(api, request);
        let is_bound = api == Api::Messages && request["thinking"]["block_binding"].is_null();
        let has_moved = ["system", "tools"].iter().any(|field| request[field] != self.requests[0][field]);
        for part in &told {
            match part {
                Told::Thought(sent) if **sent != "" && **sent != " " => {
                    let is_own = self.thoughts.iter().any(|(thought, _)| thought == *sent);
                    require(is_own && request["model"] == "m", "a thought is another's, or was changed")?;
                    require(!(is_bound && has_moved), "a thought is bound to a different conversation")?;
                }
                Told::Call { id, .. } if request["model"] == "m" => {
                    let mut causes = self.thoughts.iter().filter(|(_, call)| call.as_deref() == Some(id));
                    require(
                        causes.all(|(thought, _)| told.contains(&Told::Thought(thought))),
                        "a call lacks its thought",
                    )?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn lock(script: &Mutex<Script>) -> MutexGuard<'_, Script> {
    script.lock().unwrap_or_else(PoisonError::into_inner)
}
