use std::sync::atomic::{AtomicUsize, Ordering};

use tokio_util::sync::CancellationToken;

/// Lets the test kit stop a server at an exact point: just before a write, or just after its commit.
#[derive(Default)]
pub(crate) struct Fuse {
    /// Zero when it is not armed.
    points_left: AtomicUsize,
    pub(crate) blown: CancellationToken,
}

impl Fuse {
    /// From the `point`th on, counting from 0, nobody gets past.
    pub(crate) fn arm(&self, point: usize) {
        self.points_left.store(point.saturating_add(1), Ordering::SeqCst);
    }

    pub(super) async fn pass(&self) {
        // It stays at one once it has blown.
        let count = |left: usize| (left > 1).then(|| left - 1);
        if self.points_left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, count) == Err(1) {
            self.blown.cancel();
            std::future::pending::<()>().await;
        }
    }
}
