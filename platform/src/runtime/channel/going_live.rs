//! What stands between a person and the agent's first answer: `only_addresses`, a pause, and the disclosure.

use serde_json::{Value, json};

use super::Channel;
use crate::config::ChannelMode;
use crate::runtime::Runtime;
use crate::store::{Connection, LockedThread, NewEvent, Outgoing, Receipt, Result, Unanswered};

impl Channel {
    /// Why the agent does not answer this address, if it does not.
    pub(super) async fn why_closed(
        &self,
        connection: &mut Connection,
        address: Option<&String>,
    ) -> Result<Option<Unanswered>> {
        let is_own = |listed: &String| address.is_some() && self.matched(listed).as_ref() == address;
        if self.settings.only.as_ref().is_some_and(|only| !only.iter().any(is_own)) {
            return Ok(Some(Unanswered::NotListed));
        }
        Ok((self.mode(connection).await? == ChannelMode::Paused).then_some(Unanswered::Paused))
    }

    fn matched(&self, spelling: &str) -> Option<String> {
        self.adapter.person_at(spelling)?.address
    }
}

impl Runtime {
    fn channel_of<'a>(&self, locked: &'a LockedThread) -> Option<(&Channel, &'a str)> {
        Some((self.channels.get(locked.thread.channel.as_ref()?)?, locked.thread.contact_id.as_ref()?))
    }

    pub(in crate::runtime) async fn is_closed_to(
        &self,
        connection: &mut Connection,
        locked: &LockedThread,
    ) -> Result<bool> {
        let Some((channel, contact_id)) = self.channel_of(locked) else { return Ok(false) };
        let contact = connection.contact(contact_id).await?;
        // An unverified sender has only a spelling.
        let address =
            contact.and_then(|contact| contact.address.or_else(|| channel.matched(&contact.spelling?)));
        Ok(channel.why_closed(connection, address.as_ref()).await?.is_some())
    }

    /// Says, once to each person, what the channel's `disclosure` does. It goes before any turn for their words.
    pub(in crate::runtime) async fn disclose(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
        reply_context: Option<&Value>,
    ) -> Result<()> {
        let Some((channel, contact_id)) = self.channel_of(locked) else { return Ok(()) };
        let Some(text) = channel.settings.disclosure.as_ref().filter(|_| locked.thread.taken_by.is_none())
        else {
            return Ok(());
        };
        let receipt = Receipt { key: format!("disclosure/{contact_id}"), fingerprint: String::new() };
        if connection.find_receipt(&receipt.key).await?.is_some() {
            return Ok(());
        }
        connection.insert_receipt(&receipt, &locked.thread.id).await?;
        let mut notice = Outgoing::of_platform(text);
        (notice.message.is_notification, notice.terms.reply_context) = (true, reply_context.cloned());
        let number = locked.speak(&notice, |event| event)?;
        locked.append(NewEvent::new("disclosure", &json!({ "text": text, "message_id": number }))?);
        Ok(())
    }
}
