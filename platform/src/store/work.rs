//! The notices that somebody has yet to deal with.

use deskbell_sdk::Severity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Row, args, variant_name};
use super::overview::PERSON;
use super::{Change, Connection, Event, Page, Person, Result};
use crate::clock::Timestamp;

/// Added to the number of a notice that is not urgent, it gives the place in the list.
const AFTER_URGENT: i64 = 1 << 48;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WorkKind {
    Approval,
    Turn,
    Run,
    Delivery,
    Person,
    Notice,
}

/// What any notice's data may have.
#[derive(Deserialize)]
pub(crate) struct Gist {
    severity: Option<Severity>,
    message: Option<String>,
    error: Option<Cause>,
    /// An approval's.
    pub(crate) id: Option<String>,
    pub(crate) message_id: Option<i64>,
}

/// Turns and sends have kinds of error of their own, so only the words are read.
#[derive(Deserialize)]
struct Cause {
    message: String,
}

impl Gist {
    pub(crate) fn severity(&self) -> Severity {
        self.severity.unwrap_or(Severity::Warning)
    }

    pub(crate) fn message(&self) -> String {
        self.message.clone().or_else(|| Some(self.error.as_ref()?.message.clone())).unwrap_or_default()
    }
}

pub(crate) struct Work {
    /// Its id is its number among the notices.
    pub(crate) event: Event,
    pub(crate) kind: WorkKind,
    pub(crate) user_id: Option<String>,
    pub(crate) person: Person,
    /// In the list.
    pub(crate) place: i64,
}

/// The subject of work on one message.
pub(crate) fn message_subject(thread_id: &str, number: i64) -> String {
    format!("{thread_id} {number}")
}

/// The subject of a call for a person.
pub(crate) fn person_subject(thread_id: &str) -> String {
    format!("{thread_id} person")
}

impl Connection {
    /// For each new notice. One that only informs is no work.
    pub(super) async fn open_work(&mut self, notice: i64, event: &Event) -> Result<()> {
        let (gist, thread_id) = (event.data::<Gist>()?, event.thread_id.as_deref().unwrap_or_default());
        let (kind, subject) = match event.name.as_str() {
            "approval.requested" => (WorkKind::Approval, gist.id.clone()),
            _ if gist.severity() == Severity::Info => return Ok(()),
            "turn.failed" => (WorkKind::Turn, event.turn_id.clone()),
            "run.failed" | "run.cancelled" => (WorkKind::Run, event.run_id.clone()),
            "delivery" => {
                (WorkKind::Delivery, gist.message_id.map(|number| message_subject(thread_id, number)))
            }
            "person.asked" | "takeover.forgotten" => (WorkKind::Person, Some(person_subject(thread_id))),
            _ => (WorkKind::Notice, None),
        };
        let is_urgent = gist.severity() == Severity::Urgent;
        self.changes.extend(is_urgent.then_some(Change::Work));
        let sql = "INSERT INTO work (notice, kind, subject, is_urgent, alert_at) VALUES ($1, $2, $3, $4, $5)";
        let (kind, subject) = (variant_name(kind)?, subject.unwrap_or_default());
        self.change(sql, args![notice, &kind, &subject, i64::from(is_urgent), is_urgent.then_some(self.now)])
            .await
    }

    /// `false` if there was none. The subject is an approval's, a turn's or a run's id, or one of those above.
    pub(crate) async fn close_work(&mut self, subject: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM work WHERE subject = $1", args![subject]).await? > 0)
    }

    pub(crate) async fn has_work(&mut self, subject: &str) -> Result<bool> {
        let sql = "SELECT notice FROM work WHERE subject = $1 LIMIT 1";
        Ok(self.optional(sql, args![subject], |_| Ok(())).await?.is_some())
    }

    /// `false` for an approval, which stays until it is decided.
    pub(crate) async fn acknowledge(&mut self, notice: i64) -> Result<bool> {
        self.change("DELETE FROM work WHERE notice = $1 AND kind <> 'approval'", args![notice]).await?;
        Ok(self
            .optional("SELECT notice FROM work WHERE notice = $1", args![notice], |_| Ok(()))
            .await?
            .is_none())
    }

    /// The urgent first, and then the oldest. The cursor is a place.
    pub(crate) async fn work(&mut self, page: Page<i64>) -> Result<Vec<Work>> {
        let place = format!("w.notice + (1 - w.is_urgent) * {AFTER_URGENT}");
        self.select_work(
            &format!("{place} > $1 ORDER BY place LIMIT CAST($2 AS BIGINT)"),
            page.after,
            page.limit,
        )
        .await
    }

    /// Keeps other nodes from alerting until the commit.
    pub(crate) async fn lock_due_alerts(&mut self, limit: i64) -> Result<Vec<Work>> {
        self.lock_name("alerts").await?;
        // Of a thread that has gone.
        let sql = "DELETE FROM work WHERE alert_at <= $1 AND NOT EXISTS (SELECT 1 FROM events WHERE events.notice = work.notice)";
        self.change(sql, args![self.now]).await?;
        self.select_work("w.alert_at <= $1 ORDER BY w.alert_at LIMIT CAST($2 AS BIGINT)", self.now.0, limit)
            .await
    }

    pub(crate) async fn set_alert_time(&mut self, notice: i64, time: Option<Timestamp>) -> Result<()> {
        self.change("UPDATE work SET alert_at = $2 WHERE notice = $1", args![notice, time]).await
    }

    async fn select_work(&mut self, ending: &str, first: i64, limit: i64) -> Result<Vec<Work>> {
        let sql = format!(
            "SELECT w.notice AS number, w.kind, w.notice + (1 - w.is_urgent) * {AFTER_URGENT} AS place, {},
                    t.id AS thread_id, t.user_id, {PERSON}
             FROM work w JOIN events e ON e.notice = w.notice LEFT JOIN threads t ON t.pk = e.thread_pk WHERE {ending}",
            super::events::COLUMNS
        );
        let read = |row: &Row| {
            Ok(Work {
                event: Event::from_row(row, row.get("thread_id")?)?,
                kind: row.variant("kind")?,
                user_id: row.get("user_id")?,
                person: Person::from_row(row)?,
                place: row.get("place")?,
            })
        };
        self.all(sql, args![first, limit], read).await
    }
}
