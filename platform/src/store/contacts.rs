//! Users as each channel knows them.

use super::connection::{Arg, Row, args};
use super::{Connection, Result, new_id};
use crate::clock::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Contact {
    pub(crate) id: String,
    pub(crate) channel: String,
    pub(crate) user_id: String,
    /// In the one form by which it is matched.
    pub(crate) address: Option<String>,
    /// The address as the provider last wrote it. With none, sends go to the handle.
    pub(crate) spelling: Option<String>,
    /// The provider's own id for the person.
    pub(crate) handle: Option<String>,
    pub(crate) previous_handle: Option<String>,
    pub(crate) name: Option<String>,
    /// A mail of theirs has been vouched for, so from then on no other joins their threads.
    pub(crate) is_verified: bool,
    /// Where the conversation last went on.
    pub(crate) thread_id: Option<String>,
    /// When they last wrote, by the provider's whole seconds. It is forgotten if the provider finds the window closed.
    pub(crate) heard_at: Option<Timestamp>,
    /// When that reached us.
    pub(crate) arrived_at: Option<Timestamp>,
    pub(crate) active_at: Timestamp,
    /// When the sends so far would be over, had they kept to the provider's steady pace.
    pub(crate) paced_until: Timestamp,
}

impl Connection {
    async fn select_contacts(&mut self, ending: &str, args: &[Arg<'_>]) -> Result<Vec<Contact>> {
        let sql = format!(
            "SELECT id, channel, user_id, address, spelling, handle, previous_handle, name, thread_id, heard_at,
                    arrived_at, active_at, paced_until, is_verified FROM contacts WHERE {ending}"
        );
        let read = |row: &Row| {
            Ok(Contact {
                id: row.get("id")?,
                channel: row.get("channel")?,
                user_id: row.get("user_id")?,
                address: row.get("address")?,
                spelling: row.get("spelling")?,
                handle: row.get("handle")?,
                previous_handle: row.get("previous_handle")?,
                name: row.get("name")?,
                is_verified: row.get::<i64>("is_verified")? != 0,
                thread_id: row.get("thread_id")?,
                heard_at: row.optional_time("heard_at")?,
                arrived_at: row.optional_time("arrived_at")?,
                active_at: row.time("active_at")?,
                paced_until: row.time("paced_until")?,
            })
        };
        self.all(sql, args, read).await
    }

    pub(crate) async fn contact(&mut self, id: &str) -> Result<Option<Contact>> {
        Ok(self.select_contacts("id = $1", args![id]).await?.pop())
    }

    pub(crate) async fn contacts_of(&mut self, user_id: &str) -> Result<Vec<Contact>> {
        self.select_contacts("user_id = $1 ORDER BY id", args![user_id]).await
    }

    pub(crate) async fn lock_contact(&mut self, id: &str) -> Result<Option<Contact>> {
        Ok(self.select_contacts(&format!("id = $1 {}", self.for_update()), args![id]).await?.pop())
    }

    /// The channel's contacts that have this address, or have or had this handle.
    pub(crate) async fn lock_contacts_like(
        &mut self,
        channel: &str,
        address: Option<&str>,
        handle: Option<&str>,
    ) -> Result<Vec<Contact>> {
        let ending = format!(
            "channel = $1 AND (address = $2 OR handle = $3 OR previous_handle = $3) ORDER BY id {}",
            self.for_update()
        );
        self.select_contacts(&ending, args![channel, address, handle]).await
    }

    /// When something last came by the channel from this address or handle.
    pub(crate) async fn last_arrival(
        &mut self,
        channel: &str,
        address: Option<&str>,
        handle: Option<&str>,
    ) -> Result<Option<Timestamp>> {
        let ending = "channel = $1 AND (address = $2 OR handle = $3)";
        let found = self.select_contacts(ending, args![channel, address, handle]).await?;
        Ok(found.iter().filter_map(|contact| contact.arrived_at).max())
    }

    /// It has no address until it is saved. Of two transactions that save one address, the second runs again.
    pub(crate) fn new_contact(&self, channel: &str, user_id: String) -> Contact {
        Contact {
            id: new_id("contact"),
            channel: channel.to_owned(),
            user_id,
            address: None,
            spelling: None,
            handle: None,
            previous_handle: None,
            name: None,
            is_verified: false,
            thread_id: None,
            heard_at: None,
            arrived_at: None,
            active_at: self.now,
            paced_until: self.now,
        }
    }

    pub(crate) async fn save_contact(&mut self, contact: &Contact) -> Result<()> {
        let Contact {
            id, channel, user_id, address, spelling, handle, previous_handle, name, thread_id, ..
        } = contact;
        let Contact { heard_at, active_at, paced_until, .. } = *contact;
        let table =
            "contacts (id, channel, user_id, address, spelling, handle, previous_handle, name, thread_id,
                               heard_at, active_at, paced_until, is_verified, arrived_at)";
        let row = *args![
            id,
            channel,
            user_id,
            address,
            spelling,
            handle,
            previous_handle,
            name,
            thread_id,
            heard_at,
            active_at,
            paced_until,
            i64::from(contact.is_verified),
            contact.arrived_at
        ];
        let ending = "ON CONFLICT (id) DO UPDATE SET user_id = $3, address = $4, spelling = $5, handle = $6,
                      previous_handle = $7, name = $8, thread_id = $9, heard_at = $10, active_at = $11, paced_until = $12,
                      is_verified = $13, arrived_at = $14";
        self.insert_rows(table, &[row], ending).await
    }

    /// Gives one contact's threads and sends to another, and removes it.
    pub(crate) async fn merge_contacts(&mut self, kept: &str, gone: &str) -> Result<()> {
        self.execute("UPDATE threads SET contact_id = $1 WHERE contact_id = $2", args![kept, gone]).await?;
        self.merge_lanes(kept, gone).await?;
        self.execute("DELETE FROM contacts WHERE id = $1", args![gone]).await.map(drop)
    }
}
