//! Values cross to the platform as JSON text, so that it never needs their types.

use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Error::invalid(format!("the value cannot be written as JSON: {error}")))
}

/// Encodes a value that a later replay must be able to read. A NaN, for one, writes but does not read.
pub(crate) fn encode_readable<T: Serialize + DeserializeOwned>(value: &T, what: &str) -> Result<String> {
    let text = encode(value)?;
    decode::<T>(&text, what)?;
    Ok(text)
}

/// `what` opens the error: "the input" gives "the input does not fit: `date`: expected a string".
pub(crate) fn decode<T: DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
        let cause = error.inner().to_string();
        // Positions count in our own encoding of the value, which nobody sees.
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
        Error::invalid(match error.path().iter().next() {
            Some(_) => format!("{what} does not fit: `{}`: {cause}", error.path()),
            None => format!("{what} does not fit: {cause}"),
        })
    })
}

/// Of what `T` reads.
pub(crate) fn schema<T: schemars::JsonSchema>() -> serde_json::Value {
    schema_with::<T>(SchemaSettings::draft2020_12())
}

/// Of what `T` writes, which may leave out or rename fields.
pub(crate) fn output_schema<T: schemars::JsonSchema>() -> serde_json::Value {
    schema_with::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// The schema with no references or annotations about itself, which some providers refuse.
fn schema_with<T: schemars::JsonSchema>(settings: SchemaSettings) -> serde_json::Value {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.ensure_object().shift_remove("title");
    schema.to_value()
}
