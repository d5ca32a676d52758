//! Storing what a channel has brought. Updates share commits, to which a duplicate adds nothing.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Severity;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::contacts::{current_thread, follow, meet};
use super::message::{LockedSender, take_message};
use super::threading::place;
use super::{Act, Channel, Person, Update};
use crate::clock::{Timestamp, millis};
use crate::runtime::claiming::{Pass, Stored};
use crate::runtime::outbox::take_status;
use crate::runtime::{Refusal, Runtime, reset_mail, staff};
use crate::store::{
    Addressee, Connection, Contact, FileData, NewEvent, Outgoing, Receipt, Release, Result, TurnClaim, WorkOf,
};

/// More would keep other writes waiting, and on PostgreSQL would hold many people's locks at once.
const UPDATES_PER_COMMIT: usize = 50;

/// The author of what is written from the WhatsApp Business app.
const NUMBERS_OWNER: &str = "The owner";

type Addressed = (Arc<Channel>, Arc<Update>);

struct Chunk {
    runtime: Arc<Runtime>,
    updates: Vec<Addressed>,
    may_claim: bool,
}

struct Receiving<'a> {
    runtime: &'a Runtime,
    channel: &'a Channel,
    update: &'a Update,
    may_claim: bool,
}

impl Runtime {
    /// Returns once all are on disk, in order. It works during a shutdown too, since not every provider tries again. For
    /// the same reason, only those that do are ever refused.
    pub(crate) async fn receive(
        self: &Arc<Self>,
        updates: Vec<(String, Update)>,
    ) -> Result<Result<(), Refusal>> {
        let updates: Vec<Addressed> = (updates.into_iter())
            .filter_map(|(id, update)| Some((self.channels.get(&id)?.clone(), Arc::new(update))))
            .collect();
        self.receive_addressed(&updates).await
    }

    pub(super) async fn receive_addressed(
        self: &Arc<Self>,
        updates: &[Addressed],
    ) -> Result<Result<(), Refusal>> {
        for chunk in updates.chunks(UPDATES_PER_COMMIT) {
            let (channel, sender) = lead(chunk);
            let may_refuse = sender.is_some() && channel.adapter.traits().redelivers;
            // SQLite's one writer is a line already.
            let line = (sender.filter(|_| may_refuse && self.store.is_shared()))
                .and_then(|person| person.address.as_ref().or(person.handle.as_ref()))
                .map(|address| format!("{} {address}", channel.id));
            let pass = self.pass_for((WorkOf::Agent, &channel.settings.agent), line, may_refuse).await?;
            let Some(pass) = pass else { return Ok(Err(Refusal::Overloaded)) };
            match self.receive_together(pass, chunk.to_vec()).await {
                Err(error) if error.is_outage() && !error.is_race() => return Err(error),
                Err(_) => {
                    for (channel, update) in chunk {
                        self.receive_alone(channel, update).await?;
                    }
                }
                Ok(()) => {}
            }
        }
        Ok(Ok(()))
    }

    /// `false` if the nonce has come before with other content, by any channel, since several may share a key.
    pub(crate) async fn spend_nonce(&self, (nonce, fingerprint): (String, String)) -> Result<bool> {
        let key = self.keyed_hash(&json!(["nonce", nonce]))?;
        self.store.write(spend_nonce, Receipt { key, fingerprint }).await
    }

    async fn receive_alone(self: &Arc<Self>, channel: &Arc<Channel>, update: &Arc<Update>) -> Result<()> {
        let store = |update| {
            self.receive_together(Pass::free(&channel.settings.agent), vec![(channel.clone(), update)])
        };
        match store(update.clone()).await {
            // Sending it again would not help, and it must not cost its neighbours.
            Err(error) if !error.is_outage() => {
                let (media_type, content) = match &**update {
                    Update::Act { act: Act::Wrote(arrival), .. } if let Some(file) = &arrival.original => {
                        ("application/octet-stream", file.bytes().to_vec())
                    }
                    _ => ("text/plain", format!("{update:?}").into()),
                };
                let cause = format!("An update could not be stored: {error}.");
                store(Arc::new(Update::ForStaff { cause, media_type, content })).await
            }
            stored => stored,
        }
    }

    async fn receive_together(self: &Arc<Self>, pass: Pass, updates: Vec<Addressed>) -> Result<()> {
        let runtime = self.clone();
        self.write_and_work(pass, receive, move |may_claim| Chunk { runtime, updates, may_claim }).await
    }
}

/// The channel and the sender of the first message or, with none, the channel of the first update.
fn lead(chunk: &[Addressed]) -> (&Channel, Option<&Person>) {
    let mut messages = chunk.iter().filter_map(|(channel, update)| match &**update {
        Update::Act { act: Act::Wrote(_), person, .. } => Some((&**channel, Some(person))),
        _ => None,
    });
    messages.next().unwrap_or((&chunk[0].0, None))
}

/// The first turn that starts may be claimed. The dispatcher takes the others.
async fn receive(connection: &mut Connection, chunk: &Chunk) -> Result<((), Stored<TurnClaim>)> {
    let mut claim = None;
    for (channel, update) in &chunk.updates {
        let may_claim = chunk.may_claim && claim.is_none();
        let started =
            take_update(connection, &Receiving { runtime: &chunk.runtime, channel, update, may_claim })
                .await?;
        claim = claim.or(started);
    }
    Ok(((), Stored::of(claim)))
}

async fn take_update(connection: &mut Connection, receiving: &Receiving<'_>) -> Result<Option<TurnClaim>> {
    let &Receiving { runtime, channel, update, .. } = receiving;
    reset_mail::end_quoted_links(connection, update).await?;
    let day = connection.now().0 / millis(Duration::from_hours(24));
    Ok(match update {
        Update::Status(status) => take_status(connection, runtime, channel, status).await.map(|()| None)?,
        Update::Act { id, person, at, act } if is_new(connection, receiving, id).await? => {
            take_act(connection, receiving, (id, person, (*at).min(connection.now())), act).await?
        }
        // It has no id, and the same trouble on another day is news.
        Update::ForStaff { cause, media_type, content }
            if is_new(connection, receiving, &format!("{day} {}", hex::encode(Sha256::digest(content))))
                .await? =>
        {
            let file = FileData::new("update", media_type);
            connection.insert_file(None, &file, content).await?;
            let message =
                format!("{}: {} It is kept at /v1/files/{}.", channel.id, runtime.showable(cause), file.id);
            connection
                .insert_loose_event(NewEvent::notice(Severity::Warning, &message)?)
                .await
                .map(|()| None)?
        }
        _ => None,
    })
}

async fn spend_nonce(connection: &mut Connection, receipt: &Receipt) -> Result<bool> {
    match connection.find_receipt(&receipt.key).await? {
        Some((fingerprint, _)) => Ok(fingerprint == receipt.fingerprint),
        None => connection.insert_receipt(receipt, "").await.map(|()| true),
    }
}

/// Of two transactions with one id, the second waits for the first.
async fn is_new(
    connection: &mut Connection,
    Receiving { runtime, channel, .. }: &Receiving<'_>,
    id: &str,
) -> Result<bool> {
    connection.note_update(&runtime.keyed_hash(&json!(["received", channel.id, id]))?).await
}

async fn take_act(
    connection: &mut Connection,
    &Receiving { runtime, channel, may_claim, .. }: &Receiving<'_>,
    (id, person, at): (&str, &Person, Timestamp),
    act: &Act,
) -> Result<Option<TurnClaim>> {
    let mut contact = match act {
        Act::Wrote(arrival) if let Some(threading) = &arrival.threading => {
            place(connection, runtime, channel, (person, at), threading).await?
        }
        _ => meet(connection, runtime, channel, person, at).await?,
    };
    let mut locked = match act {
        Act::Wrote(arrival) => {
            let has_thread = contact.thread_id.is_some();
            let sender = LockedSender { runtime, channel, contact, has_thread, provider_id: id, at };
            return take_message(connection, sender, arrival, may_claim.then_some(&runtime.node)).await;
        }
        Act::Moved(new) => {
            // One change may bring two notices, of which that for the handle names only the old address.
            if new.handle.is_none() || new.handle != contact.handle || new.address != person.address {
                contact = follow(connection, runtime, channel, contact, new, at).await?;
            }
            current_thread(connection, runtime, channel, &mut contact).await?
        }
        _ => current_thread(connection, runtime, channel, &mut contact).await?,
    };
    let mut quote = async |provider_id| -> Result<_> {
        Ok(connection
            .message_by_provider_id(&channel.id, provider_id, &contact.id)
            .await?
            .map(|message| message.content))
    };
    let event = match act {
        Act::Reacted { to, emoji } => {
            Some(NewEvent::new("reaction", &json!({ "emoji": emoji, "to": quote(to).await? }))?)
        }
        Act::Deleted { provider_id } => {
            let content = quote(provider_id).await?;
            let which = content.as_ref().map(|content| format!(": {}", json!(content))).unwrap_or_default();
            let data =
                json!({ "content": content, "line": format!("The user deleted an earlier message{which}") });
            Some(NewEvent::new("message.deleted", &data)?.to(Addressee::Agent))
        }
        Act::WasWrittenTo { text } => {
            connection.save_contact(&contact).await?;
            return staff::reply(connection, runtime, locked, (NUMBERS_OWNER, Outgoing::new(text)), false)
                .await
                .map(|_| None);
        }
        Act::Moved(_) => Some(NewEvent::new(
            "address.changed",
            &json!({ "address": contact.address, "handle": contact.handle }),
        )?),
        Act::Chose { scope, is_out } => runtime
            .set_consent(connection, (&contact, &mut locked), (*scope, *is_out), at, &contact.id)
            .await
            .map(|_| None)?,
        Act::Wrote(_) => None,
    };
    if let Some(event) = event {
        locked.append(event);
    }
    if matches!(act, Act::Reacted { .. }) {
        hear(connection, channel, &mut contact, at).await?;
    }
    connection.save_contact(&contact).await?;
    connection.save_thread(locked).await.map(|()| None)
}

/// Notes that the person wrote at the time `at`. If that leaves the window open, what was held for them goes.
/// `true` if there was any.
pub(super) async fn hear(
    connection: &mut Connection,
    channel: &Channel,
    contact: &mut Contact,
    at: Timestamp,
) -> Result<bool> {
    if Some(at) >= contact.heard_at {
        (contact.heard_at, contact.arrived_at) = (Some(at), Some(connection.now()));
    }
    Ok(channel.is_window_open(contact, connection.now())
        && connection.release_held(&contact.id, Release::All).await?)
}
