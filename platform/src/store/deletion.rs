//! Deleting runs, threads and users, with every row that no foreign key takes along.

use std::time::Duration;

use super::connection::{Arg, args};
use super::{Connection, RecordScope, Result, Run, Thread};

/// How long a request that is sent again is still refused, so that it does not bring back what was deleted.
const RECEIPT_MEMORY: Duration = Duration::from_hours(30 * 24);

impl Connection {
    /// Locks their contacts and their threads, and gives those threads. Until the commit they get no more of either.
    pub(crate) async fn lock_all_of_user(&mut self, id: &str) -> Result<Vec<Thread>> {
        let lock = self.for_update();
        self.execute(format!("SELECT 1 FROM contacts WHERE user_id = $1 ORDER BY id {lock}"), args![id])
            .await?;
        let threads = format!("WHERE user_id = $1 ORDER BY pk {lock}");
        self.select_threads(&threads, args![id]).await?;
        self.lock_for_removal("users", id).await?;
        Ok(self.select_threads(&threads, args![id]).await?.into_iter().map(|locked| locked.thread).collect())
    }

    /// Latest first, so that ending them in this order starts none.
    pub(crate) async fn unfinished_turns(&mut self, thread: &Thread) -> Result<Vec<String>> {
        let sql = "SELECT id FROM turns WHERE thread_pk = $1 AND ended_at IS NULL ORDER BY number DESC";
        self.all(sql, args![thread.pk], |row| row.get("id")).await
    }

    pub(crate) async fn unfinished_runs(&mut self, thread: &Thread) -> Result<Vec<Run>> {
        self.select_runs("thread_id = $1 AND status IN ('running', 'parked') ORDER BY id", args![&thread.id])
            .await
    }

    /// It has ended.
    pub(crate) async fn delete_run(&mut self, id: &str) -> Result<()> {
        self.delete_what_runs_left("$1", args![id]).await?;
        self.execute("DELETE FROM runs WHERE id = $1", args![id]).await.map(drop)
    }

    /// Leaves nothing of a run with no thread but that it was.
    pub(crate) async fn empty_run(&mut self, id: &str) -> Result<()> {
        self.delete_what_runs_left("$1", args![id]).await?;
        self.blank_relayed(&[id, r#""error""#]).await?;
        self.execute("UPDATE runs SET input = 'null' WHERE id = $1", args![id]).await.map(drop)
    }

    /// `ids` goes inside an `IN`.
    async fn delete_what_runs_left(&mut self, ids: &str, args: &[Arg<'_>]) -> Result<()> {
        self.delete_events(&format!("thread_pk IS NULL AND run_id IN ({ids})"), args).await?;
        self.void_receipts(ids, args).await?;
        for sql in [
            format!("DELETE FROM journal WHERE owner IN ({ids})"),
            format!(
                "DELETE FROM journal WHERE owner IN (SELECT id || ':clean-up' FROM runs WHERE id IN ({ids}))"
            ),
            format!("DELETE FROM subscriptions WHERE source_id IN ({ids})"),
            format!("DELETE FROM subscriptions WHERE subscriber_id IN ({ids})"),
            format!("DELETE FROM work WHERE subject IN ({ids})"),
        ] {
            self.execute(sql, args).await?;
        }
        Ok(())
    }

    pub(super) async fn delete_events(&mut self, condition: &str, args: &[Arg<'_>]) -> Result<()> {
        self.execute(
            format!("DELETE FROM work WHERE notice IN (SELECT notice FROM events WHERE {condition})"),
            args,
        )
        .await?;
        self.execute(format!("DELETE FROM events WHERE {condition}"), args).await.map(drop)
    }

    /// A caller's key is a hash, and stays for a while. The platform's own have a `/`, and may spell a thread's id.
    async fn void_receipts(&mut self, targets: &str, args: &[Arg<'_>]) -> Result<()> {
        let theirs = format!("target_id <> '' AND target_id IN ({targets})");
        self.execute(format!("DELETE FROM receipts WHERE {theirs} AND key LIKE '%/%'"), args).await?;
        let changes = format!("fingerprint = 'deleted', target_id = '', expires_at = ${}", args.len() + 1);
        let args = [args, args![self.now.after(RECEIPT_MEMORY)]].concat();
        self.execute(format!("UPDATE receipts SET {changes} WHERE {theirs}"), &args).await.map(drop)
    }

    /// It is locked, after its contact. What it has used still counts for its user and agent.
    pub(crate) async fn delete_thread(&mut self, thread: &Thread) -> Result<()> {
        let args = args![&thread.id, thread.pk, &thread.user_id, thread.updated_at];
        self.delete_what_runs_left("SELECT id FROM runs WHERE thread_id = $1", args).await?;
        self.void_receipts("SELECT id FROM turns WHERE thread_pk = $2 UNION ALL SELECT $1", args).await?;
        self.delete_events("thread_pk = $2", args).await?;
        self.clear_records(&RecordScope::thread(&thread.id)).await?;
        for sql in [
            "DELETE FROM journal WHERE owner = (SELECT turn_id FROM threads WHERE pk = $2)",
            "DELETE FROM counters WHERE name IN ('person:' || $1, 'undelivered:' || $1)",
            "DELETE FROM subscriptions WHERE subscriber_id = $1",
            "DELETE FROM questions WHERE thread_id = $1",
            "UPDATE usage SET thread_id = NULL, turn_id = NULL, run_id = NULL WHERE user_id = $3 AND thread_id = $1",
            "UPDATE contacts SET thread_id = NULL WHERE user_id = $3 AND thread_id = $1",
            "UPDATE threads SET root_id = NULL WHERE user_id = $3 AND root_id = $1",
            "UPDATE users SET active_at = $4 WHERE id = $3 AND active_at < $4",
            "DELETE FROM threads WHERE pk = $2",
        ] {
            self.execute(sql, args).await?;
        }
        Ok(())
    }

    /// Whether nothing leads to them any more, and nothing is kept about them.
    pub(crate) async fn is_empty_user(&mut self, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM threads WHERE user_id = $1 UNION ALL SELECT 1 FROM addresses WHERE user_id = $1
                   UNION ALL SELECT 1 FROM records WHERE user_id = $1 UNION ALL SELECT 1 FROM records WHERE scope = $2 LIMIT 1";
        Ok(self.optional(sql, args![id, &RecordScope::user(id).0], |_| Ok(())).await?.is_none())
    }

    /// They are [locked](Self::lock_all_of_user), and their threads deleted.
    pub(crate) async fn delete_user(&mut self, id: &str) -> Result<()> {
        let memory = RecordScope::user(id);
        // A step that has read one of their records then runs again.
        self.lock_records(&RecordScope::app()).await?;
        self.lock_records(&memory).await?;
        self.clear_records(&memory).await?;
        for sql in [
            "DELETE FROM revisions WHERE scope = $2",
            "UPDATE usage SET user_id = NULL, thread_id = NULL, turn_id = NULL, run_id = NULL WHERE user_id = $1",
            "DELETE FROM users WHERE id = $1",
        ] {
            self.execute(sql, args![id, &memory.0]).await?;
        }
        Ok(())
    }
}
