//! Watching a mailbox, and knowing which of its mails are new.
//!
//! The position moves only after a mail is stored, and storing one twice does nothing. So a crash loses and repeats none.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Email;
use super::account::Account;
use super::arrival::Refused;
use super::imap::{Folder, Imap, Listed, Result};
use crate::runtime::channel::Intake;
use crate::store::{Fault, SendError, StoreError};

/// How many of the mails that were there at the first start are remembered one by one.
const OLD_MAILS_REMEMBERED: u32 = 5000;
const CLOCK_SLACK_SECONDS: i64 = 3600;
/// How far before the latest stored mail a folder with new ids is read again.
const RESCAN_SECONDS: i64 = 7 * 86_400;
const START_OF_OVERSIZED: usize = 64_000;
const DOWNLOAD_TRIES: u32 = 3;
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
    /// In a row.
    failures: u32,
}

impl Email {
    /// On the first start, before the server says that it is ready: all that is in the mailbox now is old.
    pub(super) async fn mark_old_mail(&self, intake: &Intake) {
        let Some(account) = &self.imap else { return };
        let watch = Watch { email: self, account, intake, failures: 0 };
        let mark = async {
            if intake.recall::<i64>(&watch.key("first-start")).await?.is_none() {
                intake.remember(&watch.key("first-start"), &(intake.now().0 / 1000)).await?;
                let mut imap = Imap::connect(account, self.tokens.as_ref()).await?;
                let folder = imap.examine().await?;
                watch.first_position(&mut imap, &folder, i64::MAX).await?;
            }
            Result::Ok(())
        };
        // The watch meets the same fault, and reports it.
        let _ = mark.await;
    }

    /// Never ends, if there is a mailbox.
    pub(super) async fn watch_mailbox(&self, intake: &Intake) {
        let Some(account) = &self.imap else { return };
        if let Some(tokens) = &self.tokens {
            let _ = tokens.load(intake).await;
        }
        let mut watch = Watch { email: self, account, intake, failures: 0 };
        loop {
            let Err(error) = watch.stay_connected().await;
            watch.failures += 1;
            let is_lasting = error.kind == Fault::Setup || watch.failures >= FAILURES_WORTH_A_NOTICE;
            intake.complain(&format!("IMAP at {}: {error}", account.place()), is_lasting).await;
            let steps = if error.kind == Fault::Setup { watch.failures + 4 } else { watch.failures - 1 };
            tokio::time::sleep((Duration::from_millis(250) * (1 << steps.min(10))).min(LONGEST_PAUSE)).await;
        }
    }
}

impl Watch<'_> {
    /// Another mailbox under the same table starts afresh.
    fn key(&self, what: &str) -> String {
        let Account { host, user, path, .. } = self.account;
        format!("{what}/{}", hex::encode(&Sha256::digest(format!("{host} {user} {path}"))[..8]))
    }

    async fn stay_connected(&mut self) -> Result<std::convert::Infallible> {
        let mut imap = Imap::connect(self.account, self.email.tokens.as_ref()).await?;
        if let Some(tokens) = &self.email.tokens {
            tokens.save(self.intake).await?;
        }
        loop {
            self.catch_up(&mut imap).await?;
            self.failures = 0;
            imap = imap.wait().await?;
        }
    }

    async fn catch_up(&self, imap: &mut Imap) -> Result<()> {
        let (folder, intake) = (imap.examine().await?, self.intake);
        let mut position = match intake.recall::<Position>(&self.key("position")).await? {
            Some(position) => position,
            None => {
                let first_start = intake.recall(&self.key("first-start")).await?;
                self.first_position(imap, &folder, first_start.unwrap_or(i64::MAX)).await?
            }
        };
        let is_renumbered = position.validity != folder.validity;
        let mails = if folder.count == 0 {
            Vec::new()
        } else {
            imap.list_after(if is_renumbered { 0 } else { position.last_uid }).await?
        };
        if is_renumbered {
            position = Position {
                validity: folder.validity,
                last_uid: 0,
                rescan_until: mails.last().map_or(0, |mail| mail.uid),
                ..position
            };
        }
        let old: HashSet<String> = if mails.is_empty() {
            HashSet::new()
        } else {
            intake.recall(&self.key("old")).await?.unwrap_or_default()
        };
        for mail in mails {
            let is_settled = mail.uid <= position.rescan_until && mail.received_at < position.settled_before;
            let is_new = !is_settled && !old.contains(&fingerprint(&mail));
            position.last_uid = mail.uid;
            if is_new {
                self.store(imap, &mail).await?;
                if mail.uid > position.rescan_until {
                    position.settled_before =
                        position.settled_before.max(intake.now().0 / 1000 - RESCAN_SECONDS);
                }
                intake.remember(&self.key("position"), &position).await?;
            }
        }
        Ok(intake.remember(&self.key("position"), &position).await?)
    }

    /// What the server received after `old_until` is new: it came while the mailbox could not be reached.
    async fn first_position(&self, imap: &mut Imap, folder: &Folder, old_until: i64) -> Result<Position> {
        let first = folder.count.saturating_sub(OLD_MAILS_REMEMBERED) + 1;
        let mut mails = if folder.count == 0 { Vec::new() } else { imap.list_from(first).await? };
        let first_new = mails
            .iter()
            .position(|mail| mail.received_at > old_until)
            .map(|index| mails.split_off(index)[0].uid);
        let last_uid = first_new.map_or(mails.last().map_or(0, |mail| mail.uid), |uid| uid.saturating_sub(1));
        let settled_before = old_until.min(self.intake.now().0 / 1000) - CLOCK_SLACK_SECONDS;
        let position = Position { validity: folder.validity, last_uid, rescan_until: 0, settled_before };
        self.intake.remember(&self.key("old"), &mails.iter().map(fingerprint).collect::<Vec<_>>()).await?;
        self.intake.remember(&self.key("position"), &position).await?;
        Ok(position)
    }

    /// A mail that cannot be had or read goes to staff, so that it never blocks those behind it.
    async fn store(&self, imap: &mut Imap, mail: &Listed) -> Result<()> {
        let reader = &self.email.reader;
        let is_too_large = mail.size > reader.largest_mail;
        let read = match imap.download(mail.uid, is_too_large.then_some(START_OF_OVERSIZED)).await? {
            Some(start) if is_too_large => Err(reader.too_large(&start)),
            Some(raw) => tokio::task::block_in_place(|| reader.read(&raw, None, self.intake.now())),
            // If it has just been deleted, the next listing leaves it out.
            None if self.failures + 1 < DOWNLOAD_TRIES => {
                return Err(SendError::new(Fault::Temporary, "a mail cannot be fetched"));
            }
            None => Err(reader.refuse(&mail.identity, "the IMAP server does not give it")),
        };
        Ok(self.intake.receive(read.unwrap_or_else(|Refused(notice)| vec![*notice])).await?)
    }
}

fn fingerprint(mail: &Listed) -> String {
    hex::encode(&Sha256::new_with_prefix(&mail.identity).chain_update(mail.size.to_string()).finalize()[..8])
}
