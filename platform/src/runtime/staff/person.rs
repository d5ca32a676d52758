//! Asking for a person.

use std::time::Duration;

use deskbell_sdk::Severity;
use serde_json::json;

use crate::runtime::Runtime;
use crate::store::{Addressee, Connection, LockedThread, NewEvent, Outgoing, Result, person_subject};

/// For each thread, so that no user can keep staff's phones ringing.
const MOST_ALERTS_PER_HOUR: i64 = 3;

impl Runtime {
    /// Whether these words are nothing but a request for a person.
    pub(in crate::runtime) fn is_call_for_person(&self, text: &str) -> bool {
        let word = text.trim_matches(|character: char| !character.is_alphanumeric());
        self.staff
            .words
            .iter()
            .any(|other| word.len() <= 4 * other.len() && other.to_lowercase() == word.to_lowercase())
    }

    /// What a user who asks for a person now is told.
    pub(in crate::runtime) fn words_for_asker(&self) -> String {
        self.words_if_away().unwrap_or_else(|| self.phrases.person_asked.clone())
    }

    pub(super) fn words_if_away(&self) -> Option<String> {
        let now = self.clock.now();
        let opening = Some(self.staff.next_opening(now, &self.timezone)).filter(|opening| *opening > now)?;
        let opening = self.local_time(opening).strftime("%Y-%m-%d %H:%M").to_string();
        Some(self.phrases.staff_away.replace("{opening}", &opening))
    }
}

/// The user hears of it outside opening hours, and also if they have asked themselves. With `is_silent`, the caller tells them.
pub(in crate::runtime) async fn ask_for_person(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    (reason, is_users_wish): (&str, bool),
    is_silent: bool,
) -> Result<()> {
    let (now, thread_id) = (connection.now(), locked.thread.id.clone());
    let patience = now.after(runtime.staff.wait_time.0);
    locked.thread.waiting_since.get_or_insert(now);
    if locked.thread.taken_by.is_some() || locked.remind_at.is_some() {
        locked.remind_at.get_or_insert(patience);
        return Ok(());
    }
    let is_open = runtime.words_if_away().is_none();
    locked.remind_at = is_open.then_some(patience);
    let calls = connection.count_within(&format!("person:{thread_id}"), Duration::from_hours(1)).await?;
    let subject = person_subject(&thread_id);
    // One that is over the limit must not silence an earlier one's alert.
    if calls <= MOST_ALERTS_PER_HOUR || !connection.has_work(&subject).await? {
        connection.close_work(&subject).await?;
        let severity = if calls <= MOST_ALERTS_PER_HOUR { Severity::Urgent } else { Severity::Warning };
        let message = format!("A person is asked for: {reason}");
        let data = json!({ "reason": reason, "severity": severity, "message": message });
        locked.append(NewEvent::new("person.asked", &data)?.to(Addressee::Staff));
    }
    if is_silent || (is_open && !is_users_wish) {
        return Ok(());
    }
    connection.say(locked, &Outgoing::of_platform(&runtime.words_for_asker())).await
}

/// From now on only a draft makes the thread wait for a person.
pub(in crate::runtime) async fn stop_waiting(
    connection: &mut Connection,
    locked: &mut LockedThread,
) -> Result<()> {
    locked.remind_at = None;
    if !connection.has_drafts(&locked.thread.id).await? {
        locked.thread.waiting_since = None;
    }
    connection.close_work(&person_subject(&locked.thread.id)).await.map(drop)
}
