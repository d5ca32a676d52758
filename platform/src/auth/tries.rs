//! Limits on guessing. A try is counted before it is judged, so that many at once get no further than one by one.

use std::sync::Arc;
use std::time::Duration;

use super::{Denial, tokens};
use crate::runtime::Runtime;
use crate::store::{Connection, Result};

const COUNTERS: &str = "staff-tries";
pub(crate) const GUESS_WINDOW: Duration = Duration::from_mins(15);

/// Counters and their limits. The client's address comes first, so that one client cannot spend what all share.
pub(super) struct Try {
    limits: Vec<(String, i64)>,
    window: Duration,
}

impl Try {
    /// At the password or the code of `target`.
    pub(super) fn guess(client: &str, target: &str) -> Self {
        let limits = vec![(counter("guess-from", client), 30), (counter("guess-at", target), 10)];
        Self { limits, window: GUESS_WINDOW }
    }

    pub(super) fn reset_mail(client: &str, email: &str) -> Self {
        let limits = vec![(counter("reset-from", client), 10), (counter("reset-of", email), 3)];
        Self { limits, window: Duration::from_hours(1) }
    }

    /// Runs `judge` if the limits allow. Only a wrong guess stays counted.
    pub(super) async fn judge<T>(
        self,
        runtime: &Runtime,
        judge: impl Future<Output = Result<T, Denial>>,
    ) -> Result<T, Denial> {
        let this = Arc::new(self);
        if !runtime.store.write(count, this.clone()).await? {
            return Err(Denial::TooManyTries);
        }
        let verdict = judge.await;
        let is_wrong =
            matches!(verdict, Err(Denial::WrongCredentials | Denial::WrongPassword | Denial::WrongCode));
        if !is_wrong && let Err(error) = runtime.store.write(take_back, this).await {
            tracing::warn!(%error, "a right try stays counted");
        }
        verdict
    }
}

/// Hashed, since people type their password where their email goes.
fn counter(kind: &str, of: &str) -> String {
    format!("{COUNTERS}:{kind}:{}", tokens::hash(of))
}

/// Whether it is within its limits.
pub(super) async fn count(connection: &mut Connection, Try { limits, window }: &Try) -> Result<bool> {
    for (name, limit) in limits {
        if connection.count_within(name, *window).await? > *limit {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn take_back(connection: &mut Connection, Try { limits, .. }: &Try) -> Result<()> {
    for (name, _) in limits {
        connection.take_one_back(name).await?;
    }
    Ok(())
}
