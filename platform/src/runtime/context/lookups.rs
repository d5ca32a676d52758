//! What a model may look up beyond its thread. Whatever is out of its reach looks just as if it did not exist.

use deskbell_sdk::internal::{self, LookUp};
use deskbell_sdk::{Role, Subject};

use super::records::{BY_STEP, revision_line};
use super::{MOST_LINES, line, top_lines, view_lines};
use crate::clock::Timestamp;
use crate::runtime::names::check_key;
use crate::runtime::turn::logged_messages;
use crate::runtime::{Runtime, check_thread_id};
use crate::store::{Connection, ContextKind, Page, RecordScope, Result, RevisionKind, Thread, TurnClaim};

struct Reach<'a> {
    runtime: &'a Runtime,
    claim: &'a TurnClaim,
    is_staff: bool,
}

impl Runtime {
    /// Gives lines for the model.
    pub(in crate::runtime) async fn look_up(&self, claim: &TurnClaim, look_up: &LookUp) -> Result<String> {
        let (reach, connection) = (
            Reach { runtime: self, claim, is_staff: self.is_staff_only(&claim.agent) },
            &mut self.store.read().await?,
        );
        let found = match look_up {
            LookUp::View => {
                let context = connection.context(&claim.thread_id).await?;
                top_lines(
                    context
                        .iter()
                        .filter(|item| item.kind == ContextKind::View)
                        .flat_map(|item| view_lines(&item.value)),
                    0,
                )
            }
            LookUp::Threads { user_id } => reach.threads(connection, user_id.as_deref()).await?,
            LookUp::Log { thread_id } => reach.log(connection, thread_id).await?,
            LookUp::Revisions { subject, user_id } => {
                reach.revisions(connection, subject, user_id.as_deref()).await?
            }
        };
        Ok(if found.is_empty() { "Nothing was found.".into() } else { found.replace('<', "&lt;") })
    }

    fn is_staff_only(&self, agent: &str) -> bool {
        self.registry.agents.get(agent).is_some_and(|agent| agent.definition.is_staff_only)
    }
}

impl Reach<'_> {
    /// A thread of a staff-only agent may tell of anybody, and so may one whose agent this node does not know.
    fn has(&self, thread: &Thread) -> bool {
        let is_public = self
            .runtime
            .registry
            .agents
            .get(&thread.agent)
            .is_some_and(|agent| !agent.definition.is_staff_only);
        self.is_staff || (thread.user_id == self.claim.user_id && is_public)
    }

    /// A model may fill in what it was told to leave out, so only staff's counts.
    fn whose<'a>(&'a self, asked: Option<&'a str>) -> Option<&'a str> {
        if self.is_staff { asked.filter(|id| check_key("", id).is_ok()) } else { Some(&self.claim.user_id) }
    }

    fn time(&self, time: Timestamp) -> String {
        self.runtime.local_time(time).strftime("%Y-%m-%d %H:%M").to_string()
    }

    async fn threads(&self, connection: &mut Connection, user_id: Option<&str>) -> Result<String> {
        let mut lines = Vec::new();
        let threads = connection.latest_threads(self.whose(user_id), MOST_LINES + 1).await?;
        for thread in threads
            .iter()
            .filter(|thread| thread.id != self.claim.thread_id && self.has(thread))
            .take(MOST_LINES)
        {
            let Thread { id, agent, channel, status, updated_at, user_id, .. } = thread;
            let user = if self.is_staff { format!(", user {user_id}") } else { String::new() };
            let (channel, status) =
                (channel.as_deref().unwrap_or("web chat"), format!("{status:?}").to_lowercase());
            lines.push(format!(
                "{id}: agent {agent}{user}, {channel}, {status}, last active {}",
                self.time(*updated_at)
            ));
            let state = connection.all_records(&RecordScope::thread(id)).await?;
            if !state.is_empty() {
                lines.push(line(&format!("Its state: {}", serde_json::to_string(&state)?)));
            }
        }
        Ok(lines.join("\n"))
    }

    async fn log(&self, connection: &mut Connection, thread_id: &str) -> Result<String> {
        let thread =
            if check_thread_id(thread_id).is_ok() { connection.thread(thread_id).await? } else { None };
        let Some(thread) = thread.filter(|thread| self.has(thread)) else { return Ok(String::new()) };
        let mut events = connection.history(thread.pk, thread.undone, true, 3 * MOST_LINES).await?;
        // A hook may yet change or refuse the message of a turn that has not ended.
        let ended: Vec<_> =
            events.iter().filter(|event| is_after_input(event)).map(|event| event.turn_id.clone()).collect();
        events.retain(|event| event.turn_id.is_none() || ended.contains(&event.turn_id));
        let messages = logged_messages(events)?;
        let lines = messages.iter().skip(messages.len().saturating_sub(MOST_LINES)).map(|message| {
            format!(
                "{}: {}",
                if message.role() == Role::User { "User" } else { "Assistant" },
                message.content()
            )
        });
        Ok(top_lines(lines, 0))
    }

    async fn revisions(
        &self,
        connection: &mut Connection,
        subject: &str,
        user_id: Option<&str>,
    ) -> Result<String> {
        let is_held = connection
            .context(&self.claim.thread_id)
            .await?
            .iter()
            .any(|item| item.kind == ContextKind::Holding && item.name == subject);
        let (scope, key) = match internal::subject(subject) {
            Some(Subject::Memory(key)) => {
                (RecordScope::user(self.whose(user_id).unwrap_or(&self.claim.user_id)), key)
            }
            // The app's records are everybody's, so holding one is what makes it this user's business.
            Some(Subject::Record(key)) if self.is_staff || is_held => (RecordScope::app(), key),
            _ => return Ok(String::new()),
        };
        if check_key("a key", &key).is_err() {
            return Ok(String::new());
        }
        let page = Page { after: 0, limit: MOST_LINES as i64 };
        let mut revisions = connection.revisions((&scope, &key), page, true).await?;
        if !self.is_staff && scope.owner().is_none() {
            // An earlier record under this key may have been another user's, and so may a step's run.
            let mut earlier = revisions.iter().take(revisions.len().saturating_sub(1));
            let start =
                earlier.rposition(|revision| revision.kind == RevisionKind::Removal).map_or(0, |at| at + 1);
            revisions.drain(..start);
            for revision in &mut revisions {
                revision.reason.take_if(|reason| reason.starts_with(BY_STEP));
            }
        }
        let lines = revisions.into_iter().map(|revision| {
            let what = revision_line(subject, revision.kind, &revision.author, revision.reason.as_deref());
            format!("{}, version {}: {what}", self.time(revision.created_at), revision.version)
        });
        Ok(top_lines(lines, 0))
    }
}

fn is_after_input(event: &crate::store::Event) -> bool {
    event.data::<crate::store::MessageData>().is_ok_and(|message| message.role == Role::Assistant)
}
