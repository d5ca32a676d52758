//! Addresses to which a code was sent. The code itself is stored nowhere.

use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args, variant_name};
use super::{Address, Connection, Result};
use crate::clock::Timestamp;

const GUESSES: &str = "link-guesses:";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LinkStatus {
    Open,
    Used,
    /// By wrong guesses.
    Ended,
}

pub(crate) struct Link {
    pub(crate) id: String,
    /// Where it was asked for.
    pub(crate) thread_id: String,
    /// That thread's, so that it follows a merge.
    pub(crate) user_id: String,
    pub(crate) address: Address,
    pub(crate) status: LinkStatus,
    pub(crate) expires_at: Timestamp,
}

impl Link {
    pub(crate) fn is_live(&self, now: Timestamp) -> bool {
        self.status == LinkStatus::Open && now < self.expires_at
    }
}

impl Connection {
    async fn select_links(&mut self, ending: &str, args: &[Arg<'_>]) -> Result<Vec<Link>> {
        let sql = format!(
            "SELECT id, thread_id, kind, address, status, expires_at,
                    (SELECT user_id FROM threads WHERE threads.id = links.thread_id) AS user_id
             FROM links WHERE {ending}"
        );
        let read = |row: &Row| {
            Ok(Link {
                id: row.get("id")?,
                thread_id: row.get("thread_id")?,
                user_id: row.get("user_id")?,
                address: Address::new(row.get("kind")?, row.get("address")?),
                status: row.variant("status")?,
                expires_at: row.time("expires_at")?,
            })
        };
        self.all(sql, args, read).await
    }

    pub(crate) async fn link(&mut self, id: &str) -> Result<Option<Link>> {
        Ok(self.select_links("id = $1", args![id]).await?.pop())
    }

    /// Those that expire after `since`, and that this user asked for or that went to this address.
    pub(crate) async fn lock_links(
        &mut self,
        user_id: &str,
        address: Option<&str>,
        since: Timestamp,
    ) -> Result<Vec<Link>> {
        let ending = format!(
            "expires_at > $1 AND (address = $3 OR thread_id IN (SELECT id FROM threads WHERE user_id = $2))
             ORDER BY id {}",
            self.for_update()
        );
        self.select_links(&ending, args![since, user_id, address]).await
    }

    /// Of two transactions with one id, the second fails and runs again.
    pub(crate) async fn insert_link(
        &mut self,
        id: &str,
        thread_id: &str,
        address: &Address,
        expires_at: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO links (id, thread_id, kind, address, status, expires_at)
                   VALUES ($1, $2, $3, $4, 'open', $5)";
        self.execute(sql, args![id, thread_id, &address.kind, &address.address, expires_at]).await.map(drop)
    }

    pub(crate) async fn close_link(&mut self, link: &mut Link, status: LinkStatus) -> Result<()> {
        link.status = status;
        let status = variant_name(status)?;
        self.execute("UPDATE links SET status = $2 WHERE id = $1", args![&link.id, &status]).await.map(drop)
    }

    /// The window is the code's life. Gives the count.
    pub(crate) async fn count_wrong_guess(&mut self, link: &Link) -> Result<i64> {
        self.add_to_count(&format!("{GUESSES}{}", link.id), link.expires_at.0, 1).await
    }

    pub(crate) async fn forget_links_before(&mut self, time: Timestamp) -> Result<()> {
        let sql = format!(
            "DELETE FROM counters WHERE name IN (SELECT '{GUESSES}' || id FROM links WHERE expires_at < $1)"
        );
        self.execute(sql, args![time]).await?;
        self.execute("DELETE FROM links WHERE expires_at < $1", args![time]).await.map(drop)
    }

    /// Unlike `take_address`, it leaves the user's contacts as they are.
    pub(crate) async fn delete_address(&mut self, address: &Address, user_id: &str) -> Result<()> {
        let sql = "DELETE FROM addresses WHERE kind = $1 AND address = $2 AND user_id = $3";
        self.execute(sql, args![&address.kind, &address.address, user_id]).await.map(drop)
    }
}
