//! Following a thread live, and waiting for a turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Runtime, SAFETY_POLL, Visitor, shown_event};
use crate::clock::Timestamp;
use crate::store::{
    Change, Event, EventFilter, Log, Page, Result, Subscription, TextChunk, Topic, TurnOutcome,
};

const EVENTS_PER_READ: i64 = 200;
const LONGEST_PAUSE: Duration = Duration::from_secs(24);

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
    /// Whether the log is known to have had that event, so that its end means an erasure.
    is_cursor_real: bool,
    is_erased: bool,
    /// The last message that a turn logged. The text of a turn that began before it comes too late.
    last_turn_message: i64,
    /// Up to which event the database has more.
    behind: Option<i64>,
    /// The latest that was passed on.
    last_text: Option<Arc<TextChunk>>,
    /// The text of a worker with a lower one is stale, or has a gap.
    least_fence: i64,
    pause: Pause,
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
            is_cursor_real: false,
            is_erased: false,
            last_turn_message: 0,
            behind: Some(i64::MAX),
            last_text: None,
            least_fence: 0,
            pause: Pause::default(),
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
        Self { cursor, is_cursor_real: true, behind: None, ..self }
    }

    /// `None` once the server stops, or the thread is found to be erased.
    pub(crate) async fn next(&mut self) -> Result<Option<FeedItem>> {
        loop {
            let expires_at = self.visitor.as_ref().map_or(Timestamp::NEVER, |visitor| visitor.expires_at);
            if expires_at <= self.runtime.clock.now() {
                return Ok(None);
            }
            if let Some(item) = self.ready.pop_front() {
                return Ok(Some(item));
            }
            if self.is_erased {
                return Ok(None);
            }
            if let Some(last) = self.behind.filter(|last| *last > self.cursor) {
                let events = self.read_until(last).await?;
                self.catch_up(events, last);
                continue;
            }
            let change = tokio::select! {
                biased;
                change = self.subscription.next() => change,
                () = self.runtime.halted.cancelled() => return Ok(None),
                () = self.runtime.clock.sleep_until(expires_at), if self.visitor.is_some() => continue,
                () = self.pause.pass() => {
                    Box::pin(self.look()).await?;
                    continue;
                }
            };
            self.pause = Pause::default();
            match change {
                Some(Change::Events(events))
                    if events.first().is_some_and(|first| first.id <= self.cursor + 1) =>
                {
                    self.push(events.to_vec());
                }
                // No further, or the text that comes next would seem to be too late.
                Some(Change::Events(events)) => self.behind = events.last().map(|last| last.id),
                Some(Change::Elsewhere(_, last)) => self.behind = Some(last),
                Some(Change::Text(chunk)) => self.push_text(chunk),
                missed => {
                    self.behind = Some(i64::MAX);
                    let has_gap = |last: &&Arc<TextChunk>| match missed {
                        Some(Change::LookAgain { has_gap }) => has_gap && !last.is_local,
                        _ => true,
                    };
                    if let Some(last) = self.last_text.as_ref().filter(has_gap) {
                        self.least_fence = last.fence + 1;
                    }
                }
            }
        }
    }

    /// The safety poll.
    async fn look(&mut self) -> Result<()> {
        let events = self.read_until(i64::MAX).await?;
        let last = match self.log.thread_id.as_ref().filter(|_| events.is_empty() && self.is_cursor_real) {
            Some(id) => self.runtime.last_event_of(id).await?,
            None => Some(self.cursor),
        };
        // What has come meanwhile goes first, or its text would seem to be too late.
        if self.subscription.is_empty() {
            self.is_erased = last < Some(self.cursor);
            self.catch_up(events, i64::MAX);
        }
        Ok(())
    }

    async fn read_until(&self, last: i64) -> Result<Vec<Event>> {
        let (page, before) = (Page { after: self.cursor, limit: EVENTS_PER_READ }, last.saturating_add(1));
        let read = async {
            self.runtime
                .store
                .read()
                .await?
                .events_before(&self.log, EventFilter::default(), page, before)
                .await
        };
        // Boxed, or every open stream would hold room for it.
        Box::pin(read).await
    }

    fn catch_up(&mut self, events: Vec<Event>, last: i64) {
        self.behind = (i64::try_from(events.len()) == Ok(EVENTS_PER_READ)).then_some(last);
        self.push(events);
    }

    fn push_text(&mut self, chunk: Arc<TextChunk>) {
        if self.log.run_id.is_some()
            || chunk.turn_began < self.last_turn_message
            || chunk.fence < self.least_fence
        {
            return;
        }
        // Another worker has taken the turn over, and starts its answer anew.
        if self
            .last_text
            .as_ref()
            .is_some_and(|last| last.turn_id == chunk.turn_id && last.fence < chunk.fence)
        {
            self.ready
                .push_back(FeedItem::Text(Arc::new(TextChunk { text: None, ..TextChunk::clone(&chunk) })));
        }
        (self.least_fence, self.last_text) = (chunk.fence, Some(chunk.clone()));
        self.ready.push_back(FeedItem::Text(chunk));
    }

    fn push(&mut self, events: Vec<Event>) {
        for event in events {
            if event.id > self.cursor {
                (self.cursor, self.is_cursor_real) = (event.id, true);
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
    /// subscription to the turn from before it was accepted, which saves a read. If its thread is known and is erased, it ends as cancelled.
    pub(crate) async fn outcome(
        &self,
        (turn_id, thread_id): (&str, Option<&str>),
        listening: Option<Subscription>,
    ) -> Option<Arc<TurnOutcome>> {
        let mut must_read = listening.is_none();
        let mut subscription =
            listening.unwrap_or_else(|| self.store.hub.subscribe(Topic::Turn(turn_id.to_owned())));
        let mut pause = Pause::default();
        loop {
            if must_read && let Some(outcome) = self.stored_outcome(turn_id).await {
                return Some(Arc::new(outcome));
            }
            if let Some(id) = thread_id.filter(|_| must_read)
                && Box::pin(self.last_event_of(id)).await.is_ok_and(|last| last.is_none())
            {
                return Some(Arc::new(TurnOutcome::erased(turn_id, id)));
            }
            must_read = true;
            tokio::select! {
                biased;
                change = subscription.next() => {
                    if let Some(Change::TurnEnded(outcome)) = change {
                        return Some(outcome);
                    }
                    pause = Pause::default();
                }
                () = self.halted.cancelled() => return None,
                () = pause.pass() => {}
            }
        }
    }

    async fn last_event_of(&self, thread_id: &str) -> Result<Option<i64>> {
        Ok(self.store.read().await?.thread(thread_id).await?.map(|thread| thread.last_event))
    }

    /// The message is stored, so a read that fails is no reason to give up on its answer.
    pub(super) async fn stored_outcome(&self, turn_id: &str) -> Option<TurnOutcome> {
        let turn = self.store.read().await.ok()?.turn(turn_id).await.ok()??;
        Some(turn.outcome).filter(|outcome| outcome.status.has_ended())
    }
}

/// The time between looks at the database. It grows while nothing happens, so that a crowd that waits adds little load.
struct Pause(Duration);

impl Default for Pause {
    fn default() -> Self {
        Self(SAFETY_POLL)
    }
}

impl Pause {
    async fn pass(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).min(LONGEST_PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use deskbell_sdk::{App, Turn, chat_agent};

    use super::*;
    use crate::testing::Desk;

    async fn desk_and_feed() -> deskbell_sdk::Result<(Desk, Feed)> {
        let desk = Desk::start(
            App::new().agent(chat_agent("desk", async |turn: Turn| turn.submit(turn.messages()).await)),
        )
        .await?;
        let feed = Feed::new(desk.runtime()?.clone(), Log::thread("t")).live_after(0);
        desk.model().says("One two three");
        desk.chat("desk", "t", "Count.").await?;
        Ok((desk, feed))
    }

    async fn text_of_turn(feed: &mut Feed) -> Result<String> {
        let mut text = String::new();
        loop {
            match feed.next().await? {
                Some(FeedItem::Text(chunk)) => text.extend(chunk.text.clone()),
                Some(FeedItem::Event(event)) if !event.ends_turn() => {}
                _ => return Ok(text),
            }
        }
    }

    #[tokio::test]
    async fn a_look_that_finds_the_reply_does_not_overtake_its_text() -> deskbell_sdk::Result<()> {
        let (_desk, mut feed) = desk_and_feed().await?;

        feed.look().await?;

        assert_eq!(text_of_turn(&mut feed).await?, "One two three");
        Ok(())
    }

    #[tokio::test]
    async fn who_hears_nothing_of_an_erasure_learns_of_it_by_looking() -> deskbell_sdk::Result<()> {
        let (desk, mut feed) = desk_and_feed().await?;
        text_of_turn(&mut feed).await?;
        let user_id = desk.get("/v1/threads/t").await?["user_id"].take();
        desk.delete(&format!("/v1/users/{}", user_id.as_str().unwrap())).await?;

        feed.look().await?;

        assert!(feed.next().await?.is_none());
        let outcome = desk.runtime()?.outcome(("a-turn", Some("t")), None).await;
        assert_eq!(outcome.map(|outcome| outcome.status), Some(crate::store::TurnStatus::Cancelled));
        Ok(())
    }
}
