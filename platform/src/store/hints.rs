//! What the hub tells other nodes, packed into payloads that PostgreSQL's `NOTIFY` takes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::{Change, Hub, TextChunk, Topic};

/// Past this, hints are dropped, and the other nodes are told so.
const BACKLOG: usize = 16_384;
/// PostgreSQL's limit is 8000 bytes, and the rest is for the parcel's head.
const LARGEST_PAYLOAD: usize = 7800;
/// It fits in a payload even if JSON spells each byte with six.
const LARGEST_TEXT: usize = 1000;
const GREETING_TIME: Duration = Duration::from_millis(500);
/// Each start of a node is a new sender, and those that are gone are of no more interest.
const MOST_SENDERS: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub(super) enum Hint {
    Stored(Topic, i64),
    Text(Arc<TextChunk>),
    Run(Arc<str>, Option<i64>),
    Work,
    Sends,
    Greeting,
}

impl Hint {
    pub(super) fn of(change: &Change) -> Option<Self> {
        Some(match change {
            Change::Events(events) => Self::Stored(change.topic()?, events.last()?.id),
            Change::TurnEnded(_) => Self::Stored(change.topic()?, 0),
            Change::Text(chunk) => Self::Text(chunk.clone()),
            Change::Run { id, fence } => Self::Run(id.clone(), *fence),
            Change::Work => Self::Work,
            Change::Sends => Self::Sends,
            Change::Elsewhere(..) | Change::LookAgain { .. } | Change::Tally(_) => return None,
        })
    }

    fn deliver(self, hub: &Hub) {
        hub.publish_here(match self {
            Self::Stored(topic, last_event) => Change::Elsewhere(topic, last_event),
            Self::Text(chunk) => Change::Text(chunk),
            Self::Run(id, fence) => Change::Run { id, fence },
            Self::Work => Change::Work,
            Self::Sends => Change::Sends,
            Self::Greeting => {
                hub.set_alone(false);
                return hub.nodes.notify_one();
            }
        });
    }

    fn in_pieces(self) -> Vec<Self> {
        let Self::Text(chunk) = &self else { return vec![self] };
        let Some(mut rest) = chunk.text.as_deref().filter(|text| text.len() > LARGEST_TEXT) else {
            return vec![self];
        };
        let (blank, mut pieces) = (TextChunk { text: None, ..TextChunk::clone(chunk) }, Vec::new());
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(LARGEST_TEXT));
            pieces.push(Self::Text(Arc::new(TextChunk { text: Some(piece.to_owned()), ..blank.clone() })));
        }
        pieces
    }
}

/// With what is to be dropped once it has left.
pub(super) type Queued = (Hint, Option<oneshot::Sender<()>>);

/// The hints that wait to leave this node.
#[derive(Default)]
pub(super) struct Outgoing {
    /// Only on PostgreSQL.
    queue: OnceLock<mpsc::Sender<Queued>>,
    is_alone: AtomicBool,
    has_overflowed: AtomicBool,
}

impl Outgoing {
    pub(super) fn open(&self) -> mpsc::Receiver<Queued> {
        let (sender, queue) = mpsc::channel(BACKLOG);
        self.queue.get_or_init(|| sender);
        queue
    }

    pub(super) fn offer(&self, hint: impl FnOnce() -> Option<Hint>) {
        if let Some(queue) = self.queue.get().filter(|_| !self.is_alone.load(Ordering::Relaxed))
            && hint().is_some_and(|hint| queue.try_send((hint, None)).is_err())
        {
            self.has_overflowed.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn set_alone(&self, is_alone: bool) {
        self.is_alone.store(is_alone, Ordering::Relaxed);
    }

    pub(super) async fn greet(&self) {
        let (leaving, left) = oneshot::channel();
        if self.queue.get().is_some_and(|queue| queue.try_send((Hint::Greeting, Some(leaving))).is_ok()) {
            let _ = tokio::time::timeout(GREETING_TIME, left).await;
        }
    }
}

/// Numbers parcels, so that a node can tell when it has missed one. PostgreSQL would also fold two that are alike.
pub(super) struct Parcels {
    sender: u64,
    last_sent: u64,
    last_received: HashMap<u64, u64>,
}

impl Parcels {
    pub(super) fn new() -> Self {
        Self { sender: fastrand::u64(..), last_sent: 0, last_received: HashMap::new() }
    }

    pub(super) fn pack(&mut self, hints: Vec<Hint>, hub: &Hub) -> Vec<String> {
        self.last_sent += u64::from(hub.outgoing.has_overflowed.swap(false, Ordering::Relaxed));
        let (mut lists, mut has_work, mut has_sends) = (Vec::<String>::new(), false, false);
        let is_news = |hint: &Hint| match hint {
            Hint::Work => !std::mem::replace(&mut has_work, true),
            Hint::Sends => !std::mem::replace(&mut has_sends, true),
            _ => true,
        };
        let pieces = hints.into_iter().filter(is_news).flat_map(Hint::in_pieces);
        for text in pieces.filter_map(|hint| serde_json::to_string(&hint).ok()) {
            match lists.last_mut().filter(|list| list.len() + text.len() < LARGEST_PAYLOAD) {
                Some(list) => list.extend([",", &text]),
                None => lists.push(text),
            }
        }
        let parcel = |list| {
            self.last_sent += 1;
            format!("[{},{},[{list}]]", self.sender, self.last_sent)
        };
        lists.into_iter().map(parcel).collect()
    }

    /// One that cannot be read, as from a later version, counts as missed.
    pub(super) fn unpack(&mut self, payload: &str, hub: &Hub) {
        if payload.starts_with(&format!("[{},", self.sender)) {
            return;
        }
        let Ok((sender, number, hints)) = serde_json::from_str::<(u64, u64, Vec<Hint>)>(payload) else {
            return hub.look_again(true);
        };
        if self.last_received.len() >= MOST_SENDERS {
            self.last_received.clear();
        }
        if self.last_received.insert(sender, number).is_some_and(|last| last.wrapping_add(1) != number) {
            hub.look_again(true);
        }
        hints.into_iter().for_each(|hint| hint.deliver(hub));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn text(text: &str) -> Hint {
        let (thread_id, turn_id) = ("t".repeat(128), super::super::new_id("turn"));
        Hint::Text(Arc::new(TextChunk {
            thread_id,
            turn_id,
            turn_began: 1,
            fence: 1,
            is_local: true,
            text: Some(text.into()),
        }))
    }

    #[tokio::test]
    async fn any_text_arrives_whole_in_payloads_that_postgresql_takes() {
        let (hub, mut random) = (Arc::<Hub>::default(), fastrand::Rng::with_seed(3));
        let (mut ours, mut theirs) = (Parcels::new(), Parcels::new());
        let mut changes = hub.subscribe(Topic::Thread("t".repeat(128)));
        for _ in 0..50 {
            let alphabet = &['\0', '🦀', '"', 'a'][..random.usize(1..5)];
            let sent: String = (0..random.usize(1..9000)).filter_map(|_| random.choice(alphabet)).collect();
            for payload in ours.pack(vec![text(&sent), text("."), text(".")], &hub) {
                assert!(payload.len() < 8000 && !payload.contains('\0'));
                ours.unpack(&payload, &hub);
                theirs.unpack(&payload, &hub);
            }
            let mut received = String::new();
            while let Some(Some(Change::Text(chunk))) =
                tokio::task::unconstrained(changes.next()).now_or_never()
            {
                received += chunk.text.as_deref().unwrap();
            }
            assert_eq!(received, sent + "..");
        }
    }

    #[tokio::test]
    async fn a_lost_or_unreadable_parcel_sends_listeners_to_the_database() {
        let (hub, mut ours, mut theirs) = (Arc::<Hub>::default(), Parcels::new(), Parcels::new());
        let mut changes = hub.subscribe(Topic::Turn("turn".into()));
        let [first, second, _lost, fourth] = [(); 4].map(|()| ours.pack(vec![Hint::Work], &hub).remove(0));
        for (payload, is_missed) in [(&*first, false), (&second, false), (&fourth, true), ("[1,1,[7]]", true)]
        {
            theirs.unpack(payload, &hub);
            assert_eq!(changes.next().now_or_never().is_some(), is_missed, "{payload}");
        }
    }
}
