//! The log of every thread, and the notices for staff across them.

use deskbell_sdk::{Role, Severity};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::connection::{Row, args};
use super::{Change, Connection, FileData, Page, Result, TurnClaim};
use crate::clock::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Addressee {
    /// It is listed among the notices.
    Staff,
    /// The model is told it with the next message.
    Agent,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Event {
    /// Its number in its thread or, in a list of notices, in that list.
    pub(crate) id: i64,
    pub(crate) name: String,
    pub(crate) thread_id: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) run_id: Option<String>,
    pub(crate) addressee: Option<Addressee>,
    pub(crate) data: Box<RawValue>,
    /// Of a message: what only the model sees, as JSON.
    #[serde(skip)]
    pub(crate) detail: Option<String>,
    pub(crate) timestamp: Timestamp,
}

impl Event {
    pub(crate) const MESSAGE: &str = "message";
    /// Its data is the answer to a named message.
    pub(crate) const OUTPUT: &str = "turn.output";

    pub(crate) fn ends_turn(&self) -> bool {
        matches!(self.name.as_str(), "turn.done" | "turn.refused" | "turn.failed" | "turn.cancelled")
    }

    pub(crate) fn data<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.data.get())?)
    }

    fn with_detail(row: &Row) -> Result<Self> {
        Ok(Self { detail: row.get("detail")?, ..Self::from_row(row, None)? })
    }

    fn from_row(row: &Row, thread_id: Option<String>) -> Result<Self> {
        let has_addressee = row.get::<Option<&str>>("addressee")?.is_some();
        Ok(Self {
            id: row.get("number")?,
            name: row.get("name")?,
            thread_id,
            turn_id: row.get("turn_id")?,
            run_id: row.get("run_id")?,
            addressee: has_addressee.then(|| row.variant("addressee")).transpose()?,
            data: row.raw_json("data")?,
            detail: None,
            timestamp: row.time("created_at")?,
        })
    }
}

/// A thread's events or, with a `run_id`, those of one run, which may have no thread.
#[derive(Clone)]
pub(crate) struct Log {
    pub(crate) thread_id: Option<String>,
    pub(crate) run_id: Option<String>,
}

impl Log {
    pub(crate) fn thread(id: &str) -> Self {
        Self { thread_id: Some(id.to_owned()), run_id: None }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct EventFilter<'a> {
    pub(crate) name: Option<&'a str>,
    /// The latest that fit in the page, not the earliest.
    pub(crate) is_from_end: bool,
}

/// The data of an event named `message`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MessageData {
    pub(crate) role: Role,
    pub(crate) content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) question: Option<QuestionData>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<FileData>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unanswered: Option<Unanswered>,
    /// The id of the file that has the message as it came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) original: Option<String>,
    /// Its content is a typed agent's output.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_json: bool,
}

/// Why a user's message got no turn. Only staff see such a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unanswered {
    Flood,
    OptedOut,
    /// No person seems to be waiting for an answer to it.
    Automatic,
}

/// What a client needs to show a question's buttons.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct QuestionData {
    pub(crate) id: String,
    pub(crate) choices: Vec<String>,
}

impl MessageData {
    pub(crate) fn new(role: Role, content: &str) -> Self {
        Self {
            role,
            content: content.to_owned(),
            question: None,
            files: Vec::new(),
            unanswered: None,
            original: None,
            is_json: false,
        }
    }

    pub(crate) fn output(&self) -> Option<Box<RawValue>> {
        self.is_json.then(|| RawValue::from_string(self.content.clone()).ok()).flatten()
    }
}

/// An event before it has a number.
#[derive(Clone)]
pub(crate) struct NewEvent {
    name: String,
    turn_id: Option<String>,
    run_id: Option<String>,
    addressee: Option<Addressee>,
    data: Box<RawValue>,
    detail: Option<String>,
}

impl NewEvent {
    pub(crate) fn new(name: &str, data: &impl Serialize) -> Result<Self> {
        let data = serde_json::value::to_raw_value(data)?;
        Ok(Self { name: name.to_owned(), turn_id: None, run_id: None, addressee: None, data, detail: None })
    }

    pub(crate) fn message(message: &MessageData) -> Result<Self> {
        Self::new(Event::MESSAGE, message)
    }

    /// An event for staff.
    pub(crate) fn notice(severity: Severity, message: &str) -> Result<Self> {
        Ok(Self::new("notice", &serde_json::json!({ "severity": severity, "message": message }))?
            .to(Addressee::Staff))
    }

    pub(crate) fn of_turn(self, turn_id: &str) -> Self {
        Self { turn_id: Some(turn_id.to_owned()), ..self }
    }

    pub(crate) fn of_run(self, run_id: &str) -> Self {
        Self { run_id: Some(run_id.to_owned()), ..self }
    }

    pub(crate) fn to(self, addressee: Addressee) -> Self {
        Self { addressee: Some(addressee), ..self }
    }

    pub(crate) fn with_detail(self, detail: Option<String>) -> Self {
        Self { detail, ..self }
    }

    pub(super) fn numbered(self, thread_id: Option<String>, id: i64, timestamp: Timestamp) -> Event {
        let Self { name, turn_id, run_id, addressee, data, detail } = self;
        Event { id, name, thread_id, turn_id, run_id, addressee, data, detail, timestamp }
    }
}

const COLUMNS: &str = "e.name, e.turn_id, e.run_id, e.addressee, e.data, e.created_at";

impl Connection {
    pub(super) async fn insert_events(&mut self, thread_pk: Option<i64>, events: Vec<Event>) -> Result<()> {
        let mut rows = Vec::with_capacity(events.len());
        for event in &events {
            let (addressee, notice) = match event.addressee {
                Some(Addressee::Staff) => (Some("staff"), Some(self.count_one("notices").await?)),
                Some(Addressee::Agent) => (Some("agent"), None),
                None => (None, None),
            };
            let Event { id, name, turn_id, run_id, data, detail, timestamp, .. } = event;
            rows.push(*args![
                thread_pk,
                *id,
                name,
                turn_id,
                run_id,
                addressee,
                notice,
                data.get(),
                detail,
                *timestamp
            ]);
        }
        let table =
            "events (thread_pk, number, name, turn_id, run_id, addressee, notice, data, detail, created_at)";
        if self.insert_rows(table, &rows, "").await? > 0 {
            self.changes.push(Change::Events(events.into()));
        }
        Ok(())
    }

    /// For an event that belongs to no thread. It is kept only if it is for staff, since nobody else could read it.
    pub(crate) async fn insert_loose_event(&mut self, event: NewEvent) -> Result<()> {
        if event.addressee != Some(Addressee::Staff) {
            return Ok(());
        }
        self.insert_events(None, vec![event.numbered(None, 0, self.now)]).await
    }

    /// For an event that a run with no thread publishes. The run is locked.
    pub(crate) async fn insert_run_event(&mut self, run_id: &str, event: NewEvent) -> Result<()> {
        let sql = "SELECT COALESCE(max(number), 0) + 1 AS number FROM events WHERE thread_pk IS NULL AND run_id = $1";
        let number = self.one(sql, args![run_id], |row| row.get("number")).await?;
        self.insert_events(None, vec![event.numbered(None, number, self.now)]).await
    }

    pub(crate) async fn events(
        &mut self,
        log: &Log,
        filter: EventFilter<'_>,
        page: Page<i64>,
    ) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS} FROM events e WHERE {} AND {} AND e.number > $3 AND e.name = COALESCE($4, e.name)
             ORDER BY e.number {} LIMIT $5",
            if log.thread_id.is_some() { "e.thread_pk = (SELECT pk FROM threads WHERE id = $1)" } else { "e.thread_pk IS NULL AND $1 IS NULL" },
            if log.run_id.is_some() { "e.run_id = $2" } else { "$2 IS NULL" },
            if filter.is_from_end { "DESC" } else { "" },
        );
        let read = |row: &Row| Event::from_row(row, log.thread_id.clone());
        let mut events = self
            .all(sql, args![&log.thread_id, &log.run_id, page.after, filter.name, page.limit], read)
            .await?;
        events.sort_by_key(|event| event.id);
        Ok(events)
    }

    /// With its detail.
    pub(crate) async fn event(&mut self, thread_id: &str, number: i64) -> Result<Event> {
        let sql = format!(
            "SELECT e.number, {COLUMNS}, e.detail FROM events e WHERE e.thread_pk = (SELECT pk FROM threads WHERE id = $1) AND e.number = $2"
        );
        self.one(sql, args![thread_id, number], Event::with_detail).await
    }

    /// All that the user, the agent and its model know of a snapshot's thread, with details.
    pub(crate) async fn events_of(&mut self, snapshot: &super::Snapshot, limit: usize) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS}, e.detail FROM events e
             WHERE e.thread_pk = (SELECT pk FROM threads WHERE id = $1) AND e.number > $2 AND e.number <= $3
               AND (e.addressee = 'agent' OR e.name IN ('message', 'summary'))
             ORDER BY e.number LIMIT $4"
        );
        self.all(
            sql,
            args![&snapshot.thread_id, snapshot.undone, snapshot.last_event, limit],
            Event::with_detail,
        )
        .await
    }

    /// The latest message of the user's, up to the event `last`, with its detail. With `is_answered`, one that got a turn.
    pub(crate) async fn users_message(
        &mut self,
        thread_id: &str,
        last: i64,
        is_answered: bool,
    ) -> Result<Option<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS}, e.detail FROM events e
             WHERE e.thread_pk = (SELECT pk FROM threads WHERE id = $1) AND e.number <= $2 AND e.name = 'message'
               AND e.data LIKE $3 AND (e.turn_id IS NOT NULL OR $4 = 0)
             ORDER BY e.number DESC LIMIT 1"
        );
        self.optional(
            sql,
            args![thread_id, last, r#"{"role":"user"%"#, i64::from(is_answered)],
            Event::with_detail,
        )
        .await
    }

    /// What an agent is shown of a thread, up to the turn's input: the latest `limit` of its messages and of the events
    /// addressed to the agent, since its summary.
    pub(crate) async fn history(&mut self, claim: &TurnClaim, limit: usize) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS}, e.detail FROM events e
             WHERE e.thread_pk = $1 AND e.number > $2 AND e.number <= (SELECT input_event FROM threads WHERE pk = $1)
               AND (e.addressee = 'agent' OR (e.name = 'message' AND (e.turn_id IS NOT NULL OR e.data NOT LIKE $3)))
             ORDER BY e.number DESC LIMIT $4"
        );
        let mut events = self
            .all(
                sql,
                args![claim.thread_pk, claim.summary.1, r#"%,"unanswered":"%"#, limit],
                Event::with_detail,
            )
            .await?;
        events.reverse();
        Ok(events)
    }

    /// For what has been learnt of a message's files before its turn.
    pub(crate) async fn replace_message(
        &mut self,
        thread_pk: i64,
        number: i64,
        message: &MessageData,
    ) -> Result<()> {
        let sql = "UPDATE events SET data = $3 WHERE thread_pk = $1 AND number = $2";
        self.execute(sql, args![thread_pk, number, &serde_json::to_string(message)?]).await.map(drop)
    }

    /// The events addressed to staff, across threads.
    pub(crate) async fn notices(&mut self, page: Page<i64>) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.notice AS number, {COLUMNS}, t.id AS thread_id
             FROM events e LEFT JOIN threads t ON t.pk = e.thread_pk
             WHERE e.notice > $1 ORDER BY e.notice LIMIT $2"
        );
        self.all(sql, args![page.after, page.limit], |row| Event::from_row(row, row.get("thread_id")?)).await
    }
}
