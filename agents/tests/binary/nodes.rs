//! Nodes that share a PostgreSQL database, as one desk.

use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use deskbell_platform::testing::SimulatedWhatsApp;
use futures_util::future::join_all;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};

use crate::support::{
    Hold, Number, PATIENCE, Server, assert_contains, booking_request, model_and_site, serve, slot, wait_until,
};

const FAQ: &str = "[agents.faq]\ninstructions = 'Answer questions.'\n";

/// Server-sent events, as a client reads them.
struct Stream(Response, String);

impl Stream {
    async fn open(request: RequestBuilder) -> Self {
        let response = request.header("accept", "text/event-stream").send().await.expect("an answer");
        Self(response.error_for_status().expect("a stream"), String::new())
    }

    /// The next that is live text, a reset of it, or the agent's message.
    async fn next_words(&mut self) -> String {
        loop {
            let Some((line, rest)) = self.1.split_once('\n') else {
                self.1 += &String::from_utf8_lossy(&self.0.chunk().await.expect("more").expect("more"));
                continue;
            };
            let event: Value = serde_json::from_str(line.trim_start_matches("data: ")).unwrap_or_default();
            self.1 = rest.to_owned();
            match event["name"].as_str() {
                Some("text") => return event["data"]["text"].as_str().expect("text").to_owned(),
                Some("text.reset") => return "(reset)".into(),
                Some("message") if event["data"]["role"] == "assistant" => {
                    return format!("= {}", event["data"]["content"]);
                }
                _ => {}
            }
        }
    }
}

async fn refusal(request: RequestBuilder) -> String {
    let response = request.send().await.expect("an answer");
    let (status, may_retry) = (response.status().as_u16(), response.headers().contains_key("retry-after"));
    assert_eq!(may_retry, status == 503);
    format!("{status} {}", response.json::<Value>().await.expect("JSON")["code"].as_str().expect("a code"))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_that_only_serves_streams_the_turn_of_one_that_only_works() {
    let (model, site) = model_and_site().await;
    let (server, answer) = (site.only("serve").await, model.dictate());
    let mut stream = Stream::open(server.message("ana", "hello")).await;
    assert_eq!(site.database().await.count("threads WHERE turn_id IS NOT NULL AND node IS NULL").await, 1);

    let worker = site.only("work").await;
    for piece in ["Good ", "morning."] {
        answer.send(piece).unwrap();
        assert_eq!(stream.next_words().await, piece);
    }
    drop(answer);
    assert_eq!(stream.next_words().await, r#"= "Good morning.""#);

    // An answer that comes all at once is streamed too, before its message.
    let mut stream = Stream::open(server.message("ana", "thanks")).await;
    for words in ["Re: ", "thanks", r#"= "Re: thanks""#] {
        assert_eq!(stream.next_words().await, words);
    }
    assert_eq!(refusal(worker.message("ana", "hello")).await, "503 wrong_node");
    for path in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(worker.status_of(path).await, StatusCode::OK);
    }
    let sent = [booking_request("Rui", &slot(0))];
    server.chat("rui", &sent[0]).await;
    server.assert_each_handled_once("rui", &sent).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_stream_starts_anew_when_its_turn_is_taken_over_and_shows_nothing_of_the_frozen_node() {
    let (model, site) = model_and_site().await;
    let (server, frozen) = (site.only("serve").await, site.only("work").await);
    let (first, second) = (model.dictate(), model.dictate());
    let mut stream = Stream::open(server.message("ana", "hello")).await;
    first.send("One ").unwrap();
    assert_eq!(stream.next_words().await, "One ");

    frozen.process.signal("STOP");
    let _successor = site.only("work").await;
    second.send("Two ").unwrap();
    assert_eq!([stream.next_words().await, stream.next_words().await], ["(reset)", "Two "]);
    first.send("late").unwrap();
    drop(first);
    frozen.process.signal("CONT");
    frozen.stop().await;

    second.send("words.").unwrap();
    drop(second);
    assert_eq!([stream.next_words().await, stream.next_words().await], ["words.", r#"= "Two words.""#]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn text_goes_on_streaming_while_other_nodes_come_and_go() {
    let (model, site) = model_and_site().await;
    let (server, _worker, answer) = (site.only("serve").await, site.only("work").await, model.dictate());
    let mut stream = Stream::open(server.message("ana", "hello")).await;
    model.has_been_asked(1).await;
    site.add_tables(FAQ);
    let is_known = async || {
        refusal(server.post("/v1/agents/faq/chat", &json!({ "message": "hi" }))).await.starts_with("503")
    };
    for piece in ["One, ", "two, ", "three."] {
        answer.send(piece).unwrap();
        assert_eq!(stream.next_words().await, piece);
        let passing = site.only("serve").await;
        wait_until("the node to be known", is_known).await;
        passing.stop().await;
        wait_until("the node to be gone", async || !is_known().await).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_turn_that_is_cancelled_on_another_node_stops_asking_the_model() {
    let (model, site) = model_and_site().await;
    let (server, _worker, answer) = (site.only("serve").await, site.only("work").await, model.dictate());
    server.queue("ana", &["hello".into()]).await;
    model.has_been_asked(1).await;

    let turn = server.list("/v1/threads").await[0]["turn_id"].as_str().unwrap().to_owned();
    server
        .post(&format!("/v1/turns/{turn}/cancel"), &json!({}))
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();

    tokio::time::timeout(PATIENCE, answer.closed()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_on_other_machines_share_the_generated_key_files_brakes_and_budgets() {
    let (model, site) = model_and_site().await;
    site.add_tables("[budgets.overall]\ntokens = 100000\n[widgets.web]\nagent = 'health-chat'\norigins = ['https://clinic.example']\nip_tokens_per_hour = 1\n");
    let shared = site.read("deskbell.toml").replace("api_keys", "# api_keys");
    let mut nodes = Vec::new();
    for folder in ["one", "two"] {
        site.write("deskbell.toml", format!("data_dir = '{folder}'\n{shared}"));
        let node = nodes.push_mut(site.serve().await);
        node.key = site.read("one/api_key");
    }
    let [one, two] = &nodes[..] else { unreachable!() };
    assert_eq!(site.read("two/api_key"), one.key);

    let file =
        json!({ "name": "note.txt", "media_type": "text/plain", "data": BASE64_STANDARD.encode("A note.") });
    let message = json!({ "thread_id": "ana", "message": "See this.", "files": [file] });
    one.post("/v1/agents/health-chat/chat", &message).send().await.unwrap().error_for_status().unwrap();
    let id = two.settled_messages("ana").await[0]["files"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(two.get(&format!("/v1/files/{id}")).send().await.unwrap().text().await.unwrap(), "A note.");

    let mut statuses = Vec::new();
    for node in [one, two, one] {
        let request =
            node.post("/v1/widgets/web/tokens", &json!({})).header("origin", "https://clinic.example");
        statuses.push(request.send().await.unwrap().status().is_success());
    }
    // The hour may end between two of them.
    assert!(statuses[0] && !(statuses[1] && statuses[2]), "{statuses:?}");

    let usage = json!({ "prompt_tokens": 100_000, "completion_tokens": 1 });
    let dear =
        json!({ "choices": [{ "delta": { "content": "Yes." }, "finish_reason": "stop" }], "usage": usage });
    let headers = [("content-type", "text/event-stream")];
    model.script.responds((headers, format!("data: {dear}\n\ndata: [DONE]\n\n")).into_response());
    one.chat("ana", "a dear one").await;
    assert_contains(&two.chat("rui", "hello").await, "I have reached my limit");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_keep_to_a_channels_pace_together() {
    let Number { server: _one, meta, site, model: _model } = Number::start("", "sends_per_second = 2").await;
    let (_two, _three, began) = (site.serve().await, site.serve().await, Instant::now());
    let phones: Vec<_> = (0..6).map(|number| format!("1202555010{number}")).collect();

    join_all(phones.iter().map(async |phone| meta.write(phone, "hello").await.unwrap())).await;

    wait_until("every reply", async || phones.iter().all(|phone| !meta.received(phone).is_empty())).await;
    assert!(began.elapsed() >= Duration::from_millis(1990));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_rolling_restart_to_other_agents_drops_nothing() {
    const PHONE: &str = "12025550101";
    let (model, site) = model_and_site().await;
    let (meta, number) = SimulatedWhatsApp::start("health-chat", "").await.unwrap();
    site.configure(&format!("{}limits.drain_time = '10ms'", model.settings()));
    let base = site.read("deskbell.toml");
    site.add_tables(&number);
    let old = site.serve().await;
    model.hold(Hold::Everything);
    let sent = [booking_request("Ana", &slot(0)), "thanks".into()];
    old.queue("ana", &sent).await;
    model.has_been_asked(1).await;

    site.write("deskbell.toml", [&base, FAQ, &number.replace("health-chat", "faq")].concat());
    let new = serve(&site, &meta).await;
    let ask =
        |node: &Server, agent| node.post(&format!("/v1/agents/{agent}/chat"), &json!({ "message": "hello" }));
    wait_until("the old node to know of the new", async || {
        refusal(ask(&old, "faq")).await == "503 wrong_node"
    })
    .await;
    assert_eq!(refusal(ask(&old, "fax")).await, "404 agent_not_found");

    meta.write(PHONE, "first").await.unwrap();
    model.has_been_asked(2).await;
    meta.set_webhook_url(format!("{}/webhooks/whatsapp/main", old.url));
    meta.write(PHONE, "second").await.unwrap();
    meta.set_webhook_url(format!("{}/webhooks/whatsapp/main", new.url));
    old.stop().await;
    model.hold(Hold::Nothing);

    new.assert_each_handled_once("ana", &sent).await;
    wait_until("both replies", async || meta.received(PHONE).len() == 2).await;
    assert_eq!(
        Vec::from_iter(meta.received(PHONE).into_iter().map(|reply| reply.text)),
        ["Re: first", "Re: second"]
    );
    assert_eq!(new.list("/v1/notices").await, Vec::<Value>::new());
}
