//! Accepting a message and answering for its turn: whole, streamed, or at once with its ids.

use std::sync::Arc;

use axum::Json;
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use deskbell_sdk::ErrorKind;
use schemars::JsonSchema;
use serde::Serialize;

use super::answers::{self, EventStream, OneOf};
use super::chat::check_name;
use super::{Answer, Problem, header_lists, stream};
use crate::runtime::{
    APP_ADDRESS, Accepted, Agent, Destination, Feed, Incoming, Owner, Runtime, check_thread_id,
};
use crate::store::{Address, Log, Topic, TurnOutcome, TurnStatus, new_id};

/// What [`submit`] answers, if a whole answer is a `T`.
pub(super) type Submitted<T> = OneOf<Json<T>, answers::Accepted<Pending>, EventStream>;

/// A message that is stored, and yet to be answered.
#[derive(Serialize, JsonSchema)]
pub(super) struct Pending {
    pub(super) thread_id: String,
    /// Null if staff will answer.
    pub(super) turn_id: Option<String>,
}

pub(super) fn find_agent<'a>(runtime: &'a Runtime, id: &str) -> Answer<&'a Agent> {
    runtime.registry.agents.get(id).ok_or_else(|| Problem::not_here(runtime, "agent_not_found", "agent", id))
}

/// With no `thread_id`, a new thread.
pub(super) fn destination(
    agent: String,
    thread_id: Option<String>,
    user: Option<&str>,
) -> Answer<Destination> {
    let thread_id = thread_id.unwrap_or_else(|| new_id("thread"));
    check_thread_id(&thread_id).map_err(|cause| Problem::invalid(format!("`thread_id` {cause}.")))?;
    user.iter().try_for_each(|user| check_name("`user`", user))?;
    Ok(Destination {
        agent,
        thread_id,
        owner: user.map_or(Owner::Anyone, |user| Owner::Address(Address::new(APP_ADDRESS, user))),
    })
}

/// `whole` gives the answer for a turn that has ended.
pub(super) async fn submit(
    runtime: Arc<Runtime>,
    headers: &HeaderMap,
    incoming: Incoming,
    whole: fn(&TurnOutcome) -> Answer<Response>,
) -> Answer<Response> {
    if header_lists(headers, "prefer", "respond-async") {
        return Ok(still_working(&runtime.accept(incoming).await??));
    }
    // Listening starts before the turn can, so that nothing of it is missed. A duplicate's turn is read back.
    if stream::is_asked_for(headers) {
        let feed = Feed::new(runtime.clone(), Log::thread(&incoming.to.thread_id));
        let visitor =
            if let Owner::Visitor(visitor) = &incoming.to.owner { Some(visitor.clone()) } else { None };
        let accepted = runtime.accept(incoming).await??;
        let Accepted { thread_id, turn_id: Some(turn_id), after_event } = accepted else {
            return Ok(still_working(&accepted));
        };
        let feed = after_event
            .map_or_else(|| Feed::new(runtime, Log::thread(&thread_id)), |event| feed.live_after(event));
        return Ok(stream::of_turn(feed.seen_by(visitor.as_ref()), &thread_id, &turn_id));
    }
    let (accepted, outcome) = accept_and_wait(&runtime, incoming).await?;
    outcome.map_or_else(|| Ok(still_working(&accepted)), |outcome| whole(&outcome))
}

/// With no outcome, the answer is yet to come: staff have taken the thread over, or the server is stopping. An error would make
/// the caller send again.
pub(super) async fn accept_and_wait(
    runtime: &Arc<Runtime>,
    incoming: Incoming,
) -> Answer<(Accepted, Option<Arc<TurnOutcome>>)> {
    let listening = runtime.store.hub.subscribe(Topic::Turn(incoming.turn_id.clone()));
    let accepted = runtime.accept(incoming).await??;
    let Some(turn_id) = &accepted.turn_id else { return Ok((accepted, None)) };
    let outcome =
        runtime.outcome((turn_id, Some(&accepted.thread_id)), accepted.after_event.map(|_| listening)).await;
    let is_taken_over =
        |outcome: &TurnOutcome| outcome.status == TurnStatus::Cancelled && outcome.error.is_some();
    Ok((accepted, outcome.filter(|outcome| !is_taken_over(outcome))))
}

fn still_working(Accepted { thread_id, turn_id, .. }: &Accepted) -> Response {
    let body = answers::Accepted(Pending { thread_id: thread_id.clone(), turn_id: turn_id.clone() });
    let location = turn_id.as_ref().map(|turn_id| [(LOCATION, format!("/v1/turns/{turn_id}"))]);
    (location, body).into_response()
}

/// For a turn that has ended, and is not done.
pub(super) fn unanswered(TurnOutcome { id, thread_id, status, reply, error, .. }: &TurnOutcome) -> Problem {
    let problem = match error {
        Some(error) if *status == TurnStatus::Refused => {
            Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "turn_refused", &error.message)
        }
        Some(error) => {
            let (status, code) = match error.kind {
                ErrorKind::Model => (StatusCode::BAD_GATEWAY, "turn_failed"),
                ErrorKind::Budget => (StatusCode::SERVICE_UNAVAILABLE, "over_budget"),
                _ => (StatusCode::INTERNAL_SERVER_ERROR, "turn_failed"),
            };
            Problem::new(status, code, format!("The turn failed: {}", error.message))
                .with("kind", error.kind)
                .lasting()
        }
        None => Problem::new(StatusCode::CONFLICT, "turn_cancelled", "The turn was cancelled."),
    };
    problem.with("thread_id", thread_id).with("turn_id", id).with("reply", reply)
}
