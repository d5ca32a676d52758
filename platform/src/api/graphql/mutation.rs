//! Starting an instance, sending it a message, and terminating it.

use async_graphql::{ComplexObject, Context, ID, Json, Object, SimpleObject};
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::asker::{change, copy_json};
use super::errors::Fallible;
use super::instance::Instance;
use crate::api::extract::Id;
use crate::api::submission::{accept_and_wait, destination, find_agent, unanswered};
use crate::api::{Problem, calls, guard, receipts, threads};
use crate::runtime::check_thread_id;
use crate::store::TurnStatus;

pub(super) struct Mutation;

#[Object]
impl Mutation {
    /// One that exists is left as it is, and a terminated one is refused.
    async fn start_instance(
        &self,
        context: &Context<'_>,
        agent: String,
        #[graphql(desc = "The instance's id. One is made if it is left out.")] agent_id: Option<ID>,
        #[graphql(desc = "Your own id for the person.")] user: Option<String>,
    ) -> Fallible<Instance> {
        change(context, ("/v1/agents/{agent}/threads", agent), |asker, agent| async move {
            guard::check_agent(&asker.caller, find_agent(&asker.runtime, &agent)?)?;
            let checked = agent_id.iter().try_for_each(|id| check_thread_id(id));
            checked.map_err(|cause| Problem::invalid(format!("`agentId` {cause}.")))?;
            let to = destination(agent, agent_id.map(String::from), user.as_deref())?;
            Ok((StatusCode::CREATED, asker.runtime.open_instance(to).await??.into()))
        })
        .await
    }

    /// Sends a named message.
    async fn send_message(
        &self,
        context: &Context<'_>,
        agent_id: ID,
        name: String,
        data: Option<Json<Value>>,
        #[graphql(desc = "With false, it answers as soon as the message is stored.")] wait: Option<bool>,
        #[graphql(desc = "A repeat with the same key gets the first one's turn.")] idempotency_key: Option<
            String,
        >,
    ) -> Fallible<SentMessage> {
        let field = context.item.node.response_key().node.to_string();
        change(context, ("/v1/threads/{id}/messages", agent_id.0), |asker, id| async move {
            let (runtime, data) = (&asker.runtime, to_raw_value(&data).map_err(Problem::internal)?);
            let key = idempotency_key.or(receipts::key_of_part(&asker.headers, &field)?);
            let incoming =
                calls::named_message(runtime, &asker.caller, id, (name, data), key.as_deref()).await?;
            let (accepted, outcome) = match wait.unwrap_or(true) {
                true => accept_and_wait(runtime, incoming).await?,
                false => (runtime.accept(incoming).await??, None),
            };
            let (status, answer) = match outcome {
                None => (StatusCode::ACCEPTED, None),
                Some(outcome) if outcome.status == TurnStatus::Done => {
                    (StatusCode::OK, Some(outcome.value()))
                }
                Some(outcome) => return Err(unanswered(&outcome)),
            };
            Ok((status, SentMessage { turn_id: accepted.turn_id.map(ID), answer }))
        })
        .await
    }

    /// The messages that it has accepted are still answered.
    async fn terminate_instance(&self, context: &Context<'_>, agent_id: ID) -> Fallible<Instance> {
        change(context, ("/v1/threads/{id}/terminate", agent_id.0), |asker, id| async move {
            Ok((StatusCode::OK, threads::terminate(State(asker.runtime.clone()), Id(id)).await?.0.into()))
        })
        .await
    }
}

/// A message that is stored.
#[derive(SimpleObject)]
#[graphql(complex)]
struct SentMessage {
    /// Null if it has no turn, because staff have taken the instance over.
    turn_id: Option<ID>,
    #[graphql(skip)]
    answer: Option<Box<RawValue>>,
}

#[ComplexObject]
impl SentMessage {
    /// False without `wait`, and if the server stopped or staff took over meanwhile.
    async fn is_answered(&self) -> bool {
        self.answer.is_some()
    }

    /// What the handler returned.
    async fn output(&self, context: &Context<'_>) -> Fallible<Json<Value>> {
        copy_json(context, self.answer.as_ref()?)
    }
}
