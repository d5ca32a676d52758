//! Accepting a message that came by a channel.

use std::time::Duration;

use deskbell_sdk::{Role, Severity};
use serde_json::json;

use super::consent::ChangeOfMind;
use super::contacts::current_thread;
use super::receive::hear;
use super::{Arrival, Channel};
use crate::clock::Timestamp;
use crate::runtime::Runtime;
use crate::runtime::answers::take_answer;
use crate::runtime::turn::{Origin, TurnInput, enqueue};
use crate::store::{
    Connection, Contact, FileData, LockedThread, MessageData, NewEvent, OptOut, Outgoing, Result, TurnClaim,
    Unanswered, new_id,
};

const LONGEST_EXCERPT: usize = 500;
/// A longer message neither starts nor prolongs the wait for more.
const LONGEST_IN_BURST: usize = 300;
/// Providers count whole seconds, by a clock of their own.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

/// Who wrote, with their contact locked, and the provider's id and time for what they wrote.
pub(super) struct LockedSender<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) channel: &'a Channel,
    pub(super) contact: Contact,
    pub(super) provider_id: &'a str,
    pub(super) at: Timestamp,
}

/// With a `node`, a turn that starts at once is claimed for it.
pub(super) async fn take_message(
    connection: &mut Connection,
    mut sender: LockedSender<'_>,
    arrival: &Arrival,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    let LockedSender { runtime, channel, provider_id, at, .. } = sender;
    let referred = match &arrival.refers_to {
        Some(id) => connection.message_by_provider_id(&channel.id, id, &sender.contact.id).await?,
        None => None,
    };
    // Quoting a question names it, as its buttons do.
    let question_id = arrival
        .question_id
        .as_deref()
        .or(referred.as_ref().and_then(|message| Some(message.question.as_ref()?.id.as_str())));
    let mut locked = sender.lock_thread(connection, question_id).await?;
    let text = &arrival.text[..arrival.text.floor_char_boundary(runtime.limits.message_bytes)];
    connection.remember_arrival(&channel.id, provider_id, &locked.thread.id, &excerpt(text)).await?;

    let has_released = hear(connection, channel, &mut sender.contact, at).await?;

    let keys = runtime.opt_out_keys(&sender.contact)?;
    let is_out = connection.opt_outs(&keys).await?.contains(&OptOut::All);
    let mut change = channel.change_of_mind(arrival);
    // A needless START goes to the agent. It is noted too, since it may have overtaken a STOP.
    if change.take_if(|change| !change.is_out && !is_out).is_some() {
        connection.set_opt_out(&keys, OptOut::All, false, at).await?;
    }
    let mut message = MessageData::new(Role::User, text);
    for attached in &arrival.files {
        let file = FileData::new(&attached.name, &attached.media_type);
        connection.insert_unfetched_file(&locked.thread.id, &file, &attached.source).await?;
        message.files.push(file);
    }
    let claim = if let Some(change) = change {
        locked.append(NewEvent::message(&message)?);
        sender.change_consent(connection, &mut locked, change).await.map(|()| None)?
    } else if let Some(why) = sender.why_unanswered(connection, &mut locked, is_out).await? {
        message.unanswered = Some(why);
        locked.append(NewEvent::message(&message)?);
        None
    } else {
        let answers = match arrival.is_unreadable {
            true => None,
            false => take_answer(connection, &locked, text, question_id, Some(at.after(CLOCK_SLACK))).await?,
        };
        let (now, is_short) = (connection.now(), text.chars().count() <= LONGEST_IN_BURST);
        let burst = channel.settings.burst_time.filter(|_| answers.is_none());
        let origin = Origin {
            provider_id: provider_id.to_owned(),
            context: context(arrival, referred.as_ref(), has_released),
            burst: burst.map(|wait| (now.0, if is_short { now.after(wait).0 } else { now.0 })),
        };
        enqueue(
            connection,
            &mut locked,
            &new_id("turn"),
            &TurnInput::from_channel(message, origin, answers),
            node,
        )
        .await?
    };
    connection.save_contact(&sender.contact).await?;
    connection.save_thread(locked).await.map(|()| claim)
}

impl LockedSender<'_> {
    /// An answer goes to its question's thread, if that is one of the sender's.
    async fn lock_thread(
        &mut self,
        connection: &mut Connection,
        question_id: Option<&str>,
    ) -> Result<LockedThread> {
        if let Some(id) = question_id
            && let Some(question) = connection.question(id).await?
            && let Some(thread) = connection.thread(&question.thread_id).await?
            && thread.contact_id.as_ref() == Some(&self.contact.id)
        {
            self.contact.thread_id = Some(thread.id);
        }
        current_thread(connection, self.channel, &mut self.contact).await
    }

    async fn change_consent(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
        change: ChangeOfMind,
    ) -> Result<()> {
        let Self { runtime, channel, contact, at, .. } = self;
        let has_changed =
            runtime.set_consent(connection, (contact, locked), (OptOut::All, change.is_out), *at).await?;
        if !has_changed || change.is_confirmed_by_provider {
            return Ok(());
        }
        let phrase = if change.is_out { &runtime.phrases.opted_out } else { &runtime.phrases.opted_in };
        let start = channel.settings.start_words.first().map_or("START", String::as_str);
        let mut confirmation = Outgoing::new(&phrase.replace("{start}", start));
        confirmation.terms.confirms_opt_out = change.is_out;
        connection.say(locked, &confirmation).await
    }

    /// Tells staff of the first such message in each hour.
    async fn why_unanswered(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
        is_out: bool,
    ) -> Result<Option<Unanswered>> {
        let exceeds = |count: i64, limit: usize| usize::try_from(count).is_ok_and(|count| count > limit);
        let written =
            connection.count_within(&format!("written:{}", self.contact.id), Duration::from_mins(1)).await?;
        let (why, notice) = if is_out {
            (
                Unanswered::OptedOut,
                "A user who has opted out has written. It is stored, and cannot be answered until they opt back in.",
            )
        } else if exceeds(written, self.channel.settings.messages_per_minute)
            || exceeds(locked.thread.queued + 1, self.runtime.limits.queued_messages)
        {
            (
                Unanswered::Flood,
                "A user is writing faster than the limit. What is over it is stored, and not answered.",
            )
        } else {
            return Ok(None);
        };
        if connection
            .count_within(&format!("unanswered:{}", self.contact.id), Duration::from_hours(1))
            .await?
            == 1
        {
            locked.append(NewEvent::notice(Severity::Warning, notice)?);
        }
        Ok(Some(why))
    }
}

fn excerpt(text: &str) -> String {
    text.chars().take(LONGEST_EXCERPT).collect()
}

fn context(arrival: &Arrival, referred: Option<&MessageData>, has_released: bool) -> Vec<String> {
    let release = has_released.then(|| {
        "Your latest messages were held, and reach the user only now. Do not repeat them.".to_owned()
    });
    // What such a message quotes is the template that announced them.
    let reference = arrival.refers_to.as_ref().filter(|_| referred.is_some() || !has_released).map(|_| {
        let verb = if arrival.is_edit { "replaces" } else { "answers" };
        match referred {
            Some(MessageData { role, content, .. }) => {
                let whose = if *role == Role::User { "their own" } else { "your" };
                format!("This message {verb} {whose} earlier one: {}", json!(excerpt(content)))
            }
            None => format!("This message {verb} an earlier one, whose text is not known."),
        }
    });
    release.into_iter().chain(reference).chain(arrival.context.iter().cloned()).collect()
}
