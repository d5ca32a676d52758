//! Knowing a person again, whatever a provider calls them today.

use std::time::Duration;

use super::strays::LastOwner;
use super::{Channel, Person};
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::store::{Address, Connection, Contact, LockedThread, Result, StoreError, new_id};

const LONGEST_NAME: usize = 100;

impl Person {
    pub(super) fn plain_name(&self) -> Option<String> {
        Some(
            self.name
                .as_ref()?
                .chars()
                .filter(|character| !character.is_control())
                .take(LONGEST_NAME)
                .collect(),
        )
    }
}

impl Channel {
    fn address(&self, address: &str) -> Address {
        Address::new(self.adapter.traits().address_kind, address)
    }

    fn handle(&self, handle: &str) -> Address {
        Address::new(self.adapter.traits().handle_kind, handle)
    }
}

/// Finds or makes the contact of the person who was named so at the time `at`. It is locked and saved.
pub(super) async fn meet(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    person: &Person,
    at: Timestamp,
) -> Result<Contact> {
    let (mut address, handle) = (person.address.as_deref(), person.handle.as_deref());
    let found = connection.lock_contacts_like(&channel.id, address, handle).await?;
    let having = |value: Option<&str>, field: fn(&Contact) -> &Option<String>| {
        found.iter().find(|contact| value.is_some() && field(contact).as_deref() == value).cloned()
    };
    let by_handle = having(handle, |contact| &contact.handle);
    let mut by_address = having(address, |contact| &contact.address);
    // From before a change of number, and delivered after the notice of it.
    if let (None, Some(moved)) = (&by_handle, having(handle, |contact| &contact.previous_handle)) {
        return Ok(moved);
    }
    // From before a change of number, and delivered after a message from the new one.
    if let Some(moved) = &by_handle
        && moved.address.as_deref().zip(address).is_some_and(|(current, named)| current != named)
        && moved.heard_at > Some(at)
    {
        return Ok(moved.clone());
    }
    if let Some(owner) = by_address
        .take_if(|owner| handle.is_some() && owner.handle.is_some() && owner.handle.as_deref() != handle)
    {
        if owner.heard_at.is_some_and(|heard_at| heard_at > at) {
            // The number's last owner, delivered late.
            address = None;
        } else {
            give_up_address(connection, runtime, channel, &owner, (at, None)).await?;
            // There is one if messages were waiting for the address.
            by_address = connection.lock_contacts_like(&channel.id, address, None).await?.pop();
        }
    }
    let (stored, mut contact) = match (by_handle, by_address) {
        (Some(kept), Some(gone)) if kept.id != gone.id => (None, merge(connection, kept, gone).await?),
        (Some(contact), _) | (None, Some(contact)) => (Some(contact.clone()), contact),
        (None, None) => {
            let user_id = find_or_make_user(connection, channel, address, handle).await?;
            (None, connection.new_contact(&channel.id, user_id))
        }
    };
    if address.is_some() && contact.address.as_deref() != address {
        give_up_address(connection, runtime, channel, &contact, (at, None)).await?;
    }
    identify(connection, channel, &mut contact, address, handle).await?;
    // A person who hides their number is written to by their handle.
    if handle.is_some() || contact.handle.is_none() {
        contact.spelling = person.spelling.clone().filter(|_| address.is_some());
    }
    contact.name = person.plain_name().or(contact.name);
    if stored.as_ref() != Some(&contact) {
        connection.save_contact(&contact).await?;
    }
    Ok(contact)
}

/// Follows the provider's notice that a contact is `person` from now on. The caller saves it.
pub(in crate::runtime) async fn follow(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    mut contact: Contact,
    person: &Person,
    at: Timestamp,
) -> Result<Contact> {
    let opt_outs = connection.opt_outs(&runtime.opt_out_keys(&contact)?).await?;
    let nameless =
        Contact { address: None, spelling: None, handle: None, previous_handle: None, ..contact.clone() };
    connection.save_contact(&nameless).await?;
    // This may well have a history, if they wrote from the new number before the notice came.
    let new = meet(connection, runtime, channel, person, at).await?;
    // Meeting them may have made the two users one.
    contact.user_id = connection.contact(&contact.id).await?.ok_or(StoreError::Stale)?.user_id;
    // With a new handle and no address named, the old address may be the one that changed.
    if contact.address != new.address {
        // Providers count whole seconds.
        let until = at.after(Duration::from_secs(1));
        give_up_address(connection, runtime, channel, &contact, (at, Some(until))).await?;
    }
    let (address, spelling, handle) = (new.address.clone(), new.spelling.clone(), new.handle.clone());
    let previous_handle = [&contact.handle, &contact.previous_handle]
        .into_iter()
        .flatten()
        .find(|old| Some(*old) != handle.as_ref())
        .cloned();
    let contact =
        Contact { address, spelling, handle, previous_handle, ..merge(connection, contact, new).await? };
    for scope in opt_outs {
        connection.set_opt_out(&runtime.opt_out_keys(&contact)?, scope, true, at).await?;
    }
    Ok(contact)
}

/// The address is somebody else's now, who must get nothing of this contact's, their opt-out included. `until` is when
/// it ceased to be theirs, if that is known.
async fn give_up_address(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    contact: &Contact,
    (at, until): (Timestamp, Option<Timestamp>),
) -> Result<()> {
    let Some(address) = &contact.address else { return Ok(()) };
    let keys = runtime.opt_out_keys(contact)?;
    for scope in connection.opt_outs(&keys).await? {
        connection.set_opt_out(&keys, scope, true, at).await?;
    }
    connection.delete_opt_outs(&runtime.opt_out_key(&channel.id, address)?).await?;
    let mut elsewhere = connection.contacts_of(&contact.user_id).await?;
    elsewhere.retain(|other| other.id != contact.id && other.address == contact.address);
    connection.take_address(&channel.address(address), &contact.user_id).await?;
    for contact in [contact].into_iter().chain(&elsewhere) {
        LastOwner { contact, address, until }.pass_on_strays(connection, runtime).await?;
    }
    Ok(())
}

/// For an address that no contact of the channel has. It is saved.
pub(super) async fn make_contact(
    connection: &mut Connection,
    channel: &Channel,
    address: &str,
    spelling: Option<&str>,
) -> Result<Contact> {
    let user_id = find_or_make_user(connection, channel, Some(address), None).await?;
    let mut contact = connection.new_contact(&channel.id, user_id);
    identify(connection, channel, &mut contact, Some(address), None).await?;
    contact.spelling = Some(spelling.unwrap_or(address).to_owned());
    connection.save_contact(&contact).await.map(|()| contact)
}

async fn find_or_make_user(
    connection: &mut Connection,
    channel: &Channel,
    address: Option<&str>,
    handle: Option<&str>,
) -> Result<String> {
    // Else a user who is made between the two looks would pass for another person.
    let names =
        [address.map(|address| channel.address(address)), handle.map(|handle| channel.handle(handle))];
    for name in names.iter().flatten() {
        connection.lock_address(name).await?;
    }
    if let Some(handle) = handle
        && let Some(user_id) = connection.find_user(&channel.handle(handle)).await?
    {
        return Ok(user_id);
    }
    if let Some(address) = address
        && let Some(user_id) = connection.find_user(&channel.address(address)).await?
        && (handle.is_none() || !has_handle(connection, channel, &user_id).await?)
    {
        return Ok(user_id);
    }
    connection.insert_user(None).await
}

async fn has_handle(connection: &mut Connection, channel: &Channel, user_id: &str) -> Result<bool> {
    let kind = channel.adapter.traits().handle_kind;
    Ok(connection.addresses_of(user_id).await?.iter().any(|address| address.kind == kind))
}

/// Gives the contact and its user these names. Whoever was known by one of them alone is the same person.
async fn identify(
    connection: &mut Connection,
    channel: &Channel,
    contact: &mut Contact,
    address: Option<&str>,
    handle: Option<&str>,
) -> Result<()> {
    if let Some(handle) = handle.filter(|handle| contact.handle.as_deref() != Some(handle)) {
        match connection.find_user(&channel.handle(handle)).await? {
            None => connection.insert_address(&channel.handle(handle), &contact.user_id).await?,
            Some(other) if other != contact.user_id => {
                connection.merge_users(&contact.user_id, &other).await?
            }
            Some(_) => {}
        }
        contact.handle = Some(handle.to_owned());
    }
    if let Some(address) = address.filter(|address| contact.address.as_deref() != Some(address)) {
        match connection.find_user(&channel.address(address)).await? {
            None => connection.insert_address(&channel.address(address), &contact.user_id).await?,
            // With another handle, it may be the number's last owner, as another channel knows them.
            Some(other) if other != contact.user_id && !has_handle(connection, channel, &other).await? => {
                connection.merge_users(&contact.user_id, &other).await?;
            }
            Some(_) => {}
        }
        contact.address = Some(address.to_owned());
    }
    Ok(())
}

/// The caller saves the result.
async fn merge(connection: &mut Connection, mut kept: Contact, gone: Contact) -> Result<Contact> {
    if kept.user_id != gone.user_id {
        connection.merge_users(&kept.user_id, &gone.user_id).await?;
    }
    connection.merge_contacts(&kept.id, &gone.id).await?;
    if gone.thread_id.is_some() && (kept.thread_id.is_none() || gone.active_at > kept.active_at) {
        (kept.thread_id, kept.active_at) = (gone.thread_id, gone.active_at);
    }
    kept.heard_at = kept.heard_at.max(gone.heard_at);
    kept.arrived_at = kept.arrived_at.max(gone.arrived_at);
    kept.name = kept.name.or(gone.name);
    Ok(kept)
}

/// Locks the thread in which the contact's conversation goes on, which is a new one after a long silence. The
/// caller saves both.
pub(super) async fn current_thread(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    contact: &mut Contact,
) -> Result<LockedThread> {
    let (now, settings) = (connection.now(), &channel.settings);
    let has_lapsed = settings.new_thread_after.is_some_and(|silence| contact.active_at.after(silence) < now);
    contact.active_at = now;
    if let Some(id) = &contact.thread_id
        && let Some(locked) = connection.lock_thread(id).await?
        && locked.thread.status != crate::store::ThreadStatus::Terminated
        && (locked.has_questions
            || locked.thread.taken_by.is_some()
            || locked.thread.turn_id.is_some()
            || (!has_lapsed && locked.thread.agent == settings.agent))
    {
        return Ok(locked);
    }
    begin_thread(connection, runtime, channel, contact, new_id("thread")).await
}

pub(super) async fn begin_thread(
    connection: &mut Connection,
    runtime: &Runtime,
    channel: &Channel,
    contact: &mut Contact,
    id: String,
) -> Result<LockedThread> {
    let locked =
        connection.insert_thread(&id, &channel.settings.agent, &contact.user_id, Some(contact)).await?;
    if channel.adapter.traits().is_threaded {
        connection.remember_arrival(&channel.id, &runtime.thread_token(&id)?, &id, "").await?;
    }
    contact.thread_id = Some(id);
    Ok(locked)
}
