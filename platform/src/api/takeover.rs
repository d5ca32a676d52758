//! What staff do in a thread: taking it over, replying, handing it back, and judging drafts.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use deskbell_sdk::internal::Speech;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answers::{Accepted, Created, Empty, WithId};
use super::chat::check_name;
use super::extract::{Body, BodyWithFiles, Id};
use super::files::{self, Upload};
use super::{Answer, Shared, receipts, threads};
use crate::auth::Caller;
use crate::runtime::{StaffAct, StaffReply, Verdict};
use crate::store::Thread;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Signed {
    author: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    message: String,
    #[serde(default)]
    files: Vec<Upload>,
    author: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    message: Option<String>,
    author: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Retried {
    /// The new turn's.
    turn_id: String,
}

fn author(caller: &Caller, given: Option<String>) -> Answer<String> {
    let author = caller.staff_name().map(str::to_owned).or(given).unwrap_or_else(|| "Staff".into());
    check_name("`author`", &author).map(|()| author)
}

pub(super) async fn take_over(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    Body(signed): Body<Signed>,
) -> Answer<Json<Thread>> {
    runtime.staff_act(id.clone(), author(&caller, signed.author)?, StaffAct::TakeOver).await??;
    threads::find(&runtime, &id).await.map(Json)
}

pub(super) async fn hand_back(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    Body(signed): Body<Signed>,
) -> Answer<Json<Thread>> {
    runtime.staff_act(id.clone(), author(&caller, signed.author)?, StaffAct::HandBack).await??;
    threads::find(&runtime, &id).await.map(Json)
}

pub(super) async fn reply(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    headers: HeaderMap,
    BodyWithFiles(reply): BodyWithFiles<Reply>,
) -> Answer<Created<WithId<Option<i64>>>> {
    let receipt = receipts::from_header(&headers, &caller, json!(["reply", id]), || json!(reply))?;
    let files = files::decode(reply.files, runtime.limits.file_bytes)?;
    let names = || files.iter().map(deskbell_sdk::File::name).collect::<Vec<_>>().join(", ");
    let content = if reply.message.trim().is_empty() { names() } else { reply.message };
    let outgoing = runtime.outgoing("`message`", &Speech { content, ..Speech::default() })?;
    let act = StaffAct::Reply(Box::new(StaffReply { outgoing, files, receipt }));
    Ok(Created(WithId { id: runtime.staff_act(id, author(&caller, reply.author)?, act).await?? }))
}

pub(super) async fn send(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id((id, number)): Id<(String, String)>,
    Body(edit): Body<Edit>,
) -> Answer<Accepted<Empty>> {
    if let Some(content) = edit.message.clone() {
        runtime.outgoing("`message`", &Speech { content, ..Speech::default() })?;
    }
    runtime
        .judge((id, number.parse().unwrap_or(0)), author(&caller, edit.author)?, Verdict::Send(edit.message))
        .await??;
    Ok(Accepted(Empty {}))
}

pub(super) async fn drop_draft(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id((id, number)): Id<(String, String)>,
    Body(signed): Body<Signed>,
) -> Answer<Json<Empty>> {
    runtime
        .judge((id, number.parse().unwrap_or(0)), author(&caller, signed.author)?, Verdict::Drop)
        .await??;
    Ok(Json(Empty {}))
}

pub(super) async fn retry_turn(State(runtime): Shared, Id(id): Id) -> Answer<Accepted<Retried>> {
    Ok(Accepted(Retried { turn_id: runtime.retry_turn(id).await?? }))
}
