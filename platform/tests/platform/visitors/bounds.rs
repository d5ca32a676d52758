//! A visitor reaches only what is their own, and only from the listed sites.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

#[tokio::test]
async fn another_visitors_thread_turn_and_file_are_not_found() -> Result<()> {
    let rig = rig_with(echo(), "").await?;
    let (ana, eve) = (Visitor::new(&rig).await?, Visitor::new(&rig).await?);
    let files = json!([{ "name": "a.png", "media_type": "image/png", "data": STANDARD.encode(PNG) }]);
    let sent = ok(ana.post("/v1/agents/desk/chat", json!({ "message": "mine", "files": files }))).await?;
    let (thread, turn) = (text(&sent["thread_id"]), text(&sent["turn_id"]));
    let messages = ok(ana.get(&format!("/v1/threads/{thread}/messages"))).await?;
    let file = text(&messages["data"][0]["files"][0]["id"]);
    eve.say("own", "hello").await?;

    for (path, code) in [
        (format!("/v1/threads/{thread}/messages"), "404 thread_not_found"),
        (format!("/v1/threads/{thread}/events"), "404 thread_not_found"),
        (format!("/v1/turns/{turn}"), "404 turn_not_found"),
        (format!("/v1/files/{file}"), "404 file_not_found"),
    ] {
        assert_eq!(ana.get(&path).send().await?.status(), 200, "{path}");
        assert_eq!(refusal(eve.get(&path)).await?, code);
    }
    let view =
        |visitor: &Visitor| visitor.post(&format!("/v1/threads/{thread}/view"), json!({ "view": "x" }));
    assert_eq!(send(view(&ana)).await?.0, 202);
    assert_eq!(refusal(view(&eve)).await?, "404 thread_not_found");
    assert_eq!(
        refusal(eve.post(&format!("/v1/turns/{turn}/cancel"), json!({}))).await?,
        "404 turn_not_found"
    );
    assert_eq!(refusal(eve.message(thread, "me too")).await?, "404 thread_not_found");
    let open = eve.post("/v1/agents/desk/threads", json!({ "thread_id": thread }));
    assert_eq!(refusal(open).await?, "404 thread_not_found");
    assert_eq!(rig.transcript(thread).await?, ["user: mine", "assistant: re: mine"]);
    Ok(())
}

#[tokio::test]
async fn thread_ids_and_idempotency_keys_are_each_visitors_own() -> Result<()> {
    let rig = rig_with(echo(), "").await?;
    rig.ask("t", "the app's").await?;
    let (ana, eve) = (Visitor::new(&rig).await?, Visitor::new(&rig).await?);
    let first = ok(ana.message("t", "hi").header("idempotency-key", "k")).await?;
    let other = ok(eve.message("t", "hi").header("idempotency-key", "k")).await?;
    assert_ne!(first["thread_id"], other["thread_id"]);
    assert_ne!(first["turn_id"], other["turn_id"]);

    rig.advance(HOUR).await?;
    let renewed = Visitor::with(&rig, json!({ "token": ana.token })).await?;
    assert_eq!(ok(renewed.message("t", "hi").header("idempotency-key", "k")).await?, first);
    let thread = text(&first["thread_id"]);
    assert_eq!(ana.say(thread, "again").await?, thread);
    assert_eq!(rig.transcript(thread).await?.len(), 4);
    assert_eq!(rig.transcript("t").await?.len(), 2);
    assert_eq!(refusal(ana.get("/v1/threads/t/messages")).await?, "404 thread_not_found");
    Ok(())
}

#[tokio::test]
async fn a_visitor_names_no_user_no_other_agent_and_no_other_route() -> Result<()> {
    let rig = rig_with(echo().agent(plain_agent("other")), "").await?;
    let ana = Visitor::new(&rig).await?;
    for field in ["user", "name", "language"] {
        let request = ana.post("/v1/agents/desk/chat", json!({ "message": "hi", field: "pt" }));
        assert_eq!(refusal(request).await?, "403 forbidden");
    }
    assert_eq!(refusal(ana.post("/v1/agents/desk/threads", json!({ "user": "u" }))).await?, "403 forbidden");
    let request = ana.post("/v1/agents/other/chat", json!({ "message": "hi" }));
    assert_eq!(refusal(request).await?, "404 agent_not_found");
    assert!(rig.list("/v1/threads").await?.is_empty());

    let thread = ana.say("t", "hi").await?;
    for path in ["/v1/threads".to_owned(), "/v1/agents".to_owned(), format!("/v1/threads/{thread}/state")] {
        assert_eq!(refusal(ana.get(&path)).await?, "403 forbidden");
    }
    let named = ana.post(&format!("/v1/threads/{thread}/messages"), json!({ "name": "n" }));
    assert_eq!(refusal(named).await?, "403 forbidden");
    Ok(())
}

#[tokio::test]
async fn the_chat_routes_user_cannot_name_an_anonymous_visitor() -> Result<()> {
    let rig = rig_with(echo(), "").await?;
    let thread = Visitor::new(&rig).await?.say("t", "hi").await?;
    let user_id = ok(rig.get(&format!("/v1/threads/{thread}"))).await?["user_id"].take();
    let address = ok(rig.get(&format!("/v1/users/{}", text(&user_id)))).await?["addresses"][0].take();
    assert_eq!(address["kind"], "visitor");
    let request =
        rig.chat_request(json!({ "message": "hi", "thread_id": thread, "user": address["address"] }));
    assert_eq!(refusal(request).await?, "404 thread_not_found");
    Ok(())
}

#[tokio::test]
async fn nothing_is_open_without_a_table() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    assert_eq!(refusal(token_request(&rig, json!({}))).await?, "404 widget_not_found");
    assert_eq!(preflight(&rig, SITE, "POST", "/v1/agents/desk/chat").await?, None);
    Ok(())
}

#[tokio::test]
async fn only_listed_origins_are_answered_and_only_on_visitors_routes() -> Result<()> {
    let shop = "https://shop.example";
    let rig = rig_with(echo(), &WIDGET.replace("site]", "shop]").replace(SITE, shop)).await?;
    for (origin, method, path, is_allowed) in [
        (SITE, "POST", "/v1/agents/desk/chat", true),
        (SITE, "POST", "/v1/widgets/site/tokens", true),
        (SITE, "GET", "/v1/threads/t/messages", true),
        (SITE, "POST", "/v1/threads/t/messages", false),
        (SITE, "GET", "/v1/threads", false),
        (SITE, "GET", "/v1/turns/t/told", false),
        ("https://clinic.example.evil.example", "POST", "/v1/agents/desk/chat", false),
        ("null", "POST", "/v1/agents/desk/chat", false),
    ] {
        let allowed = preflight(&rig, origin, method, path).await?;
        assert_eq!(allowed.as_deref(), is_allowed.then_some(origin), "{origin} {method} {path}");
    }
    let refused = rig.keyless(Method::GET, "/v1/threads/t/events").header("origin", SITE).send().await?;
    assert_eq!(refused.status(), 401);
    assert_eq!(refused.headers()["access-control-allow-origin"], SITE);
    assert!(!refused.headers().contains_key("access-control-allow-credentials"));

    let tokens = || rig.keyless(Method::POST, "/v1/widgets/site/tokens").json(&json!({}));
    assert_eq!(refusal(tokens()).await?, "403 forbidden");
    assert_eq!(refusal(tokens().header("origin", shop)).await?, "403 forbidden");
    let ana = Visitor::new(&rig).await?;
    assert_eq!(refusal(ana.message("t", "hi").header("origin", shop)).await?, "403 forbidden");
    ok(ana.message("t", "hi").header("origin", SITE)).await.map(drop)
}

/// The origin that is allowed.
async fn preflight(rig: &Rig, origin: &str, method: &str, path: &str) -> Result<Option<String>> {
    let request = rig.keyless(Method::OPTIONS, path).header("origin", origin);
    let response = request.header("access-control-request-method", method).send().await?;
    let allowed = response.headers().get("access-control-allow-origin");
    assert_eq!(response.status().is_success(), allowed.is_some());
    Ok(allowed.map(|origin| origin.to_str().map(str::to_owned)).transpose()?)
}
