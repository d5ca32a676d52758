//! `/graphql`. Its real clients are tested in `web/tests`.

use deskbell_sdk::*;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sse_stream::{Sse, SseByteStream};

use crate::support::*;

const FOLLOW: &str = r#"subscription { agentEvent(agentId: "t") { name data timestamp } }"#;

/// With the instance `t`, which takes `add`, `tell` and `fail`.
async fn start() -> Result<Rig> {
    let agent = plain_agent("desk")
        .on("add", add)
        .on("tell", async |turn: Turn, news: Value| turn.publish("news", &news).await)
        .on("fail", async |_: Turn, (): ()| Err::<(), _>("it broke".into()));
    let rig = Rig::start(App::new().agent(agent)).await?;
    let started =
        rig.data(r#"mutation { startInstance(agent: "desk", agentId: "t") { id status } }"#).await?;
    assert_eq!(started, json!({ "startInstance": { "id": "t", "status": "ACTIVE" } }));
    Ok(rig)
}

impl Rig {
    fn graphql(&self, query: &str) -> RequestBuilder {
        self.post("/graphql").json(&json!({ "query": query }))
    }

    async fn data(&self, query: &str) -> Result<Value> {
        let mut result = ok(self.graphql(query)).await?;
        assert_eq!(result.get("errors"), None, "{query}");
        Ok(result["data"].take())
    }

    async fn tell(&self, news: u8) -> Result<()> {
        ok(self.named("t", "tell", news.into())).await.map(drop)
    }
}

/// The status, and the first error's code.
async fn error(request: RequestBuilder) -> Result<String> {
    let (status, result) = send(request).await?;
    assert!(result["errors"][0]["message"].is_string(), "{result}");
    Ok(format!("{status} {}", text(&result["errors"][0]["extensions"]["code"])))
}

struct Results(BoxStream<'static, Result<Sse, sse_stream::Error>>);

impl Results {
    async fn open(request: RequestBuilder) -> Result<Self> {
        let response = request.header("accept", "text/event-stream").send().await?.error_for_status()?;
        Ok(Self(SseByteStream::new(response.bytes_stream()).boxed()))
    }

    /// The event's name, its id and its data.
    async fn next(&mut self) -> Result<(String, String, Value)> {
        loop {
            let Sse { event, id, data, .. } = self.0.next().await.ok_or("the stream ended")??;
            if let Some(name) = event {
                let data = serde_json::from_str(&data.unwrap_or_default()).unwrap_or_default();
                return Ok((name, id.unwrap_or_default(), data));
            }
        }
    }
}

#[tokio::test]
async fn an_instance_takes_messages_is_read_and_is_terminated() -> Result<()> {
    let rig = start().await?;
    let sent = rig
        .data(
            r#"mutation {
                now: sendMessage(agentId: "t", name: "add", data: 2) { isAnswered output }
                later: sendMessage(agentId: "t", name: "add", data: 3, wait: false) { isAnswered output turnId }
            }"#,
        )
        .await?;
    assert_eq!(sent["now"], json!({ "isAnswered": true, "output": 2 }));
    assert_eq!((&sent["later"]["isAnswered"], &sent["later"]["output"]), (&json!(false), &Value::Null));
    rig.ask("t", "Hello.").await?;

    let query = format!(
        r#"{{ turn(id: {}) {{ status output }}
              instances(agent: "desk", limit: 5) {{ next data {{ id state messages(limit: 1, latest: true) {{ data {{ role content }} }} }} }} }}"#,
        sent["later"]["turnId"]
    );
    let read = rig.data(&query).await?;
    assert_eq!(read["turn"], json!({ "status": "DONE", "output": 5 }));
    let messages = json!({ "data": [{ "role": "ASSISTANT", "content": "re: Hello." }] });
    let instance = json!({ "id": "t", "state": { "count": 5 }, "messages": messages });
    assert_eq!(read["instances"], json!({ "next": null, "data": [instance] }));

    rig.data(r#"mutation { terminateInstance(agentId: "t") { id } }"#).await?;
    assert_eq!(
        rig.data(r#"{ instance(agentId: "t") { status } }"#).await?["instance"]["status"],
        "TERMINATED"
    );
    let late = rig.graphql(r#"mutation { sendMessage(agentId: "t", name: "add", data: 1) { output } }"#);
    assert_eq!(error(late).await?, "200 thread_terminated");
    Ok(())
}

#[tokio::test]
async fn a_message_is_sent_once_for_each_key() -> Result<()> {
    let rig = start().await?;
    let keyed =
        r#"mutation { sendMessage(agentId: "t", name: "add", data: 1, idempotencyKey: "k") { turnId } }"#;
    assert_eq!(rig.data(keyed).await?, rig.data(keyed).await?);
    let field = r#"sendMessage(agentId: "t", name: "add", data: 1) { turnId }"#;
    assert_eq!(error(rig.graphql(&format!("mutation {{ {field} {field} }}"))).await?, "200 invalid_query");
    assert_eq!(rig.state("t").await?, json!({ "count": 1 }));

    for _ in 0..2 {
        let both = rig.graphql(&format!("mutation {{ a: {field} b: {field} }}"));
        ok(both.header("idempotency-key", "k")).await?;
    }
    assert_eq!(rig.state("t").await?, json!({ "count": 3 }));
    Ok(())
}

#[tokio::test]
async fn a_variable_that_is_left_out_has_its_default_or_stops_the_whole_request() -> Result<()> {
    let rig = start().await?;
    let add = r#"sendMessage(agentId: "t", name: "add", data: 1, wait: $wait)"#;
    let query = format!(
        "mutation($yes: Boolean = true, $wait: Boolean) {{
            a: {add} @skip(if: $yes) {{ output }} b: {add} @include(if: $yes) {{ output }} }}"
    );
    assert_eq!(rig.data(&query).await?, json!({ "b": { "output": 1 } }));

    let query = format!(
        "mutation($id: ID!, $wait: Boolean) {{ {add} {{ output }} terminateInstance(agentId: $id) {{ id }} }}"
    );
    for variables in [json!({}), json!({ "id": null })] {
        let request = rig.post("/graphql").json(&json!({ "query": query, "variables": variables }));
        assert_eq!(error(request).await?, "200 invalid_query");
    }
    assert_eq!(rig.state("t").await?, json!({ "count": 1 }));
    Ok(())
}

#[tokio::test]
async fn a_subscription_is_live_by_post_and_get_and_resumes_with_no_gap() -> Result<()> {
    let rig = start().await?;
    rig.tell(0).await?;
    let by_get = || rig.get("/graphql").query(&[("query", FOLLOW)]);
    let mut streams = [Results::open(rig.graphql(FOLLOW)).await?, Results::open(by_get()).await?];
    rig.tell(1).await?;

    let mut last = String::new();
    for stream in &mut streams {
        let (name, id, result) = stream.next().await?;
        let event = &result["data"]["agentEvent"];
        assert_eq!((name.as_str(), text(&event["name"]), &event["data"]), ("next", "news", &json!(1)));
        text(&event["timestamp"]).parse::<jiff::Timestamp>()?;
        last = id;
    }
    rig.tell(2).await?;
    let mut resumed = Results::open(by_get().header("last-event-id", last)).await?;
    assert_eq!(resumed.next().await?.2["data"]["agentEvent"]["data"], 2);
    Ok(())
}

#[tokio::test]
async fn a_subscription_that_is_refused_says_why_and_completes() -> Result<()> {
    let rig = start().await?;
    let mut results = Results::open(rig.graphql(&FOLLOW.replace("\"t\"", "\"none\""))).await?;
    assert_eq!(results.next().await?.2["errors"][0]["extensions"]["code"], "thread_not_found");
    assert_eq!(results.next().await?.0, "complete");
    Ok(())
}

#[tokio::test]
async fn errors_have_graphqls_shape_and_a_code() -> Result<()> {
    let rig = start().await?;
    let send =
        |name: &str| format!(r#"mutation {{ sendMessage(agentId: "t", name: "{name}") {{ output }} }}"#);
    for (request, expected) in [
        (rig.keyless(Method::POST, "/graphql").body("{}"), "401 unauthorized"),
        (rig.post("/graphql").json(&json!({ "query": 1 })), "400 invalid_request"),
        (rig.get("/graphql").query(&[("query", send("add"))]), "405 method_not_allowed"),
        (rig.graphql("{"), "200 invalid_query"),
        (rig.graphql("{ nothing }"), "200 invalid_query"),
        (rig.graphql("query($a: [Unknown] = [1]) { __typename }"), "200 invalid_query"),
        (rig.graphql(r#"{ instance(agentId: "\u0000") { id } }"#), "200 invalid_request"),
        (rig.graphql(r#"{ instance(agentId: "none") { id } }"#), "200 thread_not_found"),
        (rig.graphql("{ instances(limit: 0) { next } }"), "200 invalid_request"),
        (rig.graphql(&send("subtract")), "200 unknown_message"),
        (rig.graphql(&send("fail")), "200 turn_failed"),
    ] {
        assert_eq!(error(request).await?, expected);
    }
    Ok(())
}

#[tokio::test]
async fn depth_cost_and_size_are_limited() -> Result<()> {
    let rig = start().await?;
    let doubling: String =
        (0..18).map(|n| format!("fragment F{n} on Query {{ ...F{0} ...F{0} }}", n + 1)).collect();
    for query in [
        format!("{{ instance(agentId: {}) {{ id }} }}", "[".repeat(50_000)),
        format!("{{ __type(name: \"Query\") {{ {} name {} }} }}", "ofType {".repeat(20), "}".repeat(20)),
        format!("{{ ...F0 }} {doubling} fragment F18 on Query {{ __typename }}"),
        "{ ...A } fragment A on Query { ...A }".into(),
        "{ instances(limit: 1000) { data { messages(limit: 1000) { data { id } } } } }".into(),
    ] {
        assert_eq!(error(rig.graphql(&query)).await?, "200 query_too_complex");
    }
    assert_eq!(error(rig.graphql(&" ".repeat(100_001))).await?, "413 too_large");
    Ok(())
}

#[tokio::test]
async fn each_field_needs_its_routes_scope() -> Result<()> {
    let rig = start().await?;
    let key = async |scope: &str| -> Result<String> {
        let made = send(rig.post("/v1/keys").json(&json!({ "name": scope, "scopes": [scope] }))).await?.1;
        Ok(text(&made["key"]).to_owned())
    };
    let with = |key: &str, query: &str| {
        rig.keyless(Method::POST, "/graphql").bearer_auth(key).json(&json!({ "query": query }))
    };
    for (needed, other, query) in [
        ("read", "chat", "{ instances { next } }"),
        ("read", "chat", r#"{ instance(agentId: "t") { state } }"#),
        ("chat", "write", r#"{ instance(agentId: "t") { id } }"#),
        ("chat", "read", r#"mutation { startInstance(agent: "desk") { id } }"#),
        ("chat", "read", r#"mutation { sendMessage(agentId: "t", name: "add", data: 1) { output } }"#),
        ("write", "chat", r#"mutation { terminateInstance(agentId: "t") { id } }"#),
    ] {
        assert_eq!(error(with(&key(other).await?, query)).await?, "200 forbidden", "{query}");
        assert_eq!(ok(with(&key(needed).await?, query)).await?.get("errors"), None, "{query}");
    }
    let mut results = Results::open(with(&key("write").await?, FOLLOW)).await?;
    assert_eq!(results.next().await?.2["errors"][0]["extensions"]["code"], "forbidden");
    Ok(())
}
