//! What to do next about a send, from its tries so far and what is known of its recipient.

use std::time::Duration;

use crate::clock::Timestamp;
use crate::config::Limits;
use crate::runtime::channel::Channel;
use crate::store::{Contact, Fault, OptOut, OutboxRow, SendError, SendStatus, Try, TryStatus};

/// For this long after a person has written, what they are sent is part of the conversation, at any hour.
const CONVERSATION_TIME: Duration = Duration::from_hours(1);
/// A send that sets out in the window's last moment arrives after it.
const WINDOW_MARGIN: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_mins(10);
/// The provider bills what it has taken, even if it then fails.
const MOST_LATE_FAILURES: usize = 3;
const MOST_UNKNOWN_OUTCOMES: usize = 2;
/// After a longer pause, in which it was held or the server was down, a send's tries start afresh.
const LONGEST_PAUSE: Duration = Duration::from_mins(30);

pub(super) enum Decision {
    Send {
        part: usize,
    },
    Wait(Timestamp),
    /// An earlier send has rejoined the order.
    GiveWay,
    HoldForStaff,
    HoldForMorning(Timestamp),
    HoldForAnswer(Timestamp),
    Finish(SendStatus),
    Withdraw,
    Fail(SendError),
}

pub(super) struct Situation<'a> {
    pub(super) channel: &'a Channel,
    pub(super) limits: &'a Limits,
    pub(super) contact: &'a Contact,
    pub(super) send: &'a OutboxRow,
    pub(super) tries: &'a [Try],
    /// It is not, once it is suspected of killing the server.
    pub(super) is_rendered: bool,
    pub(super) opt_outs: Vec<OptOut>,
    /// Its question or its link has closed, staff have taken over, or it announces nothing any more.
    pub(super) has_lost_purpose: bool,
    pub(super) needs_review: bool,
    pub(super) announcement_error: Option<SendError>,
    /// When the quiet hours end, if they are on.
    pub(super) quiet_until: Option<Timestamp>,
    pub(super) now: Timestamp,
}

impl Channel {
    pub(crate) fn window_end(&self, contact: &Contact) -> Option<Timestamp> {
        Some(contact.heard_at?.after(self.adapter.traits().window?))
    }

    pub(in crate::runtime) fn is_window_open(&self, contact: &Contact, now: Timestamp) -> bool {
        self.adapter.traits().window.is_none()
            || self.window_end(contact).is_some_and(|end| now.after(WINDOW_MARGIN) < end)
    }
}

/// Whether it was written to an address that the contact has lost since.
pub(super) fn is_astray(send: &OutboxRow, contact: &Contact) -> bool {
    send.terms.address.is_some() && send.terms.address != contact.address
}

/// How far the slowest part has come, or the first part that the provider does not have.
pub(super) fn progress(send: &OutboxRow, tries: &[Try]) -> Result<SendStatus, i64> {
    (0..send.parts.max(1)).try_fold(SendStatus::Read, |slowest, part| {
        let best =
            tries.iter().filter(|tried| tried.part == part).filter_map(|tried| tried.status.as_sent()).max();
        Ok(slowest.min(best.ok_or(part)?))
    })
}

impl Situation<'_> {
    pub(super) fn decide(&self) -> Decision {
        let part = match progress(self.send, self.tries) {
            Ok(status) => return Decision::Finish(status),
            Err(part) => part,
        };
        let Some(index) = usize::try_from(part).ok().filter(|_| self.is_rendered) else {
            return fail(Fault::Undeliverable, "the server died each time that it tried to send it");
        };
        let tries: Vec<_> = self.tries.iter().filter(|tried| tried.part == part).collect();
        let earliest = self.retry_time(since_pause(&tries)).max(self.paced_time());
        (self.verdict_on(&tries).or_else(|| self.obstacle())).unwrap_or(if earliest > self.now {
            Decision::Wait(earliest.min(self.deadline()))
        } else {
            Decision::Send { part: index }
        })
    }

    /// What the part's tries settle by themselves.
    fn verdict_on(&self, tries: &[&Try]) -> Option<Decision> {
        let (first, last) = (since_pause(tries).first()?, tries.last()?);
        let count = |test: fn(&Try) -> bool| tries.iter().filter(|tried| test(tried)).count();
        if last.status != TryStatus::Failed {
            let until = last.updated_at.after(self.limits.status_time);
            let is_spent = count(|tried| tried.status == TryStatus::Unknown) >= MOST_UNKNOWN_OUTCOMES;
            return match until > self.now {
                true => Some(Decision::Wait(until)),
                false => is_spent.then(|| {
                    fail(Fault::Unknown, "it was sent twice, and the provider never said whether it took it")
                }),
            };
        }
        let error = last
            .error
            .clone()
            .unwrap_or_else(|| SendError::new(Fault::Undeliverable, "the provider gave no reason"));
        let may_pass = match error.kind {
            Fault::Temporary | Fault::Setup => {
                last.updated_at < first.created_at.after(self.limits.send_time)
            }
            Fault::WindowClosed => !self.send.is_announcement(),
            _ => false,
        };
        let late_failures = count(|tried| tried.status == TryStatus::Failed && tried.provider_id.is_some());
        (!may_pass || late_failures >= MOST_LATE_FAILURES).then_some(Decision::Fail(error))
    }

    /// What keeps it from going now, whatever the provider would say.
    fn obstacle(&self) -> Option<Decision> {
        let Self { channel, contact, send, now, .. } = *self;
        let deadline = self.deadline();
        let is_prompted = contact.heard_at.is_some_and(|heard_at| now < heard_at.after(CONVERSATION_TIME));
        Some(if now >= deadline {
            fail(Fault::Expired, "its deadline passed before it could be sent")
        } else if self.has_lost_purpose {
            Decision::Withdraw
        } else if self.opt_outs.contains(&OptOut::All) && !send.terms.confirms_opt_out {
            fail(Fault::OptedOut, "the user has opted out")
        } else if self.opt_outs.contains(&OptOut::Marketing) && send.terms.is_marketing {
            fail(Fault::MarketingOptedOut, "the user has opted out of marketing")
        } else if is_astray(send, contact) || (contact.spelling.is_none() && contact.handle.is_none()) {
            fail(Fault::Undeliverable, "the user's address is somebody else's now")
        } else if self.needs_review {
            Decision::HoldForStaff
        } else if send.is_announcement() || channel.is_window_open(contact, now) {
            Decision::HoldForMorning(self.quiet_until.filter(|_| !is_prompted)?.min(deadline))
        } else {
            self.outside_window(deadline)
        })
    }

    fn deadline(&self) -> Timestamp {
        self.send.terms.deadline.map_or(Timestamp::NEVER, Timestamp)
    }

    fn outside_window(&self, deadline: Timestamp) -> Decision {
        let Self { channel, send, now, .. } = *self;
        let expiry = send.created_at.after(channel.settings.hold_time);
        if let Some(SendError { kind, message }) = &self.announcement_error {
            // It is the template that was marketing, and they have not refused this message.
            let is_misread = *kind == Fault::MarketingOptedOut && !send.terms.is_marketing;
            let kind = if is_misread { Fault::WindowClosed } else { *kind };
            fail(kind, &format!("the 24-hour window is closed, and the template failed: {message}"))
        } else if send.terms.template.is_none() && channel.adapter.traits().template.is_none() {
            fail(Fault::WindowClosed, "the 24-hour window is closed, and there is no template to announce it")
        } else if now >= expiry {
            fail(Fault::Expired, "it was held for the 24-hour window, and the user did not write in time")
        } else if let Some(morning) = self.quiet_until.filter(|_| send.announcement_id.is_none()) {
            Decision::HoldForMorning(morning.min(deadline))
        } else {
            Decision::HoldForAnswer(expiry.min(deadline))
        }
    }

    fn retry_time(&self, tries: &[&Try]) -> Timestamp {
        let wait = backoff(tries.len());
        tries
            .last()
            .filter(|last| last.status == TryStatus::Failed)
            .map_or(self.now, |last| last.updated_at.after(wait))
    }

    fn paced_time(&self) -> Timestamp {
        let Some((interval, burst)) = self.channel.adapter.traits().pace else { return self.now };
        Timestamp(self.contact.paced_until.0 - crate::clock::millis(interval * (burst - 1)))
    }
}

/// 1, 4, 16 seconds and so on after each failure.
pub(super) fn backoff(failures: usize) -> Duration {
    Duration::from_secs(1 << (2 * failures.saturating_sub(1).min(5))).min(LONGEST_BACKOFF)
}

fn since_pause<'a>(tries: &'a [&'a Try]) -> &'a [&'a Try] {
    let runs = tries.chunk_by(|one, next| next.created_at <= one.updated_at.after(LONGEST_PAUSE));
    runs.last().unwrap_or_default()
}

fn fail(kind: Fault, cause: &str) -> Decision {
    Decision::Fail(SendError::new(kind, cause))
}
