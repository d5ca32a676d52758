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

    pub(crate) fn ends_turn(&self) -> bool {
        matches!(self.name.as_str(), "turn.done" | "turn.failed" | "turn.cancelled")
    }

    pub(crate) fn data<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.data.get())?)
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
        }
    }
}

/// An event before it has a number.
#[derive(Clone)]
pub(crate) struct NewEvent {
    name: &'static str,
    turn_id: Option<String>,
    run_id: Option<String>,
    addressee: Option<Addressee>,
    data: Box<RawValue>,
    detail: Option<String>,
}

impl NewEvent {
    pub(crate) fn new(name: &'static str, data: &impl Serialize) -> Result<Self> {
        let data = serde_json::value::to_raw_value(data)?;
        Ok(Self { name, turn_id: None, run_id: None, addressee: None, data, detail: None })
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
        Event { id, name: name.to_owned(), thread_id, turn_id, run_id, addressee, data, detail, timestamp }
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

    /// A thread's events, or only those called `name`.
    pub(crate) async fn events(
        &mut self,
        thread_id: &str,
        name: Option<&str>,
        page: Page<i64>,
    ) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS} FROM events e
             WHERE e.thread_pk = (SELECT pk FROM threads WHERE id = $1) AND e.number > $2
               AND e.name = COALESCE($3, e.name)
             ORDER BY e.number LIMIT $4"
        );
        let read = |row: &Row| Event::from_row(row, Some(thread_id.to_owned()));
        self.all(sql, args![thread_id, page.after, name, page.limit], read).await
    }

    pub(crate) async fn event(&mut self, thread_id: &str, number: i64) -> Result<Event> {
        let event = self.events(thread_id, None, Page { after: number - 1, limit: 1 }).await?.pop();
        event.ok_or_else(|| sqlx::Error::RowNotFound.into())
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
        let read = |row: &Row| Ok(Event { detail: row.get("detail")?, ..Event::from_row(row, None)? });
        self.optional(sql, args![thread_id, last, r#"{"role":"user"%"#, i64::from(is_answered)], read).await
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
        let read = |row: &Row| Ok(Event { detail: row.get("detail")?, ..Event::from_row(row, None)? });
        let mut events = self
            .all(sql, args![claim.thread_pk, claim.summary.1, r#"%,"unanswered":"%"#, limit], read)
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
