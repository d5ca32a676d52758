//! The document's own faults. That answers fit it is checked in every test, by `send`.

use std::collections::BTreeSet;

use deskbell_platform::testing;
use deskbell_sdk::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Tree {
    label: String,
    branches: Vec<Tree>,
}

fn operations(document: &Value) -> impl Iterator<Item = (String, &Value)> {
    document["paths"].as_object().into_iter().flatten().flat_map(|(path, methods)| {
        let methods = methods.as_object().into_iter().flatten();
        methods.map(move |(method, operation)| (format!("{} {path}", method.to_uppercase()), operation))
    })
}

#[tokio::test]
async fn it_has_every_route_once_with_an_answer() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let document = ok(rig.get("/openapi.json")).await?;
    let routes: BTreeSet<_> = testing::routes().iter().map(|route| route.replace('*', "")).collect();
    assert_eq!(operations(&document).map(|(route, _)| route).collect::<BTreeSet<_>>(), routes);

    let mut ids = BTreeSet::new();
    for (route, operation) in operations(&document) {
        assert!(ids.insert(text(&operation["operationId"])), "{route} shares its id");
        let mut statuses = operation["responses"].as_object().into_iter().flat_map(|all| all.keys());
        assert!(statuses.any(|status| status.as_str() < "4"), "{route} can only fail");
    }
    Ok(())
}

#[tokio::test]
async fn typed_agents_and_workflows_have_their_own_schemas() -> Result<()> {
    let count = typed_agent("count", async |_: Turn, tree: Tree| Ok(tree.branches.len()));
    let grow = workflow("grow", async |_: Run, _: Tree| Ok(()));
    let rig = Rig::start(echo().agent(count).workflow(grow)).await?;
    let document = ok(rig.get("/openapi.json")).await?;
    let tree = |label: Value| json!({ "label": "a", "branches": [{ "label": label, "branches": [] }] });

    for path in ["/v1/agents/count/calls", "/v1/workflows/grow/runs"] {
        let schema = &document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"];
        assert_eq!(faults(&document, schema, &json!({ "input": tree("b".into()) })), [""; 0]);
        assert_eq!(faults(&document, schema, &json!({ "input": tree(1.into()) })).len(), 1, "{path}");
        assert_eq!(faults(&document, schema, &json!({})).len(), 1, "{path}");
    }
    let answers = &document["paths"]["/v1/agents/count/calls"]["post"]["responses"];
    let schema = &answers["200"]["content"]["application/json"]["schema"];
    let mut answer = ok(rig.call("count", tree("b".into()))).await?;
    assert_eq!(faults(&document, schema, &answer), [""; 0]);
    answer["output"] = "one".into();
    assert_eq!(faults(&document, schema, &answer).len(), 1);
    Ok(())
}
