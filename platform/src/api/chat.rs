//! `POST /v1/agents/{agent}/chat`

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::extract::{BodyWithFiles, Id};
use super::files::{self, Upload};
use super::submission::{Submitted, find_agent, submit, unanswered};
use super::{Answer, Problem, Shared, receipts, visitors};
use crate::auth::Caller;
use crate::runtime::{Content, Incoming, Runtime, check_view};
use crate::store::{MessageData, Profile, TurnOutcome, TurnStatus, new_id};
use crate::usage::Usage;

const LONGEST_NAME: usize = 256;

// Unknown fields are refused: a misspelt `thread_id` would quietly start a new thread each time.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChatRequest {
    pub(super) message: String,
    #[serde(default)]
    pub(super) files: Vec<Upload>,
    /// An unknown or absent one starts a thread.
    pub(super) thread_id: Option<String>,
    /// Your own id for the person.
    pub(super) user: Option<String>,
    /// The user's.
    pub(super) name: Option<String>,
    /// A tag such as `pt`.
    pub(super) language: Option<String>,
    /// A line or an object that says what they are looking at.
    pub(super) view: Option<Value>,
    /// The question whose button was pressed.
    pub(super) question_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ChatResponse<'a> {
    pub(super) thread_id: &'a str,
    pub(super) turn_id: &'a str,
    pub(super) reply: &'a Option<MessageData>,
    /// A visitor is not told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) usage: Option<Usage>,
}

pub(super) async fn chat(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(agent): Id,
    headers: HeaderMap,
    BodyWithFiles(request): BodyWithFiles<ChatRequest>,
) -> Answer<Submitted<ChatResponse<'static>>> {
    super::guard::check_agent(&caller, find_agent(&runtime, &agent)?)?;
    let incoming = request.into_incoming(&runtime, agent, &caller, &headers)?;
    submit(runtime, &headers, incoming, if caller.visitor().is_some() { visitors::whole } else { whole })
        .await
        .map(Submitted::new)
}

fn whole(outcome: &TurnOutcome) -> Answer<Response> {
    let TurnOutcome { id, thread_id, status, reply, usage, .. } = outcome;
    match status {
        TurnStatus::Done | TurnStatus::Refused => {
            Ok(Json(ChatResponse { thread_id, turn_id: id, reply, usage: Some(*usage) }).into_response())
        }
        _ => Err(unanswered(outcome)),
    }
}

impl ChatRequest {
    pub(super) fn into_incoming(
        self,
        runtime: &Runtime,
        agent: String,
        caller: &Caller,
        headers: &HeaderMap,
    ) -> Answer<Incoming> {
        if find_agent(runtime, &agent)?.definition.input.is_some() {
            return Err(Problem::invalid(format!(
                "This agent takes typed input: POST it to /v1/agents/{agent}/calls."
            )));
        }
        let to = visitors::destination(caller, agent.clone(), self.thread_id.clone(), self.user.as_deref())?;
        let (message_bytes, file_bytes) = visitors::largest(caller, &runtime.limits);
        self.check(message_bytes)?;
        let request = || {
            json!([
                agent,
                self.thread_id,
                self.message,
                self.view,
                self.question_id,
                self.files,
                self.name,
                self.language
            ])
        };
        let receipt = receipts::from_header(headers, caller, json!(self.user), request)?;
        let profile = visitors::profile(caller, Profile { name: self.name, language: self.language })?;
        super::users::check_profile(&profile)?;
        let files = files::decode(self.files, file_bytes)?;
        let label = |file: &deskbell_sdk::File| format!("[file: {}]", file.name());
        let content = Content::Words {
            view: self.view.and_then(|view| serde_json::value::to_raw_value(&view).ok()),
            text: if self.message.trim().is_empty() {
                files.iter().map(label).collect::<Vec<_>>().join(" ")
            } else {
                self.message
            },
            files,
            question_id: self.question_id,
            profile,
            history: Vec::new(),
        };
        Ok(Incoming { receipt, turn_id: new_id("turn"), to, content })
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
        self.question_id.iter().try_for_each(|id| check_name("`question_id`", id))?;
        Ok(self.view.iter().try_for_each(check_view)?)
    }
}

pub(super) fn check_name(what: &str, name: &str) -> Answer<()> {
    if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
        return Err(Problem::invalid(format!(
            "{what} must be 1 to {LONGEST_NAME} bytes, with no control characters."
        )));
    }
    Ok(())
}
