//! Calls and named messages: data in, and an output back.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::extract::{Body, Id};
use super::submission::{Submitted, destination, find_agent, submit, unanswered};
use super::{Answer, Problem, Shared, guard, receipts, threads};
use crate::auth::Caller;
use crate::runtime::{Content, Incoming, Provenance, Runtime};
use crate::store::{TurnOutcome, TurnStatus, new_id};
use crate::usage::Usage;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CallRequest {
    #[serde(default)]
    input: Box<RawValue>,
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NamedRequest {
    name: String,
    #[serde(default)]
    data: Box<RawValue>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct CallResponse<'a> {
    thread_id: &'a str,
    turn_id: &'a str,
    output: Box<RawValue>,
    usage: Usage,
}

pub(super) async fn call(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(agent): Id,
    headers: HeaderMap,
    Body(CallRequest { input, user }): Body<CallRequest>,
) -> Answer<Submitted<CallResponse<'static>>> {
    guard::check_agent(&caller, find_agent(&runtime, &agent)?)?;
    let receipt = receipts::from_header(&headers, &caller, json!(user), || json!(["call", agent, input]))?;
    let (thread, input) = runtime.call_input(
        find_agent(&runtime, &agent)?,
        input.get().to_owned(),
        user.as_ref().map(|user| format!("app:{user}")).as_deref(),
        Provenance::default(),
    )?;
    let mut to = destination(agent, Some(thread.id), user.as_deref())?;
    runtime.find_keyed(&mut to, thread.key_prefix.as_deref()).await?;
    submit(
        runtime,
        &headers,
        Incoming { turn_id: new_id("turn"), to, content: Content::Input(input.into()), receipt },
        whole,
    )
    .await
    .map(Submitted::new)
}

pub(super) async fn send_named(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    headers: HeaderMap,
    Body(NamedRequest { name, data }): Body<NamedRequest>,
) -> Answer<Submitted<CallResponse<'static>>> {
    let incoming = named_message(&runtime, &caller, id, (name, data), receipts::key_in(&headers)?).await?;
    submit(runtime, &headers, incoming, whole).await.map(Submitted::new)
}

pub(super) async fn named_message(
    runtime: &Runtime,
    caller: &Caller,
    id: String,
    (name, data): (String, Box<RawValue>),
    idempotency_key: Option<&str>,
) -> Answer<Incoming> {
    let thread = threads::find(runtime, &id).await?;
    let agent = find_agent(runtime, &thread.agent)?;
    guard::check_agent(caller, agent)?;
    let receipt = receipts::from_key(idempotency_key, caller, json!(["thread", id]), || json!([name, data]))?;
    let input =
        runtime.named_input(agent, &name, data.get().to_owned(), Provenance::default()).map_err(|error| {
            match agent.message_names().contains(&name.as_str()) {
                true => Problem::from(error),
                false => {
                    Problem::new(StatusCode::BAD_REQUEST, "unknown_message", super::problem::sentence(error))
                }
            }
        })?;
    let to = destination(thread.agent, Some(id), None)?;
    Ok(Incoming { turn_id: new_id("turn"), to, content: Content::Input(input.into()), receipt })
}

fn whole(outcome: &TurnOutcome) -> Answer<Response> {
    let TurnOutcome { id, thread_id, status: TurnStatus::Done, usage, .. } = outcome else {
        return Err(unanswered(outcome));
    };
    Ok(Json(CallResponse { thread_id, turn_id: id, output: outcome.value(), usage: *usage }).into_response())
}
