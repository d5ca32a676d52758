//! Messages that are stored and get no turn, and releasing them.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Severity;
use serde_json::json;

use super::message::LockedSender;
use super::{Arrival, Threading};
use crate::runtime::Runtime;
use crate::runtime::staff::{StaffRefusal, check_agent_has};
use crate::runtime::turn::{TurnInput, enqueue};
use crate::store::{
    Addressee, Connection, Event, LockedThread, MessageData, NewEvent, Receipt, Result, Unanswered, new_id,
};

fn exceeds(count: i64, limit: usize) -> bool {
    usize::try_from(count).is_ok_and(|count| count > limit)
}

impl LockedSender<'_> {
    /// Counts the message against its sender's limits, if it might be answered.
    pub(super) async fn why_unanswered(
        &self,
        connection: &mut Connection,
        locked: &LockedThread,
        arrival: &Arrival,
        is_out: bool,
    ) -> Result<Option<Unanswered>> {
        if arrival.set_aside.is_some() || is_out {
            return Ok(Some(if arrival.set_aside.is_some() {
                Unanswered::Automatic
            } else {
                Unanswered::OptedOut
            }));
        }
        // Staff who have a thread get its messages, whoever else would not.
        let address =
            arrival.threading.as_ref().map(|threading| &threading.sender).or(self.contact.address.as_ref());
        if locked.thread.taken_by.is_none()
            && let Some(why) = self.channel.why_closed(connection, address).await?
        {
            return Ok(Some(why));
        }
        let is_queue_full =
            connection.has_queued_messages(locked, self.runtime.limits.queued_messages).await?;
        Ok((self.is_flooding(connection, arrival).await? || is_queue_full).then_some(Unanswered::Flood))
    }

    /// Counts the message, from the narrowest limit to the widest, so that one sender cannot spend what all share.
    pub(super) async fn is_flooding(&self, connection: &mut Connection, arrival: &Arrival) -> Result<bool> {
        if self.is_over_share(connection, &self.name(arrival)?).await? {
            return Ok(true);
        }
        // A robot may answer from a new address each time.
        if let Some(chain) = self.join_chain(connection, arrival).await?
            && self.is_over_share(connection, &format!("{chain}:{}", self.standing(arrival))).await?
        {
            return Ok(true);
        }
        self.is_over_total(connection, arrival).await
    }

    async fn is_over_total(&self, connection: &mut Connection, arrival: &Arrival) -> Result<bool> {
        let Some(limit) = self.channel.adapter.traits().total_messages_per_hour else { return Ok(false) };
        let (id, hour) = (&self.channel.id, Duration::from_hours(1));
        let count = connection.count_within(&format!("total:{id}:{}", self.standing(arrival)), hour).await?;
        if exceeds(count, limit) && !exceeds(count - 1, limit) {
            let notice = format!(
                "{id} has answered {limit} messages within the hour, which is its `total_messages_per_hour`. Until the hour ends, more are stored and not answered."
            );
            connection.insert_loose_event(NewEvent::notice(Severity::Urgent, &notice)?).await?;
        }
        Ok(exceeds(count, limit))
    }

    async fn is_over_share(&self, connection: &mut Connection, name: &str) -> Result<bool> {
        let (settings, traits) = (&self.channel.settings, self.channel.adapter.traits());
        let limits = [
            (Duration::from_mins(1), settings.messages_per_minute.or(Some(traits.messages_per_minute))),
            (Duration::from_hours(24), settings.messages_per_day.or(traits.messages_per_day)),
        ];
        for (window, limit) in limits.into_iter().filter_map(|(window, limit)| Some((window, limit?))) {
            if exceeds(connection.count_within(&format!("written:{name}:{window:?}"), window).await?, limit) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Each is counted apart. A forger must spend neither a verified sender's share, nor that of one who has shown that
    /// our mail reaches them.
    fn standing(&self, arrival: &Arrival) -> &'static str {
        match &arrival.threading {
            Some(Threading { is_verified: true, .. }) => "verified",
            _ if self.has_thread => "continuing",
            _ => "unknown",
        }
    }

    /// A robot may start a new thread with each mail.
    pub(super) fn name(&self, arrival: &Arrival) -> Result<String> {
        match &arrival.threading {
            Some(Threading { counted_as, .. }) => {
                self.runtime.keyed_hash(&json!([self.channel.id, counted_as, self.standing(arrival)]))
            }
            None => Ok(self.contact.id.clone()),
        }
    }

    /// Logs the message with all that its turn would need, and tells staff. Of a flood they hear once an hour.
    pub(super) async fn set_aside(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
        arrival: &Arrival,
        (why, input): (Unanswered, &TurnInput),
    ) -> Result<()> {
        let message = MessageData { unanswered: Some(why), ..input.message() };
        let number =
            locked.append(NewEvent::message(&message)?.with_detail(Some(serde_json::to_string(input)?)));
        if matches!(why, Unanswered::Paused | Unanswered::NotListed) {
            locked.thread.waiting_since.get_or_insert(connection.now());
        }
        let (severity, notice) = match why {
            Unanswered::Paused => (Severity::Info, "The channel is paused, so a message is stored and not answered.".into()),
            Unanswered::NotListed => (Severity::Info, "The sender is not among the channel's `only_addresses`, so their message is stored and not answered.".into()),
            Unanswered::Automatic => (Severity::Info, format!("A message is not answered, since {}.", arrival.set_aside.unwrap_or_default())),
            Unanswered::OptedOut => (Severity::Warning, "A user who has opted out has written. It is stored, and cannot be answered until they opt back in.".into()),
            Unanswered::Flood if arrival.threading.is_some() => (Severity::Warning, "Mail is coming faster than a limit allows. What is over it is stored, and not answered.".into()),
            Unanswered::Flood => (Severity::Warning, "A user is writing faster than the limit. What is over it is stored, and not answered.".into()),
        };
        let told = format!("unanswered:{}", self.name(arrival)?);
        if why == Unanswered::Automatic || connection.count_within(&told, Duration::from_hours(1)).await? == 1
        {
            let data = json!({ "severity": severity, "message": notice, "message_id": number });
            locked.append(NewEvent::new("notice", &data)?.to(Addressee::Staff));
        }
        Ok(())
    }
}

impl Runtime {
    /// Gives an unanswered message its turn, once, and gives that turn's id.
    pub(crate) async fn release_message(
        self: &Arc<Self>,
        thread_id: &str,
        number: i64,
    ) -> Result<Result<String, StaffRefusal>> {
        self.store.write(release, (self.clone(), thread_id.to_owned(), number)).await
    }
}

async fn release(
    connection: &mut Connection,
    (runtime, thread_id, number): &(Arc<Runtime>, String, i64),
) -> Result<Result<String, StaffRefusal>> {
    let Some(mut locked) = connection.lock_thread(thread_id).await? else {
        return Ok(Err(StaffRefusal::NoSuchThread));
    };
    let receipt = Receipt { key: format!("release/{thread_id}/{number}"), fingerprint: String::new() };
    if let Some((_, turn_id)) = connection.find_receipt(&receipt.key).await? {
        return Ok(Ok(turn_id));
    }
    let is_set_aside = |event: &Event| {
        event.id == *number && event.data::<MessageData>().is_ok_and(|message| message.unanswered.is_some())
    };
    let event = connection.users_message(thread_id, *number, false).await?.filter(is_set_aside);
    let Some(input) = event.and_then(|event| event.detail) else {
        return Ok(Err(StaffRefusal::NotUnanswered));
    };
    if let Err(refusal) = check_agent_has(&locked) {
        return Ok(Err(refusal));
    }
    let (turn_id, input) = (new_id("turn"), serde_json::from_str::<TurnInput>(&input)?);
    connection.insert_receipt(&receipt, &turn_id).await?;
    if locked.remind_at.is_none() && !connection.has_drafts(thread_id).await? {
        locked.thread.waiting_since = None;
    }
    runtime.disclose(connection, &mut locked, input.reply_context()).await?;
    enqueue(connection, runtime, &mut locked, &turn_id, &input, None).await?;
    connection.save_thread(locked).await.map(|()| Ok(turn_id))
}
