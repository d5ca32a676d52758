//! Visitors use the same routes as keys do. This is what differs: what they may name, say and see.

mod cors;
mod gate;
mod script;
mod widgets;

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

pub(super) use cors::allow_origins;
pub(super) use gate::admit;
pub(super) use script::script;
pub(super) use widgets::{describe, issue_token};

use super::chat::ChatResponse;
use super::submission::unanswered;
use super::{Answer, Problem, submission, threads};
use crate::auth::Caller;
use crate::config::Limits;
use crate::runtime::{Destination, Owner, shown_message};
use crate::store::{MessageData, Profile, Turn, TurnOutcome, TurnStatus, new_id};

/// Where the caller's message goes. A visitor's user comes from the token, and their thread is in their namespace.
pub(super) fn destination(
    caller: &Caller,
    agent: String,
    thread_id: Option<String>,
    user: Option<&str>,
) -> Answer<Destination> {
    let Some(visitor) = caller.visitor() else { return submission::destination(agent, thread_id, user) };
    if user.is_some() {
        return Err(not_theirs_to_say());
    }
    let chosen = thread_id.unwrap_or_else(|| new_id("thread"));
    let thread_id = visitor.thread_id(&chosen).ok_or_else(|| threads::not_found(&chosen))?;
    let to = submission::destination(agent, Some(thread_id), None)?;
    Ok(Destination { owner: Owner::Visitor(Arc::clone(visitor)), ..to })
}

/// Only the app may describe a user.
pub(super) fn profile(caller: &Caller, said: Profile) -> Answer<Profile> {
    if caller.visitor().is_some() && said != Profile::default() {
        return Err(not_theirs_to_say());
    }
    Ok(said)
}

fn not_theirs_to_say() -> Problem {
    forbidden("A visitor's `user`, `name` and `language` come from the token.")
}

fn forbidden(detail: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "forbidden", detail)
}

/// The most bytes of a message's text, and of its files.
pub(super) fn largest(caller: &Caller, limits: &Limits) -> (usize, usize) {
    caller.visitor().map_or((limits.message_bytes, limits.file_bytes), |visitor| {
        widgets::largest(&visitor.widget, limits)
    })
}

/// A turn, without its usage or the cause of its failure.
#[derive(Serialize, JsonSchema)]
pub(super) struct VisitorsTurn {
    id: String,
    thread_id: String,
    status: TurnStatus,
    reply: Option<MessageData>,
}

pub(super) fn shown_turn(turn: Turn) -> VisitorsTurn {
    let TurnOutcome { id, thread_id, status, reply, .. } = turn.outcome;
    VisitorsTurn { id, thread_id, status, reply: reply.and_then(shown_message) }
}

/// The chat route's answer.
pub(super) fn whole(outcome: &TurnOutcome) -> Answer<Response> {
    let TurnOutcome { id, thread_id, status, .. } = outcome;
    let reply = outcome.reply.clone().and_then(shown_message);
    let problem = match status {
        TurnStatus::Done | TurnStatus::Refused => {
            return Ok(
                Json(ChatResponse { thread_id, turn_id: id, reply: &reply, usage: None }).into_response()
            );
        }
        TurnStatus::Cancelled => unanswered(&TurnOutcome { error: None, ..outcome.clone() }),
        _ => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "turn_failed", "The turn failed."),
    };
    Err(problem.with("thread_id", thread_id).with("turn_id", id).with("reply", reply))
}
