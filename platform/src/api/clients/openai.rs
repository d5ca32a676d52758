//! Agents as OpenAI's models: `GET /v1/models` and `POST /v1/chat/completions`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use deskbell_sdk::Role;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::openai_answers::{
    Choice, Completion, Error, ErrorBody, Head, Model, Models, PromptDetails, Reply, Usage,
};
use super::telling::{Piece, Telling};
use super::{LARGEST_REQUEST, respond, taken_over, upload};
use crate::api::answers::{EventStream, OneOf};
use crate::api::chat::ChatRequest;
use crate::api::extract::{Document, Id};
use crate::api::files::Upload;
use crate::api::guard::check_agent;
use crate::api::submission::unanswered;
use crate::api::{Answer, Problem, Shared};
use crate::auth::Caller;
use crate::runtime::{Accepted, Agent, Content, Feed, Runtime};
use crate::store::{Log, MessageData, Receipt, TurnOutcome, TurnStatus, new_id};

const THREAD_HEADER: &str = "x-deskbell-thread";
/// OpenAI's clients count their tries in it, and send no idempotency key.
const RETRY_HEADER: &str = "x-stainless-retry-count";
/// For this long after its turn has ended, a retry is taken to be of that call.
const RETRY_TIME: Duration = Duration::from_mins(2);

/// What only a model's own caller could choose, such as `temperature` and `tools`, is passed over.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(in crate::api) struct Request {
    model: String,
    messages: Vec<Message>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    user: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Message {
    role: String,
    #[serde(default)]
    content: Value,
}

impl Message {
    fn parts(&self) -> impl Iterator<Item = &Value> {
        self.content.as_array().into_iter().flatten()
    }

    fn text(&self) -> String {
        let texts =
            self.content.as_str().into_iter().chain(self.parts().filter_map(|part| part["text"].as_str()));
        texts.collect::<Vec<_>>().join("\n")
    }

    fn files(&self) -> Answer<Vec<Upload>> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let file = |part: &Value| match part["type"].as_str() {
            Some("image_url") => upload(Some("image"), &text(&part["image_url"]["url"])),
            Some("file") => upload(part["file"]["filename"].as_str(), &text(&part["file"]["file_data"])),
            Some("input_audio") => {
                let media_type =
                    if part["input_audio"]["format"] == "mp3" { "audio/mpeg" } else { "audio/wav" };
                Ok(Upload {
                    name: "audio".into(),
                    media_type: media_type.into(),
                    data: text(&part["input_audio"]["data"]),
                })
            }
            _ => {
                Err(Problem::invalid("A part's `type` must be `text`, `image_url`, `file` or `input_audio`."))
            }
        };
        self.parts().filter(|part| part["type"] != "text").map(file).collect()
    }

    /// The agent has instructions and tools of its own, so other roles are left out.
    fn as_history(&self) -> Option<MessageData> {
        let role = [("user", Role::User), ("assistant", Role::Assistant)]
            .into_iter()
            .find(|(name, _)| self.role == *name)?
            .1;
        Some(MessageData::new(role, &self.text())).filter(|message| !message.content.trim().is_empty())
    }
}

pub(super) fn error(status: StatusCode, problem: &Value) -> Value {
    let kind = match status.as_u16() {
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    let text = |member: &str| problem[member].as_str().unwrap_or_default().to_owned();
    json!(ErrorBody {
        error: Error { message: text("detail"), r#type: kind, param: None, code: text("code") }
    })
}

fn chats(caller: &Caller, agent: &Agent) -> bool {
    agent.definition.input.is_none() && check_agent(caller, agent).is_ok()
}

fn model(id: &str) -> Model {
    Model { id: id.to_owned(), object: "model", created: 0, owned_by: "deskbell" }
}

fn check_model(runtime: &Runtime, caller: &Caller, id: &str) -> Answer<()> {
    let agent = runtime.registry.agents.get(id).filter(|agent| chats(caller, agent));
    agent
        .map(drop)
        .ok_or_else(|| Problem::not_found("model_not_found", "agent that chats and has the id", id))
}

pub(in crate::api) async fn models(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
) -> Json<Models> {
    let agents = runtime.registry.agents.iter().filter(|(_, agent)| chats(&caller, agent));
    Json(Models { object: "list", data: agents.map(|(id, _)| model(id)).collect() })
}

pub(in crate::api) async fn show_model(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Answer<Json<Model>> {
    check_model(&runtime, &caller, &id).map(|()| Json(model(&id)))
}

pub(in crate::api) async fn complete(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    Document(request): Document<Request, LARGEST_REQUEST>,
) -> Answer<OneOf<Json<Completion>, EventStream>> {
    check_model(&runtime, &caller, &request.model)?;
    let (accepted, telling) = accept(&runtime, &caller, &headers, &request).await?;
    let head = Head {
        id: accepted.turn_id.as_deref().unwrap_or_default().replace("turn_", "chatcmpl-"),
        created: runtime.clock.now().0 / 1000,
        model: request.model,
    };
    let mut response = match &accepted.turn_id {
        None => taken_over().into_response(),
        Some(_) if request.stream == Some(true) => streamed(
            json!(head),
            telling,
            request.stream_options.and_then(|options| options.include_usage) == Some(true),
        ),
        Some(id) => whole(
            head,
            &*runtime.outcome((id, Some(&accepted.thread_id)), None).await.ok_or_else(Problem::draining)?,
        )
        .into_response(),
    };
    // The message is stored, so sending it again would give it a second turn, or the same failure.
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response.headers_mut().extend(
        accepted.thread_id.parse().ok().map(|id| (axum::http::HeaderName::from_static(THREAD_HEADER), id)),
    );
    Ok(OneOf::new(response))
}

async fn accept(
    runtime: &Arc<Runtime>,
    caller: &Caller,
    headers: &HeaderMap,
    request: &Request,
) -> Answer<(Accepted, Telling)> {
    let header = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let (last, earlier) = (request.messages.split_last().filter(|(last, _)| last.role == "user"))
        .ok_or_else(|| Problem::invalid("`messages` must end with one of the user's."))?;
    let (thread_id, user) = (header(THREAD_HEADER), request.user.clone());
    let call = header(RETRY_HEADER).map(|count| {
        (count, hex::encode(Sha256::digest(json!([caller.key_hash, thread_id, request]).to_string())))
    });
    if let Some((_, call)) = call.as_ref().filter(|(count, _)| count != "0")
        && let Some(first) = first_try(runtime, call).await?
    {
        let telling = Telling::of_turn(runtime.clone(), &first.thread_id, first.turn_id.clone());
        return Ok((first, telling));
    }
    let chat =
        ChatRequest { message: last.text(), files: last.files()?, thread_id, user, ..ChatRequest::default() };
    let mut incoming = chat.into_incoming(runtime, request.model.clone(), caller, headers)?;
    if let Content::Words { history, .. } = &mut incoming.content {
        *history = earlier.iter().filter_map(Message::as_history).collect();
        history.drain(..history.len().saturating_sub(runtime.limits.history_messages));
        if history.iter().any(|message| message.content.len() > runtime.limits.message_bytes) {
            return Err(crate::api::extract::too_large(runtime.limits.message_bytes));
        }
    }
    // A key of its own, since the same words may well be meant twice.
    let own = call.map(|(_, call)| Receipt { key: new_id(&call), fingerprint: String::new() });
    incoming.receipt = incoming.receipt.or(own);
    let feed = Feed::new(runtime.clone(), Log::thread(&incoming.to.thread_id));
    let accepted = runtime.accept(incoming).await??;
    let telling = Telling::of_accepted(runtime.clone(), feed, &accepted);
    Ok((accepted, telling))
}

async fn first_try(runtime: &Runtime, call: &str) -> Answer<Option<Accepted>> {
    let mut connection = runtime.store.read().await?;
    let Some(turn_id) = connection.latest_receipt(call).await? else { return Ok(None) };
    let turn = connection
        .turn(&turn_id)
        .await?
        .filter(|turn| turn.ended_at.is_none_or(|time| connection.now() < time.after(RETRY_TIME)));
    Ok(turn.map(|turn| Accepted {
        thread_id: turn.outcome.thread_id,
        turn_id: Some(turn_id),
        after_event: None,
    }))
}

/// A hook's refusal is an answer.
fn check(outcome: &TurnOutcome) -> Answer<()> {
    match outcome.status {
        TurnStatus::Done | TurnStatus::Refused => Ok(()),
        TurnStatus::Cancelled if outcome.error.is_some() => Err(taken_over()),
        _ => Err(unanswered(outcome)),
    }
}

fn usage(TurnOutcome { usage, .. }: &TurnOutcome) -> Usage {
    Usage {
        prompt_tokens: usage.input_tokens,
        completion_tokens: usage.output_tokens,
        total_tokens: usage.tokens(),
        prompt_tokens_details: PromptDetails { cached_tokens: usage.cached_tokens },
    }
}

fn whole(head: Head, outcome: &TurnOutcome) -> Answer<Json<Completion>> {
    check(outcome)?;
    let message =
        Reply { role: Role::Assistant, content: outcome.reply.as_ref().map(|reply| reply.content.clone()) };
    let choices = [Choice { index: 0, message, finish_reason: "stop" }];
    Ok(Json(Completion { head, object: "chat.completion", choices, usage: usage(outcome) }))
}

fn streamed(mut head: Value, telling: Telling, has_usage: bool) -> Response {
    head["object"] = "chat.completion.chunk".into();
    let chunk = move |delta: Value, finish_reason: Option<&str>| {
        let mut chunk = head.clone();
        chunk["choices"] = json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]);
        chunk
    };
    let failure = |problem: Problem| vec![problem.reworded(error)];
    let (first, mut gap) = (chunk(json!({ "role": "assistant", "content": "" }), None), "");
    let rest = telling.pieces().flat_map(move |piece| {
        stream::iter(match piece {
            Piece::Text(text) => {
                vec![chunk(json!({ "content": format!("{}{text}", std::mem::take(&mut gap)) }), None)]
            }
            Piece::Break => {
                gap = "\n\n";
                Vec::new()
            }
            Piece::Ended(outcome, _) => check(&outcome).map_or_else(failure, |()| {
                let mut last = chunk(Value::Null, None);
                (last["choices"], last["usage"]) = (json!([]), json!(usage(&outcome)));
                [chunk(json!({}), Some("stop"))].into_iter().chain(has_usage.then_some(last)).collect()
            }),
            Piece::Interrupted => failure(Problem::draining()),
            Piece::Reply(_) | Piece::Approval(_) | Piece::Decided(..) => Vec::new(),
        })
    });
    respond(stream::iter([first]).chain(rest))
}
