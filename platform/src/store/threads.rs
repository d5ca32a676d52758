//! Threads, as they are listed and read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{args, variant_name};
use super::{Address, Connection, Page, Result};
use crate::clock::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThreadStatus {
    Active,
    Suspended,
    Terminated,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ThreadFilter {
    pub(crate) agent: Option<String>,
    pub(crate) user_id: Option<String>,
    pub(crate) status: Option<ThreadStatus>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Thread {
    #[serde(skip)]
    pub(crate) pk: i64,
    pub(crate) id: String,
    pub(crate) agent: String,
    pub(crate) user_id: String,
    /// Where its messages come from and go to, unless that is the chat route.
    pub(crate) channel: Option<String>,
    #[serde(skip)]
    pub(crate) contact_id: Option<String>,
    /// Of a child: the thread that the person is in, on whose behalf its latest turn ran.
    pub(crate) root_id: Option<String>,
    pub(crate) status: ThreadStatus,
    /// The member of staff who has taken it over.
    pub(crate) taken_by: Option<String>,
    /// Since when it needs a person.
    pub(crate) waiting_since: Option<Timestamp>,
    /// A restore has replaced the messages up to this event.
    #[serde(skip)]
    pub(crate) undone: i64,
    /// The turn that is running.
    pub(crate) turn_id: Option<String>,
    /// How many turns wait behind it.
    pub(crate) queued: i64,
    pub(crate) last_event: i64,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
}

impl Connection {
    pub(crate) async fn thread(&mut self, id: &str) -> Result<Option<Thread>> {
        Ok(self.select_threads("WHERE id = $1", args![id]).await?.pop().map(|found| found.thread))
    }

    /// Oldest first. `None` if the page's cursor names no thread.
    pub(crate) async fn threads(
        &mut self,
        ThreadFilter { agent, user_id, status }: &ThreadFilter,
        page: Page<&str>,
    ) -> Result<Option<Vec<Thread>>> {
        let after = match page.after {
            "" => Some(0),
            id => self.thread(id).await?.map(|thread| thread.pk),
        };
        let Some(after) = after else { return Ok(None) };
        let of_user = if user_id.is_some() { "user_id = $3" } else { "$3 IS NULL" };
        let ending = format!(
            "WHERE pk > $1 AND agent = COALESCE($2, agent) AND {of_user} AND status = COALESCE($5, status) ORDER BY pk LIMIT CAST($4 AS BIGINT)"
        );
        let status = status.map(variant_name).transpose()?;
        let found = self.select_threads(&ending, args![after, agent, user_id, page.limit, &status]).await?;
        Ok(Some(found.into_iter().map(|found| found.thread).collect()))
    }

    /// The newest first: of one user or, with none, of all.
    pub(crate) async fn latest_threads(
        &mut self,
        user_id: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Thread>> {
        let of_user = if user_id.is_some() { "user_id = $1" } else { "$1 IS NULL" };
        let found = self
            .select_threads(
                &format!("WHERE {of_user} ORDER BY pk DESC LIMIT CAST($2 AS BIGINT)"),
                args![user_id, limit],
            )
            .await?;
        Ok(found.into_iter().map(|found| found.thread).collect())
    }

    /// How many of the threads of the user at this address have a turn.
    pub(crate) async fn threads_at_work(&mut self, address: &Address) -> Result<usize> {
        let sql = "SELECT count(*) AS count FROM threads WHERE turn_id IS NOT NULL
                   AND user_id = (SELECT user_id FROM addresses WHERE kind = $1 AND address = $2)";
        self.one(sql, args![&address.kind, &address.address], |row| row.count("count")).await
    }
}
