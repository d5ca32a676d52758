//! Running an author's code.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use deskbell_sdk::internal::error;
use deskbell_sdk::{ErrorKind, Result};
use futures_util::FutureExt;

use crate::clock::Clock;

/// Turns a panic into an error.
pub(super) async fn catch_panic<T>(what: &str, code: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(code).catch_unwind().await.unwrap_or_else(|panic| {
        let words =
            panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Err(error(ErrorKind::Panic, format!("{what} panicked: {}", words.unwrap_or("no message"))))
    })
}

/// Turns a panic into an error, and so too taking longer than `limit`.
pub(super) async fn guard<T>(
    what: &str,
    clock: &Clock,
    limit: Duration,
    code: impl Future<Output = Result<T>>,
) -> Result<T> {
    let timed_out = || Err(error(ErrorKind::Timeout, format!("{what} timed out after {limit:?}")));
    clock.timeout(limit, catch_panic(what, code)).await.unwrap_or_else(timed_out)
}
