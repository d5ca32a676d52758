use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{AgentRequest, Bindings, BoxFuture, Target};
use crate::{Result, json};

/// A stage in the life of a thread. See [`Agent::on_lifecycle`](crate::Agent::on_lifecycle).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lifecycle {
    /// Before its first turn.
    Created,
    /// It has had no turn for its agent's [idle time](crate::Agent::idle_time).
    Suspended,
    /// Before the first turn after that.
    Resumed,
    /// After the turns that were waiting when it was terminated.
    Terminated,
}

/// A named message about to be sent, from [`Turn::send`](crate::Turn::send). Once awaited, it is in the thread's queue.
#[must_use = "nothing is sent until this is awaited"]
pub struct Sending {
    host: Arc<dyn Bindings>,
    request: Result<AgentRequest>,
}

impl Sending {
    pub(crate) fn new<T: Serialize + ?Sized>(
        host: Arc<dyn Bindings>,
        agent: &str,
        thread_id: &str,
        name: &str,
        data: &T,
    ) -> Self {
        let target = Target::Named { thread_id: thread_id.to_owned(), name: name.to_owned() };
        Self {
            host,
            request: json::encode(data).map(|data| AgentRequest {
                agent: agent.to_owned(),
                target,
                data,
                waits: false,
            }),
        }
    }

    /// Also waits for the handler's answer, up to `limits.call_time`. Its turn is cancelled then, or when the turn or the
    /// run that sent it ends.
    pub async fn answer<T: DeserializeOwned>(self) -> Result<T> {
        json::decode(
            &self.host.call_agent(AgentRequest { waits: true, ..self.request? }).await?,
            "the answer",
        )
    }
}

impl IntoFuture for Sending {
    type Output = Result<()>;
    type IntoFuture = BoxFuture<'static, Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.host.call_agent(self.request?).await.map(drop) })
    }
}

pub(crate) fn call<T: Serialize + ?Sized>(agent: &str, input: &T) -> Result<AgentRequest> {
    Ok(AgentRequest {
        agent: agent.to_owned(),
        target: Target::Call,
        data: json::encode(input)?,
        waits: true,
    })
}
