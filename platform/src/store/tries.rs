//! The requests to providers that sends have led to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args, variant_name};
use super::{Connection, Result, SendStatus};
use crate::clock::Timestamp;

/// In the order in which a status may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TryStatus {
    Begun,
    /// The provider may or may not have taken it.
    Unknown,
    Sent,
    Failed,
    Delivered,
    Read,
}

impl TryStatus {
    /// `None` unless the provider has the part.
    pub(crate) fn as_sent(self) -> Option<SendStatus> {
        match self {
            Self::Sent => Some(SendStatus::Sent),
            Self::Delivered => Some(SendStatus::Delivered),
            Self::Read => Some(SendStatus::Read),
            Self::Begun | Self::Unknown | Self::Failed => None,
        }
    }
}

/// What is to be done about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fault {
    /// Try again later.
    Temporary,
    /// A credential or the account needs staff. Try again later, and tell them now.
    Setup,
    /// The same, from a provider that asks not to be tried again.
    Unauthorized,
    /// No answer came. Wait for a status before trying again.
    Unknown,
    WindowClosed,
    OptedOut,
    MarketingOptedOut,
    /// Its deadline passed, or it was held too long.
    Expired,
    /// Trying again cannot help.
    Undeliverable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub(crate) struct SendError {
    pub(crate) kind: Fault,
    pub(crate) message: String,
}

impl SendError {
    pub(crate) fn new(kind: Fault, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Try {
    /// The provider is asked to repeat it in each status.
    pub(crate) id: String,
    /// None for a status that came before its provider's id was stored.
    pub(crate) send_id: Option<String>,
    pub(crate) part: i64,
    pub(crate) provider_id: Option<String>,
    pub(crate) status: TryStatus,
    pub(crate) error: Option<SendError>,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
}

impl Connection {
    async fn select_tries(&mut self, ending: &'static str, args: &[Arg<'_>]) -> Result<Vec<Try>> {
        let sql = format!(
            "SELECT id, send_id, part, provider_id, status, error, created_at, updated_at FROM tries WHERE {ending}"
        );
        let read = |row: &Row| {
            Ok(Try {
                id: row.get("id")?,
                send_id: row.get("send_id")?,
                part: row.get("part")?,
                provider_id: row.get("provider_id")?,
                status: row.variant("status")?,
                error: row.json("error")?,
                created_at: row.time("created_at")?,
                updated_at: row.time("updated_at")?,
            })
        };
        self.all(sql, args, read).await
    }

    /// Oldest first.
    pub(crate) async fn tries_of(&mut self, send_id: &str) -> Result<Vec<Try>> {
        self.select_tries("send_id = $1 ORDER BY created_at, id", args![send_id]).await
    }

    /// Locks the provider's id until the commit, whether or not a try has it.
    pub(crate) async fn lock_try_of(&mut self, channel: &str, provider_id: &str) -> Result<Option<Try>> {
        self.lock_name(&format!("{channel}/{provider_id}")).await?;
        Ok(self.select_tries("channel = $1 AND provider_id = $2", args![channel, provider_id]).await?.pop())
    }

    /// The try with this id, unless the provider's id for it is known.
    pub(crate) async fn unnamed_try(&mut self, channel: &str, id: &str) -> Result<Option<Try>> {
        Ok(self
            .select_tries("channel = $1 AND id = $2 AND provider_id IS NULL", args![channel, id])
            .await?
            .pop())
    }

    pub(crate) async fn save_try(&mut self, channel: &str, saved: &Try) -> Result<()> {
        let Try { id, send_id, provider_id, .. } = saved;
        let Try { part, created_at, updated_at, .. } = *saved;
        let (status, error) =
            (variant_name(saved.status)?, saved.error.as_ref().map(serde_json::to_string).transpose()?);
        let table = "tries (id, channel, send_id, part, provider_id, status, error, created_at, updated_at)";
        let row = *args![id, channel, send_id, part, provider_id, &status, &error, created_at, updated_at];
        let ending =
            "ON CONFLICT (id) DO UPDATE SET provider_id = $5, status = $6, error = $7, updated_at = $9";
        self.insert_rows(table, &[row], ending).await
    }

    /// So that a send can start afresh.
    pub(crate) async fn delete_tries_of(&mut self, send_id: &str) -> Result<()> {
        self.change("DELETE FROM tries WHERE send_id = $1", args![send_id]).await
    }

    pub(crate) async fn delete_try(&mut self, id: &str) -> Result<()> {
        self.execute("DELETE FROM tries WHERE id = $1", args![id]).await.map(drop)
    }
}
