//! `/openapi.json`, made from the table of routes and their handlers' types.

pub(super) mod headers;
mod operation;
mod registered;
mod signature;

use axum::Json;
use axum::extract::State;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub(super) use operation::Operation;
pub(super) use signature::Signature;

use super::{Shared, cookie, routes};

pub(super) async fn document(State(runtime): Shared) -> Json<Value> {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut components =
        settings.with(|settings| settings.definitions_path = "/components/schemas".into()).into_generator();
    let mut paths = json!({});
    for route in routes::all() {
        let (path, method) = (route.path.replace('*', ""), route.method.as_str().to_lowercase());
        paths[path][method] = Operation::of(&route, &mut components);
    }
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Deskbell", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": runtime.base_url }],
        "paths": paths,
        "components": {
            "schemas": components.take_definitions(true),
            "securitySchemes": {
                "key": { "type": "http", "scheme": "bearer", "description": "An API key." },
                "visitor": { "type": "http", "scheme": "bearer", "description": "A widget's token." },
                "session": {
                    "type": "apiKey",
                    "in": "cookie",
                    "name": cookie::name(&runtime),
                    "description": "A member of staff's. Any method but GET also needs `X-Deskbell-Console: 1`.",
                },
            },
        },
    });
    registered::add(&mut document, &runtime);
    Json(document)
}
