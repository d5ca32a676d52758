use std::collections::BTreeSet;

use deskbell_sdk::{App, Result};
use serde_json::{Value, json};

use crate::testing::Desk;

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn word(value: &Value) -> String {
    value.to_string().replace('"', "")
}

struct Lines<'a> {
    document: &'a Value,
    lines: BTreeSet<String>,
}

impl Lines<'_> {
    /// What a request needs is one line, which a further need would change. What an answer always has is a line for each.
    fn add(&mut self, place: &str, verb: &str, schema: &Value) {
        if let Some(pointer) = schema["$ref"].as_str() {
            let name = format!("{verb} {}", pointer.rsplit('/').next().unwrap_or_default());
            self.lines.insert(format!("{place}: {}", &name[verb.len() + 1..]));
            if self.lines.insert(name.clone()) {
                self.add(&name, verb, self.document.pointer(&pointer[1..]).unwrap_or(&Value::Null));
            }
            return;
        }
        let mut required: Vec<_> = items(&schema["required"]).map(word).collect();
        required.sort();
        if verb == "takes" && schema["properties"].is_object() {
            self.lines.insert(format!("{place} needs [{}]", required.join(",")));
        }
        for (name, field) in members(&schema["properties"]) {
            let is_always_there = verb == "gives" && required.contains(name);
            self.add(
                &format!("{place}.{name}{}", if is_always_there || verb == "takes" { "" } else { "?" }),
                verb,
                field,
            );
        }
        let ways: Vec<_> = ["oneOf", "anyOf", "allOf"].iter().flat_map(|key| items(&schema[key])).collect();
        ways.iter().for_each(|way| self.add(place, verb, way));
        self.lines.extend(
            items(&schema["enum"])
                .chain(schema.get("const"))
                .map(|value| format!("{place} = {}", word(value))),
        );
        if let Some(item) = schema.get("items") {
            self.add(&format!("{place}[]"), verb, item);
        } else if ways.is_empty() {
            self.lines.insert(format!("{place}: {}", schema.get("type").map_or("any".into(), word)));
        }
    }
}

#[tokio::test]
async fn every_route_parameter_and_field_stays() -> Result<()> {
    let document = Desk::start(App::new()).await?.get("/openapi.json").await?;
    let mut found = Lines { document: &document, lines: BTreeSet::new() };
    for (path, (method, operation)) in
        members(&document["paths"]).flat_map(|(path, methods)| members(methods).map(move |one| (path, one)))
    {
        let route = format!("{path} {}", method.to_uppercase());
        found.lines.insert(format!("{route} is {}", word(&operation["operationId"])));
        let needed = items(&operation["parameters"]).filter(|parameter| parameter["required"] == true);
        found.lines.insert(format!(
            "{route} needs {}",
            word(&needed.map(|parameter| parameter["name"].clone()).collect())
        ));
        for parameter in items(&operation["parameters"]).filter(|parameter| parameter["in"] != "path") {
            let need = if parameter["required"] == true { "" } else { "?" };
            found.add(
                &format!("{route} {} {}{need}", word(&parameter["in"]), word(&parameter["name"])),
                "takes",
                &parameter["schema"],
            );
        }
        for (_, body) in members(&operation["requestBody"]["content"]) {
            found.add(&format!("{route} takes"), "takes", &body["schema"]);
        }
        for (status, answer) in members(&operation["responses"]).filter(|(status, _)| status.as_str() < "4") {
            found.lines.insert(format!("{route} gives {status}"));
            for (media_type, body) in members(&answer["content"]) {
                let media_type = media_type.strip_suffix("application/json").unwrap_or(media_type);
                found.add(
                    format!("{route} gives {status} {media_type}").trim_end(),
                    "gives",
                    &body["schema"],
                );
            }
        }
    }
    super::assert_keeps("http", found.lines)
}

#[tokio::test]
async fn every_field_of_graphql_stays() -> Result<()> {
    fn spell(of_type: &Value) -> String {
        match of_type["kind"].as_str() {
            Some("NON_NULL") => spell(&of_type["ofType"]) + "!",
            Some("LIST") => format!("[{}]", spell(&of_type["ofType"])),
            _ => word(&of_type["name"]),
        }
    }
    let of_type = "type { kind name ofType { kind name ofType { kind name ofType { kind name } } } }";
    let query = format!(
        "{{ __schema {{ types {{ name enumValues {{ name }} fields {{ name {of_type} args {{ name {of_type} }} }} }} }} }}"
    );
    let answer = Desk::start(App::new()).await?.post("/graphql", json!({ "query": query })).await?;
    let mut lines = BTreeSet::new();
    for found in
        items(&answer["data"]["__schema"]["types"]).filter(|found| !word(&found["name"]).starts_with("__"))
    {
        let name = word(&found["name"]);
        lines.extend(items(&found["enumValues"]).map(|value| format!("{name} = {}", word(&value["name"]))));
        for field in items(&found["fields"]) {
            let place = format!("{name}.{}", word(&field["name"]));
            lines.extend(
                items(&field["args"])
                    .map(|arg| format!("{place}({}: {})", word(&arg["name"]), spell(&arg["type"]))),
            );
            let needed = items(&field["args"]).filter(|arg| spell(&arg["type"]).ends_with('!'));
            lines.insert(format!("{place} needs {}", word(&needed.map(|arg| arg["name"].clone()).collect())));
            lines.insert(format!("{place}: {}", spell(&field["type"])));
        }
    }
    assert!(!lines.is_empty(), "{answer}");
    super::assert_keeps("graphql", lines)
}
