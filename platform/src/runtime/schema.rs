//! Whether a value fits its type.

use deskbell_sdk::internal::JsonType;
use deskbell_sdk::{ErrorKind, Result};
use jsonschema::Validator;
use serde_json::Value;

use super::lasting;

const MOST_COMPLAINTS: usize = 5;
const LONGEST_COMPLAINT: usize = 300;

/// It never follows a reference out of the schema.
pub(super) fn validator(schema: &Value) -> Result<Validator> {
    jsonschema::validator_for(schema)
        .map_err(|error| lasting(ErrorKind::Invalid, format!("the schema cannot be used: {error}")))
}

pub(super) fn complaints(validator: &Validator, value: &Value) -> Option<String> {
    let complaints = validator.iter_errors(value).take(MOST_COMPLAINTS).map(|error| {
        let place = Some(error.instance_path().to_string())
            .filter(|path| !path.is_empty())
            .map(|path| format!("at {path}, "));
        format!("{}{error}", place.unwrap_or_default()).chars().take(LONGEST_COMPLAINT).collect::<String>()
    });
    complaints.reduce(|all, complaint| format!("{all}; {complaint}"))
}

/// `what` opens the error, as in "the input does not fit".
pub(super) fn check_schema(schema: &Value, json: &str, what: &str) -> Result<()> {
    let misfit = |cause| lasting(ErrorKind::Invalid, format!("{what} does not fit: {cause}"));
    let value = serde_json::from_str(json).map_err(|error| misfit(format!("it is not JSON ({error})")))?;
    complaints(&validator(schema)?, &value).map_or(Ok(()), |cause| Err(misfit(cause)))
}

pub(super) fn check_type(of_type: &JsonType, json: &str, what: &str) -> Result<()> {
    (of_type.check)(json, what)?;
    check_schema(&of_type.schema, json, what)
}
