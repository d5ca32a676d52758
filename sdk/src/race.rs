use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{BoxFuture, RunHost};
use crate::operation::{Operation, awaitable};
use crate::{Result, json};

/// Branches of which the first to finish wins, from [`Run::race`](crate::Run::race). Await it for the
/// winner's result.
#[must_use = "no branch runs until this is awaited"]
pub struct Race<'a, T>(Operation<'a, Vec<BoxFuture<'a, Result<String>>>, Result<T>>);

impl<'a, T: Serialize + DeserializeOwned + 'a> Race<'a, T> {
    pub(crate) fn new(host: Arc<dyn RunHost>, name: String) -> Self {
        Self(Operation::new(Vec::new(), async move |branches| {
            let recorded = host.clone().race(name.clone(), branches).await?;
            json::decode(&recorded, &format!("the recorded result of the race `{name}`"))
                .map_err(|error| host.misfit(error))
        }))
    }

    /// Adds a branch, which may use any of the run's operations.
    pub fn or(self, branch: impl Future<Output = Result<T>> + Send + 'a) -> Self {
        let encoded = async { json::encode_readable(&branch.await?, "the branch's result") };
        Self(self.0.with(|branches| branches.push(Box::pin(encoded))))
    }
}

awaitable!(impl<T> for Race<'_, T> => Result<T>);
