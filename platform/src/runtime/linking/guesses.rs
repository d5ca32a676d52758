//! Checking the codes in a message as it is accepted, so that none of them is stored.

use std::collections::HashSet;
use std::time::Duration;

use super::{notification, numbers};
use crate::clock::{Timestamp, millis};
use crate::runtime::Runtime;
use crate::runtime::channel::link_address;
use crate::store::{Connection, Link, LinkStatus, LockedThread, Result};

const MOST_WRONG_GUESSES: i64 = 5;
/// For so long after its expiry, a code is still known for one.
const LATE_TIME: Duration = Duration::from_mins(30);

const WRONG: &str = "The user typed a wrong code. Nothing was linked.";
const ENDED: &str = "That was one wrong code too many: the user needs a new one.";
const EXPIRED: &str = "The user typed a code, but theirs has expired or was guessed at too often. Nothing was linked: they need a new one.";
const USED: &str = "The user typed a code that has been used already.";
const UNTRUSTED: &str = "This message had a code, but it may not be the user's own. Nothing was linked.";
const MISPLACED: &str = "The user typed a code that was sent to this address. It links nothing here: it belongs in the \
                         chat where they asked for it. If they did not ask for it, they should share it with nobody.";

/// Who wrote a message.
pub(in crate::runtime) struct Writer<'a> {
    pub(in crate::runtime) address: Option<&'a str>,
    /// It is known to be the thread's user, in person.
    pub(in crate::runtime) may_redeem: bool,
    /// The message as it came may quote one of ours, which its text leaves out.
    pub(in crate::runtime) may_quote: bool,
}

/// What must not be stored of a message.
#[derive(Default)]
pub(in crate::runtime) struct Codes {
    typed: HashSet<String>,
    may_be_quoted: bool,
}

impl Codes {
    pub(in crate::runtime) fn were_typed(&self) -> bool {
        !self.typed.is_empty()
    }

    pub(in crate::runtime) fn may_be_in_original(&self) -> bool {
        self.were_typed() || self.may_be_quoted
    }

    pub(in crate::runtime) fn redact(&self, text: &mut String) {
        if self.were_typed() {
            *text = numbers::redact(text, |digits| self.typed.contains(digits));
        }
    }
}

/// Links what the `texts` prove, and tells the agent. A message with no number that could be a code costs no statement.
pub(in crate::runtime) async fn take_codes(
    connection: &mut Connection,
    runtime: &Runtime,
    locked: &mut LockedThread,
    texts: &[&str],
    writer: Writer<'_>,
) -> Result<Codes> {
    let typed: Vec<_> = texts.iter().flat_map(|text| numbers::find(text)).map(|(_, digits)| digits).collect();
    if typed.is_empty() && !writer.may_quote {
        return Ok(Codes::default());
    }
    let (now, user_id) = (connection.now(), locked.thread.user_id.clone());
    let (mut sent_here, mut own) = (Vec::new(), Vec::new());
    for link in connection.lock_links(&user_id, writer.address, Timestamp(now.0 - millis(LATE_TIME))).await? {
        let code = runtime.link_code(&link.id)?;
        if writer.address == Some(&link.address.address) {
            sent_here.push(code);
        } else {
            own.push((code, link));
        }
    }
    // Once a link is made, other numbers are only numbers again.
    let is_awaited = own.iter().any(|(_, link)| link.status != LinkStatus::Used);
    let mut codes = Codes { may_be_quoted: writer.may_quote && !sent_here.is_empty(), ..Codes::default() };
    let mut lines = Vec::new();
    for number in typed {
        let is_code =
            is_awaited || sent_here.contains(&number) || own.iter().any(|(code, _)| *code == number);
        if !is_code || !codes.typed.insert(number.clone()) {
            continue;
        }
        let line = if sent_here.contains(&number) {
            MISPLACED.to_owned()
        } else if writer.may_redeem {
            guess(connection, &mut own, &number).await?
        } else {
            UNTRUSTED.to_owned()
        };
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    for line in lines {
        locked.append(notification(&line)?);
    }
    Ok(codes)
}

/// Gives the line for the agent. A wrong guess counts against each of the user's live codes.
async fn guess(connection: &mut Connection, own: &mut [(String, Link)], number: &str) -> Result<String> {
    let now = connection.now();
    if let Some((_, link)) = own.iter().find(|(code, _)| code == number) {
        if !link.is_live(now) {
            return Ok(if link.status == LinkStatus::Used { USED } else { EXPIRED }.to_owned());
        }
        let proof = (link.user_id.clone(), link.address.clone());
        link_address(connection, &proof).await?;
        let address = proof.1.address;
        for (_, link) in own.iter_mut().filter(|(_, link)| link.address.address == address) {
            connection.close_link(link, LinkStatus::Used).await?;
        }
        return Ok(format!(
            "The user typed the right code: {address} is now linked, and they are known there."
        ));
    }
    let mut line = None;
    for (_, link) in own.iter_mut().filter(|(_, link)| link.is_live(now)) {
        line = Some(WRONG);
        if connection.count_wrong_guess(link).await? >= MOST_WRONG_GUESSES {
            connection.close_link(link, LinkStatus::Ended).await?;
        }
    }
    Ok(match line {
        Some(line) if own.iter().any(|(_, link)| link.is_live(now)) => line.to_owned(),
        Some(line) => format!("{line} {ENDED}"),
        None => EXPIRED.to_owned(),
    })
}
