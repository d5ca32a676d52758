//! Sending a code.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::{Error, ErrorKind, Severity};
use serde_json::json;

use super::{LinkRefusal, notification, persons_thread};
use crate::clock::{Timestamp, millis};
use crate::runtime::channel::Recipient;
use crate::runtime::outbox::send_unlogged;
use crate::runtime::{Runtime, lasting, storage_error};
use crate::store::{Address, Connection, LinkStatus, NewEvent, Result, SendTerms, ThreadStatus, new_id};

const CODE_TIME: Duration = Duration::from_mins(10);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const HOURLY_PER_USER: i64 = 3;
const DAILY_PER_ADDRESS: i64 = 5;

pub(in crate::runtime) struct NewLink {
    /// The same on every replay.
    pub(in crate::runtime) origin: String,
    pub(in crate::runtime) thread_id: String,
    pub(in crate::runtime) address: Address,
    pub(in crate::runtime) recipient: Recipient,
}

impl Runtime {
    /// A phone number or a mail address, in the one form by which it is matched.
    pub(crate) fn address(&self, written: &str) -> Result<Address, Error> {
        let Recipient { channel, person } = self.recipient(written, None)?;
        let address =
            person.address.map(|address| Address::new(channel.adapter.traits().address_kind, &address));
        address
            .ok_or_else(|| lasting(ErrorKind::Invalid, "`address` must be a phone number or a mail address"))
    }

    pub(in crate::runtime) async fn new_link(
        &self,
        thread_id: &str,
        written: &str,
    ) -> Result<NewLink, Error> {
        let address = self.address(written)?;
        let likeliest =
            self.likeliest_recipient(written, false, Some(thread_id)).await.map_err(storage_error)?;
        let recipient = likeliest.map_or_else(|| self.recipient(written, None), Ok)?;
        Ok(NewLink { origin: new_id("request"), thread_id: thread_id.to_owned(), address, recipient })
    }

    pub(crate) async fn ask_for_code(
        self: &Arc<Self>,
        thread_id: &str,
        written: &str,
    ) -> Result<Result<Address, LinkRefusal>, Error> {
        let link = self.new_link(thread_id, written).await?;
        let address = link.address.clone();
        let asked = self.store.write(ask_alone, (self.clone(), link)).await.map_err(storage_error)?;
        Ok(asked.map(|()| address))
    }
}

async fn ask_alone(
    connection: &mut Connection,
    (runtime, link): &(Arc<Runtime>, NewLink),
) -> Result<Result<(), LinkRefusal>> {
    ask(connection, runtime, link).await
}

/// It does nothing the second time.
pub(in crate::runtime) async fn ask(
    connection: &mut Connection,
    runtime: &Runtime,
    NewLink { origin, thread_id, address, recipient }: &NewLink,
) -> Result<Result<(), LinkRefusal>> {
    let id = format!("link_{}", runtime.keyed_hash(&json!(["link", origin]))?);
    if connection.link(&id).await?.is_some() {
        return Ok(Ok(()));
    }
    let Some(thread) = persons_thread(connection, thread_id).await? else {
        return Ok(Err(LinkRefusal::NoSuchThread));
    };
    if thread.status == ThreadStatus::Terminated {
        return Ok(Err(LinkRefusal::Terminated));
    }
    if !runtime.may_change_links(connection, &thread).await? {
        return Ok(Err(LinkRefusal::Unverified));
    }
    if is_over_limit(connection, runtime, &thread.user_id, address).await? {
        return Ok(Err(LinkRefusal::TooMany));
    }
    let now = connection.now();
    connection.forget_links_before(Timestamp(now.0 - millis(DAY))).await?;
    connection.insert_link(&id, &thread.id, address, now.after(CODE_TIME)).await?;
    let terms = SendTerms {
        link: Some(id),
        link_thread_id: Some(thread.id.clone()),
        address: Some(address.address.clone()),
        deadline: Some(now.after(CODE_TIME).0),
        is_urgent: true,
        ..SendTerms::default()
    };
    send_unlogged(connection, runtime, recipient, terms).await.map(Ok)
}

/// From the narrowest limit to the widest, so that one user cannot spend what all share.
async fn is_over_limit(
    connection: &mut Connection,
    runtime: &Runtime,
    user_id: &str,
    address: &Address,
) -> Result<bool> {
    // A mailbox has any number of addresses that differ in a tag.
    let (local, domain) = address.address.split_once('@').unwrap_or(("", &address.address));
    let mailbox = runtime.keyed_hash(&json!(["codes", local.split('+').next(), domain]))?;
    if connection.count_within(&format!("codes:{user_id}"), HOUR).await? > HOURLY_PER_USER
        || connection.count_within(&format!("codes:{mailbox}"), DAY).await? > DAILY_PER_ADDRESS
    {
        return Ok(true);
    }
    let limit = i64::try_from(runtime.limits.codes_per_hour).unwrap_or(i64::MAX);
    let count = connection.count_within("codes", HOUR).await?;
    if count - 1 == limit {
        let notice = format!(
            "{limit} linking codes were sent within the hour, which is `limits.codes_per_hour`. Until the hour ends, no more are."
        );
        connection.insert_loose_event(NewEvent::notice(Severity::Urgent, &notice)?).await?;
    }
    Ok(count > limit)
}

/// The thread that asked, and what to tell its agent. The cause is left out, since it may tell of another person.
pub(in crate::runtime) async fn tell_undelivered(
    connection: &mut Connection,
    link_id: &str,
) -> Result<Option<(String, NewEvent)>> {
    let Some(link) = connection.link(link_id).await?.filter(|link| link.status == LinkStatus::Open) else {
        return Ok(None);
    };
    let line = format!("The code for {} could not be delivered.", link.address.address);
    Ok(Some((link.thread_id, notification(&line)?)))
}
