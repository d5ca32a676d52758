use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use deskbell_sdk::internal::{Speech, Template};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answers::Accepted;
use super::audit;
use super::extract::{Body, Id};
use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared, receipts};
use crate::auth::Caller;
use crate::config::ChannelMode;
use crate::runtime::Runtime;
use crate::runtime::channel::Channel;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Channel")]
pub(super) struct ChannelView {
    id: String,
    agent: String,
    webhook_url: Option<String>,
    has_window: bool,
    mode: ChannelMode,
    only_addresses: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMode {
    mode: ChannelMode,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MessageRequest {
    to: String,
    message: String,
    subject: Option<String>,
    template: Option<TemplateRequest>,
    #[schemars(with = "Option<crate::clock::Timestamp>")]
    deadline: Option<jiff::Timestamp>,
    #[serde(default)]
    marketing: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TemplateRequest {
    name: String,
    #[serde(default)]
    parameters: BTreeMap<String, String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Written {
    thread_id: String,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<ChannelView>>> {
    let page = paging.by_id()?;
    let mut views = Vec::new();
    for channel in runtime.channels.all().filter(|channel| channel.id.as_str() > page.after) {
        views.push(view(&runtime, channel).await?);
    }
    Ok(paging.list(views, |channel| channel.id.clone()))
}

async fn view(runtime: &Runtime, channel: &Channel) -> Answer<ChannelView> {
    Ok(ChannelView {
        id: channel.id.clone(),
        agent: channel.settings.agent.clone(),
        webhook_url: channel.webhook_url(&runtime.base_url),
        has_window: channel.adapter.traits().window.is_some(),
        mode: channel.mode(&mut runtime.store.read().await?).await?,
        only_addresses: channel.settings.only.clone(),
    })
}

pub(super) async fn set_mode(
    State(runtime): Shared,
    Id(id): Id,
    Body(NewMode { mode }): Body<NewMode>,
) -> Answer<audit::Detailed<Json<ChannelView>>> {
    let channel = runtime
        .channels
        .get(&id)
        .ok_or_else(|| Problem::not_here(&runtime, "channel_not_found", "channel", &id))?;
    runtime.set_mode(channel.clone(), mode).await?;
    let detail = audit::detail(json!(mode).as_str().unwrap_or_default());
    Ok((detail, Json(view(&runtime, channel).await?)))
}

pub(super) async fn write_first(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    headers: HeaderMap,
    Body(request): Body<MessageRequest>,
) -> Answer<Accepted<Written>> {
    runtime
        .channels
        .get(&id)
        .ok_or_else(|| Problem::not_here(&runtime, "channel_not_found", "channel", &id))?;
    let receipt = receipts::from_header(&headers, &caller, json!(["channel", id]), || json!(request))?;
    let MessageRequest { to, message, subject, template, deadline, marketing } = request;
    let speech = Speech {
        content: message,
        subject,
        template: template.map(|template| Template {
            name: template.name,
            parameters: template.parameters.into_iter().collect(),
        }),
        deadline: deadline.map(|time| crate::clock::Timestamp(time.as_millisecond()).into()),
        is_marketing: marketing,
        ..Speech::default()
    };
    let (recipient, mut outgoing) =
        (runtime.recipient(&to, Some(&id))?, runtime.outgoing("`message`", &speech)?);
    outgoing.message.author = caller.staff_name().map(str::to_owned);
    let thread_id = runtime.write_first(recipient, outgoing, receipt).await?.ok_or_else(receipts::reused)?;
    Ok(Accepted(Written { thread_id }))
}
