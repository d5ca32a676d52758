//! Talking to an agent as if on WhatsApp or by email.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::{Accepted, Created, WithId};
use super::extract::{Body, Id};
use super::list::List;
use super::query::ListQuery;
use super::submission::find_agent;
use super::{Answer, Problem, Shared};
use crate::runtime::Runtime;
use crate::runtime::playgrounds::{PlayAction, PlayChannel, PlayMessage, Playground, Playgrounds};

/// In characters. The first is WhatsApp's own.
const LONGEST_TEXT: usize = 4096;
const LONGEST_SUBJECT: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPlayground {
    agent: String,
    channel: PlayChannel,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMessage {
    text: Option<String>,
    subject: Option<String>,
    button: Option<String>,
}

pub(super) async fn open(
    State(runtime): Shared,
    Body(NewPlayground { agent, channel }): Body<NewPlayground>,
) -> Answer<Created<WithId>> {
    find_agent(&runtime, &agent)?;
    let public = runtime.registry.check_public(&agent);
    public.map_err(|why| Problem::invalid(format!("It cannot be tried on a channel: {why}.")))?;
    let id = all(&runtime)?.open(agent, channel).await.map_err(|error| {
        let detail = format!("The playground did not start: {}.", runtime.showable(&error.to_string()));
        Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "playground_failed", detail)
    })?;
    Ok(Created(WithId { id }))
}

pub(super) async fn send(
    State(runtime): Shared,
    Id(id): Id,
    Body(NewMessage { text, subject, button }): Body<NewMessage>,
) -> Answer<Accepted<PlayMessage>> {
    let playground = find(&runtime, &id)?;
    let subject = subject.filter(|subject| !subject.trim().is_empty());
    if subject
        .as_ref()
        .is_some_and(|line| line.chars().count() > LONGEST_SUBJECT || line.contains(char::is_control))
    {
        return Err(Problem::invalid(format!(
            "`subject` is one line of at most {LONGEST_SUBJECT} characters."
        )));
    }
    let fits = |text: &str| !text.trim().is_empty() && text.chars().count() <= LONGEST_TEXT;
    let action = match (text, button) {
        (Some(text), None) if fits(&text) => PlayAction::Write { text, subject },
        (None, Some(title)) if fits(&title) => PlayAction::Tap(title),
        _ => {
            return Err(Problem::invalid(format!(
                "Send `text` or `button`, of 1 to {LONGEST_TEXT} characters."
            )));
        }
    };
    Ok(Accepted(playground.act(action).await?))
}

pub(super) async fn messages(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<PlayMessage>>> {
    let seen = usize::try_from(paging.by_number()?.after).unwrap_or(usize::MAX);
    let messages = find(&runtime, &id)?.messages().await.into_iter().skip(seen);
    Ok(paging.list(messages.collect(), |message| message.id.to_string()))
}

pub(super) async fn close(State(runtime): Shared, Id(id): Id) -> Answer<NoContent> {
    all(&runtime)?.close(&id).then_some(NoContent).ok_or_else(|| not_found(&id))
}

fn all(runtime: &Runtime) -> Answer<Arc<dyn Playgrounds>> {
    runtime.playgrounds().ok_or_else(Problem::draining)
}

fn find(runtime: &Runtime, id: &str) -> Answer<Arc<dyn Playground>> {
    all(runtime)?.find(id).ok_or_else(|| not_found(id))
}

fn not_found(id: &str) -> Problem {
    Problem::not_found("playground_not_found", "playground", id)
}
