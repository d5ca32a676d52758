//! STOP and START, and the providers' own opt-outs.

use std::time::Duration;

use deskbell_sdk::Severity;
use serde_json::json;

use super::message::LockedSender;
use super::{Arrival, Channel};
use crate::clock::Timestamp;
use crate::config::ChannelSettings;
use crate::runtime::Runtime;
use crate::store::{Addressee, Connection, Contact, LockedThread, NewEvent, OptOut, Outgoing, Result};

/// How many of one sender's changes of mind are announced in an hour. Each confirmation is billed.
const ANNOUNCED_CHANGES: i64 = 6;

/// What a message does to its sender's consent.
pub(super) struct ChangeOfMind {
    pub(super) is_out: bool,
    pub(super) is_confirmed_by_provider: bool,
}

impl Channel {
    /// Refuses words by which somebody who has stopped could not start again.
    pub(super) fn check_words(&self) -> Result<(), String> {
        let ChannelSettings { stop_words, start_words, .. } = &self.settings;
        if start_words.first().is_none_or(|word| word.trim().is_empty()) {
            return Err("`start_words` needs a word, or nobody could opt back in".into());
        }
        match start_words.iter().find(|word| stop_words.iter().any(|other| plain(other) == plain(word))) {
            Some(word) => Err(format!("`{word}` is among both `stop_words` and `start_words`")),
            None => Ok(()),
        }
    }

    /// Fills in the word by which to opt back in.
    pub(super) fn with_start_word(&self, phrase: &str) -> String {
        phrase.replace("{start}", self.settings.start_words.first().map_or("START", String::as_str))
    }

    /// The title of a question's button never counts.
    pub(super) fn change_of_mind(&self, arrival: &Arrival) -> Option<ChangeOfMind> {
        let (traits, settings) = (self.adapter.traits(), &self.settings);
        let among = |stop: bool, start: bool| if stop { Some(true) } else { start.then_some(false) };
        let by_provider = arrival.opts_out.or_else(|| {
            // The provider takes only the bare word.
            let is_bare = |other: &&str| arrival.text.trim().eq_ignore_ascii_case(other);
            among(traits.stop_words.iter().any(is_bare), traits.start_words.iter().any(is_bare))
        });
        let candidates =
            [arrival.gist.as_ref().unwrap_or(&arrival.text)].into_iter().chain(&arrival.consent_words);
        let by_us = candidates.filter(|_| arrival.question_id.is_none()).find_map(|text| {
            let word = plain(text);
            let is_word = |other: &String| plain(other) == word;
            among(settings.stop_words.iter().any(is_word), settings.start_words.iter().any(is_word))
        });
        Some(ChangeOfMind { is_out: by_provider.or(by_us)?, is_confirmed_by_provider: by_provider.is_some() })
    }
}

/// In lower case and without the marks around it, unless marks are all that it is, as an emoji is.
fn plain(text: &str) -> String {
    let word = text.trim_matches(|character: char| !character.is_alphanumeric());
    if word.is_empty() { text.trim() } else { word }.to_lowercase()
}

impl LockedSender<'_> {
    /// Whether the address has opted out, and the message cannot speak for it.
    pub(super) async fn is_barred_from_starting(
        &self,
        connection: &mut Connection,
        arrival: &Arrival,
    ) -> Result<bool> {
        let Some(threading) = &arrival.threading else { return Ok(false) };
        let key = self.runtime.opt_out_key(&self.channel.id, &threading.sender)?;
        Ok(connection.opt_outs(&[key]).await?.contains(&OptOut::All))
    }

    pub(super) async fn explain_start(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
        arrival: &Arrival,
    ) -> Result<()> {
        if self.is_flooding(connection, arrival).await? {
            return Ok(());
        }
        let mut advice = Outgoing::new(&self.channel.with_start_word(&self.runtime.phrases.start_by_reply));
        advice.terms.reply_context =
            arrival.threading.as_ref().map(|threading| threading.reply_context.clone());
        connection.say(locked, &advice).await
    }
}

impl Runtime {
    pub(super) fn opt_out_key(&self, channel_id: &str, name: &str) -> Result<String> {
        self.keyed_hash(&json!(["opt-out", channel_id, name]))
    }

    pub(crate) fn opt_out_keys(&self, contact: &Contact) -> Result<Vec<String>> {
        contact
            .address
            .iter()
            .chain(&contact.handle)
            .map(|name| self.opt_out_key(&contact.channel, name))
            .collect()
    }

    /// Records what a person said at the time `at`. If that changes anything it tells staff, and gives `true`, unless
    /// the sender who is `counted_as` so keeps changing their mind.
    pub(in crate::runtime) async fn set_consent(
        &self,
        connection: &mut Connection,
        (contact, locked): (&Contact, &mut LockedThread),
        (scope, is_out): (OptOut, bool),
        at: Timestamp,
        counted_as: &str,
    ) -> Result<bool> {
        let keys = self.opt_out_keys(contact)?;
        let was_out = connection.opt_outs(&keys).await?.contains(&scope);
        connection.set_opt_out(&keys, scope, is_out, at).await?;
        if connection.opt_outs(&keys).await?.contains(&scope) == was_out {
            return Ok(false);
        }
        let (name, verb) = if is_out { ("opted_out", "out of") } else { ("opted_in", "back in to") };
        let what = if scope == OptOut::All { "all messages" } else { "marketing" };
        let message = format!("The user has opted {verb} {what} on {}.", contact.channel);
        let data = json!({ "scope": scope, "severity": Severity::Info, "message": message });
        let event = NewEvent::new(name, &data)?;
        let changes =
            connection.count_within(&format!("consent:{counted_as}"), Duration::from_hours(1)).await?;
        let is_announced = changes <= ANNOUNCED_CHANGES;
        locked.append(if is_announced { event.to(Addressee::Staff) } else { event });
        if changes == ANNOUNCED_CHANGES + 1 {
            let notice = "A user keeps opting out and in. Their last word holds, but for up to an hour no change is confirmed or reported.";
            locked.append(NewEvent::notice(Severity::Warning, notice)?);
        }
        Ok(is_announced)
    }
}
