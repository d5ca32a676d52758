//! Telling a provider's passing faults from its lasting ones.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Model;
use crate::outbound::asked_wait;

const LONGEST_QUOTE: usize = 300;
const OVERFLOW_SIGNS: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "exceeds the context window",
    "exceeded this model context window",
    "prompt is too long",
    "exceeds the maximum number of tokens",
    "input token count",
    "maximum context length",
    "exceed context limit",
    "exceeds the available context size",
];
const FILTER_SIGNS: &[&str] =
    &["content_filter", "content_policy", "moderation", "flagged", "safety", "inappropriate", "usage polic"];
/// Of a refusal that the next message would get too.
const SETTING_SIGNS: &[&str] =
    &["parameter", "temperature", "top_p", "_tokens", "penalty", "effort", "schema", "support tool"];
/// Whole words, since a "profile" is no file and "documentation" no document.
const FILE_WORDS: &[&str] = &[
    "image",
    "audio",
    "file",
    "pdf",
    "document",
    "attachment",
    "media",
    "mime",
    "base64",
    "multimodal",
    "vision",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The same request may work later.
    Passing,
    /// The same, after a long wait for nothing.
    Silent,
    /// The key or the credit is at fault.
    Account,
    /// Something in the request is, so another form of it may work.
    Refused,
    /// The prompt is too long.
    Overflow,
    /// It was not sent.
    Budget,
    Lasting,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ModelError {
    pub(crate) fault: Fault,
    message: String,
    /// The provider's own words. Only `of` adds them to the message.
    quote: Option<String>,
    advice: Option<Advice>,
    status: Option<u16>,
    pub(super) retry_after: Option<Duration>,
    pub(super) is_about_files: bool,
    /// What the messages hold is at fault, so any later prompt that has them may fail too.
    pub(crate) is_rejection: bool,
    /// From a budget: the most that a prompt could reserve, in tokens, with what is left.
    pub(crate) affordable: Option<i64>,
}

#[derive(Debug)]
enum Advice {
    Key,
    Credit,
    ModelId,
    Address,
}

impl ModelError {
    pub(crate) fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self {
            fault,
            message: message.into(),
            quote: None,
            advice: None,
            status: None,
            retry_after: None,
            is_about_files: false,
            is_rejection: false,
            affordable: None,
        }
    }

    pub(crate) fn over_budget(cause: String, affordable: i64) -> Self {
        Self { affordable: Some(affordable), ..Self::new(Fault::Budget, cause) }
    }

    pub(super) fn filtered(message: &str) -> Self {
        Self { is_rejection: true, ..Self::lasting(message) }
    }

    pub(super) fn broken_off() -> Self {
        Self::passing("its answer broke off")
    }

    pub(super) fn passing(message: impl Into<String>) -> Self {
        Self::new(Fault::Passing, message)
    }

    pub(super) fn lasting(message: impl Into<String>) -> Self {
        Self::new(Fault::Lasting, message)
    }

    pub(super) fn connection(error: &(dyn std::error::Error + 'static), base_url: &str) -> Self {
        let cause = crate::outbound::root_cause(error);
        Self {
            advice: Some(Advice::Address),
            ..Self::passing(format!("the connection to {base_url} failed: {cause}"))
        }
    }

    pub(super) fn web_page() -> Self {
        Self { advice: Some(Advice::Address), ..Self::lasting("it sent a web page") }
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
        if error.fault == Fault::Passing && header("x-should-retry") == Some("false") {
            error.fault = Fault::Lasting;
        }
        error.retry_after = (header("retry-after-ms").and_then(seconds).map(|time| time / 1000))
            .or(header("retry-after").and_then(|value| asked_wait(value, SystemTime::now())))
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
            || has_label(&["insufficient_quota", "credit_balance", "spend_limit", "billing_"]);
        let words =
            error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
        let says =
            |signs: &[&str]| has_label(signs) || signs.iter().any(|sign| words.to_lowercase().contains(sign));
        let is_filtered = matches!(status, Some(400 | 403 | 422 | 451) | None) && says(FILTER_SIGNS);
        let (fault, advice) = match status {
            _ if is_billing || says(&["credit balance is too low", "specified api usage limits"]) => {
                (Fault::Account, Some(Advice::Credit))
            }
            // Gemini's throttling speaks of token counts too.
            _ if status != Some(429) && says(OVERFLOW_SIGNS) => (Fault::Overflow, None),
            Some(400 | 403) | None if says(&["model_not_found", "no such model", "not a valid model"]) => {
                (Fault::Lasting, Some(Advice::ModelId))
            }
            _ if is_filtered => (Fault::Refused, None),
            Some(401 | 403) => (Fault::Account, Some(Advice::Key)),
            Some(400) | None
                if says(&[
                    "api key not valid",
                    "valid api key",
                    "invalid_api_key",
                    "authentication_error",
                ]) =>
            {
                (Fault::Account, Some(Advice::Key))
            }
            Some(404 | 405) => (Fault::Lasting, Some(Advice::ModelId)),
            Some(408 | 409 | 429 | 500..) => (Fault::Passing, None),
            Some(400 | 413 | 415 | 422) => (Fault::Refused, None),
            None if has_label(&["invalid_"]) => (Fault::Refused, None),
            None if !has_label(&["permission", "not_found"]) => (Fault::Passing, None),
            _ => (Fault::Lasting, None),
        };
        let param = error["param"].as_str().unwrap_or_default();
        // To a file that the model cannot take, OpenRouter answers 404 and llama.cpp 500.
        let is_about_files = match status {
            Some(404 | 500) => says(&["image", "audio", "multimodal"]),
            _ if fault != Fault::Refused => false,
            Some(413 | 415) => true,
            // A server for text alone wants no list of parts.
            _ => {
                says(&["content must be a string"])
                    || labels.into_iter().chain([param, &words]).any(names_file)
            }
        };
        let is_about_settings = says(SETTING_SIGNS)
            || !(param.is_empty() || param.starts_with("messages") || param.starts_with("input"));
        let details = error["details"].as_array().into_iter().flatten();
        Self {
            message: status.map_or("it reported an error".into(), |status| format!("it answered {status}")),
            quote: Some(words),
            retry_after: details
                .filter_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'))
                .find_map(seconds),
            is_rejection: fault == Fault::Refused && (is_filtered || !is_about_settings),
            affordable: None,
            is_about_files,
            fault,
            advice,
            status,
        }
    }

    /// Whether the provider's words hold any of these, in lower case.
    pub(super) fn mentions(&self, words: &[&str]) -> bool {
        self.quote.as_ref().is_some_and(|quote| words.iter().any(|word| quote.to_lowercase().contains(word)))
    }

    pub(super) fn is_unknown_route(&self) -> bool {
        matches!(self.status, Some(404 | 405 | 501))
    }

    /// Names the model, and says what to do. It redacts before it cuts, since half a secret would no longer be found.
    pub(super) fn of(mut self, model: &Model) -> Self {
        if self.fault == Fault::Budget {
            return self;
        }
        let quote = self.quote.take().filter(|words| !words.trim().is_empty()).map(|words| {
            format!(
                " ({})",
                model.redactor.redact(&words).trim().chars().take(LONGEST_QUOTE).collect::<String>()
            )
        });
        let provider = &model.provider;
        let advice = match self.advice.take() {
            None => String::new(),
            Some(Advice::Key) => format!("; check the provider's key, {}", provider.key_hint),
            Some(Advice::Credit) => "; check the account's credit and limits".into(),
            Some(Advice::ModelId) => {
                format!("; check the model's id and the `base_url` of the provider `{}`", provider.name)
            }
            Some(Advice::Address) => {
                format!("; check that the provider `{}` is up, and its `base_url`", provider.name)
            }
        };
        self.message =
            format!("the model `{}` failed: {}{}{advice}", model.id, self.message, quote.unwrap_or_default());
        self
    }

    /// Keeps the cause for which a fallback was asked.
    pub(super) fn after(mut self, earlier: Option<Self>) -> Self {
        if let Some(earlier) = earlier {
            self.is_rejection |= earlier.is_rejection;
            self.message = format!("{earlier}; then {}", self.message);
        }
        self
    }
}

fn names_file(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|character: char| !character.is_ascii_alphanumeric());
    words.any(|word| FILE_WORDS.contains(&word.trim_end_matches('s')))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
