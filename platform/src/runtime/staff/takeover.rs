//! Taking a thread over, replying in it, and handing it back.

use std::sync::Arc;

use deskbell_sdk::{File, Role};
use serde_json::json;

use super::{StaffRefusal, stop_waiting};
use crate::runtime::turn::{Origin, TurnInput, end_for_takeover, enqueue};
use crate::runtime::{Refusal, Runtime};
use crate::store::{
    Addressee, Connection, ContextKind, HeldBack, LockedThread, MessageData, NewEvent, Outgoing, Receipt,
    Result, SendStatus, StoreError, ThreadStatus, TurnStatus, new_id, person_subject,
};

pub(crate) enum StaffAct {
    TakeOver,
    Reply(Box<StaffReply>),
    HandBack,
}

pub(crate) struct StaffReply {
    pub(crate) outgoing: Outgoing,
    pub(crate) files: Vec<File>,
    pub(crate) receipt: Option<Receipt>,
}

impl Runtime {
    /// Gives the number of a reply.
    pub(crate) async fn staff_act(
        self: &Arc<Self>,
        thread_id: String,
        author: String,
        act: StaffAct,
    ) -> Result<Result<Option<i64>, StaffRefusal>> {
        self.store.write(staff_act, (self.clone(), thread_id, author, act)).await
    }

    /// Gives the input of a failed turn another, and gives that one's id.
    pub(crate) async fn retry_turn(
        self: &Arc<Self>,
        turn_id: String,
    ) -> Result<Result<String, StaffRefusal>> {
        self.store.write(retry_turn, (self.clone(), turn_id)).await
    }
}

async fn staff_act(
    connection: &mut Connection,
    (runtime, thread_id, author, act): &(Arc<Runtime>, String, String, StaffAct),
) -> Result<Result<Option<i64>, StaffRefusal>> {
    let Some(locked) = connection.lock_thread(thread_id).await? else {
        return Ok(Err(StaffRefusal::NoSuchThread));
    };
    if let StaffAct::HandBack = act {
        return hand_back(connection, runtime, locked, author).await.map(|()| Ok(None));
    }
    if locked.thread.status == ThreadStatus::Terminated {
        return Ok(Err(StaffRefusal::Thread(Refusal::Terminated)));
    }
    let agent = runtime.registry.agents.get(&locked.thread.agent);
    let is_typed = agent.is_some_and(|agent| agent.definition.input.is_some());
    if is_typed || locked.thread.root_id.is_some() {
        return Ok(Err(StaffRefusal::NoPerson));
    }
    let StaffAct::Reply(staff_reply) = act else {
        let locked = take_over(connection, runtime, locked, author).await?;
        return connection.save_thread(locked).await.map(|()| Ok(None));
    };
    let StaffReply { outgoing, files, receipt } = &**staff_reply;
    if let Some(receipt) = receipt
        && let Some((fingerprint, number)) = connection.find_receipt(&receipt.key).await?
    {
        return Ok(if fingerprint == receipt.fingerprint {
            Ok(number.parse().ok())
        } else {
            Err(StaffRefusal::Thread(Refusal::KeyReused))
        });
    }
    let mut outgoing = outgoing.clone();
    outgoing.message.files = connection.insert_files(thread_id, files).await?;
    let number = reply(connection, runtime, locked, (author, outgoing), true).await?;
    if let Some(receipt) = receipt {
        connection.insert_receipt(receipt, &number.to_string()).await?;
    }
    Ok(Ok(Some(number)))
}

/// Takes the thread over, logs the message and saves the thread. Without `is_to_send`, the user has it already.
pub(in crate::runtime) async fn reply(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: LockedThread,
    (author, mut outgoing): (&str, Outgoing),
    is_to_send: bool,
) -> Result<i64> {
    let mut locked = take_over(connection, runtime, locked, author).await?;
    (outgoing.message.author, outgoing.terms.is_approved, locked.thread.waiting_since) =
        (Some(author.to_owned()), true, None);
    let number = if is_to_send {
        locked.speak(&outgoing, |event| event)?
    } else {
        locked.append(NewEvent::message(&outgoing.message)?)
    };
    connection.save_thread(locked).await.map(|()| number)
}

/// Ends the agent's turns and withdraws its unsent replies, unless that has been done. The caller saves the thread.
async fn take_over(
    connection: &mut Connection,
    runtime: &Runtime,
    mut locked: LockedThread,
    author: &str,
) -> Result<LockedThread> {
    let (thread_id, before) = (locked.thread.id.clone(), locked.thread.taken_by.replace(author.to_owned()));
    if before.as_deref() != Some(author) {
        if let Some(colleague) = &before {
            connection.remove_context(&thread_id, ContextKind::Presence, colleague).await?;
        }
        locked.append(NewEvent::new("takeover", &json!({ "author": author }))?);
    }
    if before.is_none() {
        for mut send in connection.lock_unsent_replies(&locked).await? {
            (send.status, send.due_at, send.node, send.fence) =
                (SendStatus::Withdrawn, None, None, send.fence + 1);
            connection.save_send(&send).await?;
            connection.advance_lane(&send.lane).await?;
            let number = send.event.unwrap_or_default();
            connection.withdraw_message(&locked, number).await?;
            locked
                .append(NewEvent::new("delivery", &json!({ "message_id": number, "status": send.status }))?);
        }
        end_for_takeover(connection, runtime, locked).await?;
        locked = connection.lock_thread(&thread_id).await?.ok_or(StoreError::Stale)?;
    }
    locked.remind_at = Some(connection.now().after(runtime.staff.remind_time.0));
    connection.close_work(&person_subject(&thread_id)).await?;
    connection.put_context(&mut locked, ContextKind::Presence, author, &()).await.map(|()| locked)
}

/// During a takeover: a user's message joins the log, and any other input waits for the handback.
pub(in crate::runtime) async fn hold_input(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    turn_id: &str,
    input: &TurnInput,
) -> Result<()> {
    if !input.is_message() {
        return connection
            .hold_back(locked, &HeldBack::Turn(turn_id.to_owned(), serde_json::to_string(input)?))
            .await;
    }
    locked.append(input.event_without_turn(runtime.registry.agents.get(&locked.thread.agent))?);
    locked.thread.waiting_since.get_or_insert(connection.now());
    // Staff have had their reminder, and now somebody waits for them again.
    locked.remind_at.get_or_insert(connection.now().after(runtime.staff.wait_time.0));
    Ok(())
}

async fn hand_back(
    connection: &mut Connection,
    runtime: &Runtime,
    mut locked: LockedThread,
    author: &str,
) -> Result<()> {
    let (thread_id, waiting_since) = (locked.thread.id.clone(), locked.thread.waiting_since);
    stop_waiting(connection, &mut locked).await?;
    let Some(holder) = locked.thread.taken_by.take() else { return connection.save_thread(locked).await };
    connection.remove_context(&thread_id, ContextKind::Presence, &holder).await?;
    locked.append(NewEvent::new("handback", &json!({ "author": author }))?);
    let line = format!(
        "{holder}, of staff, had taken this conversation over, and has handed it back. What was said on your side meanwhile was staff's."
    );
    locked.append(NewEvent::new("notification", &json!({ "line": line }))?.to(Addressee::Agent));
    let unanswered = unanswered(connection, &locked).await?;
    if !unanswered.is_empty() && runtime.is_closed_to(connection, &locked).await? {
        locked.thread.waiting_since = waiting_since.or(Some(connection.now()));
    } else if !unanswered.is_empty() {
        let last = connection.users_message(&thread_id, i64::MAX, true).await?;
        let origin = last.as_ref().map(Origin::of).transpose()?.flatten();
        let reply_context = origin.and_then(|origin| origin.reply_context);
        runtime.disclose(connection, &mut locked, reply_context.as_ref()).await?;
        let input = TurnInput::unanswered(unanswered.join("\n"));
        enqueue(connection, runtime, &mut locked, &new_id("turn"), &input, None).await?;
    }
    let open = connection.questions_for_user(&thread_id).await?;
    for held in connection.take_held_back(&locked).await? {
        match held {
            HeldBack::Turn(id, input) => drop(
                enqueue(connection, runtime, &mut locked, &id, &serde_json::from_str(&input)?, None).await?,
            ),
            HeldBack::Question(asked)
                if open
                    .iter()
                    .any(|open| asked.message.question.as_ref().is_some_and(|asked| asked.id == open.id)) =>
            {
                connection.say(&mut locked, &asked).await?
            }
            HeldBack::Question(_) => {}
        }
    }
    if locked.thread.turn_id.is_none() && locked.thread.channel.is_none() {
        connection.mark_questions_sent(&thread_id).await?;
    }
    connection.save_thread(locked).await
}

/// The user's words since the last reply, the agent's or staff's. What a run has said answers nothing.
async fn unanswered(connection: &mut Connection, locked: &LockedThread) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for event in connection.last_messages(locked).await? {
        let MessageData { role, content, author, .. } = event.data()?;
        if role != Role::User && (author.is_some() || event.turn_id.is_some()) {
            words.clear();
        } else if role == Role::User && (event.turn_id.is_some() || TurnInput::was_for_staff(&event)) {
            words.push(content);
        }
    }
    Ok(words)
}

/// Before staff give something a turn.
pub(in crate::runtime) fn check_agent_has(locked: &LockedThread) -> Result<(), StaffRefusal> {
    match (locked.thread.status, &locked.thread.taken_by) {
        (ThreadStatus::Terminated, _) => Err(StaffRefusal::Thread(Refusal::Terminated)),
        (_, Some(_)) => Err(StaffRefusal::Thread(Refusal::TakenOver)),
        _ => Ok(()),
    }
}

async fn retry_turn(
    connection: &mut Connection,
    (runtime, turn_id): &(Arc<Runtime>, String),
) -> Result<Result<String, StaffRefusal>> {
    let Some(turn) = connection.turn(turn_id).await?.map(|turn| turn.outcome) else {
        return Ok(Err(StaffRefusal::NoSuchTurn));
    };
    let mut locked = connection.lock_thread(&turn.thread_id).await?.ok_or(StoreError::Stale)?;
    let receipt = Receipt { key: format!("retry/{turn_id}"), fingerprint: String::new() };
    let input = TurnInput::again(&connection.inputs_of_turn(turn_id).await?)?;
    let Some(input) = input.filter(|_| turn.status == TurnStatus::Failed) else {
        return Ok(Err(StaffRefusal::NotFailed));
    };
    if connection.find_receipt(&receipt.key).await?.is_some() {
        return Ok(Err(StaffRefusal::NotFailed));
    }
    if let Err(refusal) = check_agent_has(&locked) {
        return Ok(Err(refusal));
    }
    let id = new_id("turn");
    connection.insert_receipt(&receipt, &id).await?;
    connection.close_work(turn_id).await?;
    enqueue(connection, runtime, &mut locked, &id, &input, None).await?;
    connection.save_thread(locked).await.map(|()| Ok(id))
}
