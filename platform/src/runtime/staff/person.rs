//! Asking for a person.

use deskbell_sdk::Severity;
use serde_json::json;

use crate::runtime::Runtime;
use crate::store::{Addressee, Connection, LockedThread, NewEvent, Outgoing, Result};

/// For each thread, so that no user can keep staff's phones ringing.
const MOST_PER_HOUR: i64 = 3;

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
        let now = self.clock.now();
        let opening = self.staff.next_opening(now, &self.timezone);
        match opening > now {
            true => self
                .phrases
                .staff_away
                .replace("{opening}", &self.local_time(opening).strftime("%Y-%m-%d %H:%M").to_string()),
            false => self.phrases.person_asked.clone(),
        }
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
    let was_asked = locked.thread.taken_by.is_some() || locked.remind_at.is_some();
    locked.thread.waiting_since.get_or_insert(now);
    if was_asked
        || connection.count_within(&format!("person:{thread_id}"), std::time::Duration::from_hours(1)).await?
            > MOST_PER_HOUR
    {
        return Ok(());
    }
    let is_open = runtime.staff.next_opening(now, &runtime.timezone) <= now;
    locked.remind_at = is_open.then(|| now.after(runtime.staff.wait_time.0));
    connection.close_work(&crate::store::person_subject(&thread_id)).await?;
    let data = json!({ "reason": reason, "severity": Severity::Urgent, "message": format!("A person is asked for: {reason}") });
    locked.append(NewEvent::new("person.asked", &data)?.to(Addressee::Staff));
    if is_silent || (is_open && !is_users_wish) {
        return Ok(());
    }
    connection.say(locked, &Outgoing::of_platform(&runtime.words_for_asker())).await
}
