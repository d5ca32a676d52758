//! What Meta's error codes mean for a send. They come in answers and in statuses alike.

use serde_json::Value;

use crate::store::{Fault, SendError};

pub(super) fn of_answer(body: &Value) -> Option<SendError> {
    read(&body["error"])
}

pub(super) fn read(error: &Value) -> Option<SendError> {
    let code = error["code"].as_i64().or_else(|| error["code"].as_str()?.parse().ok())?;
    let fault = match code {
        1 | 2 | 4 | 80_007 | 130_429 | 131_000 | 131_016 | 131_056 | 131_057 | 133_004 => Fault::Temporary,
        0 | 10 | 190 | 200..=299 | 368 | 131_031 | 131_042 | 131_048 => Fault::Setup,
        131_047 => Fault::WindowClosed,
        131_050 => Fault::MarketingOptedOut,
        _ => Fault::Undeliverable,
    };
    let words = [&error["error_data"]["details"], &error["message"], &error["title"]]
        .into_iter()
        .find_map(Value::as_str);
    let hint = if matches!(code, 0 | 190) { "; renew `access_token`" } else { "" };
    Some(SendError::new(
        fault,
        format!("Meta's error {code}: {}{hint}", words.unwrap_or("no reason given").trim_end_matches('.')),
    ))
}
