//! Watching a mailbox, and knowing which of its mails are new.
//!
//! The position moves only after a mail is stored, and storing one twice does nothing. So a crash loses and repeats none.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Email;
use super::account::Account;
use super::arrival::Refused;
use super::imap::{Fetched, Folder, Imap, Result};
use crate::clock::Timestamp;
use crate::runtime::channel::{Act, Intake, Memory, Update};
use crate::store::{Fault, SendError, StoreError, UPDATE_MEMORY};

/// How many of the mails that were there at the first start are remembered one by one.
const OLD_MAILS_REMEMBERED: u32 = 5000;
const CLOCK_SLACK_SECONDS: i64 = 3600;
/// A mail that comes just after the first start may bear an earlier date.
const START_SLACK_SECONDS: i64 = 10;
/// How far before the latest stored mail a folder with new ids is read again.
const RESCAN_SECONDS: i64 = 7 * 86_400;
const START_OF_OVERSIZED: usize = 64_000;
const DOWNLOAD_TRIES: u32 = 3;
/// Between tries at the mails that the server would not give.
const STUCK_PAUSE: Duration = Duration::from_mins(15);
/// A connection that has lasted this long was sound.
const SOUND_TIME: Duration = Duration::from_secs(30);
/// A file's time may lag the clock by a tick.
const TICK: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A connection drops now and then. By this many failures in a row, minutes have passed.
const FAILURES_WORTH_A_NOTICE: u32 = 10;

#[derive(Serialize, Deserialize)]
struct Position {
    validity: u32,
    last_uid: u32,
    /// After a change of ids, a mail up to this one may be old.
    rescan_until: u32,
    /// What the server received before this, in seconds, is old or has been stored.
    settled_before: i64,
    /// The mails up to `last_uid` that the server would not give.
    stuck: Vec<u32>,
}

struct Download {
    /// Only the start, if it is too large.
    raw: Vec<u8>,
    is_too_large: bool,
    /// Why it waits for no answer, though its id is new.
    stale: Option<&'static str>,
}

impl From<StoreError> for SendError {
    fn from(error: StoreError) -> Self {
        Self::new(Fault::Temporary, error.to_string())
    }
}

struct Watch<'a> {
    email: &'a Email,
    account: &'a Account,
    intake: &'a Intake,
    memory: Memory,
    /// In a row.
    failures: u32,
    /// The mail that last could not be fetched, and how often.
    failing: (u32, u32),
    /// The stuck mails that this round has yet to try, and when the next round begins.
    retrying: (Vec<u32>, Instant),
}

impl Email {
    /// On the first start, before the server says that it is ready: all that is in the mailbox now is old.
    pub(super) async fn mark_old_mail(&self, intake: &Intake) {
        if let Some(tokens) = &self.tokens {
            tokens.keep_in(intake.memory());
        }
        let Some(watch) = self.watch(intake).filter(|_| intake.is_fetcher()) else { return };
        let (key, now) = (watch.key("first-start"), intake.now().0);
        let mark = async {
            if watch.memory.recall::<i64>(&key).await?.is_none() {
                watch.memory.remember(&key, &(now / 1000)).await?;
                let mut imap = Imap::connect(watch.account, self.tokens.as_ref()).await?;
                let folder = imap.examine().await?;
                watch.first_position(&mut imap, &folder, i64::MAX).await?;
            }
            Result::Ok(())
        };
        // The watch meets the same fault, and reports it. Dates will then tell old from new, and count whole seconds.
        if mark.await.is_err() {
            tokio::time::sleep(Duration::from_millis(1000 - now.unsigned_abs() % 1000) + TICK).await;
        }
    }

    /// Never ends, if there is a mailbox.
    pub(super) async fn watch_mailbox(&self, intake: &Intake) {
        let Some(mut watch) = self.watch(intake) else { return };
        loop {
            let began = Instant::now();
            let Err(error) = watch.stay_connected().await;
            watch.failures += 1;
            let is_lasting = error.kind == Fault::Setup || watch.failures >= FAILURES_WORTH_A_NOTICE;
            watch.complain(&error.message, is_lasting).await;
            let steps = if error.kind == Fault::Setup { watch.failures + 4 } else { watch.failures - 1 };
            let pause = (Duration::from_millis(250) * (1 << steps.min(10))).min(LONGEST_PAUSE);
            tokio::time::sleep(pause.saturating_sub(began.elapsed())).await;
        }
    }

    fn watch<'a>(&'a self, intake: &'a Intake) -> Option<Watch<'a>> {
        let (account, memory, retrying) =
            (self.imap.as_ref()?, intake.fetchers_memory(), (Vec::new(), Instant::now()));
        Some(Watch { email: self, account, intake, memory, failures: 0, failing: (0, 0), retrying })
    }
}

impl Watch<'_> {
    /// Another mailbox under the same table starts afresh.
    fn key(&self, what: &str) -> String {
        let (Account { host, user, .. }, folder) = (self.account, self.account.folder());
        format!(
            "{what}/{}",
            hex::encode(&Sha256::digest(format!("{host} {user} {folder}").to_lowercase())[..8])
        )
    }

    async fn complain(&self, cause: &str, is_lasting: bool) {
        self.intake.complain(&format!("IMAP at {}: {cause}", self.account.place()), is_lasting).await;
    }

    async fn stay_connected(&mut self) -> Result<std::convert::Infallible> {
        let mut imap = Imap::connect(self.account, self.email.tokens.as_ref()).await?;
        loop {
            self.catch_up(&mut imap).await?;
            let began = Instant::now();
            let waited = imap.wait().await;
            if waited.is_ok() || began.elapsed() > SOUND_TIME {
                self.failures = 0;
            }
            waited?;
        }
    }

    async fn catch_up(&mut self, imap: &mut Imap) -> Result<()> {
        let (folder, key) = (imap.examine().await?, self.key("position"));
        let mut position = match self.memory.recall::<Position>(&key).await? {
            Some(position) => position,
            None => {
                let first_start = self.memory.recall(&self.key("first-start")).await?;
                self.first_position(imap, &folder, first_start.unwrap_or(i64::MAX)).await?
            }
        };
        let is_renumbered = position.validity != folder.validity;
        let last_uid = if is_renumbered { 0 } else { position.last_uid };
        let mails = if folder.count == 0 { Vec::new() } else { imap.list_after(last_uid).await? };
        if is_renumbered {
            let rescan_until = mails.last().map_or(0, |mail| mail.uid);
            position =
                Position { validity: folder.validity, last_uid, rescan_until, stuck: Vec::new(), ..position };
            self.retrying.0.clear();
        }
        let mut old = HashSet::new();
        if !mails.is_empty() || !position.stuck.is_empty() {
            old = self.memory.recall(&self.key("old")).await?.unwrap_or_default();
        }
        for Fetched { uid, received_at, .. } in mails {
            position.last_uid = uid;
            if uid <= position.rescan_until && received_at.is_some_and(|at| at < position.settled_before) {
                continue;
            }
            match self.fetch(imap, uid, &old).await {
                Ok(mail) => self.store(mail).await?,
                Err(error) => return self.give_way(&mut position, error).await,
            }
            self.memory.remember(&key, &position).await?;
        }
        position.settled_before = position.settled_before.max(self.intake.now().0 / 1000 - RESCAN_SECONDS);
        self.memory.remember(&key, &position).await?;
        self.retry_stuck(imap, &mut position, &old).await
    }

    /// After a few tries, the mail at the position stops holding up those behind it. The connection may be spoilt, so
    /// this always fails.
    async fn give_way(&mut self, position: &mut Position, error: SendError) -> Result<()> {
        let uid = position.last_uid;
        self.failing = (uid, if self.failing.0 == uid { self.failing.1 + 1 } else { 1 });
        if self.failing.1 >= DOWNLOAD_TRIES {
            self.complain(&format!("the mail with the UID {uid} has to wait: {error}"), true).await;
            position.stuck.push(uid);
            self.memory.remember(&self.key("position"), &position).await?;
            self.failures = 0;
        }
        Err(error)
    }

    async fn retry_stuck(
        &mut self,
        imap: &mut Imap,
        position: &mut Position,
        old: &HashSet<String>,
    ) -> Result<()> {
        if self.retrying.0.is_empty() && self.retrying.1 <= Instant::now() {
            self.retrying = (position.stuck.iter().rev().copied().collect(), Instant::now() + STUCK_PAUSE);
        }
        while let Some(uid) = self.retrying.0.pop() {
            self.store(self.fetch(imap, uid, old).await?).await?;
            position.stuck.retain(|other| *other != uid);
            self.memory.remember(&self.key("position"), &position).await?;
        }
        Ok(())
    }

    /// What the server received after `old_until` is new: it came while the mailbox could not be reached.
    async fn first_position(&self, imap: &mut Imap, folder: &Folder, old_until: i64) -> Result<Position> {
        let is_new = |mail: &Fetched| mail.received_at.unwrap_or(i64::MAX) > old_until;
        let first = folder.count.saturating_sub(OLD_MAILS_REMEMBERED) + 1;
        let mut mails = if folder.count == 0 { Vec::new() } else { imap.list_from(first).await? };
        if first > 1 && mails.first().is_none_or(is_new) {
            mails = imap.list_from(1).await?;
        }
        let old = &mails[..mails.iter().position(is_new).unwrap_or(mails.len())];
        let heads = match old {
            [] => Vec::new(),
            [first, .., last] | [first @ last] => match imap.heads(first.uid, last.uid).await {
                // One that cannot be fetched must not keep the mailbox from ever opening.
                Err(_) if self.failures + 1 >= DOWNLOAD_TRIES => Vec::new(),
                heads => heads?,
            },
        };
        let position = Position {
            validity: folder.validity,
            last_uid: old.last().map_or(0, |mail| mail.uid),
            rescan_until: 0,
            settled_before: old_until.min(self.intake.now().0 / 1000) - CLOCK_SLACK_SECONDS,
            stuck: Vec::new(),
        };
        self.memory.remember(&self.key("old"), &heads.iter().map(fingerprint).collect::<Vec<_>>()).await?;
        self.memory.remember(&self.key("position"), &position).await?;
        Ok(position)
    }

    /// `None` if it was there at the first start, or has been deleted.
    async fn fetch(&self, imap: &mut Imap, uid: u32, old: &HashSet<String>) -> Result<Option<Download>> {
        let head = imap.heads(uid, uid).await?.pop();
        let Some(head) = head.filter(|head| !old.contains(&fingerprint(head))) else { return Ok(None) };
        let is_too_large = head.size > self.email.reader.largest_mail;
        let raw = imap.download(uid, is_too_large.then_some(START_OF_OVERSIZED)).await?;
        // A mail that is moved here gets a new id, and keeps its date and flags.
        let first_start = self.memory.recall::<i64>(&self.key("first-start")).await?;
        let is_early =
            head.received_at.zip(first_start).is_some_and(|(at, start)| at < start - START_SLACK_SECONDS);
        let age = |seconds: i64| self.intake.now().since(Timestamp(seconds.saturating_mul(1000)));
        let is_forgotten = head.received_at.is_some_and(|at| age(at) >= UPDATE_MEMORY);
        let stale = (head.is_answered.then_some("it is flagged as answered"))
            .or(is_early.then_some("it came before the mailbox was first watched"))
            .or(is_forgotten.then_some("it came too long ago to tell whether it has been answered"));
        Ok(Some(Download { raw, is_too_large, stale }))
    }

    /// A mail that cannot be read goes to staff, so that it never blocks those behind it.
    async fn store(&self, mail: Option<Download>) -> Result<()> {
        let (Some(Download { raw, is_too_large, stale }), reader) = (mail, &self.email.reader) else {
            return Ok(());
        };
        let read = AssertUnwindSafe(|| match is_too_large {
            true => Err(reader.too_large(&raw)),
            false => reader.read(&raw, None, self.intake.now()),
        });
        let read = tokio::task::block_in_place(|| catch_unwind(read)).unwrap_or_else(|_| {
            let cause = "A mail could not be read.".into();
            Ok(vec![Update::ForStaff { cause, media_type: "message/rfc822", content: raw }])
        });
        let mut updates = read.unwrap_or_else(|Refused(notice)| vec![*notice]);
        for update in &mut updates {
            if let Update::Act { act: Act::Wrote(arrival), .. } = update {
                arrival.set_aside = arrival.set_aside.or(stale);
            }
        }
        Ok(self.intake.receive(updates).await?)
    }
}

fn fingerprint(head: &Fetched) -> String {
    let headers = head.content.as_deref().unwrap_or_default();
    hex::encode(&Sha256::new_with_prefix(headers).chain_update(head.size.to_string()).finalize()[..8])
}
