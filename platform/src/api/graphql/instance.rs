//! An instance, which is a thread, with its state and its messages.

use async_graphql::{ComplexObject, Context, Enum, ID, Json, SimpleObject, scalar};
use axum::Extension;
use axum::extract::State;
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::asker::{copy, copy_json, read};
use super::errors::Fallible;
use crate::api::Problem;
use crate::api::extract::Id;
use crate::api::list::{List, Paging, event_number};
use crate::api::query::ListQuery;
use crate::api::threads::{self, MessageFilter, MessageView};
use crate::clock::Timestamp;
use crate::store::{Thread, ThreadStatus};

scalar!(Timestamp, "DateTime", "A time in RFC 3339, in UTC.");

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "ThreadStatus")]
pub(super) enum InstanceStatus {
    Active,
    Suspended,
    Terminated,
}

/// One thread of an agent.
#[derive(SimpleObject)]
#[graphql(complex)]
pub(super) struct Instance {
    /// What other fields take as `agentId`.
    id: ID,
    /// The agent whose code it runs.
    agent: String,
    user_id: ID,
    channel: Option<String>,
    status: InstanceStatus,
    /// The member of staff who has taken it over.
    taken_by: Option<String>,
    /// The turn that is running.
    turn_id: Option<ID>,
    /// How many turns wait behind it.
    queued: i64,
    /// The id of its last event, or 0.
    last_event: ID,
    created_at: Timestamp,
    updated_at: Timestamp,
    #[graphql(skip)]
    thread: Thread,
}

impl From<Thread> for Instance {
    fn from(thread: Thread) -> Self {
        Self {
            id: ID::from(&thread.id),
            agent: thread.agent.clone(),
            user_id: ID::from(&thread.user_id),
            channel: thread.channel.clone(),
            status: thread.status.into(),
            taken_by: thread.taken_by.clone(),
            turn_id: thread.turn_id.as_ref().map(ID::from),
            queued: thread.queued,
            last_event: thread.last_event.into(),
            created_at: thread.created_at,
            updated_at: thread.updated_at,
            thread,
        }
    }
}

#[ComplexObject]
impl Instance {
    /// All of its state, as one object.
    async fn state(&self, context: &Context<'_>) -> Fallible<Json<Value>> {
        let state = read(context, "/v1/threads/{id}/state", |asker| async {
            to_raw_value(&asker.runtime.state_of(&self.thread).await?).map_err(Problem::internal)
        });
        state.await?.map_or_else(|error| Some(Err(error)), |state| copy_json(context, &state))
    }

    /// What its user saw, oldest first.
    async fn messages(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "From 1 to 1000, and 100 if left out.")] limit: Option<u32>,
        after: Option<ID>,
        before: Option<ID>,
        #[graphql(desc = "The last `limit` messages, not the first.")] latest: Option<bool>,
    ) -> Fallible<MessagePage> {
        read(context, "/v1/threads/{id}/messages", |asker| async move {
            let before = before.map(|before| event_number("`before`", &before)).transpose()?;
            let latest = latest.unwrap_or(false);
            let query =
                ListQuery(Paging { limit, after: after.map(String::from) }, MessageFilter { latest, before });
            let (runtime, caller) = (State(asker.runtime.clone()), Extension(asker.caller.clone()));
            let List { data, next } =
                threads::messages(runtime, caller, Id(self.thread.id.clone()), query).await?.0;
            asker.count(data.iter().map(|message| message.data.content.len()).sum())?;
            Ok(MessagePage { data: data.into_iter().map(Message::from).collect(), next: next.map(ID) })
        })
        .await
    }
}

#[derive(SimpleObject)]
struct MessagePage {
    data: Vec<Message>,
    /// The `after` of the next page, if there is one.
    next: Option<ID>,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum Role {
    User,
    Assistant,
}

#[derive(SimpleObject)]
#[graphql(complex)]
struct Message {
    id: ID,
    role: Role,
    /// The member of staff who wrote it.
    author: Option<String>,
    turn_id: Option<ID>,
    run_id: Option<ID>,
    created_at: Timestamp,
    #[graphql(skip)]
    text: String,
}

impl From<MessageView> for Message {
    fn from(MessageView { id, data, turn_id, run_id, created_at, .. }: MessageView) -> Self {
        Self {
            id: id.into(),
            role: if data.role == deskbell_sdk::Role::User { Role::User } else { Role::Assistant },
            author: data.author,
            turn_id: turn_id.map(ID),
            run_id: run_id.map(ID),
            created_at,
            text: data.content,
        }
    }
}

#[ComplexObject]
impl Message {
    async fn content(&self, context: &Context<'_>) -> Fallible<&str> {
        copy(context, self.text.len(), || Ok(self.text.as_str()))
    }
}
