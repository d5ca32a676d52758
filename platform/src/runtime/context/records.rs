//! Changing and commenting on the app's records and users' memory, under an author's name.

use std::collections::BTreeMap;
use std::sync::Arc;

use deskbell_sdk::{Error, Subject};

use super::ContextRefusal;
use super::additions::{check_text, is_flood};
use super::holders::tell_holders;
use crate::runtime::Runtime;
use crate::runtime::names::check_key;
use crate::store::{Changes, Connection, Mark, Record, RecordScope, Result, RevisionKind, Run};

/// How the reason starts that a step's change is given.
pub(super) const BY_STEP: &str = "its step ";

pub(crate) enum RecordEdit {
    /// With no value, it is removed.
    Change(Option<String>),
    Comment,
}

/// A request from outside.
pub(crate) struct Revising {
    pub(crate) scope: RecordScope,
    pub(crate) key: String,
    pub(crate) edit: RecordEdit,
    /// Whom the record names from now on.
    pub(crate) user_id: Option<String>,
    /// That which the record must have. Zero if it must not exist.
    pub(crate) version: Option<i64>,
    pub(crate) author: String,
    /// Why, or the comment.
    pub(crate) reason: Option<String>,
}

impl Runtime {
    pub(crate) fn check_revising(
        &self,
        Revising { key, edit, author, reason, .. }: &Revising,
    ) -> Result<(), Error> {
        check_key("a key", key)?;
        check_key("an author's name", author)?;
        let what = if matches!(edit, RecordEdit::Comment) { "the comment" } else { "the reason" };
        reason.iter().try_for_each(|reason| check_text(what, reason))?;
        if let RecordEdit::Change(Some(value)) = edit { self.check_size("the value", value) } else { Ok(()) }
    }

    /// Gives the record as it is afterwards.
    pub(crate) async fn revise(
        self: &Arc<Self>,
        revising: Revising,
    ) -> Result<Result<Option<Record>, ContextRefusal>> {
        self.store.write(revise, (self.clone(), revising)).await
    }
}

pub(super) fn subject_of(scope: &RecordScope, key: &str) -> String {
    let subject = if scope.owner().is_some() { Subject::Memory } else { Subject::Record };
    subject(key.to_owned()).to_string()
}

fn verb(kind: RevisionKind) -> &'static str {
    match kind {
        RevisionKind::Change => "changed",
        RevisionKind::Removal => "removed",
        RevisionKind::Comment => "commented on",
    }
}

/// It has no value, which may be another user's by now.
pub(super) fn revision_line(subject: &str, kind: RevisionKind, author: &str, reason: Option<&str>) -> String {
    format!(
        "{subject} was {} by {author}{}",
        verb(kind),
        reason.map(|reason| format!(": {reason}")).unwrap_or_default()
    )
}

async fn revise(
    connection: &mut Connection,
    (runtime, revising): &(Arc<Runtime>, Revising),
) -> Result<Result<Option<Record>, ContextRefusal>> {
    let Revising { scope, key, edit, user_id, version, author, reason } = revising;
    connection.lock_records(scope).await?;
    if let Some(id) = scope.owner().or(user_id.as_deref())
        && !connection.has_user(id).await?
    {
        return Ok(Err(ContextRefusal::NoSuchUser));
    }
    let (subject, current) =
        (subject_of(scope, key), connection.revised_record(scope, key).await?.map(|record| record.version));
    let kind = match edit {
        RecordEdit::Change(Some(_)) => RevisionKind::Change,
        _ if current.is_none() => return Ok(Err(ContextRefusal::NoSuchRecord)),
        RecordEdit::Change(None) => RevisionKind::Removal,
        RecordEdit::Comment => RevisionKind::Comment,
    };
    if version.is_some_and(|version| version != current.unwrap_or(0)) {
        return Ok(Err(ContextRefusal::OtherVersion(current.unwrap_or(0))));
    }
    if is_flood(connection, &format!("{}{subject}", scope.owner().unwrap_or_default())).await? {
        return Ok(Err(ContextRefusal::Flood));
    }
    if let RecordEdit::Change(value) = edit {
        connection.change_records(scope, &Changes::from([(key.clone(), value.clone())])).await?;
    }
    if user_id.is_some() {
        connection.name_user_of_record(scope, key, user_id.as_deref()).await?;
    }
    connection.insert_revision((scope, key), kind, author, reason.as_deref()).await?;
    let is_comment = kind == RevisionKind::Comment;
    let mark = Mark { subject: &subject, owner: scope.owner(), author, is_comment, by_thread: None };
    let line = revision_line(&subject, kind, author, reason.as_deref());
    // A comment is for those who work on the record. A change to their memory concerns all of a user's threads.
    tell_holders(connection, runtime, &mark, &line, (scope.owner().filter(|_| !is_comment), is_comment))
        .await?;
    connection.revised_record(scope, key).await.map(Ok)
}

/// Stores what the step called `step` has changed. The scope is locked.
pub(in crate::runtime) async fn revise_by_step(
    connection: &mut Connection,
    runtime: &Runtime,
    (run, step): (&Run, &str),
    scope: &RecordScope,
    (changes, owners): (&Changes, &BTreeMap<String, Option<String>>),
) -> Result<()> {
    connection.change_records(scope, changes).await?;
    for (key, user_id) in owners {
        connection.name_user_of_record(scope, key, user_id.as_deref()).await?;
    }
    let (author, reason) = (format!("the workflow {}", run.workflow), format!("{BY_STEP}{step}"));
    for (key, value) in changes {
        let (subject, kind) = (
            subject_of(scope, key),
            if value.is_some() { RevisionKind::Change } else { RevisionKind::Removal },
        );
        connection.insert_revision((scope, key), kind, &author, Some(&reason)).await?;
        let mark = Mark {
            subject: &subject,
            owner: scope.owner(),
            author: &author,
            is_comment: false,
            by_thread: run.thread_id.as_deref(),
        };
        // Without the step's name, which may tell of another user's run.
        tell_holders(
            connection,
            runtime,
            &mark,
            &revision_line(&subject, kind, &author, None),
            (None, false),
        )
        .await?;
    }
    Ok(())
}
