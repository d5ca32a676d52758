//! One person on every channel: proving an address with a one-time code, and undoing that.
//!
//! A code is a keyed hash of its link's id. It is worked out to be sent and to be compared, and is never stored.

mod ask;
mod guesses;
mod numbers;
mod undo;

use serde_json::json;

pub(super) use ask::{NewLink, ask, tell_undelivered};
pub(super) use guesses::{Writer, take_codes};
pub(super) use undo::{Unlinking, unlink};

use super::Runtime;
use crate::store::{Addressee, Connection, Contact, NewEvent, Result, StoreError, Thread};

/// The namespace of the ids that an app gives its own users.
pub(crate) const APP_ADDRESS: &str = "app";

/// None of them tells whether anybody is known at the address.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LinkRefusal {
    #[error("there is no such thread")]
    NoSuchThread,
    #[error("this thread is terminated")]
    Terminated,
    #[error("the sender of this mail thread is not verified, so it can change no links")]
    Unverified,
    #[error("too many codes have been asked for; try again later")]
    TooMany,
    #[error("this address is not linked to the user")]
    NotLinked,
    #[error("this conversation is held at that address, so it can only be unlinked from another")]
    InUse,
}

impl Runtime {
    fn link_code(&self, link_id: &str) -> Result<String> {
        let hash = self.keyed_hash(&json!(["link code", link_id]))?;
        let number =
            u128::from_str_radix(&hash, 16).map_err(|error| StoreError::Malformed(error.to_string()))?;
        Ok(format!("{:06}", number % 1_000_000))
    }

    /// What is sent to the address.
    pub(super) fn link_message(&self, link_id: &str) -> Result<String> {
        Ok(self.phrases.link_code.replace("{code}", &self.link_code(link_id)?))
    }

    /// Whether only this contact can have written in their threads.
    pub(super) fn is_proven(&self, contact: &Contact) -> bool {
        contact.is_verified
            || self
                .channels
                .get(&contact.channel)
                .is_some_and(|channel| !channel.adapter.traits().is_threaded)
    }

    async fn may_change_links(&self, connection: &mut Connection, thread: &Thread) -> Result<bool> {
        let Some(id) = &thread.contact_id else { return Ok(true) };
        Ok(connection.contact(id).await?.is_some_and(|contact| self.is_proven(&contact)))
    }

    /// Those that a channel could write to, without apps' and providers' ids.
    pub(super) async fn linked_addresses(&self, thread_id: &str) -> Result<Vec<String>> {
        let mut connection = self.store.read().await?;
        let Some(thread) = connection.thread(thread_id).await? else { return Ok(Vec::new()) };
        let mut addresses = connection.addresses_of(&thread.user_id).await?;
        addresses.retain(|own| {
            self.channels.all().any(|channel| channel.adapter.traits().address_kind == own.kind)
        });
        Ok(addresses.into_iter().map(|own| own.address).collect())
    }
}

/// The thread that the person is in, so that a child may do no more than its caller.
async fn persons_thread(connection: &mut Connection, thread_id: &str) -> Result<Option<Thread>> {
    match connection.thread(thread_id).await? {
        Some(Thread { root_id: Some(id), .. }) => connection.thread(&id).await,
        own => Ok(own),
    }
}

fn notification(line: &str) -> Result<NewEvent> {
    Ok(NewEvent::new("notification", &json!({ "line": line }))?.to(Addressee::Agent))
}
