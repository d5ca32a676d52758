//! Time. Everything but leases goes by this clock, so that a test can move it forward by days.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::Either;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::sync::watch;

/// Milliseconds since 1970, written in JSON as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, schemars::JsonSchema)]
#[schemars(inline, with = "String", description = "", extend("format" = "date-time"))]
pub(crate) struct Timestamp(pub(crate) i64);

impl Timestamp {
    /// Late in the year 9999: any later time could not be written.
    pub(crate) const NEVER: Self = Self(253_402_000_000_000);

    pub(crate) fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)).min(Self::NEVER.0))
    }

    /// Zero if `earlier` is not earlier.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

pub(crate) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(0).after(time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        UNIX_EPOCH + time.since(Timestamp(0))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = jiff::Timestamp::from_millisecond(self.0).map_err(serde::ser::Error::custom)?;
        serializer.collect_str(&format_args!("{time:.3}"))
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        jiff::Timestamp::deserialize(deserializer).map(|time| Self(time.as_millisecond()))
    }
}

/// The system's clock, or one that runs at the same pace but can be set.
#[derive(Clone, Default)]
pub(crate) struct Clock {
    offset_millis: Option<watch::Sender<i64>>,
}

/// Timers do not count the time for which a machine was suspended, so long waits look at the clock again.
const LONGEST_NAP: Duration = Duration::from_secs(60);

impl Clock {
    pub(crate) fn settable() -> Self {
        Self { offset_millis: Some(watch::Sender::new(0)) }
    }

    pub(crate) fn is_settable(&self) -> bool {
        self.offset_millis.is_some()
    }

    /// Does nothing to the system's clock.
    pub(crate) fn set(&self, time: Timestamp) {
        if let Some(offset) = &self.offset_millis {
            offset.send_replace(time.0 - Timestamp::from(SystemTime::now()).0);
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        let offset = self.offset_millis.as_ref().map_or(0, |offset| *offset.borrow());
        Timestamp(Timestamp::from(SystemTime::now()).0 + offset)
    }

    pub(crate) async fn sleep_until(&self, time: Timestamp) {
        let mut changes = self.offset_millis.as_ref().map(watch::Sender::subscribe);
        while self.now() < time {
            let nap = time.since(self.now()).min(LONGEST_NAP);
            match &mut changes {
                Some(changes) => drop(tokio::time::timeout(nap, changes.changed()).await),
                None => tokio::time::sleep(nap).await,
            }
        }
    }

    /// Counts from this call, not from the first poll.
    pub(crate) fn sleep(&self, duration: Duration) -> impl Future<Output = ()> {
        match self.offset_millis {
            Some(_) => Either::Left(self.sleep_until(self.now().after(duration))),
            // A correction of the system's clock must not time anything out.
            None => Either::Right(tokio::time::sleep(duration)),
        }
    }

    /// `None` if the time ran out first.
    pub(crate) async fn timeout<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = future => Some(output),
            () = self.sleep(limit) => None,
        }
    }
}
