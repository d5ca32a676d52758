use std::collections::HashSet;

use tokio::sync::watch;

use super::PATIENCE;

/// Lets a test see where the app's code has been, and keep it there. It outlives the server's crashes.
#[derive(Clone, Default)]
pub(crate) struct Probe {
    marks: watch::Sender<Vec<String>>,
    released: watch::Sender<HashSet<String>>,
}

impl Probe {
    pub(crate) fn mark(&self, mark: impl Into<String>) {
        self.marks.send_modify(|marks| marks.push(mark.into()));
    }

    /// Marks `place`, and waits there until it is released. Code that is stopped first marks `left {place}`.
    pub(crate) async fn hold(&self, place: &str) {
        struct Waiting<'a>(&'a Probe, Option<String>);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                if let Some(mark) = self.1.take() {
                    self.0.mark(mark);
                }
            }
        }
        let mut waiting = Waiting(self, Some(format!("left {place}")));
        self.mark(place);
        let mut released = self.released.subscribe();
        drop(released.wait_for(|released| released.contains(place)).await);
        waiting.1 = None;
    }

    /// For good: code that comes to `place` later does not wait.
    pub(crate) fn release(&self, place: &str) {
        self.released.send_modify(|released| released.extend([place.to_owned()]));
    }

    /// Waits until `mark` has been made `times` times.
    pub(crate) async fn reached(&self, mark: &str, times: usize) {
        let mut marks = self.marks.subscribe();
        let enough = marks.wait_for(|marks| marks.iter().filter(|made| *made == mark).count() >= times);
        let came = tokio::time::timeout(PATIENCE, enough).await.is_ok();
        assert!(came, "`{mark}` was not reached {times} times: {:?}", self.marks(""));
    }

    pub(crate) fn count(&self, mark: &str) -> usize {
        self.marks.borrow().iter().filter(|made| *made == mark).count()
    }

    /// What follows `prefix` in each mark that starts with it.
    pub(crate) fn marks(&self, prefix: &str) -> Vec<String> {
        self.marks.borrow().iter().filter_map(|mark| mark.strip_prefix(prefix)).map(str::to_owned).collect()
    }
}
