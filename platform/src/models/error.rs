//! Telling a provider's passing faults from its lasting ones.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::telemetry::Redactor;

const LONGEST_QUOTE: usize = 300;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ModelError {
    message: String,
    /// The provider's own words, and our advice on them. Only `quoted` adds them to the message.
    quote: Option<(String, &'static str)>,
    /// Whether the same request may work later.
    pub(super) is_passing: bool,
    pub(super) retry_after: Option<Duration>,
}

impl ModelError {
    pub(super) fn passing(message: impl Into<String>) -> Self {
        Self { message: message.into(), quote: None, is_passing: true, retry_after: None }
    }

    pub(super) fn lasting(message: impl Into<String>) -> Self {
        Self { is_passing: false, ..Self::passing(message) }
    }

    pub(super) fn connection(error: &(dyn std::error::Error + 'static), base_url: &str) -> Self {
        let cause = crate::outbound::root_cause(error);
        Self::passing(format!("the connection to {base_url} failed: {cause}"))
    }

    /// From an answer whose status is not a success.
    pub(super) fn refusal(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let body =
            serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
        // Gemini wraps its errors in an array.
        let body = body.get(0).unwrap_or(&body);
        let mut error =
            Self::reported(Some(status), body.get("error").or(body.pointer("/errors/0")).unwrap_or(body));
        error.is_passing &= header("x-should-retry") != Some("false");
        error.retry_after = (header("retry-after-ms").and_then(seconds).map(|time| time / 1000))
            .or(header("retry-after").and_then(|value| seconds(value).or_else(|| time_until(value))))
            .or(error.retry_after);
        error
    }

    /// From an error object. One inside a stream has no status, unless its code is one.
    pub(super) fn reported(status: Option<u16>, error: &Value) -> Self {
        let code = error["code"].as_u64();
        let status = status
            .or(code.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code)));
        let labels = [&error["code"], &error["type"], &error["details"]["error_code"]]
            .map(|label| label.as_str().unwrap_or(""));
        let has_label =
            |words: &[&str]| labels.iter().any(|label| words.iter().any(|word| label.contains(word)));
        // Never the word "quota" alone: Gemini says it of brief throttling. 3036 is Workers AI's daily allowance.
        let is_billing = status == Some(402)
            || code == Some(3036)
            || has_label(&["insufficient_quota", "credit_balance", "spend_limit"]);
        let is_passing = match status {
            Some(status) => matches!(status, 408 | 409 | 429 | 500..),
            None => !has_label(&[
                "invalid_request",
                "authentication",
                "permission",
                "context_length",
                "not_found",
            ]),
        };
        let advice = match status {
            _ if is_billing => "; check the account's credit and limits",
            Some(401 | 403) => "; check the provider's key",
            Some(404) => "; check the model's id and the provider's `base_url`",
            _ => "",
        };
        let words =
            error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
        let details = error["details"].as_array().into_iter().flatten();
        Self {
            message: match status {
                Some(status) => format!("it answered {status}"),
                None => "it reported an error".to_owned(),
            },
            quote: Some((words, advice)),
            is_passing: is_passing && !is_billing,
            retry_after: details
                .filter_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'))
                .find_map(seconds),
        }
    }

    /// Redacts before it cuts, since half a secret would no longer be found.
    pub(super) fn quoted(mut self, redactor: &Redactor) -> Self {
        if let Some((words, advice)) = self.quote.take() {
            let words: String = redactor.redact(&words).trim().chars().take(LONGEST_QUOTE).collect();
            self.message += &format!(" ({words}){advice}");
        }
        self
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn time_until(http_date: &str) -> Option<Duration> {
    let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(http_date).ok()?;
    Some(SystemTime::try_from(time).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
}
