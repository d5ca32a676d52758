//! Tells listeners, here and on other nodes, what has just been committed, and carries streamed text, which never is.
//!
//! All of it is a hint. A listener that misses something reads it from the database.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc, watch};

use super::hints::{Hint, Outgoing};
use super::ledger::Ledger;
use super::{Event, TurnOutcome};
use crate::telemetry::{Metrics, Tally};

/// A listener that falls this far behind is dropped, so that it cannot slow a turn or hoard memory.
const BACKLOG: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// With a `fence`, whoever was advancing the run under a lower one no longer may.
    Run {
        id: Arc<str>,
        fence: Option<i64>,
    },
    /// Another node has ended the turn, or stored the events up to this number.
    Elsewhere(Topic, i64),
    /// Hints may have been missed. With `has_gap` some were, and text from other nodes may be among them.
    LookAgain {
        has_gap: bool,
    },
    /// A turn or a run can be claimed, now or at a new time.
    Work,
    /// The same, of a send.
    Sends,
    /// For the metrics, which thus count only what was committed.
    Tally(Arc<Tally>),
}

impl Change {
    pub(super) fn topic(&self) -> Option<Topic> {
        Some(match self {
            Self::Events(events) => match events.first().map(|event| (&event.thread_id, &event.run_id))? {
                (Some(thread_id), _) => Topic::Thread(thread_id.clone()),
                (None, run_id) => Topic::LoneRun(run_id.clone()?),
            },
            Self::Text(chunk) => Topic::Thread(chunk.thread_id.clone()),
            Self::TurnEnded(outcome) => Topic::Turn(outcome.id.clone()),
            Self::Run { id, .. } => Topic::Run(id.to_string()),
            Self::Elsewhere(topic, _) => topic.clone(),
            Self::LookAgain { .. } | Self::Work | Self::Sends | Self::Tally(_) => return None,
        })
    }
}

/// A piece of a model's answer, as it is written.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TextChunk {
    pub(crate) thread_id: String,
    pub(crate) turn_id: String,
    /// The number of the event that began the turn.
    pub(crate) turn_began: i64,
    /// Of the worker's claim.
    pub(crate) fence: i64,
    /// Whether the worker is on this node.
    #[serde(skip)]
    pub(crate) is_local: bool,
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
    /// Another node has come or gone.
    pub(crate) nodes: Notify,
    pub(super) outgoing: Outgoing,
    pub(crate) metrics: Metrics,
    pub(super) ledger: Ledger,
}

impl Hub {
    pub(crate) fn subscribe(self: &Arc<Self>, topic: Topic) -> Subscription {
        let (sender, changes) = mpsc::channel(BACKLOG);
        self.listeners().entry(topic.clone()).or_default().push(sender);
        Subscription { hub: self.clone(), topic, changes }
    }

    pub(crate) fn publish(&self, change: Change) {
        self.outgoing.offer(|| Hint::of(&change));
        self.publish_here(change);
    }

    pub(super) fn publish_here(&self, change: Change) {
        match &change {
            Change::Tally(tally) => self.metrics.count(tally),
            Change::Work => self.work.notify_one(),
            Change::Sends => self.sends.send_replace(()),
            _ => {
                if let Some(topic) = change.topic() {
                    self.retain(&topic, |listener| listener.try_send(change.clone()).is_ok());
                }
            }
        }
    }

    /// Has everything that waits look at the database.
    pub(crate) fn look_again(&self, has_gap: bool) {
        self.listeners().retain(|_, of_topic| {
            of_topic.retain(|listener| listener.try_send(Change::LookAgain { has_gap }).is_ok());
            !of_topic.is_empty()
        });
        [Change::Work, Change::Sends].into_iter().for_each(|change| self.publish_here(change));
    }

    /// A node that is alone spares the database its hints.
    pub(crate) fn set_alone(&self, is_alone: bool) {
        self.outgoing.set_alone(is_alone);
    }

    /// Tells the other nodes that this one has come or gone, and waits briefly for that and all before it to leave.
    pub(crate) async fn greet_nodes(&self) {
        self.outgoing.greet().await;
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
    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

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
