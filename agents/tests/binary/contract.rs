//! One pass over the routes, keys and flags that were fixed first, as a program that knows nothing else would use them.

use axum::routing::post;
use deskbell_platform::testing::{SimulatedEmail, SimulatedWhatsApp};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

async fn answer(status: u16, request: RequestBuilder) -> Value {
    let response = request.send().await.expect("an answer");
    let (url, found) = (response.url().clone(), response.status());
    let body = response.text().await.expect("a body");
    assert_eq!(found, status, "{url}: {body}");
    serde_json::from_str(&body).unwrap_or(Value::String(body))
}

fn id(value: &Value) -> &str {
    value.as_str().or(value["id"].as_str()).expect("an id")
}

#[tokio::test]
async fn every_route_key_and_flag_works() {
    let shop = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let shop_url = format!("http://{}/status", shop.local_addr().unwrap());
    let status = async |headers: axum::http::HeaderMap| {
        format!("Shipped: {}", headers.contains_key("idempotency-key"))
    };
    tokio::spawn(axum::serve(shop, axum::Router::new().route("/status", post(status))).into_future());
    let (model, site) = (Model::start().await, Site::empty());
    let (meta, number) = SimulatedWhatsApp::start("faq", "").await.unwrap();
    let (mail, mailbox) = SimulatedEmail::start("faq", "").await.unwrap();
    site.write(".env", format!("DESKBELL_API_KEY={KEY}\nMY_KEY=my-provider-key"));
    let config = format!(
        "listen = '127.0.0.1:1'\npublic_url = 'https://desk.clinic.example'\ndata_dir = 'data'
         api_keys = ['${{DESKBELL_API_KEY}}']\ntimezone = 'Europe/Lisbon'\nenv.CLINIC_NAME = 'Maple Clinic'\nsecrets.DIARY = 'a-secret'
         providers.mine = {{ api = 'openai-chat', base_url = '{}', api_key = '${{MY_KEY}}' }}\nmodels.default.id = 'mine/some-model'
         agents.faq = {{ instructions = 'Answer.', model = 'default', tools = ['order_status'], agents = ['health-chat'] }}
         [tools.order_status]\ndescription = 'Look up an order.'\nurl = '{shop_url}'\napproval = true
         parameters = {{ type = 'object', properties = {{ order = {{ type = 'string' }} }}, required = ['order'] }}\n{number}{mailbox}",
        model.script.url()
    );
    site.write("desk.toml", config);
    let serve = ["serve", "--config", "desk.toml", "--listen", "127.0.0.1:0", "--model", "mine/other-model"];
    let server = Server::once_listening(Process::spawn(&mut site.command(&serve))).await;
    let get = async |path: &str| answer(200, server.get(path)).await;
    let post = async |status, path: &str, body| answer(status, server.post(path, &body)).await;
    let chat = |message: &str| {
        server.post(
            "/v1/agents/faq/chat",
            &json!({ "message": message, "thread_id": "t", "user": "ana", "view": "Home" }),
        )
    };
    for path in ["/healthz", "/readyz", "/openapi.json", "/console", "/widget.js"] {
        get(path).await;
    }

    let first = answer(200, chat("hello").header("idempotency-key", "once")).await;
    assert_eq!(
        (&first["reply"], &first["thread_id"]),
        (&json!({ "role": "assistant", "content": "Re: hello" }), &json!("t"))
    );
    assert_eq!(answer(200, chat("hello").header("idempotency-key", "once")).await, first);
    assert_eq!(model.script.requests()[0]["model"], "other-model");
    assert_eq!(get(&format!("/v1/turns/{}", id(&first["turn_id"]))).await["status"], "done");
    assert_contains(
        id(&answer(200, chat("more").header("accept", "text/event-stream")).await),
        "event: turn.done",
    );
    let page = get("/v1/threads/t/messages?limit=3").await;
    assert_eq!(
        get(&format!("/v1/threads/t/messages?after={}", id(&page["next"]))).await["data"][0]["content"],
        "Re: more"
    );
    let follow =
        server.get("/v1/threads/t/events").header("accept", "text/event-stream").header("last-event-id", "1");
    let (mut stream, mut events) = (follow.send().await.unwrap(), String::new());
    while !events.contains("id: 2\n") {
        events += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
    }
    assert!(!events.contains("id: 1\n"));
    model.hold(Hold::Everything);
    let waiting = answer(202, chat("slow").header("prefer", "respond-async")).await;
    assert_eq!(
        post(200, &format!("/v1/turns/{}/cancel", id(&waiting["turn_id"])), json!({})).await["status"],
        "cancelled"
    );
    model.hold(Hold::Nothing);

    let snapshot = post(201, "/v1/threads/t/snapshots", json!({})).await;
    let fork = post(201, &format!("/v1/snapshots/{}/fork", id(&snapshot)), json!({})).await;
    assert_eq!(
        get(&format!("/v1/threads/{}", id(&fork))).await["user_id"],
        get("/v1/threads/t").await["user_id"]
    );
    for (status, action, body) in [
        (202, "activity", json!({ "line": "Paid." })),
        (202, "notifications", json!({ "line": "Delivered.", "wake": false })),
        (200, "takeover", json!({})),
        (201, "replies", json!({ "message": "Lee here." })),
        (200, "handback", json!({})),
    ] {
        post(status, &format!("/v1/threads/t/{action}"), body).await;
    }
    model
        .script
        .calls("order_status", json!({ "order": "7" }))
        .says("I have asked.")
        .says("It is on its way.");
    answer(200, chat("where is it?")).await;
    let approval = get("/v1/approvals?thread_id=t").await["data"][0].take();
    post(200, &format!("/v1/approvals/{}", id(&approval)), json!({ "approve": true })).await;
    wait_until("the tool's result", async || {
        model.script.requests().iter().any(|request| request.to_string().contains("Shipped: true"))
    })
    .await;

    let visit = json!({ "name": "Ana", "date": coming_monday().to_string(), "time": "10:00" });
    let start = json!({ "input": visit, "key": "once", "thread_id": id(&fork) });
    let run = post(202, "/v1/workflows/booking/runs", start.clone()).await;
    assert_eq!(post(202, "/v1/workflows/booking/runs", start).await["id"], run["id"]);
    assert_eq!(get(&format!("/v1/runs?thread_id={}", id(&fork))).await["data"][0]["workflow"], "booking");
    post(202, &format!("/v1/runs/{}/signals/unheard", id(&run)), json!(7)).await;
    post(200, &format!("/v1/runs/{}/cancel", id(&run)), json!({})).await;
    wait_until("the clean-up", async || {
        get(&format!("/v1/runs/{}", id(&run))).await["status"] == "cancelled"
    })
    .await;

    meta.set_webhook_url(format!("{}/webhooks/whatsapp/main", server.url));
    mail.set_webhook_url(format!("{}/webhooks/email/desk", server.url));
    meta.write("12025550101", "hello").await.unwrap();
    mail.write("ana@example.org", "Hi", "hello").await.unwrap();
    wait_until("both replies", async || {
        meta.received("12025550101").len() + mail.received("ana@example.org").len() == 2
    })
    .await;

    site.run(&["backup", "desk.db", "--config", "desk.toml"], 0).await;
    let user = format!("/v1/users/{}", id(&get("/v1/threads/t").await["user_id"]));
    let (http, request) = server.get(&user).build_split();
    answer(200, http.request(Method::DELETE, request.unwrap().url().clone()).bearer_auth(KEY)).await;
    assert_eq!(answer(404, server.get("/v1/threads/t")).await["code"], "thread_not_found");
    drop(stream);
    server.stop().await;
    std::fs::remove_dir_all(site.path("data")).unwrap();
    site.run(&["restore", "desk.db", "--config", "desk.toml"], 0).await;
    answer(200, Server::once_listening(Process::spawn(&mut site.command(&serve))).await.get(&user)).await;
}
