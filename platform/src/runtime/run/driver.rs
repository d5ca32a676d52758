//! Polls a workflow's function, and decides when its run parks.
//!
//! A wait is a future that stays pending, so a workflow cannot swallow parking as it could an error. Waits
//! that are over end one at a time, earliest first, so that a run which slept through several of them sees
//! them in the order in which they came.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use deskbell_sdk::internal::BoxFuture;
use deskbell_sdk::{ErrorKind, Result};
use tokio::sync::{Notify, oneshot};

use super::Stop;
use super::host::ActiveRun;
use crate::clock::Timestamp;
use crate::runtime::guard::catch_panic;
use crate::runtime::{lasting, lock};

/// What a run's operations are doing.
#[derive(Default)]
pub(super) struct Activity {
    /// How many are working, as opposed to waiting.
    in_flight: usize,
    /// By time, and then by the order in which they began.
    waits: BTreeMap<(Timestamp, u64), oneshot::Sender<()>>,
    waits_begun: u64,
}

impl ActiveRun {
    /// Keeps the run from parking until `work` is over.
    pub(super) async fn in_flight<T>(&self, work: impl Future<Output = T>) -> T {
        struct InFlight<'a>(&'a ActiveRun);
        impl Drop for InFlight<'_> {
            fn drop(&mut self) {
                lock(&self.0.activity).in_flight -= 1;
            }
        }
        lock(&self.activity).in_flight += 1;
        let _in_flight = InFlight(self);
        work.await
    }

    /// Lets the run park until `time`.
    pub(super) async fn wait_until(&self, time: Timestamp) {
        let (release, released) = oneshot::channel();
        {
            let mut activity = lock(&self.activity);
            activity.waits_begun += 1;
            let key = (time, activity.waits_begun);
            activity.waits.insert(key, release);
        }
        if released.await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

/// Tells the driver that the function can get further.
#[derive(Default)]
struct Woken {
    flag: AtomicBool,
    notify: Notify,
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.flag.store(true, Ordering::SeqCst);
        self.notify.notify_one();
    }
}

pub(super) async fn drive(run: &ActiveRun, function: BoxFuture<'static, Result<String>>) -> Stop {
    let (clock, idle_limit) = (&run.runtime.clock, run.runtime.limits.step_time);
    // Tokio's budget would make a ready operation look like a waiting one.
    let mut function = std::pin::pin!(tokio::task::unconstrained(catch_panic("the workflow", function)));
    let woken = Arc::new(Woken::default());
    let waker = Waker::from(woken.clone());
    loop {
        woken.flag.store(false, Ordering::SeqCst);
        let polled = function.as_mut().poll(&mut Context::from_waker(&waker));
        if let Some(stop) = lock(&run.forced_stop).take() {
            return stop;
        }
        if let Poll::Ready(result) = polled {
            return Stop::Ended(result);
        }
        if woken.flag.load(Ordering::SeqCst) {
            tokio::task::yield_now().await;
            continue;
        }
        let (in_flight, next_wait) = {
            let mut activity = lock(&run.activity);
            activity.waits.retain(|_, release| !release.is_closed());
            if let Some(wait) = activity.waits.first_entry().filter(|wait| wait.key().0 <= clock.now()) {
                let _ = wait.remove().send(());
                continue;
            }
            (activity.in_flight, activity.waits.keys().next().map(|(time, _)| *time))
        };
        match (in_flight, next_wait) {
            (0, Some(time)) => return Stop::Parked(time),
            (_, Some(time)) => tokio::select! {
                () = woken.notify.notified() => {}
                () = clock.sleep_until(time) => {}
            },
            (0, None) => {
                if clock.timeout(idle_limit, woken.notify.notified()).await.is_none() {
                    let cause = "the workflow waits for something that is not one of its run's operations; do that in a step";
                    return Stop::Ended(Err(lasting(ErrorKind::Timeout, cause)));
                }
            }
            (_, None) => woken.notify.notified().await,
        }
    }
}
