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
use crate::runtime::{SAFETY_POLL, lasting, lock, storage_error};
use crate::store::{Change, Signal, Subscription};

/// What a run's operations are doing.
pub(super) struct Activity {
    /// How many are working, as opposed to waiting.
    in_flight: usize,
    /// In the order in which they began.
    waits: BTreeMap<u64, Wait>,
    waits_begun: u64,
    /// The signals that no operation has taken, oldest first.
    inbox: Vec<Signal>,
    pub(super) inbox_is_stale: bool,
    last_seen_signal: i64,
}

struct Wait {
    until: Timestamp,
    signal: Option<String>,
    release: oneshot::Sender<Option<Signal>>,
}

impl Activity {
    pub(super) fn new(last_signal: i64) -> Self {
        Self {
            in_flight: 0,
            waits: BTreeMap::new(),
            waits_begun: 0,
            inbox: Vec::new(),
            inbox_is_stale: last_signal > 0,
            last_seen_signal: last_signal,
        }
    }

    fn awaits_a_signal(&self) -> bool {
        self.waits.values().any(|wait| wait.signal.is_some())
    }

    /// Ends the wait that was over first, if any is.
    fn release_one(&mut self, now: Timestamp) -> bool {
        let over = self.waits.iter().filter_map(|(number, wait)| {
            let is_awaited = |signal: &Signal| {
                wait.signal.as_ref() == Some(&signal.name) && signal.created_at <= wait.until
            };
            match self.inbox.iter().position(is_awaited) {
                Some(index) => Some((self.inbox[index].created_at, Some(index), *number)),
                None => (wait.until <= now).then_some((wait.until, None, *number)),
            }
        });
        let Some((_, signal, number)) = over.min() else { return false };
        let signal = signal.map(|index| self.inbox.remove(index));
        self.waits.remove(&number).is_some_and(|wait| wait.release.send(signal).is_ok())
    }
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

    /// Lets the run park until `until`, or until `signal` comes. `None` if the time is up.
    pub(super) async fn wait(&self, until: Timestamp, signal: Option<&str>) -> Option<Signal> {
        let (release, released) = oneshot::channel();
        {
            let mut activity = lock(&self.activity);
            activity.waits_begun += 1;
            let number = activity.waits_begun;
            activity.waits.insert(number, Wait { until, signal: signal.map(str::to_owned), release });
        }
        match released.await {
            Ok(signal) => signal,
            Err(_) => std::future::pending().await,
        }
    }

    async fn read_inbox(&self) -> Result<()> {
        let read = || async { self.runtime.store.read().await?.waiting_signals(&self.claim.run.id).await };
        let inbox = self.runtime.outlast_outage(read).await.map_err(storage_error)?;
        let mut activity = lock(&self.activity);
        activity.last_seen_signal = activity.last_seen_signal.max(inbox.last().map_or(0, |last| last.number));
        activity.inbox = inbox;
        Ok(())
    }

    /// Finishes `reading`, and the recording of waits: one that begins may be the earliest, and one that ends
    /// may decide a race.
    async fn catch_up(&self, reading: &mut Option<BoxFuture<'_, Result<()>>>) -> Result<()> {
        if let Some(read) = reading {
            read.await?;
            *reading = None;
        }
        drop(self.recording_waits.write().await);
        Ok(())
    }

    /// What to do when the function has got as far as it can.
    fn next_move(&self) -> Move {
        let mut activity = lock(&self.activity);
        activity.waits.retain(|_, wait| !wait.release.is_closed());
        if self.is_dry {
            return Move::Stop(Stop::Parked { until: Timestamp::NEVER, last_seen_signal: 0 });
        }
        if activity.inbox_is_stale && activity.awaits_a_signal() {
            activity.inbox_is_stale = false;
            return Move::ReadInbox;
        }
        if activity.release_one(self.runtime.clock.now()) {
            return Move::Poll;
        }
        match (activity.in_flight, activity.waits.values().map(|wait| wait.until).min()) {
            (0, Some(until)) => {
                Move::Stop(Stop::Parked { until, last_seen_signal: activity.last_seen_signal })
            }
            (0, None) => Move::Stray,
            (_, until) => Move::Watch(until.unwrap_or(Timestamp::NEVER)),
        }
    }
}

enum Move {
    Poll,
    ReadInbox,
    /// Operations are at work. Look again when one has got further, a signal comes, or at this time.
    Watch(Timestamp),
    /// The function waits for something that is not an operation.
    Stray,
    Stop(Stop),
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

/// `changes` are the run's, from before its journal was read.
pub(super) async fn drive(
    run: &ActiveRun,
    function: BoxFuture<'static, Result<String>>,
    mut changes: Subscription,
) -> Result<Stop> {
    let (clock, stray_limit) = (&run.runtime.clock, run.runtime.limits.step_time);
    // Tokio's budget would make a ready operation look like a waiting one.
    let mut function = std::pin::pin!(tokio::task::unconstrained(catch_panic("the workflow", function)));
    let woken = Arc::new(Woken::default());
    let waker = Waker::from(woken.clone());
    let mut reading = None;
    loop {
        woken.flag.store(false, Ordering::SeqCst);
        let polled = function.as_mut().poll(&mut Context::from_waker(&waker));
        if let Some(stop) = lock(&run.forced_stop).take() {
            return Ok(stop);
        }
        if let Poll::Ready(result) = polled {
            return Ok(Stop::Ended(result));
        }
        // The function is polled meanwhile, since its steps may hold the connections that this waits for.
        let is_woken = tokio::select! {
            biased;
            caught_up = run.catch_up(&mut reading) => caught_up.map(|()| woken.flag.load(Ordering::SeqCst))?,
            () = woken.notify.notified() => true,
        };
        match if is_woken { Move::Poll } else { run.next_move() } {
            Move::Poll => tokio::task::yield_now().await,
            Move::ReadInbox => reading = Some(Box::pin(run.read_inbox())),
            Move::Stop(stop) => return Ok(stop),
            Move::Stray => {
                let cause = "the workflow waits for something that is not one of its run's operations; do that in a step";
                clock
                    .timeout(stray_limit, woken.notify.notified())
                    .await
                    .ok_or_else(|| lasting(ErrorKind::Timeout, cause))?;
            }
            Move::Watch(until) => {
                let change = tokio::select! {
                    biased;
                    change = changes.next() => change,
                    () = woken.notify.notified() => continue,
                    () = clock.sleep_until(until) => continue,
                    () = tokio::time::sleep(SAFETY_POLL) => None,
                };
                if matches!(change, Some(Change::Run { fence: Some(fence), .. }) if fence > run.claim.fence) {
                    return Ok(Stop::Lost);
                }
                lock(&run.activity).inbox_is_stale = true;
            }
        }
    }
}
