//! Typed output: what a model is asked for, and whether its answer is that.

use deskbell_sdk::Result;
use deskbell_sdk::internal::JsonType;
use serde_json::{Value, json};

use crate::runtime::schema;

pub(super) struct Output<'a> {
    of_type: &'a JsonType,
    /// Providers take only an object's, so any other is wrapped in one.
    pub(super) schema: Value,
    is_wrapped: bool,
    validator: jsonschema::Validator,
}

impl<'a> Output<'a> {
    pub(super) fn new(of_type: &'a JsonType) -> Result<Self> {
        let validator = schema::validator(&of_type.schema)?;
        let (mut schema, is_wrapped) = (of_type.schema.clone(), of_type.schema["type"] != "object");
        if is_wrapped {
            let definitions = schema.as_object_mut().and_then(|keywords| keywords.shift_remove("$defs"));
            schema = json!({ "type": "object", "properties": { "value": schema }, "required": ["value"] });
            schema.as_object_mut().into_iter().for_each(|keywords| {
                keywords.extend(definitions.clone().map(|definitions| ("$defs".into(), definitions)))
            });
        }
        Ok(Self { of_type, schema, is_wrapped, validator })
    }

    /// Also for a provider that is given the schema, since some ignore it.
    pub(super) fn instructions(&self, own: Option<&str>) -> String {
        let own = own.map(|own| format!("{own}\n\n")).unwrap_or_default();
        format!("{own}Answer with only a JSON object that fits this schema:\n{}", self.schema)
    }

    /// Gives the value as JSON, or says what is wrong with it.
    pub(super) fn read(&self, answer: &str) -> Result<String, String> {
        // Models like to put it in a code block, or say a word first.
        let fenced = answer.split("```").nth(1).map(|code| code.trim_start_matches("json"));
        let braced = answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
        let value = (fenced.into_iter().chain(braced))
            .fold(serde_json::from_str::<Value>(answer), |read, part| {
                read.or_else(|_| serde_json::from_str(part))
            });
        let mut value = value.map_err(|error| format!("it is not JSON ({error})"))?;
        if let Some(inner) = value.get_mut("value").filter(|_| self.is_wrapped) {
            value = inner.take();
        }
        if let Some(complaints) = schema::complaints(&self.validator, &value) {
            return Err(complaints);
        }
        let json = value.to_string();
        (self.of_type.check)(&json, "it").map(|()| json).map_err(|error| error.to_string())
    }
}
