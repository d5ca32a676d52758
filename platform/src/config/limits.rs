use std::num::NonZeroU32;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The `[limits]` table. `docs/limits.md` says what happens past each.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Limits {
    #[serde(deserialize_with = "count")]
    pub(crate) message_bytes: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) value_bytes: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) file_bytes: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) queued_messages: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) queued_named_messages: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) concurrent_turns: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) concurrent_runs: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) waiting_turns: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) waiting_runs: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) turns_per_user: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) connections: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) tool_rounds: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) output_tries: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) history_messages: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) calls_per_round: usize,
    #[serde(deserialize_with = "count")]
    pub(crate) codes_per_hour: usize,
    #[serde(deserialize_with = "whole_number")]
    pub(crate) model_tries: NonZeroU32,
    #[serde(deserialize_with = "duration")]
    pub(crate) turn_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) model_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) model_silence: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) tool_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) call_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) step_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) send_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) status_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) drain_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) lease_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) header_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) database_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 1_000_000,
            value_bytes: 1_000_000,
            file_bytes: 25_000_000,
            queued_messages: 100,
            queued_named_messages: 10_000,
            concurrent_turns: 10_000,
            concurrent_runs: 256,
            waiting_turns: 10_000,
            waiting_runs: 100_000,
            turns_per_user: 100,
            connections: 100_000,
            tool_rounds: 10,
            output_tries: 3,
            history_messages: 200,
            calls_per_round: 32,
            codes_per_hour: 100,
            model_tries: const { NonZeroU32::new(4).expect("4 is not 0") },
            turn_time: Duration::from_mins(15),
            model_time: Duration::from_mins(5),
            model_silence: Duration::from_mins(2),
            tool_time: Duration::from_mins(1),
            call_time: Duration::from_mins(5),
            step_time: Duration::from_mins(5),
            send_time: Duration::from_hours(24),
            status_time: Duration::from_secs(15),
            // Within the ten seconds that container engines wait before they kill.
            drain_time: Duration::from_secs(8),
            lease_time: Duration::from_secs(10),
            header_time: Duration::from_secs(30),
            database_time: Duration::from_secs(10),
        }
    }
}

const LARGEST_COUNT: u32 = 100_000_000;
const LONGEST_TIME: Duration = Duration::from_hours(24);

pub(super) fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    whole_number(deserializer).map(|count| count.get() as usize)
}

/// Also from a string, since that is the only way to take one from a variable.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<NonZeroU32, D::Error> {
    let number = match serde_json::Value::deserialize(deserializer) {
        Ok(serde_json::Value::String(text)) => text.trim().parse().ok(),
        other => other.ok().and_then(|value| NonZeroU32::deserialize(value).ok()),
    };
    (number.filter(|number| number.get() <= LARGEST_COUNT))
        .ok_or_else(|| D::Error::custom(format!("expected a whole number from 1 to {LARGEST_COUNT}")))
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer).unwrap_or_default();
    (text.parse::<jiff::SignedDuration>().ok())
        .and_then(|duration| Duration::try_from(duration).ok())
        .filter(|duration| (Duration::from_millis(1)..=LONGEST_TIME).contains(duration))
        .ok_or_else(|| D::Error::custom("expected a time from \"1ms\" to \"24h\", such as \"30s\" or \"5m\""))
}
