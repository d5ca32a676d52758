//! Errors as RFC 9457 problem documents.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::runtime::{ContextRefusal, Refusal, RunRefusal, Runtime, StaffRefusal};
use crate::store::StoreError;

/// A detail may quote the request, and must not echo a megabyte of it.
const LONGEST_DETAIL: usize = 2500;

#[derive(Clone)]
pub(super) struct Problem {
    status: StatusCode,
    body: Box<Value>,
    /// For `Retry-After`, where the status has one.
    wait_seconds: Option<u64>,
}

/// An error, as RFC 9457 has it. Some have further members.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub(super) struct ProblemDocument {
    r#type: &'static str,
    title: Option<&'static str>,
    status: u16,
    /// For programs. It never changes.
    code: &'static str,
    /// For people.
    detail: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let mut detail = detail.into();
        detail.truncate(detail.floor_char_boundary(LONGEST_DETAIL));
        let title = status.canonical_reason();
        let body =
            json!(ProblemDocument { r#type: "about:blank", title, status: status.as_u16(), code, detail });
        Self { status, body: Box::new(body), wait_seconds: Some(1) }
    }

    pub(super) fn rate_limited(wait: Duration, detail: impl Into<String>) -> Self {
        let wait_seconds = Some(wait.as_secs() + u64::from(wait.subsec_nanos() > 0));
        Self { wait_seconds, ..Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail) }
    }

    /// Sending the request again would not help.
    pub(super) fn lasting(self) -> Self {
        Self { wait_seconds: None, ..self }
    }

    pub(super) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", detail)
    }

    pub(super) fn not_found(code: &'static str, what: &str, id: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, code, format!("There is no {what} `{id}`."))
    }

    /// For an `agent`, a `workflow` or a `channel` that this node does not have. If another does, the caller must not give up.
    pub(super) fn not_here(runtime: &Runtime, code: &'static str, kind: &str, name: &str) -> Self {
        if !runtime.is_offered_elsewhere(kind, name) {
            return Self::not_found(code, kind, name);
        }
        let detail = format!("Only other nodes have the {kind} `{name}` so far. Try again.");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "wrong_node", detail)
    }

    pub(super) fn unauthorized() -> Self {
        Self::new(
            StatusCode::UNAUTHORIZED,
            "unauthorized",
            "Send a valid key as `Authorization: Bearer KEY`.",
        )
    }

    pub(super) fn internal(error: impl std::fmt::Display) -> Self {
        tracing::error!(%error, "a request failed");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal_error",
            "The request failed. The server's log says why.",
        )
    }

    pub(super) fn draining() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "shutting_down", "The server is shutting down.")
    }

    pub(super) fn status(&self) -> StatusCode {
        self.status
    }

    pub(super) fn reworded(&self, reword: fn(StatusCode, &Value) -> Value) -> Value {
        reword(self.status, &self.body)
    }

    pub(super) fn with(mut self, member: &str, value: impl Serialize) -> Self {
        self.body[member] = json!(value);
        self
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::Closed) {
            return Self::draining();
        }
        if error.is_outage() {
            tracing::error!(%error, "a request failed in the database");
            let detail = "The database is not available. Try again, with the same Idempotency-Key.";
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, "database_unavailable", detail);
        }
        Self::internal(error)
    }
}

/// For a value that the runtime would not store.
impl From<deskbell_sdk::Error> for Problem {
    fn from(error: deskbell_sdk::Error) -> Self {
        match error.kind() {
            deskbell_sdk::ErrorKind::Limit => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", sentence(error))
            }
            deskbell_sdk::ErrorKind::Storage => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "database_unavailable",
                "The database is not available.",
            ),
            _ => Self::invalid(sentence(error)),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let (status, code) = match refusal {
            Refusal::OtherUser => (StatusCode::NOT_FOUND, "thread_not_found"),
            Refusal::OtherAgent => (StatusCode::CONFLICT, "wrong_agent"),
            Refusal::OtherChannel => (StatusCode::CONFLICT, "wrong_channel"),
            Refusal::Terminated => (StatusCode::CONFLICT, "thread_terminated"),
            Refusal::Busy | Refusal::Cycle(_) => (StatusCode::CONFLICT, "thread_busy"),
            Refusal::TakenOver => (StatusCode::CONFLICT, "thread_taken_over"),
            Refusal::Exists => (StatusCode::CONFLICT, "thread_exists"),
            Refusal::QueueFull(_) | Refusal::UserBusy(_) => (StatusCode::TOO_MANY_REQUESTS, "queue_full"),
            Refusal::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Refusal::KeyReused => (StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused"),
            Refusal::Draining => (StatusCode::SERVICE_UNAVAILABLE, "shutting_down"),
        };
        Self::new(status, code, sentence(refusal))
    }
}

impl From<RunRefusal> for Problem {
    fn from(refusal: RunRefusal) -> Self {
        let (status, code) = match refusal {
            RunRefusal::NoSuchRun => (StatusCode::NOT_FOUND, "run_not_found"),
            RunRefusal::NoSuchThread => (StatusCode::NOT_FOUND, "thread_not_found"),
            RunRefusal::Terminated => (StatusCode::CONFLICT, "thread_terminated"),
            RunRefusal::KeyTaken => (StatusCode::CONFLICT, "run_key_taken"),
            RunRefusal::Ended(_) => (StatusCode::CONFLICT, "run_ended"),
            RunRefusal::NotFailed(_) => (StatusCode::CONFLICT, "run_not_failed"),
            RunRefusal::TooManySignals => (StatusCode::TOO_MANY_REQUESTS, "queue_full"),
            RunRefusal::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            RunRefusal::ReceiptUsed => (StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused"),
        };
        Self::new(status, code, sentence(refusal))
    }
}

impl From<ContextRefusal> for Problem {
    fn from(refusal: ContextRefusal) -> Self {
        let (status, code) = match refusal {
            ContextRefusal::Thread(refusal) => return refusal.into(),
            ContextRefusal::NoSuchThread => (StatusCode::NOT_FOUND, "thread_not_found"),
            ContextRefusal::NoSuchUser => (StatusCode::NOT_FOUND, "user_not_found"),
            ContextRefusal::NoSuchRun => (StatusCode::NOT_FOUND, "run_not_found"),
            ContextRefusal::NoSuchRecord => (StatusCode::NOT_FOUND, "record_not_found"),
            ContextRefusal::OtherVersion(_) => (StatusCode::CONFLICT, "wrong_version"),
            ContextRefusal::Full(..) => (StatusCode::CONFLICT, "context_full"),
            ContextRefusal::Flood => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
        };
        Self::new(status, code, sentence(refusal))
    }
}

impl From<StaffRefusal> for Problem {
    fn from(refusal: StaffRefusal) -> Self {
        let (status, code) = match refusal {
            StaffRefusal::Thread(refusal) => return refusal.into(),
            StaffRefusal::NoSuchThread => (StatusCode::NOT_FOUND, "thread_not_found"),
            StaffRefusal::NoSuchTurn => (StatusCode::NOT_FOUND, "turn_not_found"),
            StaffRefusal::NoSuchMessage | StaffRefusal::NotUnanswered => {
                (StatusCode::NOT_FOUND, "message_not_found")
            }
            StaffRefusal::NotFailed => (StatusCode::CONFLICT, "turn_not_failed"),
            StaffRefusal::NoPerson => (StatusCode::CONFLICT, "thread_has_no_person"),
        };
        Self::new(status, code, sentence(refusal))
    }
}

pub(super) fn sentence(clause: impl ToString) -> String {
    let mut text = clause.to_string() + ".";
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let content_type = [(CONTENT_TYPE, "application/problem+json")];
        let mut response = (self.status, content_type, self.body.to_string()).into_response();
        // For the doors that word their errors otherwise.
        response.extensions_mut().insert(Arc::<Value>::from(self.body));
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
                if let Some(seconds) = self.wait_seconds =>
            {
                (RETRY_AFTER, seconds.into())
            }
            _ => return response,
        };
        response.headers_mut().insert(name, value);
        response
    }
}
