//! Reading instances and turns.

use async_graphql::{Context, Enum, ID, Json, Object, SimpleObject};
use axum::extract::State;
use serde_json::{Value, json};

use super::asker::{copy_json, plain, read};
use super::errors::Fallible;
use super::instance::{Instance, InstanceStatus};
use crate::api::list::{List, Paging};
use crate::api::query::ListQuery;
use crate::api::{threads, turns};
use crate::store::{self, ThreadFilter, TurnOutcome};

pub(super) struct Query;

#[Object]
impl Query {
    async fn instance(&self, context: &Context<'_>, agent_id: ID) -> Fallible<Instance> {
        read(context, "/v1/threads/{id}", |asker| async {
            threads::find(&asker.runtime, &plain(agent_id)?).await.map(Instance::from)
        })
        .await
    }

    /// Oldest first.
    async fn instances(
        &self,
        context: &Context<'_>,
        agent: Option<String>,
        user_id: Option<ID>,
        status: Option<InstanceStatus>,
        #[graphql(desc = "From 1 to 1000, and 100 if left out.")] limit: Option<u32>,
        after: Option<ID>,
    ) -> Fallible<InstancePage> {
        read(context, "/v1/threads", |asker| async move {
            let paging = Paging { limit, after: after.map(plain).transpose()? };
            let filter = ThreadFilter {
                agent: agent.map(plain).transpose()?,
                user_id: user_id.map(plain).transpose()?,
                status: status.map(Into::into),
            };
            let List { data, next } =
                threads::list(State(asker.runtime.clone()), ListQuery(paging, filter)).await?.0;
            Ok(InstancePage { data: data.into_iter().map(Instance::from).collect(), next: next.map(ID) })
        })
        .await
    }

    /// How a message that was not waited for has fared.
    async fn turn(&self, context: &Context<'_>, id: ID) -> Fallible<Turn> {
        read(context, "/v1/turns/{id}", |asker| async {
            Ok(Turn(turns::find(&asker.runtime, &plain(id)?).await?.outcome))
        })
        .await
    }
}

#[derive(SimpleObject)]
struct InstancePage {
    data: Vec<Instance>,
    /// The `after` of the next page, if there is one.
    next: Option<ID>,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "store::TurnStatus")]
enum TurnStatus {
    Queued,
    Running,
    Done,
    Refused,
    Failed,
    Cancelled,
}

struct Turn(TurnOutcome);

/// An instance's work on one message.
#[Object]
impl Turn {
    async fn id(&self) -> ID {
        ID::from(&self.0.id)
    }

    async fn agent_id(&self) -> ID {
        ID::from(&self.0.thread_id)
    }

    async fn status(&self) -> TurnStatus {
        self.0.status.into()
    }

    /// What the handler returned or, in a chat, the reply's text.
    async fn output(&self, context: &Context<'_>) -> Fallible<Json<Value>> {
        copy_json(context, &self.0.value())
    }

    /// Its `kind` and `message`, if the turn failed or was refused.
    async fn error(&self) -> Option<Json<Value>> {
        self.0.error.as_ref().map(|error| Json(json!(error)))
    }
}
