//! Sends, and their order within a lane. Every change but a claim is made under the lane's lock.

use deskbell_sdk::internal::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args, variant_name};
use super::{Change, Connection, Result, SendError, new_id};
use crate::clock::Timestamp;
use crate::telemetry::{Scope, Tally};

/// In the order in which a status may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SendStatus {
    Queued,
    /// It waits for the person to write, or for quiet hours to end.
    Held,
    /// It waits for staff to send, edit or drop it.
    Draft,
    Sent,
    Failed,
    /// It was handed to the fallback channel, or to its address's new owner.
    Forwarded,
    /// It lost its purpose before it could go.
    Withdrawn,
    Delivered,
    Read,
}

/// How a message is to be sent, and who wants to know what became of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SendTerms {
    /// It is for whoever has this address, who may prove not to be its thread's user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address: Option<String>,
    /// Of the message that it answers, if that got no turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reply_context: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) template: Option<Template>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fallback_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deadline: Option<i64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_marketing: bool,
    /// The one message that goes to a person who has opted out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) confirms_opt_out: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_fallback: bool,
    /// The run that said it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run_id: Option<String>,
    /// The run that waits for the delivery, and its signal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) waiter: Option<(String, String)>,
    /// The thread whose run wrote to an address, or whose channel forwarded the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) origin_thread_id: Option<String>,
    /// The link whose code it carries, in place of a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) link: Option<String>,
    /// The thread that asked for that link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) link_thread_id: Option<String>,
    /// What it tells a member of staff, in place of a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) for_staff: Option<ForStaff>,
    /// The name of the event that it carries to a program, in place of a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) relayed: Option<String>,
    /// Staff have written or approved it, or it is the platform's own, so it is never a draft.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_approved: bool,
    /// Somebody is waiting for it, so it keeps no quiet hours.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_urgent: bool,
    /// The `traceparent` of what said it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ForStaff {
    Alert(String),
    /// The id of the link that resets their password.
    Reset(String),
}

pub(crate) struct NewSend {
    /// The message's number in its thread. With none, the send is only its template, its code or what it tells staff.
    pub(crate) event: Option<i64>,
    pub(crate) question_id: Option<String>,
    pub(crate) terms: SendTerms,
}

#[derive(Clone, Debug)]
pub(crate) struct OutboxRow {
    pub(crate) id: String,
    pub(crate) lane: String,
    /// Empty only if it relays an event that has no thread.
    pub(crate) thread_id: String,
    pub(crate) event: Option<i64>,
    pub(crate) question_id: Option<String>,
    /// The send of the template that announces this one.
    pub(crate) announcement_id: Option<String>,
    pub(crate) terms: SendTerms,
    pub(crate) status: SendStatus,
    pub(crate) error: Option<SendError>,
    /// How many requests it takes. Zero until it has been rendered.
    pub(crate) parts: i64,
    pub(crate) due_at: Option<Timestamp>,
    pub(crate) node: Option<String>,
    pub(crate) fence: i64,
    /// Counting a claim that is held, since the send last recorded progress.
    pub(crate) attempts: i64,
    pub(crate) created_at: Timestamp,
    /// These two are for counting a change of status.
    channel: String,
    stored_status: SendStatus,
}

impl OutboxRow {
    /// Since it was read. A provider's status may come early, and skip those before it.
    fn statuses_reached(&self) -> Vec<SendStatus> {
        let (before, now) = (self.stored_status, self.status);
        let skipped = [SendStatus::Sent, SendStatus::Delivered].into_iter();
        let skipped =
            skipped.filter(|status| now >= SendStatus::Delivered && before < *status && *status < now);
        skipped.chain((now != before && now != SendStatus::Queued).then_some(now)).collect()
    }

    /// Whether it is a template that announces others.
    pub(crate) fn is_announcement(&self) -> bool {
        self.event.is_none()
            && self.terms.link.is_none()
            && self.terms.for_staff.is_none()
            && self.terms.relayed.is_none()
    }
}

pub(super) const COLUMNS: &str = "id, lane, thread_id, event, question_id, announcement_id, terms, status, error, parts, due_at, node, fence,
                       attempts, created_at, channel";

pub(super) fn read_send(row: &Row) -> Result<OutboxRow> {
    Ok(OutboxRow {
        id: row.get("id")?,
        lane: row.get("lane")?,
        thread_id: row.get::<Option<String>>("thread_id")?.unwrap_or_default(),
        event: row.get("event")?,
        question_id: row.get("question_id")?,
        announcement_id: row.get("announcement_id")?,
        terms: row.json("terms")?,
        status: row.variant("status")?,
        error: row.json("error")?,
        parts: row.get("parts")?,
        due_at: row.optional_time("due_at")?,
        node: row.get("node")?,
        fence: row.get("fence")?,
        attempts: row.get("attempts")?,
        created_at: row.time("created_at")?,
        channel: row.get("channel")?,
        stored_status: row.variant("status")?,
    })
}

/// Which of a lane's held sends rejoin its order.
pub(crate) enum Release<'a> {
    /// The person has written.
    All,
    Due,
    /// This announcement has failed.
    AnnouncedBy(&'a str),
}

impl Connection {
    /// Puts a send at the end of its lane, and gives its id.
    pub(crate) async fn insert_send(
        &mut self,
        channel: &str,
        lane: &str,
        thread_id: &str,
        send: &NewSend,
    ) -> Result<String> {
        self.lock_name(lane).await?;
        let trace = send.terms.trace.clone().or_else(|| Scope::current().traceparent());
        let (id, terms) =
            (new_id("send"), serde_json::to_string(&SendTerms { trace, ..send.terms.clone() })?);
        let sql =
            "INSERT INTO outbox (id, channel, lane, thread_id, event, question_id, terms, status, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, 'queued', $8)";
        self.execute(
            sql,
            args![&id, channel, lane, thread_id, send.event, &send.question_id, &terms, self.now],
        )
        .await?;
        self.advance_lane(lane).await.map(|()| id)
    }

    /// Makes the lane's first queued send due, unless another is on its way.
    pub(crate) async fn advance_lane(&mut self, lane: &str) -> Result<()> {
        let sql = "UPDATE outbox SET due_at = $2
                   WHERE pk = (SELECT min(pk) FROM outbox WHERE lane = $1 AND status = 'queued')
                     AND NOT EXISTS (SELECT 1 FROM outbox WHERE lane = $1 AND status = 'queued' AND due_at IS NOT NULL)";
        if self.execute(sql, args![lane, self.now]).await? > 0 {
            self.changes.push(Change::Sends);
        }
        Ok(())
    }

    /// They keep their place, so they go ahead of all that was said after them. `false` if there were none.
    pub(crate) async fn release_held(&mut self, lane: &str, release: Release<'_>) -> Result<bool> {
        self.lock_name(lane).await?;
        let (announcement, condition, value) = match release {
            Release::All => ("NULL", "due_at <= $2", Arg::from(Timestamp::NEVER)),
            Release::Due => ("announcement_id", "due_at <= $2", self.now.into()),
            Release::AnnouncedBy(id) => ("announcement_id", "announcement_id = $2", id.into()),
        };
        let sql = format!(
            "UPDATE outbox SET status = 'queued', due_at = NULL, node = NULL, fence = fence + 1, attempts = 0,
                               announcement_id = {announcement}
             WHERE lane = $1 AND status = 'held' AND {condition}"
        );
        if self.execute(sql, &[lane.into(), value]).await? == 0 {
            return Ok(false);
        }
        self.advance_lane(lane).await.map(|()| true)
    }

    /// Whether a send that was said before this one is back in the lane's order, or due to be.
    pub(crate) async fn has_earlier_send(&mut self, send: &OutboxRow) -> Result<bool> {
        let earlier = "SELECT id FROM outbox WHERE lane = $1 AND pk < (SELECT pk FROM outbox WHERE id = $2)";
        let sql = format!(
            "{earlier} AND status = 'queued' UNION ALL {earlier} AND status = 'held' AND due_at <= $3 LIMIT 1"
        );
        Ok(self.optional(sql, args![&send.lane, &send.id, self.now], |_| Ok(())).await?.is_some())
    }

    /// Has a held question looked at now, since it has closed.
    pub(super) async fn wake_held_question(&mut self, question_id: &str) -> Result<()> {
        let sql = "UPDATE outbox SET due_at = $2 WHERE question_id = $1 AND status = 'held'";
        if self.execute(sql, args![question_id, self.now]).await? > 0 {
            self.changes.push(Change::Sends);
        }
        Ok(())
    }

    pub(super) async fn merge_lanes(&mut self, kept: &str, gone: &str) -> Result<()> {
        self.lock_name(kept).await?;
        self.lock_name(gone).await?;
        let sql = "UPDATE outbox SET lane = $1, node = NULL, fence = fence + 1,
                                     due_at = CASE WHEN status = 'held' THEN due_at END
                   WHERE lane = $2 AND thread_id IN (SELECT id FROM threads WHERE contact_id = $1)";
        self.execute(sql, args![kept, gone]).await?;
        self.advance_lane(kept).await
    }

    /// Claims a channel's sends whose time has come, those that have waited longest first.
    pub(crate) async fn claim_sends(
        &mut self,
        node: &str,
        channel: &str,
        limit: usize,
    ) -> Result<Vec<OutboxRow>> {
        let sql = format!(
            "WITH chosen AS MATERIALIZED (
                 SELECT pk FROM outbox WHERE channel = $2 AND node IS NULL AND due_at <= $3 ORDER BY due_at LIMIT CAST($4 AS BIGINT) {})
             UPDATE outbox SET node = $1, fence = fence + 1, attempts = attempts + 1
             WHERE pk IN (SELECT pk FROM chosen) RETURNING {COLUMNS}",
            self.skip_locked()
        );
        self.all(sql, args![node, channel, self.now, limit], read_send).await
    }

    /// When the channel's next unclaimed send is due, which may be in the past.
    pub(crate) async fn next_send(&mut self, channel: &str) -> Result<Option<Timestamp>> {
        let sql = "SELECT due_at FROM outbox WHERE channel = $1 AND node IS NULL AND due_at IS NOT NULL ORDER BY due_at LIMIT 1";
        self.optional(sql, args![channel], |row| row.time("due_at")).await
    }

    pub(crate) async fn send(&mut self, id: &str) -> Result<Option<OutboxRow>> {
        self.optional(format!("SELECT {COLUMNS} FROM outbox WHERE id = $1"), args![id], read_send).await
    }

    /// Locks the lane, and then the send if it is still in that lane.
    pub(crate) async fn lock_send(&mut self, lane: &str, id: &str) -> Result<Option<OutboxRow>> {
        self.lock_name(lane).await?;
        let sql = format!("SELECT {COLUMNS} FROM outbox WHERE id = $1 AND lane = $2 {}", self.for_update());
        self.optional(sql, args![id, lane], read_send).await
    }

    pub(crate) async fn save_send(&mut self, send: &OutboxRow) -> Result<()> {
        let OutboxRow { id, announcement_id, node, .. } = send;
        let OutboxRow { parts, due_at, fence, attempts, created_at, .. } = *send;
        let (status, terms) = (variant_name(send.status)?, serde_json::to_string(&send.terms)?);
        let error = send.error.as_ref().map(serde_json::to_string).transpose()?;
        let sql = "UPDATE outbox SET announcement_id = $2, terms = $3, status = $4, error = $5, parts = $6, due_at = $7,
                                     node = $8, fence = $9, attempts = $10, created_at = $11 WHERE id = $1";
        self.execute(
            sql,
            args![
                id,
                announcement_id,
                &terms,
                &status,
                &error,
                parts,
                due_at,
                node,
                fence,
                attempts,
                created_at
            ],
        )
        .await?;
        for status in send.statuses_reached() {
            self.tally(Tally::Delivery { channel: send.channel.clone(), status: variant_name(status)? });
        }
        if due_at.is_some() && node.is_none() {
            self.changes.push(Change::Sends);
        }
        Ok(())
    }

    /// An announcement made since `since`, for which the lane still holds a send.
    pub(crate) async fn standing_announcement(
        &mut self,
        lane: &str,
        since: Timestamp,
    ) -> Result<Option<String>> {
        let sql = "SELECT a.id FROM outbox h JOIN outbox a ON a.id = h.announcement_id
                   WHERE h.lane = $1 AND h.status = 'held' AND a.created_at > $2 LIMIT 1";
        self.optional(sql, args![lane, since], |row| row.get("id")).await
    }

    pub(crate) async fn is_announcing(&mut self, announcement: &OutboxRow) -> Result<bool> {
        let sql =
            "SELECT id FROM outbox WHERE lane = $1 AND status = 'held' AND announcement_id = $2 LIMIT 1";
        Ok(self.optional(sql, args![&announcement.lane, &announcement.id], |_| Ok(())).await?.is_some())
    }

    /// The latest subject that was given to a message of the thread before the one numbered `before`.
    pub(crate) async fn last_subject(&mut self, thread_id: &str, before: i64) -> Result<Option<String>> {
        let sql = "SELECT terms FROM outbox WHERE thread_id = $1 AND event < $2 AND terms LIKE $3
                   ORDER BY event DESC LIMIT 1";
        let read = |row: &Row| row.json::<SendTerms>("terms");
        let terms = self.optional(sql, args![thread_id, before, r#"%"subject":%"#], read).await?;
        Ok(terms.and_then(|terms| terms.subject))
    }

    /// The sends of a thread's messages from number `first` to `last`.
    pub(crate) async fn sends_of_messages(
        &mut self,
        thread_id: &str,
        first: i64,
        last: i64,
    ) -> Result<Vec<OutboxRow>> {
        let sql = format!("SELECT {COLUMNS} FROM outbox WHERE thread_id = $1 AND event BETWEEN $2 AND $3");
        self.all(sql, args![thread_id, first, last], read_send).await
    }
}
