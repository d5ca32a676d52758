//! `POST /v1/agents/{agent}/chat`

use axum::extract::State;
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use deskbell_sdk::ErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::extract::{BodyWithFiles, Id};
use super::files::{self, Upload};
use super::{Answer, Problem, Shared, header_lists, receipts, stream};
use crate::auth::Caller;
use crate::runtime::{Accepted, Feed, Incoming, Refusal, Runtime};
use crate::store::{Address, MessageData, Topic, TurnOutcome, TurnStatus, new_id};
use crate::usage::Usage;

const LONGEST_THREAD_ID: usize = 128;
const LONGEST_NAME: usize = 256;
const LARGEST_VIEW: usize = 16_000;
/// The namespace of the ids that an app gives its own users.
const APP_ADDRESS: &str = "app";

/// Unknown fields are refused: a misspelt `thread_id` would quietly start a new thread each time.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChatRequest {
    message: String,
    #[serde(default)]
    files: Vec<Upload>,
    thread_id: Option<String>,
    user: Option<String>,
    view: Option<Value>,
    question_id: Option<String>,
}

#[derive(Serialize)]
struct ChatResponse<'a> {
    thread_id: &'a str,
    turn_id: &'a str,
    reply: &'a Option<MessageData>,
    usage: Usage,
}

pub(super) async fn chat(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(agent): Id,
    headers: HeaderMap,
    BodyWithFiles(request): BodyWithFiles<ChatRequest>,
) -> Answer<Response> {
    let incoming = request.into_incoming(&runtime, agent, &caller, &headers)?;
    if header_lists(&headers, "prefer", "respond-async") {
        return Ok(still_working(&accept(&runtime, incoming).await?));
    }
    // Listening starts before the turn can, so that nothing of it is missed. A duplicate's turn is read back.
    if stream::is_asked_for(&headers) {
        let feed = Feed::new(runtime.clone(), &incoming.thread_id);
        let Accepted { thread_id, turn_id, after_event } = accept(&runtime, incoming).await?;
        let feed = after_event.map_or_else(|| Feed::new(runtime, &thread_id), |event| feed.live_after(event));
        return Ok(stream::of_turn(feed, &thread_id, &turn_id));
    }
    let listening = runtime.store.hub.subscribe(Topic::Turn(incoming.turn_id.clone()));
    let accepted = accept(&runtime, incoming).await?;
    match runtime.outcome(&accepted.turn_id, accepted.after_event.map(|_| listening)).await {
        Some(outcome) => ended(&outcome),
        // The server is stopping. An error would make the caller send again what will yet be answered.
        None => Ok(still_working(&accepted)),
    }
}

async fn accept(runtime: &std::sync::Arc<Runtime>, incoming: Incoming) -> Answer<Accepted> {
    runtime.accept(incoming).await?.map_err(|refusal| match refusal {
        Refusal::OtherUser => {
            Problem::new(StatusCode::NOT_FOUND, "thread_not_found", "This user has no such thread.")
        }
        Refusal::OtherAgent => {
            Problem::new(StatusCode::CONFLICT, "wrong_agent", "This thread belongs to another agent.")
        }
        Refusal::QueueFull => {
            let detail = format!("{} messages already wait in this thread.", runtime.limits.queued_messages);
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", detail)
        }
        Refusal::OtherChannel => Problem::new(
            StatusCode::CONFLICT,
            "wrong_channel",
            "This thread belongs to a channel, where only its user writes.",
        ),
        Refusal::KeyReused => receipts::reused(),
        Refusal::Draining => Problem::draining(),
    })
}

fn still_working(Accepted { thread_id, turn_id, .. }: &Accepted) -> Response {
    let body = Json(json!({ "thread_id": thread_id, "turn_id": turn_id }));
    (StatusCode::ACCEPTED, [(LOCATION, format!("/v1/turns/{turn_id}"))], body).into_response()
}

fn ended(TurnOutcome { id, thread_id, status, reply, error, usage }: &TurnOutcome) -> Answer<Response> {
    let problem = match (status, error) {
        (TurnStatus::Done, _) => {
            return Ok(Json(ChatResponse { thread_id, turn_id: id, reply, usage: *usage }).into_response());
        }
        (_, Some(error)) => {
            let status = if error.kind == ErrorKind::Model {
                StatusCode::BAD_GATEWAY
            } else {
                StatusCode::INTERNAL_SERVER_ERROR
            };
            Problem::new(status, "turn_failed", format!("The turn failed: {}", error.message))
        }
        (_, None) => Problem::new(StatusCode::CONFLICT, "turn_cancelled", "The turn was cancelled."),
    };
    Err(problem.with("thread_id", thread_id).with("turn_id", id).with("reply", reply))
}

impl ChatRequest {
    fn into_incoming(
        self,
        runtime: &Runtime,
        agent: String,
        caller: &Caller,
        headers: &HeaderMap,
    ) -> Answer<Incoming> {
        if !runtime.registry.agents.contains_key(&agent) {
            return Err(Problem::not_found("agent_not_found", "agent", &agent));
        }
        self.check(runtime.limits.message_bytes)?;
        let request =
            || json!([agent, self.thread_id, self.message, self.view, self.question_id, self.files]);
        let receipt = receipts::from_header(headers, caller, json!(self.user), request)?;
        let files = files::decode(self.files, runtime.limits.file_bytes)?;
        let label = |file: &deskbell_sdk::File| format!("[file: {}]", file.name());
        Ok(Incoming {
            receipt,
            turn_id: new_id("turn"),
            thread_id: self.thread_id.unwrap_or_else(|| new_id("thread")),
            user: self.user.map(|address| Address::new(APP_ADDRESS, &address)),
            view: self.view.and_then(|view| serde_json::value::to_raw_value(&view).ok()),
            text: if self.message.trim().is_empty() {
                files.iter().map(label).collect::<Vec<_>>().join(" ")
            } else {
                self.message
            },
            files,
            question_id: self.question_id,
            agent,
        })
    }

    fn check(&self, largest_message: usize) -> Answer<()> {
        let too_large = |field, limit| {
            Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                format!("`{field}` is over {limit} bytes."),
            )
        };
        if self.message.trim().is_empty() && self.files.is_empty() {
            return Err(Problem::invalid("`message` is empty."));
        }
        if self.message.len() > largest_message {
            return Err(too_large("message", largest_message));
        }
        if let Some(id) = &self.thread_id {
            check_thread_id(id).map_err(|cause| Problem::invalid(format!("`thread_id` {cause}.")))?;
        }
        self.user.iter().try_for_each(|user| check_name("`user`", user))?;
        self.question_id.iter().try_for_each(|id| check_name("`question_id`", id))?;
        match &self.view {
            Some(view) if !view.is_string() && !view.is_object() => {
                Err(Problem::invalid("`view` must be a string or an object."))
            }
            Some(view) if view.to_string().len() > LARGEST_VIEW => Err(too_large("view", LARGEST_VIEW)),
            _ => Ok(()),
        }
    }
}

pub(crate) fn check_thread_id(id: &str) -> Result<(), String> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte));
    // Clients resolve `.` and `..` in a path, so such a thread could never be read.
    if is_plain && (1..=LONGEST_THREAD_ID).contains(&id.len()) && id != "." && id != ".." {
        return Ok(());
    }
    Err(format!("must be 1 to {LONGEST_THREAD_ID} of A-Z a-z 0-9 . _ : -, and not `.` or `..`"))
}

pub(super) fn check_name(what: &str, name: &str) -> Answer<()> {
    if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
        return Err(Problem::invalid(format!(
            "{what} must be 1 to {LONGEST_NAME} bytes, with no control characters."
        )));
    }
    Ok(())
}
