//! The app's records and users' memory: reading, changing and commenting. The same handlers serve both.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::answers::Empty;
use super::context::THE_APP;
use super::extract::{Body, Id};
use super::list::List;
use super::query::{ListQuery, StrictQuery};
use super::{Answer, Problem, Shared};
use crate::auth::Caller;
use crate::runtime::{ContextRefusal, RecordEdit, Revising, Runtime};
use crate::store::{Record, RecordScope, Revision};

/// The parameters of the path.
#[derive(Deserialize)]
pub(super) struct Place {
    /// The user's.
    id: Option<String>,
    #[serde(default)]
    key: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    prefix: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Change {
    value: Box<RawValue>,
    /// The user whom a record of the app's is about, and with whom it is erased. Absent: the one that it names already.
    user_id: Option<String>,
    version: Option<i64>,
    author: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Terms {
    version: Option<i64>,
    author: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Comment {
    text: String,
    author: Option<String>,
}

impl Place {
    async fn scope(&self, runtime: &Runtime) -> Answer<RecordScope> {
        let Some(id) = &self.id else { return Ok(RecordScope::app()) };
        match runtime.store.read().await?.has_user(id).await? {
            true => Ok(RecordScope::user(id)),
            false => Err(Problem::not_found("user_not_found", "user", id)),
        }
    }

    async fn revise(
        self,
        runtime: &Arc<Runtime>,
        caller: &Caller,
        (edit, user_id): (RecordEdit, Option<String>),
        Terms { version, author, reason }: Terms,
    ) -> Answer<Json<Option<Record>>> {
        let author = caller.staff_name().map(str::to_owned).or(author);
        let (scope, author) = (self.scope(runtime).await?, author.unwrap_or_else(|| THE_APP.into()));
        let revising = Revising { scope, key: self.key, edit, user_id, version, author, reason };
        runtime.check_revising(&revising)?;
        Ok(Json(runtime.revise(revising).await??))
    }
}

pub(super) async fn list(
    State(runtime): Shared,
    Id(place): Id<Place>,
    ListQuery(paging, filter): ListQuery<Filter>,
) -> Answer<Json<List<Record>>> {
    let (scope, prefix) = (place.scope(&runtime).await?, filter.prefix.unwrap_or_default());
    let records = runtime.store.read().await?.revised_records(&scope, &prefix, paging.by_id()?).await?;
    Ok(paging.list(records, |record| record.id.clone()))
}

pub(super) async fn show(State(runtime): Shared, Id(place): Id<Place>) -> Answer<Json<Record>> {
    let scope = place.scope(&runtime).await?;
    Ok(Json(
        runtime
            .store
            .read()
            .await?
            .revised_record(&scope, &place.key)
            .await?
            .ok_or(ContextRefusal::NoSuchRecord)?,
    ))
}

pub(super) async fn revisions(
    State(runtime): Shared,
    Id(place): Id<Place>,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<Revision>>> {
    let scope = place.scope(&runtime).await?;
    let revisions =
        runtime.store.read().await?.revisions((&scope, &place.key), paging.by_number()?, false).await?;
    Ok(paging.list(revisions, |revision| revision.id.to_string()))
}

pub(super) async fn change(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(place): Id<Place>,
    Body(Change { value, user_id, version, author, reason }): Body<Change>,
) -> Answer<Json<Option<Record>>> {
    if user_id.is_some() && place.id.is_some() {
        return Err(Problem::invalid("`user_id` is only for the app's records: a memory is its user's."));
    }
    user_id.iter().try_for_each(|id| super::chat::check_name("`user_id`", id))?;
    let edit = (RecordEdit::Change(Some(value.get().to_owned())), user_id);
    place.revise(&runtime, &caller, edit, Terms { version, author, reason }).await
}

pub(super) async fn remove(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(place): Id<Place>,
    StrictQuery(terms): StrictQuery<Terms>,
) -> Answer<Json<Empty>> {
    place.revise(&runtime, &caller, (RecordEdit::Change(None), None), terms).await.map(|_| Json(Empty {}))
}

pub(super) async fn comment(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id(place): Id<Place>,
    Body(Comment { text, author }): Body<Comment>,
) -> Answer<Json<Option<Record>>> {
    place
        .revise(
            &runtime,
            &caller,
            (RecordEdit::Comment, None),
            Terms { version: None, author, reason: Some(text) },
        )
        .await
}
