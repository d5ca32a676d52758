//! The log of every thread, and the notices for staff across them.

use deskbell_sdk::{Role, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::connection::{Row, args};
use super::{Activity, Change, Connection, FileData, Page, Result, StoreError};
use crate::clock::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Addressee {
    /// It is listed among the notices.
    Staff,
    /// The model is told it. With no turn, it is a notification, and its data has a `line`.
    Agent,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Event {
    /// Its number in its thread or, in a list of notices, in that list.
    pub(crate) id: i64,
    pub(crate) name: String,
    pub(crate) thread_id: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) run_id: Option<String>,
    pub(crate) addressee: Option<Addressee>,
    pub(crate) data: Box<RawValue>,
    /// What only the model sees, as JSON.
    #[serde(skip)]
    pub(crate) detail: Option<String>,
    pub(crate) timestamp: Timestamp,
}

impl Event {
    pub(crate) const MESSAGE: &str = "message";
    /// A message that was taken back before it left.
    pub(crate) const WITHDRAWN: &str = "message.withdrawn";
    /// Its data is the answer to a named message.
    pub(crate) const OUTPUT: &str = "turn.output";

    pub(crate) fn ends_turn(&self) -> bool {
        matches!(self.name.as_str(), "turn.done" | "turn.refused" | "turn.failed" | "turn.cancelled")
    }

    /// Whether agents are to be told of it: as a notification or, if it has a detail, as activity.
    pub(super) fn is_news(&self) -> bool {
        let is_for_model = self.addressee == Some(Addressee::Agent) || self.detail.is_some();
        is_for_model && self.turn_id.is_none() && self.name != Self::MESSAGE
    }

    pub(crate) fn data<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.data.get())?)
    }

    fn with_detail(row: &Row) -> Result<Self> {
        Ok(Self { detail: row.get("detail")?, ..Self::from_row(row, None)? })
    }

    pub(super) fn from_row(row: &Row, thread_id: Option<String>) -> Result<Self> {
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
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MessageContent")]
pub(crate) struct MessageData {
    pub(crate) role: Role,
    pub(crate) content: String,
    /// The member of staff who wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) author: Option<String>,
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
    /// It is for the user alone, and no model is told of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_notification: bool,
}

/// Why a user's message got no turn. Only staff see such a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unanswered {
    Flood,
    OptedOut,
    /// No person seems to be waiting for an answer to it.
    Automatic,
    /// The channel is paused.
    Paused,
    /// The channel answers only some addresses, and not this one.
    NotListed,
}

/// What a client needs to show a question's buttons.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Question")]
pub(crate) struct QuestionData {
    pub(crate) id: String,
    pub(crate) choices: Vec<String>,
}

impl MessageData {
    pub(crate) fn new(role: Role, content: &str) -> Self {
        Self {
            role,
            content: content.to_owned(),
            author: None,
            question: None,
            files: Vec::new(),
            unanswered: None,
            original: None,
            is_json: false,
            is_notification: false,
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

    pub(crate) fn with_activity(self, activity: &Activity) -> Result<Self> {
        Ok(self.with_detail(Some(serde_json::to_string(activity)?)))
    }

    pub(super) fn numbered(self, thread_id: Option<String>, id: i64, timestamp: Timestamp) -> Event {
        let Self { name, turn_id, run_id, addressee, data, detail } = self;
        Event { id, name, thread_id, turn_id, run_id, addressee, data, detail, timestamp }
    }
}

pub(super) const COLUMNS: &str = "e.name, e.turn_id, e.run_id, e.addressee, e.data, e.created_at";

impl Connection {
    pub(super) async fn insert_events(
        &mut self,
        thread_pk: Option<i64>,
        user_id: Option<&str>,
        events: Vec<Event>,
    ) -> Result<()> {
        let mut rows = Vec::with_capacity(events.len());
        for event in &events {
            let (addressee, notice) = match event.addressee {
                Some(Addressee::Staff) => (Some("staff"), Some(self.count_one("notices").await?)),
                Some(Addressee::Agent) => (Some("agent"), None),
                None => (None, None),
            };
            if let Some(notice) = notice {
                self.open_work(notice, event).await?;
            }
            let user_id = user_id.filter(|_| event.is_news());
            let news = match user_id {
                Some(id) => Some(self.next_news(id).await?),
                None => None,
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
                user_id,
                news,
                data.get(),
                detail,
                *timestamp
            ]);
        }
        let table = "events (thread_pk, number, name, turn_id, run_id, addressee, notice, user_id, news, data, detail, created_at)";
        self.insert_rows(table, &rows, "").await?;
        if !events.is_empty() {
            self.changes.push(Change::Events(events.into()));
        }
        Ok(())
    }

    /// For an event that belongs to no thread. It is kept only if it is for staff, since nobody else could read it.
    pub(crate) async fn insert_loose_event(&mut self, event: NewEvent) -> Result<()> {
        let (is_kept, events) =
            (event.addressee == Some(Addressee::Staff), vec![event.numbered(None, 0, self.now)]);
        self.relay_events(&events, None).await?;
        if is_kept { self.insert_events(None, None, events).await } else { Ok(()) }
    }

    /// For a notice that a relay fails, which would only fail there too.
    pub(crate) async fn insert_notice_about(&mut self, relay: &str, notice: NewEvent) -> Result<()> {
        let events = vec![notice.numbered(None, 0, self.now)];
        self.relay_events(&events, Some(relay)).await?;
        self.insert_events(None, None, events).await
    }

    /// For an event that a run with no thread publishes. The run is locked.
    pub(crate) async fn insert_run_event(&mut self, run_id: &str, event: NewEvent) -> Result<()> {
        let sql = "SELECT COALESCE(max(number), 0) + 1 AS number FROM events WHERE thread_pk IS NULL AND run_id = $1";
        let number = self.one(sql, args![run_id], |row| row.get("number")).await?;
        let events = vec![event.numbered(None, number, self.now)];
        self.relay_events(&events, None).await?;
        self.insert_events(None, None, events).await
    }

    pub(crate) async fn events(
        &mut self,
        log: &Log,
        filter: EventFilter<'_>,
        page: Page<i64>,
    ) -> Result<Vec<Event>> {
        self.events_before(log, filter, page, i64::MAX).await
    }

    pub(crate) async fn events_before(
        &mut self,
        log: &Log,
        filter: EventFilter<'_>,
        page: Page<i64>,
        before: i64,
    ) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS} FROM events e
             WHERE {} AND {} AND e.number > $3 AND e.number < $6 AND e.name = COALESCE($4, e.name)
             ORDER BY e.number {} LIMIT CAST($5 AS BIGINT)",
            if log.thread_id.is_some() {
                "e.thread_pk = (SELECT pk FROM threads WHERE id = $1)"
            } else {
                "e.thread_pk IS NULL AND $1 IS NULL"
            },
            if log.run_id.is_some() { "e.run_id = $2" } else { "$2 IS NULL" },
            if filter.is_from_end { "DESC" } else { "" },
        );
        let read = |row: &Row| Event::from_row(row, log.thread_id.clone());
        let mut events = self
            .all(sql, args![&log.thread_id, &log.run_id, page.after, filter.name, page.limit, before], read)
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
               AND ((e.addressee = 'agent' AND e.turn_id IS NOT NULL) OR e.name IN ('message', 'summary'))
             ORDER BY e.number LIMIT CAST($4 AS BIGINT)"
        );
        self.all(
            sql,
            args![&snapshot.thread_id, snapshot.undone, snapshot.last_event, limit],
            Event::with_detail,
        )
        .await
    }

    /// The latest message of the user's, up to the event `last`, with its detail. With `is_answered`, one that was not set aside.
    pub(crate) async fn users_message(
        &mut self,
        thread_id: &str,
        last: i64,
        is_answered: bool,
    ) -> Result<Option<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS}, e.detail FROM events e
             WHERE e.thread_pk = (SELECT pk FROM threads WHERE id = $1) AND e.number <= $2 AND e.name = 'message'
               AND e.data LIKE $3 AND (e.data NOT LIKE $5 OR $4 = 0)
             ORDER BY e.number DESC LIMIT 1"
        );
        self.optional(
            sql,
            args![thread_id, last, r#"{"role":"user"%"#, i64::from(is_answered), r#"%,"unanswered":"%"#],
            Event::with_detail,
        )
        .await
    }

    /// What an agent is shown of a thread, from the event `after` to the turn's input or, with `is_whole`, to the end: the latest
    /// `limit` of its messages, and of the events by which turns tell the model more.
    pub(crate) async fn history(
        &mut self,
        thread_pk: i64,
        after: i64,
        is_whole: bool,
        limit: usize,
    ) -> Result<Vec<Event>> {
        // As one text, since each row is a trip between threads. Neither JSON nor a name has a control character of these.
        const SEPARATORS: (char, char) = ('\u{1e}', '\u{1f}');
        let sql = format!(
            r#"SELECT string_agg(concat_ws($5, number, created_at, name, COALESCE(turn_id, ''), data, COALESCE(detail, '')), $4) AS events
             FROM (SELECT number, created_at, name, turn_id, data, detail FROM events
                 WHERE thread_pk = CAST($1 AS BIGINT) AND number > $2 AND number <= (SELECT {} FROM threads WHERE pk = $1)
                 AND CASE WHEN turn_id IS NULL THEN name = 'message' AND data NOT LIKE '%,"unanswered":"%'
                         AND data NOT LIKE '%,"is_notification":true%'
                     ELSE name = 'message' OR addressee = 'agent' END
                 ORDER BY number DESC LIMIT CAST($3 AS BIGINT)) AS latest"#,
            if is_whole { "last_event" } else { "input_event" }
        );
        let event = |text: &str| {
            let mut fields = text.split(SEPARATORS.1);
            let (id, time, name, turn_id, data) =
                (fields.next()?, fields.next()?, fields.next()?, fields.next()?, fields.next()?);
            let filled = |field: &str| (!field.is_empty()).then(|| field.to_owned());
            Some(Event {
                id: id.parse().ok()?,
                name: name.to_owned(),
                thread_id: None,
                turn_id: filled(turn_id),
                run_id: None,
                addressee: None,
                data: RawValue::from_string(data.to_owned()).ok()?,
                detail: fields.next().and_then(filled),
                timestamp: Timestamp(time.parse().ok()?),
            })
        };
        let read = |row: &Row| {
            let texts =
                row.get::<Option<&str>>("events")?.into_iter().flat_map(|all| all.split(SEPARATORS.0));
            texts
                .map(event)
                .collect::<Option<Vec<_>>>()
                .ok_or_else(|| StoreError::Malformed("an event of the thread".into()))
        };
        let (of_events, of_fields) = (SEPARATORS.0.to_string(), SEPARATORS.1.to_string());
        let mut events = self.one(sql, args![thread_pk, after, limit, &of_events, &of_fields], read).await?;
        events.sort_by_key(|event| event.id);
        Ok(events)
    }

    /// Those of one turn that its model is told of, with their details.
    pub(crate) async fn history_of_turn(&mut self, turn_id: &str) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.number, {COLUMNS}, e.detail FROM events e
             WHERE e.thread_pk = (SELECT thread_pk FROM turns WHERE id = $1) AND e.turn_id = $1
             AND (e.name = 'message' OR e.addressee = 'agent') ORDER BY e.number"
        );
        self.all(sql, args![turn_id], Event::with_detail).await
    }

    /// What started a turn, and then the calls that it began.
    pub(crate) async fn inputs_of_turn(&mut self, turn_id: &str) -> Result<Vec<Event>> {
        let sql = format!(
            r#"SELECT e.number, {COLUMNS}, e.detail FROM events e
             WHERE e.thread_pk = (SELECT thread_pk FROM turns WHERE id = $1) AND e.turn_id = $1
             AND (e.name IN ('input', 'tool.started') OR (e.name = 'message' AND e.data LIKE '{{"role":"user"%')) ORDER BY e.number"#
        );
        self.all(sql, args![turn_id], Event::with_detail).await
    }

    /// For what has been learnt of a message's files before its turn, and for a draft that staff edit.
    pub(crate) async fn replace_message(
        &mut self,
        thread_pk: i64,
        number: i64,
        message: &MessageData,
    ) -> Result<()> {
        self.index_again_from(thread_pk, number).await?;
        let sql = "UPDATE events SET data = $3 WHERE thread_pk = $1 AND number = $2";
        self.execute(sql, args![thread_pk, number, &serde_json::to_string(message)?]).await.map(drop)
    }

    /// The events addressed to staff, across threads.
    pub(crate) async fn notices(&mut self, page: Page<i64>) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT e.notice AS number, {COLUMNS}, t.id AS thread_id
             FROM events e LEFT JOIN threads t ON t.pk = e.thread_pk
             WHERE e.notice > $1 ORDER BY e.notice LIMIT CAST($2 AS BIGINT)"
        );
        self.all(sql, args![page.after, page.limit], |row| Event::from_row(row, row.get("thread_id")?)).await
    }
}
