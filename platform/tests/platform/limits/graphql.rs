//! What one GraphQL request may ask for.

use super::*;

/// A query at each limit or, with an `excess` of 1, just past it, and the cause that it is then refused for.
fn queries(excess: usize) -> [(String, &'static str); 6] {
    let nested = |open: &str, inner: &str, close: &str, levels: usize| {
        format!("{}{inner}{}", open.repeat(levels + excess), close.repeat(levels + excess))
    };
    let (types, lists) = (nested("ofType {", "name", "}", 18), nested("[", "1", "]", 30));
    let four_uses = ["a", "b", "c", "d"].map(|alias| format!("{alias}: __type(name: $name) {{ name }}"));
    let (four_uses, one_byte) = (four_uses.join(" "), r#"__type(name: "Query") { name }"#.repeat(excess));
    // 100 for the list, and 20 for each of its 995 items.
    let instances = format!("instances(limit: 995) {{ data {{ {} }} }}", "id ".repeat(19));
    [
        (format!(r#"{{ __type(name: "Query") {{ {types} }} }}"#), "fragments are nested more than 20 deep"),
        (
            format!(r#"mutation {{ sendMessage(agentId: "t", name: "take", data: {lists}) {{ output }} }}"#),
            "brackets are nested more than 32 deep",
        ),
        (format!("{{ {} }}", "__typename ".repeat(2000 + excess)), "more than 2000 selections"),
        (format!("query($name: String!) {{ {four_uses} {one_byte} }}"), "arguments are over 600000 bytes"),
        (format!("{{ {instances} {} }}", "__typename".repeat(excess)), "costs 20001, and 20000 is the most"),
        (
            format!("{{__typename}}{}", " ".repeat(100_000 + excess - "{__typename}".len())),
            "over 100000 bytes",
        ),
    ]
}

#[tokio::test]
async fn a_query_at_each_limit_is_answered_and_one_past_it_is_told_why_not() -> Result<()> {
    let agent = plain_agent("desk").on("take", async |_: Turn, _: Value| Ok(1));
    let rig = Rig::with_config(App::new().agent(agent), "limits.value_bytes = 150000").await?;
    rig.open_thread("desk", "t").await?;
    let request = |query: &str| {
        let variables = if query.contains("$name") { json!({ "name": json_of(150_000) }) } else { json!({}) };
        rig.post("/graphql").json(&json!({ "query": query, "variables": variables }))
    };

    for (query, cause) in queries(0) {
        assert_eq!(ok(request(&query)).await?.get("errors"), None, "at the limit of: {cause}");
    }
    for (query, cause) in queries(1) {
        assert_has(text(&send(request(&query)).await?.1["errors"][0]["message"]), cause);
    }
    Ok(())
}
