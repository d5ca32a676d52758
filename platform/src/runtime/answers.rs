//! Telling whether a user's message answers an open question.

use crate::clock::Timestamp;
use crate::store::{Connection, LockedThread, Outgoing, Question, Result};

/// If the message is an answer, hands it to the run that asked and gives that run's id. A button names its
/// question. Typed words count only if exactly one question is open, and was sent before they were written, which
/// may be long before they arrive.
pub(super) async fn take_answer(
    connection: &mut Connection,
    locked: &LockedThread,
    text: &str,
    question_id: Option<&str>,
    written_at: Option<Timestamp>,
) -> Result<Option<String>> {
    if !locked.has_questions || locked.thread.taken_by.is_some() {
        return Ok(None);
    }
    let open = connection.questions_for_user(&locked.thread.id).await?;
    let question = match (question_id, open.as_slice()) {
        (Some(id), _) => open.iter().find(|question| question.id == id),
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    let written_at = written_at.filter(|_| question_id.is_none()).unwrap_or(Timestamp::NEVER);
    let was_seen = |question: &&Question| question.sent_at.is_some_and(|sent_at| sent_at <= written_at);
    let Some(question) = question.filter(was_seen) else { return Ok(None) };
    let answer = match (chosen(&question.choices, text), &question.call) {
        (Some(index), Some(_)) => (index == 0).to_string(),
        (Some(index), None) => serde_json::to_string(&question.choices[index])?,
        (None, _) if question.choices.is_empty() => serde_json::to_string(text)?,
        (None, _) => return Ok(None),
    };
    Ok(deliver_answer(connection, question, &answer).await?.then(|| question.run_id.clone()))
}

/// `false` if the question has just been closed.
pub(super) async fn deliver_answer(
    connection: &mut Connection,
    question: &Question,
    answer: &str,
) -> Result<bool> {
    connection.lock_run(&question.run_id).await?;
    let was_open = connection.close_question(&question.run_id, &question.signal).await?;
    if was_open {
        connection.insert_signal(&question.run_id, &question.signal, answer).await?;
    }
    Ok(was_open)
}

/// A question that closed while it waited for a turn to end is not put: its answer might be taken for
/// another's.
pub(super) async fn drop_closed_questions(
    connection: &mut Connection,
    thread_id: &str,
    deferred: &mut Vec<Outgoing>,
) -> Result<()> {
    if deferred.iter().any(|said| said.message.question.is_some()) {
        let open = connection.questions_for_user(thread_id).await?;
        let is_open = |id: &str| open.iter().any(|question| question.id == id);
        deferred.retain(|said| said.message.question.as_ref().is_none_or(|asked| is_open(&asked.id)));
    }
    Ok(())
}

/// A choice is named by its words or its number.
fn chosen(choices: &[String], text: &str) -> Option<usize> {
    let plain =
        |text: &str| text.trim().trim_end_matches(['.', '!', ')', '。', '！']).trim_end().to_lowercase();
    let (exact, text) = (choices.iter().position(|choice| choice.trim() == text.trim()), plain(text));
    let by_number = || choice_numbers(choices).into_iter().position(|number| text.parse() == Ok(number));
    exact.or_else(|| choices.iter().position(|choice| plain(choice) == text)).or_else(by_number)
}

/// A choice that is a number has that number. The others count from 1, past those.
pub(crate) fn choice_numbers(choices: &[String]) -> Vec<usize> {
    let own: Vec<Option<usize>> = choices.iter().map(|choice| choice.trim().parse().ok()).collect();
    let mut free = (1..).filter(|number| !own.contains(&Some(*number)));
    own.iter().filter_map(|own| own.or_else(|| free.next())).collect()
}
