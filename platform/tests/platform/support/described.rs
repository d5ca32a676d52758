//! Holding the tests' answers against `/openapi.json`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use deskbell_sdk::Result;
use jsonschema::Validator;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Rig, echo};

static DOCUMENT: OnceCell<Value> = OnceCell::const_new();
/// By the schema's text.
static VALIDATORS: Mutex<BTreeMap<String, Arc<Validator>>> = Mutex::new(BTreeMap::new());

/// A request that is for no route has nothing to fit.
pub(super) async fn check(method: &Method, path: &str, status: u16, body: &Value) -> Result<()> {
    let document = DOCUMENT.get_or_try_init(fetch).await?;
    let Some(operation) = operation(document, method, path) else { return Ok(()) };
    let response = [status.to_string(), format!("{}XX", status / 100)]
        .into_iter()
        .find_map(|status| operation["responses"].get(status));
    let mut kinds = response.and_then(|response| response["content"].as_object()).into_iter().flatten();
    let schema = kinds.find_map(|(media_type, kind)| media_type.ends_with("json").then_some(&kind["schema"]));
    let schema =
        schema.unwrap_or_else(|| panic!("{method} {path} is not described to give JSON with {status}"));
    let validator = {
        let mut known = VALIDATORS.lock().expect("no test panics with it");
        known.entry(schema.to_string()).or_insert_with(|| validator(document, schema).into()).clone()
    };
    let faults: Vec<_> = validator.iter_errors(body).map(|fault| fault.to_string()).collect();
    assert!(faults.is_empty(), "{method} {path} gave {status} {body}, which does not fit: {faults:?}");
    Ok(())
}

/// Of `value`, by a schema in the document.
pub(crate) fn faults(document: &Value, schema: &Value, value: &Value) -> Vec<String> {
    validator(document, schema).iter_errors(value).map(|fault| fault.to_string()).collect()
}

fn validator(document: &Value, schema: &Value) -> Validator {
    let whole = json!({ "allOf": [schema], "components": document["components"] });
    jsonschema::draft202012::new(&whole).expect("the schema is valid")
}

async fn fetch() -> Result<Value> {
    let rig = Rig::start(echo()).await?;
    Ok(rig.get("/openapi.json").send().await?.error_for_status()?.json().await?)
}

/// Of the patterns that fit, the one with the fewest parameters.
fn operation<'a>(document: &'a Value, method: &Method, path: &str) -> Option<&'a Value> {
    let fits = |pattern: &str| {
        let mut pairs = pattern.split('/').zip(path.split('/'));
        pattern.split('/').count() == path.split('/').count()
            && pairs.all(|(wanted, part)| wanted == part || (wanted.starts_with('{') && !part.is_empty()))
    };
    let fitting = document["paths"].as_object()?.iter().filter(|(pattern, _)| fits(pattern));
    fitting.min_by_key(|(pattern, _)| pattern.matches('{').count())?.1.get(method.as_str().to_lowercase())
}
