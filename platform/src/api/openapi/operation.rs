//! One route's entry in the document.

use axum::http::{Method, StatusCode};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::headers::Header;
use crate::api::clients::Protocol;
use crate::api::clients::openai_answers::ErrorBody;
use crate::api::graphql::GraphQlResult;
use crate::api::problem::ProblemDocument;
use crate::api::routes::Route;
use crate::auth::Rule;

pub(super) const JSON: &str = "application/json";

pub(in crate::api) struct Operation<'a> {
    json: Value,
    parameters: Vec<Value>,
    /// Gathers the answers' types, which the routes share.
    components: &'a mut SchemaGenerator,
}

impl<'a> Operation<'a> {
    pub(super) fn of(route: &Route, components: &'a mut SchemaGenerator) -> Value {
        let (credential, security) = security(route.rule);
        let json = json!({
            "operationId": id(&route.method, route.path),
            "tags": [tag(route.path)],
            "summary": route.summary,
            "description": credential,
            "security": security,
        });
        let names = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name: &str| {
            let schema = json!({ "type": "string", "minLength": 1 });
            json!({ "name": name.trim_start_matches('*'), "in": "path", "required": true, "schema": schema })
        };
        let mut operation = Self { json, parameters: names.map(parameter).collect(), components };
        (route.describe)(&mut operation);
        route.headers.iter().for_each(|header| operation.header(header));
        operation.fails_as(Protocol::of(route.path));

        let Self { mut json, parameters, .. } = operation;
        json["parameters"] = parameters.into();
        // A handler may serve two methods.
        if route.method == Method::GET {
            json.as_object_mut().map(|members| members.shift_remove("requestBody"));
        }
        json
    }

    pub(super) fn header(&mut self, Header { name, meaning }: &Header) {
        let schema = json!({ "type": "string" });
        self.parameters
            .push(json!({ "name": name, "in": "header", "description": meaning, "schema": schema }));
    }

    pub(super) fn query<T: JsonSchema>(&mut self) {
        let whole = as_read::<T>();
        for (name, schema) in whole["properties"].as_object().into_iter().flatten() {
            let is_required = whole["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let schema = without_null(schema.clone());
            self.parameters
                .push(json!({ "name": name, "in": "query", "required": is_required, "schema": schema }));
        }
    }

    pub(super) fn takes<T: JsonSchema>(&mut self) {
        self.json["requestBody"] =
            json!({ "required": true, "content": { JSON: { "schema": as_read::<T>() } } });
    }

    pub(super) fn gives<T: JsonSchema>(&mut self, status: StatusCode) {
        let new = self.components.subschema_for::<T>().to_value();
        let schema = &mut self.response(status)["content"][JSON]["schema"];
        *schema = if schema.is_null() { new } else { json!({ "anyOf": [schema, new] }) };
    }

    pub(super) fn gives_text(&mut self, media_type: &str) {
        self.response(StatusCode::OK)["content"][media_type] = json!({});
    }

    pub(super) fn gives_nothing(&mut self, status: StatusCode) {
        self.response(status);
    }

    fn response(&mut self, status: StatusCode) -> &mut Value {
        let response = &mut self.json["responses"][status.as_str()];
        response["description"] = status.canonical_reason().into();
        response
    }

    fn fails_as(&mut self, protocol: Option<Protocol>) {
        let (media_type, schema) = match protocol {
            None => ("application/problem+json", self.components.subschema_for::<ProblemDocument>()),
            Some(Protocol::GraphQl) => (JSON, self.components.subschema_for::<GraphQlResult>()),
            Some(Protocol::OpenAi) => (JSON, self.components.subschema_for::<ErrorBody>()),
            Some(Protocol::UiChat) => ("text/plain", self.components.subschema_for::<String>()),
        };
        for (statuses, description) in [("4XX", "The request is refused"), ("5XX", "The request failed")] {
            self.json["responses"][statuses] =
                json!({ "description": description, "content": { media_type: { "schema": schema } } });
        }
    }
}

/// Made of the method and the path, since generated clients name functions by it and a summary may be reworded.
pub(super) fn id(method: &Method, path: &str) -> String {
    let words = path.trim_start_matches("/v1/").replace(['{', '}', '*'], "").replace(['/', '.'], "_");
    format!("{}_{}", method.as_str().to_lowercase(), words.trim_start_matches('_'))
}

fn tag(path: &str) -> &str {
    path.strip_prefix("/v1/").and_then(|rest| rest.split('/').next()).unwrap_or("other")
}

/// In words, and as OpenAPI's requirements.
fn security(rule: Rule) -> (String, Value) {
    match rule {
        Rule::Open => ("Needs no key.".into(), json!([])),
        Rule::SignedIn => ("Needs a session.".into(), json!([{ "session": [] }])),
        Rule::ByField => {
            ("Each field needs the scope of its route.".into(), json!([{ "key": [] }, { "session": [] }]))
        }
        Rule::Needs(scope) => (
            format!("Needs the scope {}.", json!(scope)),
            json!([{ "key": [scope] }, { "session": [scope] }]),
        ),
        Rule::VisitorOr(scope) => (
            format!("Needs the scope {}, or a visitor's token.", json!(scope)),
            json!([{ "key": [scope] }, { "session": [scope] }, { "visitor": [] }]),
        ),
    }
}

/// Written out in place, since a type may read otherwise than it writes.
fn as_read<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().to_value()
}

/// A query can leave a key out, but cannot spell `null`.
fn without_null(mut schema: Value) -> Value {
    for (key, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))]
    {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
    schema
}
