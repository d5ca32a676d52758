//! A write locks a thread, changes it in memory, and saves it with its new events.

use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args, placeholders, variant_name};
use super::{
    Change, ClaimTerms, Connection, Contact, Cursors, Event, HeldBack, MessageData, NewEvent, NewSend,
    Profile, Result, SendTerms, StoreError, Thread, URGENT,
};
use crate::clock::{Timestamp, millis};

/// The right to run a thread's current turn, for as long as the thread's fence is this one.
#[derive(Debug)]
pub(crate) struct TurnClaim {
    pub(crate) thread_pk: i64,
    pub(crate) thread_id: String,
    pub(crate) agent: String,
    pub(crate) user_id: String,
    pub(crate) contact_id: Option<String>,
    pub(crate) turn_id: String,
    pub(crate) fence: i64,
    /// The number of the event that sums up the thread's start, and of the last event that it covers. Zero with none.
    pub(crate) summary: (i64, i64),
    /// Of a turn for a named message: the number of that input.
    pub(crate) named_input: Option<i64>,
    pub(crate) profile: Profile,
    /// These two spare most turns a read.
    pub(crate) has_news: bool,
    pub(crate) has_context: bool,
    /// Counting this one, since the turn last recorded progress.
    pub(crate) attempts: i64,
    /// Claimed in the commit that started the turn, which therefore has no journal.
    pub(crate) is_fresh: bool,
    /// If that commit also accepted its message: when. Such a turn has no caller.
    pub(crate) accepted_at: Option<Timestamp>,
    /// The thread's history if that commit read it, until the turn takes it.
    pub(crate) history: Mutex<Option<Vec<Event>>>,
}

/// A message for a thread's user.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outgoing {
    pub(crate) message: MessageData,
    /// The run that says it.
    pub(crate) run_id: Option<String>,
    pub(crate) terms: SendTerms,
}

impl Outgoing {
    /// The configuration's own words, which need nobody's review.
    pub(crate) fn of_platform(content: &str) -> Self {
        Self { terms: SendTerms { is_approved: true, ..SendTerms::default() }, ..Self::new(content) }
    }

    pub(crate) fn new(content: &str) -> Self {
        Self {
            message: MessageData::new(deskbell_sdk::Role::Assistant, content),
            run_id: None,
            terms: SendTerms::default(),
        }
    }
}

type Staffing = (Option<String>, Option<Timestamp>, Option<Timestamp>);

pub(crate) struct LockedThread {
    pub(crate) thread: Thread,
    pub(crate) last_turn: i64,
    /// Whether the current turn is for a named message.
    pub(crate) is_quiet: bool,
    pub(crate) suspend_at: Option<Timestamp>,
    pub(crate) remind_at: Option<Timestamp>,
    /// These three as they are stored. They seldom change, and writing them costs their indexes.
    stored_staffing: Staffing,
    /// Whether a question or an approval was open when the thread was locked.
    pub(crate) has_questions: bool,
    /// The number of the current turn's input, or of its last message.
    pub(crate) input_event: i64,
    pub(crate) summary: (i64, i64),
    pub(crate) profile: Profile,
    pub(crate) cursors: Cursors,
    last_news: i64,
    pub(super) has_context: bool,
    deferred: i64,
    node: Option<String>,
    due_at: Timestamp,
    /// How much later than they begin its turns take their place in the line for a slot, until it is idle again.
    pub(crate) handicap: Duration,
    fence: i64,
    attempts: i64,
    /// The new events after this one are copies of old ones, and so are not relayed.
    pub(crate) copied_after: i64,
    /// The `accepted_at` of the claim under which it was locked.
    pub(super) accepted_at: Option<Timestamp>,
    new_events: Vec<Event>,
    new_sends: Vec<NewSend>,
    now: Timestamp,
}

const COLUMNS: &str = "pk, id, agent, user_id, channel, contact_id, root_id, turn_id, queued, last_event, created_at, updated_at, last_turn, deferred, node, due_at, handicap, fence, attempts,
    status, taken_by, waiting_since, remind_at, suspend_at, undone, is_quiet, input_event, summary, summed_up, seen, notified, has_context,
    (SELECT profile FROM users WHERE users.id = threads.user_id) AS profile,
    (SELECT last_news FROM users WHERE users.id = threads.user_id) AS last_news,
    (SELECT count(*) FROM questions WHERE questions.thread_id = threads.id) AS questions";

impl LockedThread {
    fn from_row(row: &Row, now: Timestamp) -> Result<Self> {
        let staffing: Staffing =
            (row.get("taken_by")?, row.optional_time("waiting_since")?, row.optional_time("remind_at")?);
        Ok(Self {
            thread: Thread {
                pk: row.get("pk")?,
                id: row.get("id")?,
                agent: row.get("agent")?,
                user_id: row.get("user_id")?,
                channel: row.get("channel")?,
                contact_id: row.get("contact_id")?,
                root_id: row.get("root_id")?,
                status: row.variant("status")?,
                taken_by: staffing.0.clone(),
                waiting_since: staffing.1,
                undone: row.get("undone")?,
                turn_id: row.get("turn_id")?,
                queued: row.get("queued")?,
                last_event: row.get("last_event")?,
                created_at: row.time("created_at")?,
                updated_at: row.time("updated_at")?,
            },
            remind_at: staffing.2,
            stored_staffing: staffing,
            last_turn: row.get("last_turn")?,
            is_quiet: row.get::<i64>("is_quiet")? != 0,
            suspend_at: row.optional_time("suspend_at")?,
            has_questions: row.get::<i64>("questions")? > 0,
            input_event: row.get("input_event")?,
            summary: (row.get("summary")?, row.get("summed_up")?),
            profile: row.json::<Option<Profile>>("profile")?.unwrap_or_default(),
            cursors: Cursors { seen: row.get("seen")?, notified: row.get("notified")? },
            last_news: row.get::<Option<i64>>("last_news")?.unwrap_or(0),
            has_context: row.get::<i64>("has_context")? != 0,
            deferred: row.get("deferred")?,
            node: row.get("node")?,
            due_at: row.time("due_at")?,
            handicap: row.time("handicap")?.since(Timestamp(0)),
            fence: row.get("fence")?,
            attempts: row.get("attempts")?,
            copied_after: i64::MAX,
            accepted_at: None,
            new_events: Vec::new(),
            new_sends: Vec::new(),
            now,
        })
    }

    /// Gives the event's number.
    pub(crate) fn append(&mut self, event: NewEvent) -> i64 {
        self.append_as_of(event, self.now)
    }

    pub(crate) fn append_as_of(&mut self, event: NewEvent, time: Timestamp) -> i64 {
        self.thread.last_event += 1;
        self.new_events.push(event.numbered(Some(self.thread.id.clone()), self.thread.last_event, time));
        self.thread.last_event
    }

    /// Puts a message in the log and, on a channel, in the outbox. `finish` may add to its event. Gives its number.
    pub(crate) fn speak(
        &mut self,
        outgoing: &Outgoing,
        finish: impl FnOnce(NewEvent) -> NewEvent,
    ) -> Result<i64> {
        let Outgoing { message, run_id, terms } = outgoing;
        let event = run_id.iter().fold(NewEvent::message(message)?, |event, id| event.of_run(id));
        let number = self.append(finish(event));
        if self.thread.contact_id.is_some() {
            let question_id = message.question.as_ref().map(|question| question.id.clone());
            self.new_sends.push(NewSend {
                event: Some(number),
                question_id,
                terms: SendTerms { run_id: run_id.clone(), ..terms.clone() },
            });
        }
        Ok(number)
    }

    /// Changes the current turn, and raises the fence against whoever held the last one. With a `node`, that
    /// node holds the new turn.
    pub(crate) fn set_turn(&mut self, turn_id: Option<String>, node: Option<&str>) -> Option<TurnClaim> {
        self.node = node.filter(|_| turn_id.is_some()).map(str::to_owned);
        self.handicap = turn_id.as_ref().map_or(Duration::ZERO, |_| self.handicap);
        if self.due_at != URGENT || self.thread.turn_id.is_none() {
            self.due_at = self.now.after(self.handicap);
        }
        (self.thread.turn_id, self.accepted_at) = (turn_id, None);
        self.fence += 1;
        self.attempts = i64::from(self.node.is_some());
        self.claim(true)
    }

    /// Until it is idle, its turns go first, and may have the slots that their callers have lent.
    pub(crate) fn make_urgent(&mut self) {
        self.due_at = URGENT;
    }

    /// Forgets the turn's earlier interruptions, since it has got further.
    pub(crate) fn note_progress(&mut self) {
        self.attempts = 1;
    }

    fn claim(&self, is_fresh: bool) -> Option<TurnClaim> {
        let Thread { pk, id, agent, user_id, contact_id, turn_id, .. } = &self.thread;
        Some(TurnClaim {
            turn_id: self.node.as_ref().and(turn_id.clone())?,
            thread_pk: *pk,
            thread_id: id.clone(),
            agent: agent.clone(),
            user_id: user_id.clone(),
            contact_id: contact_id.clone(),
            fence: self.fence,
            summary: self.summary,
            named_input: self.is_quiet.then_some(self.input_event),
            profile: self.profile.clone(),
            has_news: self.last_news > self.cursors.seen.min(self.cursors.notified)
                || self.new_events.iter().any(Event::is_news),
            has_context: self.has_context,
            attempts: self.attempts,
            is_fresh,
            accepted_at: None,
            history: Mutex::default(),
        })
    }
}

impl Connection {
    pub(super) async fn select_threads(
        &mut self,
        ending: &str,
        args: &[Arg<'_>],
    ) -> Result<Vec<LockedThread>> {
        let now = self.now;
        self.all(format!("SELECT {COLUMNS} FROM threads {ending}"), args, |row| {
            LockedThread::from_row(row, now)
        })
        .await
    }

    pub(crate) async fn lock_thread(&mut self, id: &str) -> Result<Option<LockedThread>> {
        Ok(self.select_threads(&format!("WHERE id = $1 {}", self.for_update()), args![id]).await?.pop())
    }

    /// Locks some of these agents' threads that have been idle for long enough.
    pub(crate) async fn lock_idle_threads(
        &mut self,
        agents: &[String],
        limit: usize,
    ) -> Result<Vec<LockedThread>> {
        let ending = format!(
            "WHERE suspend_at <= $1 AND agent IN ({}) ORDER BY suspend_at LIMIT CAST($2 AS BIGINT) {}",
            placeholders(3, agents.len()),
            self.skip_locked()
        );
        let args: Vec<_> =
            [self.now.into(), limit.into()].into_iter().chain(agents.iter().map(Arg::from)).collect();
        self.select_threads(&ending, &args).await
    }

    pub(crate) async fn next_suspension(&mut self, agents: &[String]) -> Result<Option<Timestamp>> {
        let sql = format!(
            "SELECT suspend_at FROM threads WHERE suspend_at IS NOT NULL AND agent IN ({}) ORDER BY suspend_at LIMIT 1",
            placeholders(1, agents.len())
        );
        self.optional(sql, &agents.iter().map(Arg::from).collect::<Vec<_>>(), |row| row.time("suspend_at"))
            .await
    }

    /// Fails as stale unless the claim still holds.
    pub(crate) async fn lock_claimed_thread(&mut self, claim: &TurnClaim) -> Result<LockedThread> {
        let ending = format!("WHERE pk = $1 AND fence = $2 AND turn_id = $3 {}", self.for_update());
        let mut found =
            self.select_threads(&ending, args![claim.thread_pk, claim.fence, &claim.turn_id]).await?;
        Ok(LockedThread { accepted_at: claim.accepted_at, ..found.pop().ok_or(StoreError::Stale)? })
    }

    /// Of two transactions that make one thread, the second fails and runs again.
    pub(crate) async fn insert_thread(
        &mut self,
        id: &str,
        agent: &str,
        user_id: &str,
        contact: Option<&Contact>,
    ) -> Result<LockedThread> {
        let (now, (channel, contact_id)) =
            (self.now, contact.map(|contact| (&*contact.channel, &*contact.id)).unzip());
        let sql = format!(
            "INSERT INTO threads (id, agent, user_id, channel, contact_id, created_at, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, $6) RETURNING {COLUMNS}"
        );
        self.one(sql, args![id, agent, user_id, channel, contact_id, now], |row| {
            LockedThread::from_row(row, now)
        })
        .await
    }

    pub(crate) async fn save_thread(&mut self, locked: LockedThread) -> Result<()> {
        let staffing = (locked.thread.taken_by.clone(), locked.thread.waiting_since, locked.remind_at);
        if staffing != locked.stored_staffing {
            let sql = "UPDATE threads SET taken_by = $2, waiting_since = $3, remind_at = $4 WHERE pk = $1";
            self.change(sql, args![locked.thread.pk, &staffing.0, staffing.1, staffing.2]).await?;
            self.changes.push(Change::Work);
        }
        let LockedThread {
            thread,
            last_turn,
            deferred,
            node,
            due_at,
            handicap,
            fence,
            attempts,
            copied_after,
            new_events,
            new_sends,
            now,
            input_event,
            summary,
            is_quiet,
            suspend_at,
            cursors,
            has_context,
            ..
        } = locked;
        let Thread {
            pk, id, user_id, channel, contact_id, turn_id, queued, last_event, status, undone, ..
        } = thread;
        let status = variant_name(status)?;
        let sql =
            "UPDATE threads SET turn_id = $2, queued = $3, last_event = $4, last_turn = $5, deferred = $6,
                   node = $7, fence = $8, attempts = $9, updated_at = $10,
                   input_event = $11, summary = $12, summed_up = $13,
                   status = $14, suspend_at = $15, undone = $16, is_quiet = $17,
                   seen = $18, notified = $19, has_context = $20, root_id = $21,
                   spoken_at = COALESCE($22, spoken_at), due_at = $23, handicap = $24 WHERE pk = $1";
        let args = args![
            pk,
            &turn_id,
            queued,
            last_event,
            last_turn,
            deferred,
            &node,
            fence,
            attempts,
            now,
            input_event,
            summary.0,
            summary.1,
            &status,
            suspend_at,
            undone,
            i64::from(is_quiet),
            cursors.seen,
            cursors.notified,
            i64::from(has_context),
            &thread.root_id,
            new_events.iter().any(|event| event.name == Event::MESSAGE).then_some(now),
            due_at,
            millis(handicap)
        ];
        self.change(sql, args).await?;
        if turn_id.is_some() && node.is_none() {
            self.changes.push(Change::Work);
        }
        if let Some((channel, lane)) = channel.zip(contact_id) {
            for send in &new_sends {
                self.insert_send(&channel, &lane, &id, send).await?;
            }
        }
        if self.relays.events.is_some() {
            let fresh = new_events.partition_point(|event| event.id <= copied_after);
            // Boxed, so that it adds nothing to the size of every turn's writes.
            Box::pin(self.relay_events(&new_events[..fresh], None)).await?;
        }
        self.insert_events(Some(pk), Some(&user_id), new_events).await
    }

    /// Claims current turns that no node holds: those that were interrupted, and then the others in their order.
    pub(crate) async fn claim_turns(
        &mut self,
        terms: ClaimTerms<'_>,
        only_urgent: bool,
    ) -> Result<Vec<TurnClaim>> {
        // Of suspects, the likeliest to be innocent goes first.
        let order = if terms.of_suspects { "attempts" } else { "attempts DESC" };
        let urgent = if only_urgent { "AND (attempts > 0 OR due_at = 0)" } else { "" };
        let sql = format!(
            "WITH chosen AS MATERIALIZED (
                 SELECT pk FROM threads
                 WHERE turn_id IS NOT NULL AND node IS NULL AND attempts >= $2 AND attempts < $3 AND agent = $5 {urgent}
                 ORDER BY {order}, due_at LIMIT CAST($4 AS BIGINT) {})
             UPDATE threads SET node = $1, fence = fence + 1, attempts = attempts + 1
             WHERE pk IN (SELECT pk FROM chosen) RETURNING {COLUMNS}",
            self.skip_locked(),
        );
        let now = self.now;
        let claims =
            self.all(sql, &terms.args(), |row| Ok(LockedThread::from_row(row, now)?.claim(false))).await?;
        Ok(claims.into_iter().flatten().collect())
    }

    /// Speaks now or, while a turn runs, right after its reply. During a takeover, a question waits for the handback.
    pub(crate) async fn say(&mut self, locked: &mut LockedThread, outgoing: &Outgoing) -> Result<()> {
        if locked.thread.taken_by.is_some() && outgoing.message.question.is_some() {
            return self.hold_back(locked, &HeldBack::Question(Box::new(outgoing.clone()))).await;
        }
        if locked.thread.turn_id.is_none() {
            return locked.speak(outgoing, |event| event).map(drop);
        }
        locked.deferred += 1;
        let sql = "INSERT INTO deferred_messages (thread_pk, number, data) VALUES ($1, $2, $3)";
        let data = serde_json::to_string(outgoing)?;
        self.execute(sql, args![locked.thread.pk, locked.deferred, &data]).await.map(drop)
    }

    /// Removes the deferred messages, and gives them in order. With no channel, they count as sent from now.
    pub(crate) async fn take_deferred_messages(
        &mut self,
        locked: &mut LockedThread,
    ) -> Result<Vec<Outgoing>> {
        if std::mem::take(&mut locked.deferred) == 0 {
            return Ok(Vec::new());
        }
        let sql = "DELETE FROM deferred_messages WHERE thread_pk = $1 RETURNING number, data";
        let read = |row: &Row| Ok((row.get::<i64>("number")?, row.json("data")?));
        let mut messages = self.all(sql, args![locked.thread.pk], read).await?;
        messages.sort_by_key(|(number, _)| *number);
        if locked.thread.channel.is_none() && locked.thread.taken_by.is_none() {
            self.mark_questions_sent(&locked.thread.id).await?;
        }
        Ok(messages.into_iter().map(|(_, message)| message).collect())
    }
}
