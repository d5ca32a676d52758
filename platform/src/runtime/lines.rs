//! Lines in which the messages of one user, or to one thread, wait in memory. At the thread's lock each would hold a
//! connection, and a crowd of them would leave none for the turns that serve it, or for anybody else.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::lock;
use crate::store::{Result, StoreError};

/// Holds the last outage that a write in the line has met.
type Line = tokio::sync::Mutex<Option<(Instant, StoreError)>>;

#[derive(Default)]
pub(super) struct Lines(Mutex<HashMap<String, Arc<Line>>>);

impl Lines {
    /// Awaits `write` after those that came earlier under this name.
    pub(super) async fn in_order<T>(&self, name: &str, write: impl Future<Output = Result<T>>) -> Result<T> {
        let (joined_at, _place) = (Instant::now(), Place { lines: self, name });
        let line = lock(&self.0).entry(name.to_owned()).or_default().clone();
        let mut outage = line.lock().await;
        // Or each would wait out its own time-out, after all of those ahead.
        if let Some((_, error)) = outage.as_ref().filter(|(at, _)| *at > joined_at) {
            return Err(error.clone());
        }
        let written = write.await;
        *outage = written
            .as_ref()
            .err()
            .filter(|error| error.is_outage())
            .map(|error| (Instant::now(), error.clone()));
        written
    }
}

/// Removes a line that is left empty.
struct Place<'a> {
    lines: &'a Lines,
    name: &'a str,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = lock(&self.lines.0);
        if lines.get(self.name).is_some_and(|line| Arc::strong_count(line) == 1) {
            lines.remove(self.name);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn an_outage_fails_those_in_line_and_no_later_write() {
        let lines = Lines::default();
        let silent = async {
            tokio::task::yield_now().await;
            Err::<(), _>(StoreError::Silent(Duration::ZERO))
        };
        let write = |name| lines.in_order(name, async { Ok(()) });

        let (_, behind, beside) = tokio::join!(biased; lines.in_order("t", silent), write("t"), write("u"));

        assert!(behind.is_err() && beside.is_ok());
        assert!(write("t").await.is_ok());
        assert!(lock(&lines.0).is_empty());
    }
}
