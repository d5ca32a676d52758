//! Telling threads of what has become of the runs, records and references that they hold.

use deskbell_sdk::Subject;
use serde_json::json;

use super::additions::wake;
use super::line;
use crate::runtime::Runtime;
use crate::store::{
    Activity, Connection, ContextKind, Holder, LockedThread, Mark, NewEvent, NewRun, Result, Run, RunEnding,
};

/// Any others only get the mark, so that one commit stays short.
const MOST_TOLD: usize = 1000;

/// Marks the subject wherever it is held, and tells `text` there as activity or, if it `wakes`, in a turn. With `named_user`, all
/// of that user's threads are told. With `wakes`, no thread that is locked may be unsaved.
pub(super) async fn tell_holders(
    connection: &mut Connection,
    runtime: &Runtime,
    mark: &Mark<'_>,
    text: &str,
    (named_user, wakes): (Option<&str>, bool),
) -> Result<()> {
    let event =
        NewEvent::new("activity", &json!({ "line": text, "about": mark.subject, "author": mark.author }))?;
    let (holders, mut users, mut woken) = (connection.mark_holdings(mark).await?, Vec::new(), Vec::new());
    for Holder { user_id, thread_id } in holders.iter().take(MOST_TOLD) {
        if wakes
            && let Some(mut locked) = connection.lock_thread(thread_id).await?
            && wake(connection, runtime, &mut locked, (event.clone(), text), 0).await?.is_ok()
        {
            connection.save_thread(locked).await?;
            woken.push((user_id.as_str(), thread_id));
        } else {
            users.push(user_id.as_str());
        }
    }
    users.dedup();
    users.retain(|user_id| Some(*user_id) != named_user);
    for user_id in users.into_iter().chain(named_user) {
        let activity = Activity {
            line: line(text),
            about: Some(mark.subject.to_owned()),
            is_named: Some(user_id) == named_user,
        };
        let theirs =
            woken.iter().filter(|(owner, _)| *owner == user_id).map(|(_, id)| (*id).clone()).collect();
        connection.insert_users_event(user_id, event.clone(), activity, theirs).await?;
    }
    Ok(())
}

fn subject_of(run_id: &str) -> String {
    Subject::Run(run_id.to_owned()).to_string()
}

/// Has the thread hold its new run. Gives the event, as activity unless a turn has started the run and so knows.
pub(in crate::runtime) async fn run_started(
    connection: &mut Connection,
    locked: &mut LockedThread,
    run: &NewRun,
    event: NewEvent,
) -> Result<NewEvent> {
    let (subject, workflow) = (subject_of(&run.id), &run.workflow);
    let starter = match (&run.turn_id, &run.origin) {
        (Some(_), _) => "you",
        (None, Some(_)) => "another workflow",
        (None, None) => "the app",
    };
    let why = format!("the workflow {workflow}, which {starter} started");
    connection.put_context(locked, ContextKind::Holding, &subject, &why).await?;
    let line = format!("The workflow {workflow} ({subject}) was started by {starter}.");
    if run.turn_id.is_some() {
        Ok(event)
    } else {
        event.with_activity(&Activity { line, about: Some(subject), is_named: false })
    }
}

/// Its own thread lets go of it. Gives the event, as activity. That has neither its output nor its error, which may not be
/// for the user.
pub(in crate::runtime) async fn run_ended(
    connection: &mut Connection,
    runtime: &Runtime,
    (run, ending): (&Run, &RunEnding),
    event: NewEvent,
) -> Result<NewEvent> {
    let outcome = match ending {
        RunEnding::Done(_) => "is done",
        RunEnding::Failed(_) => "has failed",
        RunEnding::Cancelled(_) => "was cancelled",
    };
    let (subject, author) = (subject_of(&run.id), format!("the workflow {}", run.workflow));
    let line = format!("The workflow {} ({subject}) {outcome}.", run.workflow);
    let mark = Mark {
        subject: &subject,
        owner: None,
        author: &author,
        is_comment: false,
        by_thread: run.thread_id.as_deref(),
    };
    let Some(thread_id) = &run.thread_id else {
        return tell_holders(connection, runtime, &mark, &line, (None, false)).await.map(|()| event);
    };
    // Only threads of its user can hold it, and they all get the event.
    connection.mark_holdings(&mark).await?;
    connection.remove_context(thread_id, ContextKind::Holding, &subject).await?;
    event.with_activity(&Activity { line, about: Some(subject), is_named: false })
}

/// For a signal that came over HTTP.
pub(in crate::runtime) async fn run_signalled(
    connection: &mut Connection,
    runtime: &Runtime,
    run: &Run,
    name: &str,
) -> Result<()> {
    let subject = subject_of(&run.id);
    let line = format!("The app sent the signal {name} to the workflow {} ({subject}).", run.workflow);
    let mark = Mark { subject: &subject, owner: None, author: "the app", is_comment: false, by_thread: None };
    tell_holders(connection, runtime, &mark, &line, (run.user_id.as_deref(), false)).await
}
