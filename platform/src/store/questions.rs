//! Open questions. An approval is one that holds a tool call. A question is closed under its run's lock.

use deskbell_sdk::Approver;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::connection::{Arg, Row, args};
use super::{Connection, Page, Result};
use crate::clock::Timestamp;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct FrozenCall {
    pub(crate) tool: String,
    pub(crate) arguments: Box<RawValue>,
}

#[derive(Clone)]
pub(crate) struct Question {
    pub(crate) id: String,
    pub(crate) run_id: String,
    /// The signal as which the answer reaches the run.
    pub(crate) signal: String,
    pub(crate) thread_id: String,
    pub(crate) addressee: Approver,
    /// With none, any message answers it.
    pub(crate) choices: Vec<String>,
    pub(crate) call: Option<FrozenCall>,
    /// When it entered the log or, on a channel, left for the provider.
    pub(crate) sent_at: Option<Timestamp>,
    pub(crate) expires_at: Timestamp,
    pub(crate) created_at: Timestamp,
}

impl Connection {
    pub(crate) async fn insert_question(&mut self, question: &Question) -> Result<()> {
        let Question { id, run_id, signal, thread_id, expires_at, created_at, .. } = question;
        let addressee = if question.addressee == Approver::User { "user" } else { "staff" };
        let choices = serde_json::to_string(&question.choices)?;
        let call = question.call.as_ref().map(serde_json::to_string).transpose()?;
        let table = "questions (id, run_id, signal, thread_id, addressee, choices, tool_call, sent_at, expires_at, created_at)";
        let row = *args![
            id,
            run_id,
            signal,
            thread_id,
            addressee,
            &choices,
            &call,
            question.sent_at,
            *expires_at,
            *created_at
        ];
        self.insert_rows(table, &[row], "").await
    }

    pub(crate) async fn mark_questions_sent(&mut self, thread_id: &str) -> Result<()> {
        let sql = "UPDATE questions SET sent_at = $2 WHERE thread_id = $1 AND sent_at IS NULL";
        self.execute(sql, args![thread_id, self.now]).await.map(drop)
    }

    pub(crate) async fn questions_for_user(&mut self, thread_id: &str) -> Result<Vec<Question>> {
        self.open_questions("thread_id = $2 AND addressee = 'user'", args![thread_id]).await
    }

    pub(crate) async fn question(&mut self, id: &str) -> Result<Option<Question>> {
        Ok(self.open_questions("id = $2", args![id]).await?.pop())
    }

    /// Notes in which thread a question is put, and since when its user can have seen it.
    pub(crate) async fn place_question(
        &mut self,
        id: &str,
        thread_id: &str,
        sent_at: Option<Timestamp>,
    ) -> Result<()> {
        let sql = "UPDATE questions SET thread_id = $2, sent_at = $3 WHERE id = $1";
        self.execute(sql, args![id, thread_id, sent_at]).await.map(drop)
    }

    pub(crate) async fn approval(&mut self, id: &str) -> Result<Option<Question>> {
        Ok(self.open_questions("id = $2 AND tool_call IS NOT NULL", args![id]).await?.pop())
    }

    /// Oldest first.
    pub(crate) async fn approvals(
        &mut self,
        thread_id: Option<&str>,
        page: Page<&str>,
    ) -> Result<Vec<Question>> {
        let ending = "tool_call IS NOT NULL AND thread_id = COALESCE($2, thread_id) AND id > $3 ORDER BY id LIMIT CAST($4 AS BIGINT)";
        self.open_questions(ending, args![thread_id, page.after, page.limit]).await
    }

    /// `false` if it was not open.
    pub(crate) async fn close_question(&mut self, run_id: &str, signal: &str) -> Result<bool> {
        self.delete_questions("run_id = $1 AND signal = $2", args![run_id, signal]).await
    }

    pub(crate) async fn close_questions(&mut self, run_id: &str) -> Result<()> {
        self.delete_questions("run_id = $1", args![run_id]).await.map(drop)
    }

    async fn delete_questions(&mut self, condition: &'static str, args: &[Arg<'_>]) -> Result<bool> {
        let sql = format!("DELETE FROM questions WHERE {condition} RETURNING id, sent_at");
        let closed =
            self.all(sql, args, |row| Ok((row.get::<String>("id")?, row.optional_time("sent_at")?))).await?;
        for (id, _) in &closed {
            self.close_work(id).await?;
        }
        for (id, _) in closed.iter().filter(|(_, sent_at)| sent_at.is_none()) {
            self.wake_held_question(id).await?;
        }
        Ok(!closed.is_empty())
    }

    /// The arguments of `ending` start at `$2`.
    async fn open_questions(&mut self, ending: &'static str, more: &[Arg<'_>]) -> Result<Vec<Question>> {
        let sql = format!(
            "SELECT id, run_id, signal, thread_id, addressee, choices, tool_call, sent_at, expires_at, created_at
             FROM questions WHERE expires_at > $1 AND {ending}"
        );
        let read = |row: &Row| {
            Ok(Question {
                id: row.get("id")?,
                run_id: row.get("run_id")?,
                signal: row.get("signal")?,
                thread_id: row.get("thread_id")?,
                addressee: row.variant("addressee")?,
                choices: row.json("choices")?,
                call: row.json("tool_call")?,
                sent_at: row.optional_time("sent_at")?,
                expires_at: row.time("expires_at")?,
                created_at: row.time("created_at")?,
            })
        };
        self.all(sql, &[args![self.now], more].concat(), read).await
    }
}
