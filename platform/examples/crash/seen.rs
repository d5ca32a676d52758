//! What clients and stand-ins saw. The checker reads nothing else. Times are milliseconds since 1970, on one machine.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Those of a booking, in order. Each gets a token from the diary, and hands it to the next.
pub(crate) const STEPS: [&str; 3] = ["hold", "pay", "file"];
/// What starts a message that asks for a booking, a reply, and a confirmation. The last two go on with the message's text.
pub(crate) const BOOK: &str = "book ";
pub(crate) const REPLY: &str = "Re ";
pub(crate) const CONFIRMATION: &str = "Booked ";
pub(crate) const APOLOGY: &str = "Sorry";
/// As the nodes are configured.
pub(crate) const MODEL_TRIES: usize = 4;
pub(crate) const STATUS_MILLIS: u64 = 2000;

pub(crate) fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() * 1000 + u64::from(time.subsec_millis()))
}

pub(crate) fn now() -> u64 {
    millis(SystemTime::now())
}

#[derive(Serialize)]
pub(crate) struct Seen {
    pub(crate) people: Vec<Person>,
    /// By the text of the message that they were about.
    pub(crate) model_requests: BTreeMap<String, ModelRequests>,
    /// When the model lost its connections, and with them any requests that were on their way.
    pub(crate) model_hang_ups: Vec<u64>,
    /// In order of arrival.
    pub(crate) step_calls: Vec<StepCall>,
    /// The minute in which each run of a cron line for every minute was made, as staff read it.
    pub(crate) ticks: Vec<String>,
    /// How many whole minutes the nodes have been up.
    pub(crate) minutes: usize,
    /// Each time that a step gave its workflow a result, replays included.
    pub(crate) step_results: Vec<StepResult>,
    /// From when to when a monitor found a node not ready.
    pub(crate) troubles: Vec<(u64, u64)>,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct ModelRequests {
    pub(crate) arrivals: Vec<u64>,
    /// The arguments of the tool calls whose results they brought.
    pub(crate) calls: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Channel {
    Chat,
    WhatsApp,
    Email,
}

#[derive(Clone, Serialize)]
pub(crate) struct Person {
    pub(crate) name: String,
    pub(crate) channel: Channel,
    /// Each was sent only after the one before was acknowledged.
    pub(crate) sent: Vec<Sent>,
    /// What reached their stream, phone or mailbox, in order of arrival.
    pub(crate) received: Vec<Received>,
    /// The ids of all events in their stream.
    pub(crate) event_ids: Vec<u64>,
    /// How many sends to them their provider was told to take without saying so.
    pub(crate) unanswered_sends: usize,
    /// The threads that have their messages, as staff read them at the end.
    pub(crate) threads: Vec<Vec<Logged>>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Sent {
    pub(crate) text: String,
    pub(crate) is_acknowledged: bool,
    /// From each request that waited for one.
    pub(crate) replies: Vec<String>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Received {
    pub(crate) text: String,
    pub(crate) arrived_at: u64,
    /// On WhatsApp: when the request was prepared, and when a node acknowledged the status that it led to.
    pub(crate) tried_at: Option<u64>,
    pub(crate) status_taken_at: Option<u64>,
    /// If Meta took an earlier try and then failed it: when a node acknowledged that, for the last such try.
    pub(crate) failure_taken_at: Option<u64>,
}

impl Received {
    pub(crate) fn at(arrived_at: u64, text: String) -> Self {
        Self { text, arrived_at, tried_at: None, status_taken_at: None, failure_taken_at: None }
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct Logged {
    pub(crate) is_users: bool,
    pub(crate) text: String,
    /// Staff have a notice that its turn failed.
    pub(crate) has_failed: bool,
    /// Staff have a notice that it was sent twice, with no outcome.
    pub(crate) is_given_up: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepRequest {
    /// The text of the message that asked for the booking.
    pub(crate) booking: String,
    pub(crate) run_id: String,
    pub(crate) step: usize,
    /// What the step before gave.
    pub(crate) handed: Option<u64>,
    pub(crate) begun_at: u64,
    /// The id of the process, and when it started.
    pub(crate) process: (u32, u64),
}

#[derive(Clone, Serialize)]
pub(crate) struct StepCall {
    pub(crate) request: StepRequest,
    pub(crate) idempotency_key: String,
    /// No two calls get the same.
    pub(crate) token: u64,
    pub(crate) arrived_at: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepResult {
    pub(crate) booking: String,
    pub(crate) step: usize,
    pub(crate) token: u64,
    pub(crate) process: u32,
    pub(crate) at: u64,
}
