//! Finding the thread and the user of a message whose sender may be forged, as a mail's may.
//!
//! An unverified message joins a thread only by citing something of ours that went to that sender, and never one of a
//! verified user. Otherwise it gets an empty user of its own.

use deskbell_sdk::Role;
use serde_json::json;

use super::contacts::meet;
use super::message::LockedSender;
use super::{Arrival, Channel, Person, Supplement, Threading};
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::runtime::turn::Origin;
use crate::store::{Connection, Contact, MessageData, Result};

/// In hex digits. It fits in an address, and cannot be guessed.
pub(crate) const THREAD_TOKEN_LENGTH: usize = 20;

impl Runtime {
    pub(in crate::runtime) fn thread_token(&self, thread_id: &str) -> Result<String> {
        Ok(self.keyed_hash(&json!(["thread", thread_id]))?[..THREAD_TOKEN_LENGTH].to_owned())
    }
}

impl Threading {
    /// How the inbox knows the message with this id. No token looks so, and no other sender's id.
    pub(super) fn inbox_id(&self, id: &str) -> String {
        format!("{} {id}", self.sender)
    }

    /// Those that it names, whoever they belong to, the most telling first.
    async fn threads(&self, connection: &mut Connection, channel: &Channel) -> Result<Vec<String>> {
        let mut threads = Vec::new();
        for token in &self.tokens {
            threads.extend(connection.thread_of_arrival(&channel.id, token).await?);
        }
        for id in &self.cited {
            threads.extend(connection.thread_of_send(&channel.id, id).await?);
            if self.is_verified {
                threads.extend(connection.thread_of_arrival(&channel.id, &self.inbox_id(id)).await?);
            }
        }
        Ok(threads)
    }
}

impl LockedSender<'_> {
    pub(super) async fn supplement(
        &self,
        connection: &mut Connection,
        thread_id: &str,
        arrival: &Arrival,
        referred: Option<&MessageData>,
    ) -> Result<Supplement> {
        let Some(threading) = &arrival.threading else { return Ok(Supplement::default()) };
        let last = connection.users_message(thread_id, i64::MAX, true).await?;
        let last_context =
            last.as_ref().map(Origin::of).transpose()?.flatten().and_then(|origin| origin.reply_context);
        let ours = referred.filter(|message| message.role != Role::User);
        Ok(self.channel.adapter.supplement(threading, ours, last_context.as_ref()))
    }

    /// If the message names a thread that it could not join, notes that its own thread stems from that one, and gives the
    /// first thread of the chain.
    pub(super) async fn join_chain(
        &self,
        connection: &mut Connection,
        arrival: &Arrival,
    ) -> Result<Option<String>> {
        let Some(threading) = arrival.threading.as_ref().filter(|_| !self.has_thread) else {
            return Ok(None);
        };
        let Some(named) = threading.threads(connection, self.channel).await?.into_iter().next() else {
            return Ok(None);
        };
        let (channel, link) = (&self.channel.id, |thread_id: &str| format!("chain {thread_id}"));
        let first = connection.thread_of_arrival(channel, &link(&named)).await?.unwrap_or(named);
        if let Some(own) = &self.contact.thread_id {
            connection.remember_arrival(channel, &link(own), &first, "").await?;
        }
        Ok(Some(first))
    }
}

/// Gives the sender's contact, locked, with the thread to go on in or with none for a new one. The caller saves it.
pub(super) async fn place(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    (person, at): (&Person, Timestamp),
    threading: &Threading,
) -> Result<Contact> {
    for thread_id in threading.threads(connection, channel).await? {
        if let Some(contact_id) = connection.thread(&thread_id).await?.and_then(|thread| thread.contact_id)
            && let Some(contact) = connection.lock_contact(&contact_id).await?
            && contact
                .spelling
                .as_ref()
                .is_some_and(|spelling| spelling.eq_ignore_ascii_case(&threading.sender))
            && (threading.is_verified || !contact.is_verified)
        {
            let is_verified = threading.is_verified && contact.address.is_some();
            return Ok(Contact { thread_id: Some(thread_id), is_verified, ..contact });
        }
    }
    if threading.is_verified {
        return Ok(Contact {
            thread_id: None,
            is_verified: true,
            ..meet(connection, runtime, channel, person, at).await?
        });
    }
    let user_id = connection.insert_user(None).await?;
    let mut contact = connection.new_contact(&channel.id, user_id);
    // With no address, so that nothing else leads to this user, and an opt-out holds for this thread alone.
    (contact.spelling, contact.handle) = (person.spelling.clone(), Some(contact.id.clone()));
    contact.name = person.plain_name();
    connection.save_contact(&contact).await.map(|()| contact)
}
