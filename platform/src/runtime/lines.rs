//! Lines in which the messages of one user, or to one thread, wait in memory. At a row's lock each would hold a
//! connection, and a crowd of them would leave none for the turns that serve it, or for anybody else.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::OwnedMutexGuard;

use super::lock;
use crate::store::{Result, StoreError};

/// The last that a write in a line has met.
type Outage = Option<(Instant, StoreError)>;

#[derive(Clone, Default)]
pub(super) struct Lines(Arc<Mutex<HashMap<String, Arc<tokio::sync::Mutex<Outage>>>>>);

impl Lines {
    /// Waits for those that came earlier under this name.
    pub(super) async fn join(&self, name: String) -> Result<Place> {
        let joined_at = Instant::now();
        let mut place = Place { lines: self.clone(), name, front: None };
        let line = lock(&self.0).entry(place.name.clone()).or_default().clone();
        let outage = place.front.insert(line.lock_owned().await);
        // Or each would wait out its own time-out, after all of those ahead.
        match outage.as_ref().filter(|(at, _)| *at > joined_at) {
            Some((_, error)) => Err(error.clone()),
            None => Ok(place),
        }
    }
}

/// The next in line goes on when this is dropped.
pub(super) struct Place {
    lines: Lines,
    name: String,
    front: Option<OwnedMutexGuard<Outage>>,
}

impl Place {
    /// An outage also fails those who are in line now.
    pub(super) fn leave_with(mut self, error: &StoreError) {
        if let Some(outage) = self.front.as_mut().filter(|_| error.is_outage()) {
            **outage = Some((Instant::now(), error.clone()));
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.front = None;
        let mut lines = lock(&self.lines.0);
        if lines.get(&self.name).is_some_and(|line| Arc::strong_count(line) == 1) {
            lines.remove(&self.name);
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
        let fail = async {
            let place = lines.join("t".into()).await.unwrap();
            tokio::task::yield_now().await;
            place.leave_with(&StoreError::Silent(Duration::ZERO));
        };
        let write = async |name: &str| lines.join(name.into()).await.map(drop);

        let ((), behind, beside) = tokio::join!(biased; fail, write("t"), write("u"));

        assert!(behind.is_err() && beside.is_ok());
        assert!(write("t").await.is_ok());
        assert!(lock(&lines.0).is_empty());
    }
}
