//! Tells this process's listeners what has just been committed, and carries streamed text, which never is.
//!
//! All of it is a hint. A listener that misses something reads it from the database.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, mpsc, watch};

use super::{Event, TurnOutcome};
use crate::telemetry::{Metrics, Tally};

/// A listener that falls this far behind is dropped, so that it cannot slow a turn or hoard memory.
const BACKLOG: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    /// A thread's events and streamed text.
    Thread(String),
    /// The events of a run that has no thread.
    LoneRun(String),
    /// The end of a turn.
    Turn(String),
    /// A run that is signalled, parks or ends.
    Run(String),
}

#[derive(Clone)]
pub(crate) enum Change {
    /// Never empty, and all of one thread.
    Events(Arc<[Event]>),
    Text(Arc<TextChunk>),
    TurnEnded(Arc<TurnOutcome>),
    /// With `is_fenced`, whoever was advancing the run no longer may.
    Run {
        id: Arc<str>,
        is_fenced: bool,
    },
    /// A turn or a run can be claimed, now or at a new time.
    Work,
    /// The same, of a send.
    Sends,
    /// For the metrics, which thus count only what was committed.
    Tally(Arc<Tally>),
}

/// A piece of a model's answer, as it is written.
pub(crate) struct TextChunk {
    pub(crate) thread_id: String,
    pub(crate) turn_id: String,
    /// The number of the event that began the turn.
    pub(crate) turn_began: i64,
    /// `None` takes back the answer so far, because the model is being asked again.
    pub(crate) text: Option<String>,
}

#[derive(Default)]
pub(crate) struct Hub {
    listeners: Mutex<HashMap<Topic, Vec<mpsc::Sender<Change>>>>,
    /// Wakes the dispatcher.
    pub(crate) work: Notify,
    /// Wakes the dispatcher of each channel.
    pub(crate) sends: watch::Sender<()>,
    pub(crate) metrics: Metrics,
}

impl Hub {
    pub(crate) fn subscribe(self: &Arc<Self>, topic: Topic) -> Subscription {
        let (sender, changes) = mpsc::channel(BACKLOG);
        self.listeners().entry(topic.clone()).or_default().push(sender);
        Subscription { hub: self.clone(), topic, changes }
    }

    pub(crate) fn publish(&self, change: Change) {
        let topic = match &change {
            Change::Events(events) => match events.first().map(|event| (&event.thread_id, &event.run_id)) {
                Some((Some(thread_id), _)) => Topic::Thread(thread_id.clone()),
                Some((None, Some(run_id))) => Topic::LoneRun(run_id.clone()),
                _ => return,
            },
            Change::Text(chunk) => Topic::Thread(chunk.thread_id.clone()),
            Change::TurnEnded(outcome) => Topic::Turn(outcome.id.clone()),
            Change::Run { id, .. } => Topic::Run(id.to_string()),
            Change::Tally(tally) => return self.metrics.count(tally),
            Change::Work => return self.work.notify_one(),
            Change::Sends => return self.sends.send_replace(()),
        };
        self.retain(&topic, |listener| listener.try_send(change.clone()).is_ok());
    }

    fn retain(&self, topic: &Topic, keep: impl FnMut(&mpsc::Sender<Change>) -> bool) {
        let mut listeners = self.listeners();
        if let Some(of_topic) = listeners.get_mut(topic) {
            of_topic.retain(keep);
            if of_topic.is_empty() {
                listeners.remove(topic);
            }
        }
    }

    fn listeners(&self) -> MutexGuard<'_, HashMap<Topic, Vec<mpsc::Sender<Change>>>> {
        self.listeners.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Subscription {
    hub: Arc<Hub>,
    topic: Topic,
    changes: mpsc::Receiver<Change>,
}

impl Subscription {
    /// `None` means that changes were missed. The subscription then goes on from now.
    pub(crate) async fn next(&mut self) -> Option<Change> {
        let change = self.changes.recv().await;
        if change.is_none() {
            *self = self.hub.subscribe(self.topic.clone());
        }
        change
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.changes.close();
        self.hub.retain(&self.topic, |listener| !listener.is_closed());
    }
}
