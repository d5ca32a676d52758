//! Following a thread live, and waiting for a turn.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Runtime, SAFETY_POLL, Visitor, shown_event};
use crate::store::{
    Change, Event, EventFilter, Log, Page, Result, Subscription, TextChunk, Topic, TurnOutcome,
};

const EVENTS_PER_READ: i64 = 200;

pub(crate) enum FeedItem {
    Event(Event),
    Text(Arc<TextChunk>),
}

/// A thread's events, each once and in order, with streamed text between them.
pub(crate) struct Feed {
    runtime: Arc<Runtime>,
    log: Log,
    subscription: Subscription,
    /// The last event that was put in `ready`.
    cursor: i64,
    /// The last message that a turn logged. The text of a turn that began before it comes too late.
    last_turn_message: i64,
    is_behind: bool,
    ready: VecDeque<FeedItem>,
    visitor: Option<Arc<Visitor>>,
}

impl Feed {
    /// Follows from the start of the log, unless told where to resume.
    pub(crate) fn new(runtime: Arc<Runtime>, log: Log) -> Self {
        let lone_run = || Topic::LoneRun(log.run_id.clone().unwrap_or_default());
        let subscription =
            runtime.store.hub.subscribe(log.thread_id.clone().map_or_else(lone_run, Topic::Thread));
        Self {
            runtime,
            log,
            subscription,
            cursor: 0,
            last_turn_message: 0,
            is_behind: true,
            ready: VecDeque::new(),
            visitor: None,
        }
    }

    /// For a visitor, it has only what they may see, and ends when their token does.
    pub(crate) fn seen_by(self, visitor: Option<&Arc<Visitor>>) -> Self {
        Self { visitor: visitor.cloned(), ..self }
    }

    /// Leaves out the events up to and including `cursor`.
    pub(crate) fn resume_after(self, cursor: i64) -> Self {
        Self { cursor, ..self }
    }

    /// As `resume_after`, for an event that was still the last when this feed was made, or came later.
    pub(crate) fn live_after(self, cursor: i64) -> Self {
        Self { cursor, is_behind: false, ..self }
    }

    /// `None` once the server stops.
    pub(crate) async fn next(&mut self) -> Result<Option<FeedItem>> {
        loop {
            if self.visitor.as_ref().is_some_and(|visitor| visitor.expires_at <= self.runtime.clock.now()) {
                return Ok(None);
            }
            if let Some(item) = self.ready.pop_front() {
                return Ok(Some(item));
            }
            if self.is_behind {
                let page = Page { after: self.cursor, limit: EVENTS_PER_READ };
                let events =
                    self.runtime.store.read().await?.events(&self.log, EventFilter::default(), page).await?;
                self.is_behind = i64::try_from(events.len()) == Ok(EVENTS_PER_READ);
                self.push(events);
                continue;
            }
            let change = tokio::select! {
                biased;
                change = self.subscription.next() => change,
                () = self.runtime.halted.cancelled() => return Ok(None),
                () = tokio::time::sleep(SAFETY_POLL) => None,
            };
            match change {
                Some(Change::Events(events))
                    if events.first().is_some_and(|first| first.id <= self.cursor + 1) =>
                {
                    self.push(events.to_vec());
                }
                Some(Change::Text(chunk))
                    if self.log.run_id.is_none() && chunk.turn_began >= self.last_turn_message =>
                {
                    return Ok(Some(FeedItem::Text(chunk)));
                }
                Some(Change::Text(_)) => {}
                _ => self.is_behind = true,
            }
        }
    }

    fn push(&mut self, events: Vec<Event>) {
        for event in events {
            if event.id > self.cursor {
                self.cursor = event.id;
                if event.name == Event::MESSAGE && event.turn_id.is_some() {
                    self.last_turn_message = event.id;
                }
                if self.log.run_id.is_none() || self.log.run_id == event.run_id {
                    let shown = if self.visitor.is_some() { shown_event(event) } else { Some(event) };
                    self.ready.extend(shown.map(FeedItem::Event));
                }
            }
        }
    }
}

impl Runtime {
    /// Waits until the turn has ended, or gives `None` if the server stops first. `listening` is a
    /// subscription to the turn from before it was accepted, which saves a read.
    pub(crate) async fn outcome(
        &self,
        turn_id: &str,
        listening: Option<Subscription>,
    ) -> Option<Arc<TurnOutcome>> {
        let mut must_read = listening.is_none();
        let mut subscription =
            listening.unwrap_or_else(|| self.store.hub.subscribe(Topic::Turn(turn_id.to_owned())));
        loop {
            // The message is stored, so a read that fails is no reason to give up on its answer.
            if must_read
                && let Ok(Some(turn)) = async { self.store.read().await?.turn(turn_id).await }.await
                && turn.outcome.status.has_ended()
            {
                return Some(Arc::new(turn.outcome));
            }
            tokio::select! {
                biased;
                Some(Change::TurnEnded(outcome)) = subscription.next() => return Some(outcome),
                () = self.halted.cancelled() => return None,
                () = tokio::time::sleep(SAFETY_POLL) => must_read = true,
            }
        }
    }
}
