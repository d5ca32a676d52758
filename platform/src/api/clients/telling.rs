//! Following turns for a client that cannot take back what it has shown.

use std::collections::VecDeque;
use std::sync::Arc;

use deskbell_sdk::{Approver, Role};
use futures_util::{Stream, stream};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::runtime::{Accepted, Feed, FeedItem, Runtime};
use crate::store::{Event, Log, MessageData, Result, TurnOutcome};

pub(super) enum Piece {
    Text(String),
    /// What follows does not go on from the text so far.
    Break,
    /// The reply, whose text has been given.
    Reply(MessageData),
    /// One that the user decides.
    Approval(Approval),
    /// The approval with this id, and whether its call is made.
    Decided(String, bool),
    /// With the number of its last event. Nothing follows that of the last turn.
    Ended(Arc<TurnOutcome>, i64),
    /// The server is stopping, or its database is away. The turn will yet be answered.
    Interrupted,
}

#[derive(Deserialize)]
pub(super) struct Approval {
    pub(super) id: String,
    pub(super) tool: String,
    pub(super) arguments: Box<RawValue>,
    approver: Approver,
}

pub(super) struct Telling {
    runtime: Arc<Runtime>,
    feed: Feed,
    turn_id: Option<String>,
    /// The approvals whose turns are yet to begin.
    awaited: Vec<String>,
    /// The text since the last break.
    shown: String,
    /// Otherwise the start of the text was missed or taken back, and only the reply can be trusted.
    is_live: bool,
    ready: VecDeque<Piece>,
}

impl Telling {
    /// `feed` is from before the message was accepted.
    pub(super) fn of_accepted(runtime: Arc<Runtime>, feed: Feed, accepted: &Accepted) -> Self {
        let mut telling = Self::of_turn(runtime, &accepted.thread_id, accepted.turn_id.clone());
        if let Some(event) = accepted.after_event {
            (telling.feed, telling.is_live) = (feed.live_after(event), true);
        }
        telling
    }

    /// For one that has begun already.
    pub(super) fn of_turn(runtime: Arc<Runtime>, thread_id: &str, turn_id: Option<String>) -> Self {
        let feed = Feed::new(runtime.clone(), Log::thread(thread_id));
        Self {
            runtime,
            feed,
            turn_id,
            awaited: Vec::new(),
            shown: String::new(),
            is_live: false,
            ready: VecDeque::new(),
        }
    }

    /// For the turns that the outcomes of these approvals start.
    pub(super) fn of_approvals(runtime: Arc<Runtime>, thread_id: &str, awaited: Vec<String>) -> Self {
        Self { awaited, ..Self::of_turn(runtime, thread_id, None) }
    }

    pub(super) fn pieces(self) -> impl Stream<Item = Piece> {
        stream::unfold(self, async |mut telling| {
            while telling.ready.is_empty() && (telling.turn_id.is_some() || !telling.awaited.is_empty()) {
                if !matches!(telling.follow().await, Ok(true)) {
                    (telling.turn_id, telling.awaited) = (None, Vec::new());
                    telling.ready.push_back(Piece::Interrupted);
                }
            }
            Some((telling.ready.pop_front()?, telling))
        })
    }

    /// `false` once the server stops.
    async fn follow(&mut self) -> Result<bool> {
        match self.feed.next().await? {
            None => return Ok(false),
            Some(FeedItem::Text(chunk)) if self.is_live && self.turn_id.as_ref() == Some(&chunk.turn_id) => {
                match &chunk.text {
                    Some(text) => self.show(text),
                    None => self.is_live = self.shown.is_empty(),
                }
            }
            Some(FeedItem::Event(event)) if self.turn_id.is_none() => self.look_for_outcome(event),
            Some(FeedItem::Event(event)) if event.turn_id == self.turn_id => return self.take(event).await,
            Some(_) => {}
        }
        Ok(true)
    }

    fn look_for_outcome(&mut self, event: Event) {
        let input = (event.name == "input")
            .then(|| event.data::<serde_json::Value>().ok())
            .flatten()
            .unwrap_or_default();
        if let Some(index) =
            self.awaited.iter().position(|id| input["kind"] == "approval" && input["data"]["id"] == *id)
        {
            self.ready.push_back(Piece::Decided(
                self.awaited.remove(index),
                input["data"]["outcome"] == "approved",
            ));
            self.turn_id = event.turn_id;
        }
    }

    async fn take(&mut self, event: Event) -> Result<bool> {
        match event.name.as_str() {
            "tool.started" => self.end_text(),
            "approval.requested" => {
                let approval: Approval = event.data()?;
                self.ready.extend((approval.approver == Approver::User).then_some(Piece::Approval(approval)));
            }
            Event::MESSAGE => {
                let reply: MessageData = event.data()?;
                if reply.role != Role::User {
                    if !reply.content.starts_with(&self.shown) {
                        self.end_text();
                    }
                    self.show(&reply.content[self.shown.len()..]);
                    self.end_text();
                    self.ready.push_back(Piece::Reply(reply));
                }
            }
            _ if event.ends_turn() => {
                let Some(outcome) = self
                    .runtime
                    .outcome((&self.turn_id.take().unwrap_or_default(), event.thread_id.as_deref()), None)
                    .await
                else {
                    return Ok(false);
                };
                self.end_text();
                self.ready.push_back(Piece::Ended(outcome, event.id));
            }
            _ => {}
        }
        Ok(true)
    }

    fn show(&mut self, text: &str) {
        if !text.is_empty() {
            self.shown.push_str(text);
            self.ready.push_back(Piece::Text(text.to_owned()));
        }
    }

    fn end_text(&mut self) {
        if !std::mem::take(&mut self.shown).is_empty() {
            self.ready.push_back(Piece::Break);
        }
    }
}
