//! The Vercel AI SDK's `useChat`. Of what it posts only the last message counts, since the stored thread is the truth.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, NoContent, Response};
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::{Approver, Role};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::telling::{Approval, Piece, Telling};
use super::{LARGEST_REQUEST, respond, taken_over, upload};
use crate::api::answers::{EventStream, OneOf};
use crate::api::chat::{ChatRequest, check_name};
use crate::api::extract::{Document, Id};
use crate::api::guard::check_agent;
use crate::api::submission::find_agent;
use crate::api::{Answer, Problem, Shared, threads, visitors};
use crate::auth::Caller;
use crate::runtime::{Feed, Runtime, shown_message};
use crate::store::{self, Event, EventFilter, Log, MessageData, Page, Receipt, Thread, TurnStatus};

/// How many of a thread's last messages a page is given to start with.
const MOST_MESSAGES: i64 = 200;

#[derive(Deserialize, JsonSchema)]
pub(in crate::api) struct Request {
    id: String,
    messages: Vec<Message>,
    trigger: Option<String>,
    /// These two come by the transport's `body`.
    user: Option<String>,
    view: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    id: String,
    role: String,
    parts: Vec<Value>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::api) struct UiMessage {
    id: String,
    role: Role,
    parts: Vec<Value>,
    metadata: Value,
}

impl Message {
    fn parts_of(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.parts.iter().filter(move |part| part["type"] == kind)
    }
}

pub(in crate::api) async fn post(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(agent): Id,
    Document(Request { id, mut messages, trigger, user, view }): Document<Request, LARGEST_REQUEST>,
) -> Answer<OneOf<EventStream>> {
    check_agent(&caller, find_agent(&runtime, &agent)?)?;
    let last = messages.pop().ok_or_else(|| Problem::invalid("`messages` is empty."))?;
    if last.role != "user" {
        let thread =
            find_thread(&runtime, &caller, agent, &id).await?.ok_or_else(|| threads::not_found(&id))?;
        return decide(runtime, &thread, &last).await.map(OneOf::new);
    }
    let message =
        last.parts_of("text").filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n");
    let files = last
        .parts_of("file")
        .map(|part| upload(part["filename"].as_str(), part["url"].as_str().unwrap_or_default()));
    let key = hex::encode(Sha256::digest(
        json!(["ui-chat", caller.key_hash, agent, user, id, last.id, last.parts]).to_string(),
    ));
    let chat = ChatRequest {
        message,
        files: files.collect::<Answer<_>>()?,
        thread_id: Some(id),
        user,
        view,
        ..ChatRequest::default()
    };
    let mut incoming = chat.into_incoming(&runtime, agent, &caller, &HeaderMap::new())?;
    // Nothing that was said can be taken back, so to regenerate is to ask again.
    incoming.receipt = (trigger.as_deref() != Some("regenerate-message"))
        .then(|| Receipt { key, fingerprint: String::new() });
    let feed = Feed::new(runtime.clone(), Log::thread(&incoming.to.thread_id));
    let accepted = runtime.accept(incoming).await??;
    let telling = Telling::of_accepted(runtime.clone(), feed, &accepted);
    Ok(OneOf::new(tell(runtime, accepted.turn_id.as_deref(), telling)))
}

pub(in crate::api) async fn resume(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id((agent, id)): Id<(String, String)>,
) -> Answer<OneOf<EventStream, NoContent>> {
    Ok(OneOf::new(match find_thread(&runtime, &caller, agent, &id).await? {
        Some(Thread { id, turn_id: Some(turn_id), .. }) => {
            tell(runtime.clone(), Some(&turn_id), Telling::of_turn(runtime, &id, Some(turn_id.clone())))
        }
        _ => NoContent.into_response(),
    }))
}

/// The thread as `useChat` takes it for `messages`. One that has not begun has none.
pub(in crate::api) async fn messages(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id((agent, id)): Id<(String, String)>,
) -> Answer<Json<Vec<UiMessage>>> {
    let Some(thread) = find_thread(&runtime, &caller, agent, &id).await? else { return Ok(Json(Vec::new())) };
    let (filter, page) = (
        EventFilter { name: Some(Event::MESSAGE), is_from_end: true },
        Page { after: thread.undone, limit: MOST_MESSAGES },
    );
    let mut messages = Vec::new();
    for event in runtime.store.read().await?.events(&Log::thread(&thread.id), filter, page).await? {
        let Some(message) = shown_message(event.data()?) else { continue };
        // A reply has the id under which it was streamed.
        let id = event.turn_id.filter(|_| message.role != Role::User).unwrap_or_else(|| event.id.to_string());
        let files = message.files.iter().map(|file| {
            json!({ "type": "file", "mediaType": file.media_type, "filename": file.name, "url": format!("{}/v1/files/{}", runtime.base_url, file.id) })
        });
        let parts: Vec<_> = [json!({ "type": "text", "text": message.content })]
            .into_iter()
            .chain(files)
            .chain(question(&message))
            .collect();
        messages.push(UiMessage {
            id,
            role: message.role,
            parts,
            metadata: json!({ "author": message.author }),
        });
    }
    Ok(Json(messages))
}

async fn find_thread(runtime: &Runtime, caller: &Caller, agent: String, id: &str) -> Answer<Option<Thread>> {
    check_agent(caller, find_agent(runtime, &agent)?)?;
    let (to, mut connection) =
        (visitors::destination(caller, agent, Some(id.to_owned()), None)?, runtime.store.read().await?);
    if let Some(visitor) = caller.visitor()
        && !visitor.owns(&mut connection, &to.thread_id).await?
    {
        return Ok(None);
    }
    Ok(connection
        .thread(&to.thread_id)
        .await?
        .filter(|thread| thread.agent == to.agent && thread.channel.is_none()))
}

/// Takes only an approval's id and its answer from the client. The call stays as it was frozen.
async fn decide(runtime: Arc<Runtime>, thread: &Thread, message: &Message) -> Answer<Response> {
    let answered = message.parts.iter().filter(|part| part["state"] == "approval-responded");
    let answers: Vec<_> = answered
        .filter_map(|part| part["approval"]["id"].as_str().zip(part["approval"]["approved"].as_bool()))
        .collect();
    if !(1..=runtime.limits.calls_per_round).contains(&answers.len()) {
        return Err(Problem::invalid(
            "`messages` must end with one of the user's, or with answers to approvals.",
        ));
    }
    if thread.taken_by.is_some() {
        return Err(taken_over());
    }
    let mut awaited = Vec::new();
    for (id, _) in &answers {
        check_name("An approval's `id`", id)?;
        let mut connection = runtime.store.read().await?;
        let is_users = connection.approval(id).await?.is_none_or(|open| open.addressee == Approver::User);
        if !is_users
            || connection
                .run(id)
                .await?
                .is_none_or(|run| !run.is_approval() || run.thread_id.as_ref() != Some(&thread.id))
        {
            return Err(Problem::not_found("approval_not_found", "approval", id));
        }
        awaited.extend((!awaited.iter().any(|other| other == id)).then(|| (*id).to_owned()));
    }
    for (id, approve) in answers {
        // One that is closed has its outcome in the log, which is told again.
        drop(runtime.decide(id, approve, None).await?);
    }
    Ok(tell(runtime.clone(), None, Telling::of_approvals(runtime, &thread.id, awaited)))
}

fn question(message: &MessageData) -> Option<Value> {
    message.question.as_ref().map(|question| json!({ "type": "data-question", "data": question }))
}

/// With no `message_id`, the client goes on with its last message.
fn tell(runtime: Arc<Runtime>, message_id: Option<&str>, telling: Telling) -> Response {
    let start = message_id
        .map_or_else(|| json!({ "type": "start" }), |id| json!({ "type": "start", "messageId": id }));
    let writer = Writer { runtime, texts: 0, is_open: false, approvals: Vec::new(), chunks: Vec::new() };
    let chunks = stream::unfold((Box::pin(telling.pieces()), writer), async |(mut pieces, mut writer)| {
        if let Err(error) = writer.write(pieces.next().await?).await {
            tracing::warn!(%error, "a part of a stream cannot be read");
            writer.fail("A part of the answer cannot be shown now.");
        }
        Some((stream::iter(std::mem::take(&mut writer.chunks)), (pieces, writer)))
    });
    // The step is what keeps `useChat` from sending an answered approval again.
    let first = stream::iter([start, json!({ "type": "start-step" })]);
    let mut response = respond(
        first
            .chain(chunks.flatten())
            .chain(stream::iter(["finish-step", "finish"].map(|kind| json!({ "type": kind })))),
    );
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}

struct Writer {
    runtime: Arc<Runtime>,
    /// How many text parts have begun, and whether the last one goes on.
    texts: usize,
    is_open: bool,
    /// They follow the reply, as their questions do in the log.
    approvals: Vec<Approval>,
    chunks: Vec<Value>,
}

impl Writer {
    async fn write(&mut self, piece: Piece) -> store::Result<()> {
        match piece {
            Piece::Text(text) => self.text(&text),
            Piece::Break => self.end_text(),
            Piece::Reply(reply) => self.attach(&reply).await?,
            Piece::Approval(approval) => self.approvals.push(approval),
            // The call's result is for the model, which tells the user what they need of it.
            Piece::Decided(id, true) => self
                .chunks
                .push(json!({ "type": "tool-output-available", "toolCallId": id, "output": "approved" })),
            Piece::Decided(id, false) => {
                self.chunks.push(json!({ "type": "tool-output-denied", "toolCallId": id }))
            }
            Piece::Interrupted => self.fail("The connection has ended. The answer will be in the thread."),
            Piece::Ended(outcome, _) if outcome.status == TurnStatus::Failed => self.fail("The turn failed."),
            Piece::Ended(outcome, last_event) => {
                self.add_what_follows(&outcome.thread_id, last_event).await?
            }
        }
        Ok(())
    }

    /// What runs have said during the turn.
    async fn add_what_follows(&mut self, thread_id: &str, last_event: i64) -> store::Result<()> {
        let (filter, page) = (
            EventFilter { name: Some(Event::MESSAGE), is_from_end: false },
            Page { after: last_event, limit: MOST_MESSAGES },
        );
        let events = self.runtime.store.read().await?.events(&Log::thread(thread_id), filter, page).await?;
        for event in events.iter().take_while(|event| event.turn_id.is_none() && event.run_id.is_some()) {
            if self.approvals.iter().all(|approval| event.run_id.as_ref() != Some(&approval.id)) {
                let said: MessageData = event.data()?;
                self.text(&said.content);
                self.end_text();
                self.attach(&said).await?;
            }
        }
        for Approval { id, tool, arguments, .. } in self.approvals.drain(..) {
            self.chunks.push(json!({ "type": "tool-input-available", "toolCallId": id, "toolName": tool, "input": arguments }));
            self.chunks.push(json!({ "type": "tool-approval-request", "approvalId": id, "toolCallId": id }));
        }
        Ok(())
    }

    async fn attach(&mut self, message: &MessageData) -> store::Result<()> {
        for file in &message.files {
            if let Some((_, bytes)) = self.runtime.store.read().await?.file(&file.id).await? {
                let url = format!("data:{};base64,{}", file.media_type, STANDARD.encode(bytes));
                self.chunks.push(json!({ "type": "file", "mediaType": file.media_type, "url": url }));
            }
        }
        self.chunks.extend(question(message));
        Ok(())
    }

    fn text(&mut self, text: &str) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.texts += 1;
            self.chunks.push(json!({ "type": "text-start", "id": self.texts.to_string() }));
        }
        self.chunks.push(json!({ "type": "text-delta", "id": self.texts.to_string(), "delta": text }));
    }

    fn end_text(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.chunks.push(json!({ "type": "text-end", "id": self.texts.to_string() }));
        }
    }

    /// Never with the cause, since the reader may be a visitor.
    fn fail(&mut self, words: &str) {
        self.end_text();
        self.chunks.push(json!({ "type": "error", "errorText": words }));
    }
}
