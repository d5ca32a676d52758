//! Adding to what agents are told: activity, notifications, notes, holdings and the view.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use deskbell_sdk::internal::{Addition, Recipient};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answers::Accepted;
use super::extract::{Body, Id};
use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared, receipts, threads};
use crate::auth::Caller;
use crate::runtime::{Audience, Author, Runtime};
use crate::store::{ContextItem, ContextKind};

/// The author of what comes with none.
pub(super) const THE_APP: &str = "the app";

type Added = Answer<Accepted<Woken>>;

#[derive(Serialize, JsonSchema)]
pub(super) struct Woken {
    /// Of the turn that this started, if any.
    turn_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewActivity {
    line: String,
    about: Option<String>,
    author: Option<String>,
    #[serde(default)]
    wake: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewNotification {
    line: String,
    #[serde(default)]
    to: Recipient,
    #[serde(default)]
    wake: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewNote {
    text: String,
    author: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewHolding {
    subject: String,
    why: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewView {
    view: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wish {
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Holding")]
pub(super) struct HoldingView {
    /// Its subject.
    id: String,
    why: Value,
    changed_by: Option<String>,
    commented_by: Option<String>,
}

/// What all these routes need of a request.
pub(super) struct Adder {
    runtime: Arc<Runtime>,
    caller: Caller,
    headers: HeaderMap,
    path: String,
}

impl FromRequestParts<Arc<Runtime>> for Adder {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, runtime: &Arc<Runtime>) -> Answer<Self> {
        let caller = parts.extensions.get::<Caller>().cloned().ok_or_else(Problem::unauthorized)?;
        Ok(Self {
            runtime: runtime.clone(),
            caller,
            headers: parts.headers.clone(),
            path: parts.uri.path().to_owned(),
        })
    }
}

impl Adder {
    async fn add(self, audience: Audience, addition: Addition, author: Option<String>) -> Added {
        let Self { runtime, caller, headers, path } = self;
        let is_staff = matches!(addition, Addition::Note { .. });
        let name = caller
            .staff_name()
            .map(str::to_owned)
            .or(author)
            .unwrap_or_else(|| if is_staff { "staff" } else { THE_APP }.into());
        let receipt = receipts::from_header(&headers, &caller, json!(path), || json!([addition, name]))?;
        let mut new = runtime.new_addition(addition, Author { name, is_staff, hops: 0 })?;
        new.receipt = receipt;
        Ok(Accepted(Woken { turn_id: runtime.add_context(audience, new).await?? }))
    }

    async fn activity(
        self,
        audience: Audience,
        NewActivity { line, about, author, wake }: NewActivity,
    ) -> Added {
        self.add(audience, Addition::Activity { line, about, wakes: wake }, author).await
    }
}

pub(super) async fn thread_activity(adder: Adder, Id(id): Id, Body(activity): Body<NewActivity>) -> Added {
    adder.activity(Audience::Thread(id), activity).await
}

pub(super) async fn user_activity(adder: Adder, Id(id): Id, Body(activity): Body<NewActivity>) -> Added {
    if activity.wake && activity.about.is_none() {
        return Err(Problem::invalid(
            "`wake` needs `about` here: it wakes the user's threads that hold that.",
        ));
    }
    adder.activity(Audience::User(id), activity).await
}

pub(super) async fn holders_activity(adder: Adder, Body(activity): Body<NewActivity>) -> Added {
    if activity.about.as_ref().is_none_or(|subject| subject.starts_with("memory:")) {
        return Err(Problem::invalid(
            "`about` must name the run, the record or the reference whose holders are told.",
        ));
    }
    adder.activity(Audience::Holders, activity).await
}

pub(super) async fn notify(
    adder: Adder,
    Id(id): Id,
    Body(NewNotification { line, to, wake }): Body<NewNotification>,
) -> Added {
    adder.add(Audience::Thread(id), Addition::Notification { line, to, wakes: wake }, None).await
}

pub(super) async fn note(adder: Adder, Id(id): Id, Body(NewNote { text, author }): Body<NewNote>) -> Added {
    adder.add(Audience::Thread(id), Addition::Note { text }, author).await
}

pub(super) async fn set_view(adder: Adder, Id(id): Id, Body(NewView { view }): Body<NewView>) -> Added {
    adder.add(Audience::Thread(id), Addition::View(view), None).await
}

pub(super) async fn ask_for_person(adder: Adder, Id(id): Id, Body(Wish { reason }): Body<Wish>) -> Added {
    // The reason goes out in the desk's own name, to staff's phones.
    let reason =
        reason.filter(|_| adder.caller.visitor().is_none()).unwrap_or_else(|| "the user has asked".into());
    adder.add(Audience::Thread(id), Addition::Person { reason, is_users_wish: true }, None).await
}

pub(super) async fn hold(
    adder: Adder,
    Id(id): Id,
    Body(NewHolding { subject, why }): Body<NewHolding>,
) -> Added {
    adder.add(Audience::Thread(id), Addition::Holding { subject, why: Some(why) }, None).await
}

pub(super) async fn release(adder: Adder, Id((id, subject)): Id<(String, String)>) -> Added {
    adder.add(Audience::Thread(id), Addition::Holding { subject, why: None }, None).await
}

pub(super) async fn holdings(
    State(runtime): Shared,
    Id(id): Id,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<HoldingView>>> {
    let after = paging.by_id()?.after;
    threads::find(&runtime, &id).await?;
    let mut items = runtime.store.read().await?.context(&id).await?;
    items.retain(|item| item.kind == ContextKind::Holding && item.name.as_str() > after);
    items.sort_by(|one, other| one.name.cmp(&other.name));
    let view = |ContextItem { name, value, changed_by, commented_by, .. }| HoldingView {
        id: name,
        why: value,
        changed_by,
        commented_by,
    };
    Ok(paging.list(items.into_iter().map(view).collect(), |holding| holding.id.clone()))
}
