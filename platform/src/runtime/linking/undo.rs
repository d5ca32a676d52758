//! Taking an address from a user. Their threads and memory stay theirs, and whoever writes from it next is new.

use std::sync::Arc;

use super::{APP_ADDRESS, LinkRefusal, persons_thread};
use crate::runtime::Runtime;
use crate::store::{Address, Connection, Contact, Receipt, Release, Result};

/// What a turn asks for.
pub(in crate::runtime) struct Unlinking {
    /// The same on every replay.
    pub(in crate::runtime) origin: String,
    pub(in crate::runtime) thread_id: String,
    pub(in crate::runtime) address: Address,
}

impl Runtime {
    pub(crate) async fn unlink_address(
        self: &Arc<Self>,
        user_id: String,
        address: Address,
    ) -> Result<Result<(), LinkRefusal>> {
        self.store.write(unlink_alone, (user_id, address)).await
    }
}

async fn unlink_alone(
    connection: &mut Connection,
    (user_id, address): &(String, Address),
) -> Result<Result<(), LinkRefusal>> {
    take(connection, user_id, address, None).await
}

/// It does nothing the second time.
pub(in crate::runtime) async fn unlink(
    connection: &mut Connection,
    runtime: &Runtime,
    Unlinking { origin, thread_id, address }: &Unlinking,
) -> Result<Result<(), LinkRefusal>> {
    let key = runtime.keyed_hash(&serde_json::json!(["unlink", origin]))?;
    if connection.find_receipt(&key).await?.is_some() {
        return Ok(Ok(()));
    }
    let Some(thread) = persons_thread(connection, thread_id).await? else {
        return Ok(Err(LinkRefusal::NoSuchThread));
    };
    if !runtime.may_change_links(connection, &thread).await? {
        return Ok(Err(LinkRefusal::Unverified));
    }
    let taken = take(connection, &thread.user_id, address, thread.contact_id.as_deref()).await?;
    if taken.is_ok() {
        connection.insert_receipt(&Receipt { key, fingerprint: String::new() }, "").await?;
    }
    Ok(taken)
}

/// Opt-outs are kept by address and handle, not by contact, so they hold for the next user too.
async fn take(
    connection: &mut Connection,
    user_id: &str,
    address: &Address,
    contact_in_use: Option<&str>,
) -> Result<Result<(), LinkRefusal>> {
    if connection.find_user(address).await?.is_none_or(|owner| owner != user_id) {
        return Ok(Err(LinkRefusal::NotLinked));
    }
    if address.kind == APP_ADDRESS {
        return connection.delete_address(address, user_id).await.map(Ok);
    }
    // A number and a provider's id for its owner each lead to the other, on any channel.
    let (mut names, mut contacts) = (vec![address.address.clone()], Vec::new());
    let mut others = connection.contacts_of(user_id).await?;
    while let Some(index) = others.iter().position(|other| names_of(other).any(|name| names.contains(name))) {
        let contact = others.swap_remove(index);
        names.extend(names_of(&contact).cloned());
        contacts.push(contact.id);
    }
    if contacts.iter().any(|id| contact_in_use == Some(id)) {
        return Ok(Err(LinkRefusal::InUse));
    }
    for id in contacts {
        let Some(contact) = connection.lock_contact(&id).await? else { continue };
        let nameless =
            Contact { address: None, spelling: None, handle: None, previous_handle: None, ..contact };
        connection.save_contact(&nameless).await?;
        // So that what is held fails now, like what is queued, and not when it expires.
        connection.release_held(&id, Release::All).await?;
    }
    for own in connection.addresses_of(user_id).await? {
        if own.kind != APP_ADDRESS && names.contains(&own.address) {
            connection.delete_address(&own, user_id).await?;
        }
    }
    Ok(Ok(()))
}

fn names_of(contact: &Contact) -> impl Iterator<Item = &String> {
    [&contact.address, &contact.handle, &contact.previous_handle].into_iter().flatten()
}
