//! Writing to an address first.

use std::cmp::Reverse;
use std::sync::Arc;

use deskbell_sdk::internal::Speech;
use deskbell_sdk::{Error, ErrorKind};

use super::contacts::{begin_thread, current_thread, meet};
use super::{Channel, Person};
use crate::clock::Timestamp;
use crate::runtime::names::check_key;
use crate::runtime::{Runtime, lasting, staff};
use crate::store::{Address, Connection, LockedThread, Outgoing, Receipt, Result, SendTerms, new_id};

const MOST_PARAMETERS: usize = 20;
const LONGEST_PARAMETER: usize = 1024;

#[derive(Clone)]
pub(crate) struct Recipient {
    pub(crate) channel: Arc<Channel>,
    pub(crate) person: Person,
}

impl Runtime {
    /// Checks what is to be said, so that nothing is stored that could not be sent.
    pub(crate) fn outgoing(&self, what: &str, speech: &Speech) -> Result<Outgoing, Error> {
        self.check_words(what, &speech.content)?;
        self.check_files(&speech.files)?;
        if let Some(template) = &speech.template {
            check_key("a template's name", &template.name)?;
            template.parameters.iter().try_for_each(|(name, _)| check_key("a template's variable", name))?;
            let fits = |value: &str| !value.trim().is_empty() && value.chars().count() <= LONGEST_PARAMETER;
            if template.parameters.len() > MOST_PARAMETERS
                || !template.parameters.iter().all(|(_, value)| fits(value))
            {
                return Err(lasting(
                    ErrorKind::Invalid,
                    format!(
                        "a template has at most {MOST_PARAMETERS} parameters, of 1 to {LONGEST_PARAMETER} characters each"
                    ),
                ));
            }
        }
        speech.subject.iter().try_for_each(|subject| check_key("a subject", subject))?;
        speech.fallback_address.iter().try_for_each(|address| check_key("a fallback address", address))?;
        let terms = SendTerms {
            subject: speech.subject.clone(),
            fallback_address: speech.fallback_address.clone(),
            template: speech.template.clone(),
            deadline: speech.deadline.map(|time| Timestamp::from(time).0),
            is_marketing: speech.is_marketing,
            ..SendTerms::default()
        };
        Ok(Outgoing { terms, ..Outgoing::new(&speech.content) })
    }

    /// By the channel `via`, or else by any that takes the address.
    pub(crate) fn recipient(&self, address: &str, via: Option<&str>) -> Result<Recipient, Error> {
        self.recipients(address, via).next().ok_or_else(|| {
            let address: String = address.chars().take(64).collect();
            let cause = match via {
                Some(via) if self.channels.get(via).is_none() => format!("there is no channel `{via}`"),
                _ if self.channels.all().next().is_none() => {
                    format!("no channel is configured that could reach {address:?}")
                }
                _ => format!(
                    "no channel takes the address {address:?}; a number starts with + and its country's code, and a mail address is bare"
                ),
            };
            lasting(ErrorKind::Invalid, cause)
        })
    }

    /// Chooses the channel for an address that a run writes to, `from` its thread. `None` if no channel takes it.
    pub(in crate::runtime) async fn likeliest_recipient(
        &self,
        address: &str,
        has_template: bool,
        from: Option<&str>,
    ) -> Result<Option<Recipient>> {
        let (mut connection, mut ranked) = (self.store.read().await?, Vec::new());
        let from = match from {
            Some(id) => connection.thread(id).await?,
            None => None,
        };
        for recipient in self.recipients(address, None).collect::<Vec<_>>() {
            let Recipient { channel, person } = &recipient;
            let (id, settings, traits) = (&channel.id, &channel.settings, channel.adapter.traits());
            let wrote_at =
                connection.last_arrival(id, person.address.as_deref(), person.handle.as_deref()).await?;
            let is_agents = from.as_ref().is_some_and(|thread| thread.agent == settings.agent);
            let is_own = from.as_ref().is_some_and(|thread| thread.channel.as_ref() == Some(id));
            let is_fallback = self.channels.all().any(|other| other.settings.fallback.as_ref() == Some(id));
            let has_window = traits.window.is_some();
            let can_begin =
                !has_window || has_template || traits.template.is_some() || settings.fallback.is_some();
            ranked.push((
                Reverse((is_agents, wrote_at, is_own, !is_fallback, can_begin, has_window)),
                recipient,
            ));
        }
        Ok(ranked.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, recipient)| recipient))
    }

    pub(in crate::runtime) fn recipients(
        &self,
        address: &str,
        via: Option<&str>,
    ) -> impl Iterator<Item = Recipient> {
        (self.channels.all().filter(move |channel| via.is_none_or(|via| via == channel.id))).filter_map(
            move |channel| {
                Some(Recipient { person: channel.adapter.person_at(address)?, channel: channel.clone() })
            },
        )
    }

    /// Makes the address the user's. Whoever had it is the same person from now on. Nothing happens if there is no such user.
    pub(crate) async fn link_address(&self, user_id: String, address: Address) -> Result<()> {
        self.store.write(link_address, (user_id, address)).await
    }

    /// A message with an author takes the thread over. Gives the thread's id, or `None` if the receipt was used for another request.
    pub(crate) async fn write_first(
        self: &Arc<Self>,
        recipient: Recipient,
        mut outgoing: Outgoing,
        receipt: Option<Receipt>,
    ) -> Result<Option<String>> {
        outgoing.terms.address.clone_from(&recipient.person.address);
        self.store.write(write_first, (self.clone(), recipient, outgoing, receipt)).await
    }
}

/// Locks the thread in which the recipient is written to. On a threaded channel, each `matter` has its own.
pub(in crate::runtime) async fn open_thread(
    connection: &mut Connection,
    runtime: &Runtime,
    recipient: &Recipient,
    matter: &str,
) -> Result<LockedThread> {
    let Recipient { channel, person } = recipient;
    let known = connection
        .lock_contacts_like(&channel.id, person.address.as_deref(), person.handle.as_deref())
        .await?;
    // An author's spelling of an address must not replace the provider's.
    let mut contact = match known.into_iter().next() {
        Some(contact) => contact,
        None => meet(connection, runtime, channel, person, connection.now()).await?,
    };
    let locked = if channel.adapter.traits().is_threaded {
        let id =
            format!("thread_{}", runtime.keyed_hash(&serde_json::json!(["matter", contact.id, matter]))?);
        match connection.lock_thread(&id).await? {
            Some(locked) => locked,
            None => begin_thread(connection, runtime, channel, &mut contact, id).await?,
        }
    } else {
        current_thread(connection, runtime, channel, &mut contact).await?
    };
    connection.save_contact(&contact).await.map(|()| locked)
}

async fn write_first(
    connection: &mut Connection,
    (runtime, recipient, outgoing, receipt): &(Arc<Runtime>, Recipient, Outgoing, Option<Receipt>),
) -> Result<Option<String>> {
    if let Some(receipt) = receipt
        && let Some((fingerprint, thread_id)) = connection.find_receipt(&receipt.key).await?
    {
        return Ok((fingerprint == receipt.fingerprint).then_some(thread_id));
    }
    let mut locked = open_thread(connection, runtime, recipient, &new_id("matter")).await?;
    let thread_id = locked.thread.id.clone();
    if let Some(receipt) = receipt {
        connection.insert_receipt(receipt, &thread_id).await?;
    }
    if let Some(author) = &outgoing.message.author {
        return staff::reply(connection, runtime, locked, (author, outgoing.clone()), true)
            .await
            .map(|_| Some(thread_id));
    }
    connection.say(&mut locked, outgoing).await?;
    connection.save_thread(locked).await.map(|()| Some(thread_id))
}

pub(in crate::runtime) async fn link_address(
    connection: &mut Connection,
    (user_id, address): &(String, Address),
) -> Result<()> {
    if !connection.has_user(user_id).await? {
        return Ok(());
    }
    match connection.find_user(address).await? {
        None => {
            connection.index_user_again(user_id).await?;
            connection.insert_address(address, user_id).await
        }
        Some(other) if other != *user_id => connection.merge_users(user_id, &other).await,
        Some(_) => Ok(()),
    }
}
