use deskbell_sdk::{Approver, Role, Severity};
use serde_json::json;

use crate::store::{
    Addressee, Connection, LockedThread, MessageData, NewEvent, Question, QuestionData, Result, Thread,
};

/// Where a run's words and events go during one transaction: its thread, locked, if it has one.
///
/// The thread is changed in memory, so a stage must be saved before the same thread is locked again.
pub(crate) struct Stage(pub(crate) Option<LockedThread>);

impl Stage {
    pub(crate) async fn lock(connection: &mut Connection, thread_id: Option<&str>) -> Result<Self> {
        Ok(Self(match thread_id {
            Some(id) => connection.lock_thread(id).await?,
            None => None,
        }))
    }

    pub(crate) fn thread(&self) -> Option<&Thread> {
        self.0.as_ref().map(|locked| &locked.thread)
    }

    pub(crate) async fn emit(&mut self, connection: &mut Connection, event: NewEvent) -> Result<()> {
        match &mut self.0 {
            Some(locked) => drop(locked.append(event)),
            None => connection.insert_loose_event(event).await?,
        }
        Ok(())
    }

    pub(crate) async fn notify(
        &mut self,
        connection: &mut Connection,
        run_id: &str,
        severity: Severity,
        message: &str,
    ) -> Result<()> {
        let notice = NewEvent::new("notice", &json!({ "severity": severity, "message": message }))?;
        self.emit(connection, notice.of_run(run_id).to(Addressee::Staff)).await
    }

    /// Puts a run's words in the log or, while a turn runs, in line behind its reply.
    pub(crate) async fn say(
        &mut self,
        connection: &mut Connection,
        run_id: &str,
        message: &MessageData,
    ) -> Result<()> {
        match &mut self.0 {
            Some(locked) if locked.thread.turn_id.is_some() => {
                connection.defer_message(locked, run_id, message).await
            }
            _ => self.emit(connection, NewEvent::message(message)?.of_run(run_id)).await,
        }
    }

    /// Opens a question, and puts it to the user in these words if it is theirs to answer.
    pub(crate) async fn ask(
        &mut self,
        connection: &mut Connection,
        question: &Question,
        content: &str,
    ) -> Result<()> {
        let is_sent = self.thread().is_some_and(|thread| thread.turn_id.is_none());
        connection.insert_question(&Question { is_sent, ..question.clone() }).await?;
        if question.addressee != Approver::User {
            return Ok(());
        }
        let buttons = QuestionData { id: question.id.clone(), choices: question.choices.clone() };
        let message = MessageData { question: Some(buttons), ..MessageData::new(Role::Assistant, content) };
        self.say(connection, &question.run_id, &message).await
    }

    pub(crate) async fn save(self, connection: &mut Connection) -> Result<()> {
        match self.0 {
            Some(locked) => connection.save_thread(locked).await,
            None => Ok(()),
        }
    }
}
