//! What the APIs share in reading and writing JSON.

use serde_json::Value;

use super::ModelError;

/// An event or a body, as JSON.
pub(super) fn parse(data: &str, what: &str) -> Result<Value, ModelError> {
    let event: Value = serde_json::from_str(data)
        .map_err(|_| ModelError::passing(format!("it sent something that is not {what}")))?;
    check(&event).map(|()| event)
}

/// Fails if it holds an error, or is one, in any of the shapes that servers use.
pub(super) fn check(event: &Value) -> Result<(), ModelError> {
    let is_error = ["type", "object"].iter().filter_map(|key| event[key].as_str()).any(names_error);
    let held = [&event["error"], &event["errors"][0], &event[0]["error"]];
    match held.into_iter().find(|error| !error.is_null()).or(is_error.then_some(event)) {
        Some(error) => Err(ModelError::reported(None, error)),
        None => Ok(()),
    }
}

/// Of an event's name or type, such as `error` or `response.error`.
pub(super) fn names_error(name: &str) -> bool {
    name.ends_with("error")
}

/// Later counts replace earlier ones, and absent ones change nothing.
pub(super) fn update_count(count: &mut i64, reported: &Value) {
    *count = reported.as_u64().and_then(|reported| u32::try_from(reported).ok()).map_or(*count, i64::from);
}

/// Some servers send digits as a number.
pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        _ => value.as_str().unwrap_or_default().to_owned(),
    }
}

/// Providers refuse a parameter that is `null`.
pub(super) fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}
