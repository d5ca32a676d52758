//! Whether a value fits its type.

use std::collections::HashSet;
use std::fmt;

use deskbell_sdk::internal::JsonType;
use deskbell_sdk::{ErrorKind, Result};
use jsonschema::Validator;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::lasting;

const MOST_COMPLAINTS: usize = 5;
const LONGEST_COMPLAINT: usize = 300;

/// It never follows a reference out of the schema. A `format` that it does not know, such as `int32`, is only a hint.
pub(super) fn validator(schema: &Value) -> Result<Validator> {
    jsonschema::options()
        .should_validate_formats(true)
        .with_format("duration", is_duration)
        .build(schema)
        .map_err(|error| lasting(ErrorKind::Invalid, format!("the schema cannot be used: {error}")))
}

/// By ISO 8601, which has the signs and fractions that Rust's types write, and JSON Schema's own grammar lacks.
fn is_duration(text: &str) -> bool {
    text.trim_start_matches(['-', '+']).starts_with('P') && text.parse::<jiff::Span>().is_ok()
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
    let unreadable = |error: serde_json::Error| match error.is_data() {
        true => misfit(error.to_string()),
        false => misfit(format!("it is not JSON ({error})")),
    };
    serde_json::from_str::<Unambiguous>(json).map_err(unreadable)?;
    let value = serde_json::from_str(json).map_err(unreadable)?;
    complaints(&validator(schema)?, &value).map_or(Ok(()), |cause| Err(misfit(cause)))
}

pub(super) fn check_type(of_type: &JsonType, json: &str, what: &str) -> Result<()> {
    (of_type.check)(json, what)?;
    check_schema(&of_type.schema, json, what)
}

/// JSON that every reader takes for the same value. It is passed on as text, and of two equal keys the schema would be
/// checked against the last, while a tool might take the first.
struct Unambiguous;

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! take_any {
    ($($visit:ident($($of_type:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $of_type)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Unambiguous {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    take_any!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            // `Value` reads an object with such a key as the JSON that is quoted in it.
            if key.starts_with("$serde_json::private::") {
                return Err(de::Error::custom("it has a key that is reserved"));
            }
            if let Some(key) = keys.replace(key) {
                let key: String = key.chars().take(LONGEST_COMPLAINT).collect();
                return Err(de::Error::custom(format!("the key {key:?} is given twice")));
            }
        }
        Ok(self)
    }
}
