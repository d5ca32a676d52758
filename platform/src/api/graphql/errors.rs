//! Errors in GraphQL's shape, each with a `code` among its extensions.

use async_graphql::{Error, ErrorExtensionValues, Response, ServerError};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::Problem;

/// What says no more than `code` and `message` do, or is about HTTP.
const LEFT_OUT: [&str; 4] = ["type", "title", "status", "detail"];
/// A message may quote a variable, and must not echo a megabyte of it.
const LONGEST_MESSAGE: usize = 2500;

/// What a field that can fail gives. Inside an `Option` a failure is `null`; otherwise the library would leave the field out.
pub(super) type Fallible<T> = Option<Result<T, Error>>;

/// Each error has a `message`, and a `code` among its `extensions`.
#[derive(Serialize, JsonSchema)]
pub(in crate::api) struct GraphQlResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<Value>,
}

/// The body for a problem document that refuses a whole request.
pub(in crate::api) fn refusal(problem: &Value) -> Value {
    json!(GraphQlResult { data: None, errors: vec![json!(from_document(problem))] })
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        from_document(&problem.reworded(|_, document| document.clone()))
    }
}

fn from_document(problem: &Value) -> Error {
    let mut extensions = ErrorExtensionValues::default();
    for (name, value) in problem.as_object().into_iter().flatten() {
        if !LEFT_OUT.contains(&name.as_str()) {
            extensions.set(name, async_graphql::Value::from_json(value.clone()).unwrap_or_default());
        }
    }
    Error { extensions: Some(extensions), ..Error::new(problem["detail"].as_str().unwrap_or_default()) }
}

pub(super) fn invalid(message: impl Into<String>) -> ServerError {
    ServerError::new(message, None)
}

pub(super) fn too_complex(message: impl Into<String>) -> ServerError {
    ServerError { extensions: Some(code("query_too_complex")), ..invalid(message) }
}

/// An error that has no code yet is about the document or its variables.
pub(super) fn with_codes(mut result: Response) -> Response {
    for error in &mut result.errors {
        error.extensions.get_or_insert_with(|| code("invalid_query"));
        error.message.truncate(error.message.floor_char_boundary(LONGEST_MESSAGE));
    }
    result
}

fn code(code: &str) -> ErrorExtensionValues {
    let mut extensions = ErrorExtensionValues::default();
    extensions.set("code", code);
    extensions
}
