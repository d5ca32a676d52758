//! Requests that are refused with a problem document, and leave nothing behind.

use deskbell_sdk::*;
use reqwest::Method;
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use crate::support::*;

async fn assert_nothing_stored(rig: &Rig) -> Result<()> {
    assert_eq!(json!(rig.list("/v1/threads").await?), json!([]));
    Ok(())
}

fn nested(levels: usize) -> Vec<u8> {
    format!(r#"{{"message":"hi","view":{}1{}}}"#, r#"{"a":"#.repeat(levels - 1), "}".repeat(levels - 1))
        .into()
}

#[tokio::test]
async fn a_body_that_is_not_one_json_object_is_refused() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let bodies: [&[u8]; 11] = [
        b"",
        b"  ",
        b"message=hi",
        b"null",
        br#"["hi"]"#,
        br#"{"message":"hi""#,
        br#"{"message":"hi"} {}"#,
        b"{\"message\":\"\xFF\"}",
        br#"{"message":"\ud83d"}"#,
        &nested(33),
        &nested(100_000),
    ];
    for body in bodies {
        let answer = refusal(rig.post("/v1/agents/desk/chat").body(body.to_vec())).await?;
        assert_eq!(answer, "400 invalid_json", "{:.60}", String::from_utf8_lossy(body));
    }
    assert_nothing_stored(&rig).await
}

#[tokio::test]
async fn a_field_that_does_not_fit_is_refused() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let fields = [
        ("message", json!(null)),
        ("message", json!(7)),
        ("message", json!("")),
        ("message", json!(" \n\t")),
        ("thread_id", json!("")),
        ("thread_id", json!("a/b")),
        ("thread_id", json!("é")),
        ("thread_id", json!("..")),
        ("thread_id", json!("a".repeat(129))),
        ("user", json!("")),
        ("user", json!("a\0b")),
        ("user", json!("a".repeat(257))),
        ("view", json!([1])),
        ("threadId", json!("t")),
    ];
    for (field, value) in fields {
        let mut body = json!({ "message": "hi" });
        body[field] = value;
        assert_eq!(refusal(rig.chat_request(body.clone())).await?, "400 invalid_request", "{body}");
    }
    assert_eq!(refusal(rig.chat_request(json!({}))).await?, "400 invalid_request");
    for key in ["", "é", &"k".repeat(257)] {
        let key = HeaderValue::from_bytes(key.as_bytes())?;
        assert_eq!(
            refusal(rig.message("t", "hi").header("idempotency-key", key)).await?,
            "400 invalid_request"
        );
    }
    assert_nothing_stored(&rig).await
}

#[tokio::test]
async fn an_oversized_request_is_refused() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for body in [
        json!({ "message": "a".repeat(1_000_001) }),
        json!({ "message": "é".repeat(500_001) }),
        json!({ "message": "hi", "view": "a".repeat(16_000) }),
    ] {
        assert_eq!(refusal(rig.chat_request(body)).await?, "413 too_large");
    }
    let padded = format!(r#"{{"message":"hi"{}}}"#, " ".repeat(20_000_000));
    assert_eq!(refusal(rig.post("/v1/agents/desk/chat").body(padded)).await?, "413 too_large");
    assert_nothing_stored(&rig).await
}

#[tokio::test]
async fn a_request_at_each_limit_is_accepted() -> Result<()> {
    let measure =
        chat_agent("desk", async |turn: Turn| Ok(Reply::new(turn.input().text().len().to_string())));
    let rig = Rig::start(App::new().agent(measure)).await?;

    // JSON spells each of these bytes with six.
    assert_eq!(rig.ask(&"a".repeat(128), &"\u{1}".repeat(1_000_000)).await?, "1000000");
    assert_eq!(rig.ask("Az09._:-", &"{[".repeat(100)).await?, "200");
    for body in [nested(32), "\u{FEFF}{\"message\":\"hi\"}\r\n".into()] {
        assert_eq!(ok(rig.post("/v1/agents/desk/chat").body(body)).await?["reply"]["content"], "2");
    }
    Ok(())
}

#[tokio::test]
async fn what_does_not_exist_is_a_404_that_names_its_kind() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for (request, code) in [
        (rig.post("/v1/agents/nobody/chat").json(&json!({ "message": "hi" })), "agent_not_found"),
        (rig.get("/v1/threads/x"), "thread_not_found"),
        (rig.get("/v1/threads/x/messages"), "thread_not_found"),
        (rig.get("/v1/threads/x/events"), "thread_not_found"),
        (rig.get("/v1/threads/x/events").header("accept", "text/event-stream"), "thread_not_found"),
        (rig.get("/v1/turns/x"), "turn_not_found"),
        (rig.post("/v1/turns/x/cancel"), "turn_not_found"),
        (rig.get("/v1/runs/x"), "run_not_found"),
        (rig.get("/v1/nothing"), "route_not_found"),
    ] {
        assert_eq!(refusal(request).await?, format!("404 {code}"));
    }
    assert_eq!(refusal(rig.get("/v1/agents/desk/chat")).await?, "405 method_not_allowed");
    assert_nothing_stored(&rig).await
}

#[tokio::test]
async fn a_path_query_or_cursor_that_does_not_fit_is_refused() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.ask("t", "hi").await?;
    for path in [
        "/v1/threads/a%00b",
        "/v1/turns/%FF",
        "/v1/threads?agent=a%00b",
        "/v1/threads?limit=0",
        "/v1/threads?limit=1001",
        "/v1/threads?limit=many",
        "/v1/threads?after=no-such-thread",
        "/v1/threads/t/messages?after=-1",
        "/v1/threads/t/events?after=99999999999999999999",
        "/v1/runs?status=asleep",
        "/v1/notices?after=x",
    ] {
        assert_eq!(refusal(rig.get(path)).await?, "400 invalid_request", "{path}");
    }
    let resume = rig.get("/v1/threads/t/events").header("accept", "text/event-stream");
    assert_eq!(refusal(resume.header("last-event-id", "x")).await?, "400 invalid_request");
    Ok(())
}

#[tokio::test]
async fn an_unknown_query_key_is_refused_by_name() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for (path, filters) in [
        ("/v1/agents", ""),
        ("/v1/threads", "`agent`, `user_id`, `status`, "),
        ("/v1/threads/t/messages", "`latest`, `before`, "),
        ("/v1/threads/t/events", "`name`, `latest`, "),
        ("/v1/runs", "`thread_id`, `workflow`, `key`, `status`, `latest`, "),
        ("/v1/runs/r/operations", ""),
        ("/v1/approvals", "`thread_id`, "),
        ("/v1/notices", ""),
    ] {
        for query in ["threadid=t", "limit=1&threadid", "thread%69d=&after="] {
            let (status, problem) = send(rig.get(&format!("{path}?{query}"))).await?;
            assert_eq!((status, text(&problem["code"])), (400, "invalid_request"), "{path}?{query}");
            let detail = format!("Unknown query key `threadid`. This route takes {filters}`limit`, `after`.");
            assert_eq!(problem["detail"], detail);
        }
    }
    Ok(())
}

#[tokio::test]
async fn another_agents_or_users_thread_is_refused() -> Result<()> {
    let rig = Rig::with_config(echo(), "agents.other.instructions = 'Be brief.'").await?;
    let from = |user: &str, thread: &str| json!({ "user": user, "thread_id": thread, "message": "hi" });
    ok(rig.chat_request(from("ana", "anas"))).await?;
    ok(rig.chat_request(from("rui", "ruis"))).await?;
    let before: Vec<Value> = rig.list("/v1/threads").await?;

    assert_eq!(refusal(rig.chat_request(from("rui", "anas"))).await?, "404 thread_not_found");
    assert_eq!(refusal(rig.chat_request(from("stranger", "anas"))).await?, "404 thread_not_found");
    let to_other = |user| rig.post("/v1/agents/other/chat").json(&from(user, "anas"));
    assert_eq!(refusal(to_other("ana")).await?, "409 wrong_agent");
    assert_eq!(refusal(to_other("rui")).await?, "404 thread_not_found");

    assert_eq!(rig.list("/v1/threads").await?, before);
    Ok(())
}

#[tokio::test]
async fn only_health_answers_without_a_valid_key() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let routes = [
        (Method::GET, "/v1/agents"),
        (Method::POST, "/v1/agents/desk/chat"),
        (Method::GET, "/v1/threads"),
        (Method::GET, "/v1/threads/t"),
        (Method::GET, "/v1/threads/t/messages"),
        (Method::GET, "/v1/threads/t/events"),
        (Method::GET, "/v1/turns/t"),
        (Method::POST, "/v1/turns/t/cancel"),
        (Method::GET, "/v1/runs"),
        (Method::GET, "/v1/runs/r"),
        (Method::GET, "/v1/notices"),
        (Method::DELETE, "/v1/threads"),
        (Method::GET, "/v1/nothing"),
    ];
    for (method, path) in routes {
        let request = || rig.keyless(method.clone(), path).json(&json!({ "message": "hi" }));
        let other_scheme = request().header("authorization", format!("Basic {}", rig.api_key()));
        for request in [request(), request().bearer_auth(""), request().bearer_auth("wrong"), other_scheme] {
            assert_eq!(refusal(request).await?, "401 unauthorized", "{method} {path}");
        }
    }
    assert_eq!(rig.keyless(Method::GET, "/v1/agents").send().await?.headers()["www-authenticate"], "Bearer");
    for path in ["/healthz", "/readyz"] {
        assert_eq!(ok(rig.keyless(Method::GET, path)).await?, json!({ "status": "ok" }));
    }
    assert_nothing_stored(&rig).await
}
