//! Every route, with every kind of caller. What each may do is written out in `rules.txt`, apart from the code.

use std::collections::{BTreeMap, BTreeSet};

use deskbell_platform::testing;

use super::*;

const WIDGET: &str = "[widgets.site]\nagent = 'desk'\norigins = ['https://clinic.example']\n";
const SITE: &str = "https://clinic.example";

type Headers = Vec<(&'static str, String)>;

/// By each route's name, the callers that get past its guard.
fn rules() -> BTreeMap<&'static str, Vec<&'static str>> {
    let (mut rules, mut callers) = (BTreeMap::new(), Vec::new());
    for line in include_str!("rules.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("  ") {
            Some(route) => assert!(rules.insert(route, callers.clone()).is_none(), "{route} is stated twice"),
            None => callers = line.split_whitespace().collect(),
        }
    }
    rules
}

async fn callers(rig: &Rig) -> Result<Vec<(String, Headers)>> {
    let bearer = |key: &str| ("authorization", format!("Bearer {key}"));
    let asked = rig.keyless(Method::POST, "/v1/widgets/site/tokens").header("origin", SITE).json(&json!({}));
    let mut callers = vec![
        ("nobody".into(), vec![]),
        ("visitor".into(), vec![bearer(text(&send(asked).await?.1["token"])), ("origin", SITE.into())]),
        ("configured-key".into(), vec![bearer(rig.api_key())]),
    ];
    for scope in ["chat", "read", "write", "staff", "admin"] {
        callers.push((format!("{scope}-key"), vec![bearer(&rig.scoped_key(scope).await?.1)]));
    }
    for role in ["staff", "admin"] {
        let cookie = rig.member(role, role).await?.cookie;
        callers.push((role.into(), vec![("cookie", cookie), ("x-deskbell-console", "1".into())]));
    }
    Ok(callers)
}

/// Each door has its own shape of error. `useChat`'s is bare text, so there the status says which.
async fn error_code(response: reqwest::Response) -> String {
    let is_text = response.url().path().contains("/ui-chat");
    let by_status = [(401, "unauthorized"), (403, "forbidden")]
        .into_iter()
        .find(|(status, _)| is_text && response.status() == *status);
    let body: Value = response.json().await.unwrap_or_default();
    body["code"]
        .as_str()
        .or(body["error"]["code"].as_str())
        .or(body["errors"][0]["extensions"]["code"].as_str())
        .or(by_status.map(|(_, code)| code))
        .unwrap_or_default()
        .to_owned()
}

#[test]
fn every_route_has_a_stated_rule() {
    let (routes, rules) = (testing::routes(), rules());
    let (routes, stated): (BTreeSet<_>, BTreeSet<_>) =
        (routes.iter().map(String::as_str).collect(), rules.into_keys().collect());
    let odd: Vec<_> = routes.symmetric_difference(&stated).collect();
    assert!(odd.is_empty(), "rules.txt must say who may use each route, and name no other: {odd:#?}");
}

#[tokio::test]
async fn every_route_lets_in_only_those_whom_its_rule_names() -> Result<()> {
    let rig = desk_with(WIDGET).await?;
    let (callers, rules, mut routes, mut faults) =
        (callers(&rig).await?, rules(), testing::routes(), Vec::new());
    // Signing out comes last.
    routes.sort_by_key(|route| route == "DELETE /v1/session");
    for route in routes {
        let (method, path) = route.split_once(' ').ok_or("a route has a method and a path")?;
        let filled = |part| match part {
            "{agent}" => "desk",
            _ if part.starts_with('{') => "1",
            _ => part,
        };
        let path = path.split('/').map(filled).collect::<Vec<_>>().join("/");
        let allowed = rules.get(route.as_str()).map_or(&[][..], Vec::as_slice);
        for (caller, headers) in &callers {
            let request = rig.keyless(method.parse()?, &path).body("{}");
            let response = headers
                .iter()
                .fold(request, |request, (name, value)| request.header(*name, value))
                .send()
                .await?;
            let status = response.status().as_u16();
            let code = if status >= 400 { error_code(response).await } else { String::new() };
            let refused = Some(code.as_str()).filter(|code| ["unauthorized", "forbidden"].contains(code));
            let may = allowed.contains(&caller.as_str()) || allowed.contains(&"everybody");
            let expected = (!may).then_some(if caller == "nobody" { "unauthorized" } else { "forbidden" });
            if refused != expected || status >= 500 {
                faults.push(format!("{route} gave {caller} {status} {code}, not {expected:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}
