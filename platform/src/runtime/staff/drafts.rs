//! Going live gently: a channel's mode, and what staff do with a message that is a draft or has failed.

use std::sync::Arc;

use deskbell_sdk::Delivery;
use deskbell_sdk::internal::Lookup;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::StaffRefusal;
use crate::config::ChannelMode;
use crate::runtime::Runtime;
use crate::runtime::answers::deliver_answer;
use crate::runtime::channel::Channel;
use crate::store::{
    Addressee, Changes, Connection, LockedThread, MessageData, NewEvent, OutboxRow, RecordScope, Result,
    SendStatus, message_subject,
};

const MODE_KEY: &str = "mode";

/// A mode that staff have set. It holds for as long as the configuration's stays the same.
#[derive(Serialize, Deserialize)]
struct SetMode {
    mode: ChannelMode,
    configured: ChannelMode,
}

pub(crate) enum Verdict {
    /// With other words, which then are the author's.
    Send(Option<String>),
    Drop,
}

impl Channel {
    pub(crate) async fn mode(&self, connection: &mut Connection) -> Result<ChannelMode> {
        let stored =
            connection.records(&RecordScope::channel(&self.id), &Lookup::Key(MODE_KEY.into()), 1).await?;
        let set = stored.first().map(|(_, value)| serde_json::from_str::<SetMode>(value)).transpose()?;
        Ok(set.filter(|set| set.configured == self.settings.mode).map_or(self.settings.mode, |set| set.mode))
    }
}

impl Runtime {
    pub(crate) async fn set_mode(&self, channel: Arc<Channel>, mode: ChannelMode) -> Result<()> {
        self.store.write(set_mode, (channel, mode)).await
    }

    pub(crate) async fn judge(
        &self,
        message: (String, i64),
        author: String,
        verdict: Verdict,
    ) -> Result<Result<(), StaffRefusal>> {
        self.store.write(judge, (message, author, verdict)).await
    }
}

async fn set_mode(connection: &mut Connection, (channel, mode): &(Arc<Channel>, ChannelMode)) -> Result<()> {
    let value = serde_json::to_string(&SetMode { mode: *mode, configured: channel.settings.mode })?;
    connection
        .change_records(&RecordScope::channel(&channel.id), &Changes::from([(MODE_KEY.into(), Some(value))]))
        .await
}

async fn judge(
    connection: &mut Connection,
    ((thread_id, number), author, verdict): &((String, i64), String, Verdict),
) -> Result<Result<(), StaffRefusal>> {
    let Some(mut locked) = connection.lock_thread(thread_id).await? else {
        return Ok(Err(StaffRefusal::NoSuchThread));
    };
    let send = match connection.sends_of_messages(thread_id, *number, *number).await?.pop() {
        Some(seen) => connection.lock_send(&seen.lane, &seen.id).await?,
        None => None,
    };
    let is_open = |send: &OutboxRow| {
        send.status == SendStatus::Draft
            || (send.status == SendStatus::Failed && matches!(verdict, Verdict::Send(_)))
    };
    let Some(mut send) = send.filter(is_open) else { return Ok(Err(StaffRefusal::NoSuchMessage)) };
    match verdict {
        Verdict::Send(words) => {
            let mut message: MessageData = connection.event(thread_id, *number).await?.data()?;
            let words = words.as_ref().filter(|words| **words != message.content);
            if let Some(words) = words {
                (message.content, message.author) = (words.clone(), Some(author.clone()));
                connection.replace_message(locked.thread.pk, *number, &message).await?;
            }
            if send.status == SendStatus::Failed {
                // Its deadline and its time to be held would fail it again at once.
                (send.terms.deadline, send.announcement_id, send.created_at) = (None, None, connection.now());
                // The parts that have arrived do not go again, unless the words are new.
                for tried in connection.tries_of(&send.id).await? {
                    if words.is_some() || tried.status.as_sent().is_none() {
                        connection.delete_try(&tried.id).await?;
                    }
                }
                connection.close_work(&message_subject(thread_id, *number)).await?;
            }
            (send.status, send.error, send.parts, send.terms.is_approved) =
                (SendStatus::Queued, None, 0, true);
        }
        Verdict::Drop => drop_draft(connection, &mut locked, &mut send, *number).await?,
    }
    connection.save_send(&send).await?;
    connection.advance_lane(&send.lane).await?;
    locked.append(NewEvent::new(
        "delivery",
        &json!({ "message_id": number, "status": send.status, "author": author }),
    )?);
    let is_called_for = locked.remind_at.is_some() || locked.thread.taken_by.is_some();
    if !is_called_for && !connection.has_drafts(thread_id).await? {
        locked.thread.waiting_since = None;
    }
    connection.save_thread(locked).await.map(Ok)
}

async fn drop_draft(
    connection: &mut Connection,
    locked: &mut LockedThread,
    send: &mut OutboxRow,
    number: i64,
) -> Result<()> {
    send.status = SendStatus::Withdrawn;
    connection.withdraw_message(locked, number).await?;
    let line = "Staff have dropped a message from your side, which the user never got.";
    locked.append(NewEvent::new("notification", &json!({ "line": line }))?.to(Addressee::Agent));
    if let Some(id) = &send.question_id
        && let Some(question) = connection.question(id).await?
    {
        deliver_answer(connection, &question, "null").await?;
    }
    let Some((run_id, signal)) = send.terms.waiter.take() else { return Ok(()) };
    connection
        .insert_signal(
            &run_id,
            &signal,
            &serde_json::to_string(&Delivery::Failed("staff dropped it".into()))?,
        )
        .await
}
