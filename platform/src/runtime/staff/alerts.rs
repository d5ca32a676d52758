//! Reaching staff who are not watching: alerts of what is urgent, and reminders of what was left.

use deskbell_sdk::Severity;
use serde_json::json;

use crate::runtime::Runtime;
use crate::runtime::outbox::send_unlogged;
use crate::store::{
    Addressee, Connection, ForStaff, Gist, NewEvent, Outgoing, Result, SendTerms, Work, WorkKind,
};

const REMINDERS_PER_PASS: usize = 64;
const ALERTS_PER_PASS: i64 = 1000;

impl Runtime {
    /// An error says what is wired wrongly.
    pub(crate) fn check_alerts(&self) -> Result<(), String> {
        let unreachable = self.staff.alert.iter().find_map(|address| self.recipient(address, None).err());
        unreachable.map_or(Ok(()), |cause| Err(format!("[staff] `alert`: {cause}")))
    }
}

pub(in crate::runtime) async fn remind_and_alert(
    connection: &mut Connection,
    runtime: &Runtime,
) -> Result<()> {
    for mut locked in connection.lock_threads_to_remind(REMINDERS_PER_PASS).await? {
        locked.remind_at = None;
        if let Some(holder) = &locked.thread.taken_by {
            let message = format!(
                "{holder} still has this thread, and its agent says nothing until it is handed back."
            );
            let event = NewEvent::new(
                "takeover.forgotten",
                &json!({ "severity": Severity::Urgent, "message": message }),
            )?;
            connection.close_work(&crate::store::person_subject(&locked.thread.id)).await?;
            locked.append(event.to(Addressee::Staff));
        }
        if locked.thread.waiting_since.is_some() {
            let words = runtime.words_if_away().unwrap_or_else(|| runtime.phrases.staff_busy.clone());
            connection.say(&mut locked, &Outgoing::of_platform(&words)).await?;
        }
        connection.save_thread(locked).await?;
    }
    alert(connection, runtime).await
}

/// One message to each address, for all that is due. A call for a person waits for opening hours.
async fn alert(connection: &mut Connection, runtime: &Runtime) -> Result<()> {
    let (now, staff) = (connection.now(), &runtime.staff);
    let (opening, mut due) =
        (staff.next_opening(now, &runtime.timezone), connection.lock_due_alerts(ALERTS_PER_PASS).await?);
    let waits = |work: &Work| work.kind == WorkKind::Person && opening > now;
    // A burst of notices is one alert a minute, and the rest follow together.
    let minute = std::time::Duration::from_mins(1);
    let is_too_soon = !due.iter().all(waits) && connection.count_within("alerts", minute).await? > 1;
    for work in &due {
        let next = if waits(work) {
            opening
        } else {
            now.after(if is_too_soon { minute } else { staff.repeat_time.0 })
        };
        connection.set_alert_time(work.event.id, Some(next).filter(|_| !staff.alert.is_empty())).await?;
    }
    due.retain(|work| !waits(work) && !is_too_soon);
    let Some(first) = due.first() else { return Ok(()) };
    let more = if due.len() > 1 { format!(" There are {} more.", due.len() - 1) } else { String::new() };
    let text = format!("{}{more}\n\n{}/console#/work", headline(first)?, runtime.base_url);
    for recipient in staff.alert.iter().filter_map(|address| runtime.alert_recipient(address)) {
        let terms = SendTerms {
            address: recipient.person.address.clone(),
            subject: Some("Deskbell needs you".into()),
            deadline: Some(now.after(staff.repeat_time.0).0),
            for_staff: Some(ForStaff::Alert(text.clone())),
            is_urgent: true,
            ..SendTerms::default()
        };
        send_unlogged(connection, runtime, &recipient, terms).await?;
    }
    Ok(())
}

/// What is about a thread or comes of a run may quote a user, and so stays in the console.
fn headline(Work { event, .. }: &Work) -> Result<String> {
    Ok(match event.name.as_str() {
        "person.asked" => "Somebody is waiting for a person.".into(),
        "takeover.forgotten" => "A thread is still taken over, and its agent says nothing meanwhile.".into(),
        _ if event.thread_id.is_some() || event.run_id.is_some() => "An urgent notice is waiting.".into(),
        _ => event.data::<Gist>()?.message(),
    })
}

impl Runtime {
    /// By a channel with no window if there is one, since staff seldom write to their own desk.
    fn alert_recipient(&self, address: &str) -> Option<crate::runtime::channel::Recipient> {
        self.recipients(address, None)
            .min_by_key(|recipient| recipient.channel.adapter.traits().window.is_some())
    }
}
