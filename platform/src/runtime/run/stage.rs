use deskbell_sdk::{Approver, Delivery, Severity};

use crate::store::{Connection, LockedThread, NewEvent, Outgoing, Question, QuestionData, Result, Thread};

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
        self.emit(connection, NewEvent::notice(severity, message)?.of_run(run_id)).await
    }

    /// Puts words in the log or, while a turn runs, in line behind its reply.
    pub(crate) async fn say(&mut self, connection: &mut Connection, outgoing: &Outgoing) -> Result<()> {
        // Only a channel has more to tell.
        if let Some((run_id, signal)) = &outgoing.terms.waiter
            && self.thread().is_none_or(|thread| thread.channel.is_none())
        {
            let delivery = if self.0.is_some() {
                Delivery::Delivered
            } else {
                Delivery::Failed("the run has no thread".into())
            };
            connection.insert_signal(run_id, signal, &serde_json::to_string(&delivery)?).await?;
        }
        match &mut self.0 {
            Some(locked) => connection.say(locked, outgoing).await,
            None => Ok(()),
        }
    }

    /// Opens a question, and puts it to the user in these words if it is theirs to answer.
    pub(crate) async fn ask(
        &mut self,
        connection: &mut Connection,
        question: &Question,
        mut outgoing: Outgoing,
    ) -> Result<()> {
        let Some(thread) = self.thread() else { return Ok(()) };
        let sent_at = (thread.turn_id.is_none() && thread.channel.is_none() && thread.taken_by.is_none())
            .then(|| connection.now());
        connection
            .insert_question(&Question { thread_id: thread.id.clone(), sent_at, ..question.clone() })
            .await?;
        if question.addressee != Approver::User {
            return Ok(());
        }
        outgoing.message.question =
            Some(QuestionData { id: question.id.clone(), choices: question.choices.clone() });
        outgoing.run_id = Some(question.run_id.clone());
        outgoing.terms.deadline =
            Some(outgoing.terms.deadline.unwrap_or(i64::MAX).min(question.expires_at.0));
        self.say(connection, &outgoing).await
    }

    pub(crate) async fn save(self, connection: &mut Connection) -> Result<()> {
        match self.0 {
            Some(locked) => connection.save_thread(locked).await,
            None => Ok(()),
        }
    }
}
