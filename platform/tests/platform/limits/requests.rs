//! What a caller sends over HTTP, and how much it gets back.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

/// Its agent answers `Ok.` and takes the named message `take`. Its workflow `main` sleeps for a century.
fn patient() -> App {
    let agent = chat_agent("desk", async |_: Turn| Ok(Reply::new("Ok.")));
    let main = workflow("main", async |run: Run, _: Value| run.sleep("long", DAY * 36_500).await);
    App::new().agent(agent.on("take", async |_: Turn, _: Value| Ok(()))).workflow(main)
}

/// A message whose two files have `size` bytes in all.
fn with_files(size: usize) -> Value {
    let files = [1, size - 1].map(
        |size| json!({ "name": "a.txt", "media_type": "text/plain", "data": STANDARD.encode(letters(size)) }),
    );
    json!({ "message": "Look.", "files": files })
}

#[tokio::test]
async fn a_name_or_a_key_has_256_bytes() -> Result<()> {
    let (rig, refused) = (Rig::start(patient()).await?, (400, "1 to 256 bytes"));
    rig.open_thread("desk", "t").await?;
    for (path, body, field) in [
        ("/v1/agents/desk/chat", json!({ "message": "Hi." }), "user"),
        ("/v1/agents/desk/chat", json!({ "message": "Hi." }), "name"),
        ("/v1/workflows/main/runs", json!({}), "key"),
        ("/v1/threads/t/snapshots", json!({}), "label"),
        ("/v1/threads/t/notes", json!({ "text": "Hi." }), "author"),
    ] {
        assert_limit(256, refused, |size| {
            let mut body = body.clone();
            body[field] = letters(size).into();
            rig.post(path).json(&body)
        })
        .await?;
    }
    assert_limit(256, refused, |size| rig.message("t", "Hi.").header("idempotency-key", letters(size)))
        .await?;
    assert_limit(256, refused, |size| put_record(&rig, &letters(size), json!({ "value": 1 }))).await
}

#[tokio::test]
async fn a_value_has_value_bytes_at_every_route() -> Result<()> {
    let (rig, refused) = (Rig::with_config(patient(), SMALL).await?, (413, OVER_VALUE_BYTES));
    rig.open_thread("desk", "t").await?;
    let run = rig.launch("main", json!({})).await?;
    let requests: [&dyn Fn(Value) -> RequestBuilder; 5] = [
        &|value| rig.named("t", "take", value),
        &|value| rig.call("desk", value),
        &|value| rig.start_request("main", json!({ "input": value })),
        &|value| rig.run_request(&run, "signals/go").json(&value),
        &|value| put_record(&rig, "key", json!({ "value": value })),
    ];
    for request in requests {
        assert_limit(VALUE_BYTES, refused, |size| request(json_of(size).into())).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_messages_files_and_view_are_limited_and_a_visitors_files_further() -> Result<()> {
    let rig = Rig::with_config(patient(), &format!("{SMALL}{WIDGET}file_bytes = 10")).await?;
    assert_limit(FILE_BYTES, (413, "100 bytes in all"), |size| rig.chat_request(with_files(size))).await?;
    let with_view = |size| rig.chat_request(json!({ "message": "Hi.", "view": json_of(size) }));
    assert_limit(16_000, (413, "`view` is over 16000 bytes"), with_view).await?;

    let tokens = rig.keyless(Method::POST, "/v1/widgets/site/tokens");
    let visitor = ok(tokens.header("origin", "https://clinic.example").json(&json!({}))).await?;
    let chat = || rig.keyless(Method::POST, "/v1/agents/desk/chat").bearer_auth(text(&visitor["token"]));
    assert_limit(10, (413, "10 bytes in all"), |size| chat().json(&with_files(size))).await
}

#[tokio::test]
async fn a_signals_name_has_64_letters_and_a_thousand_signals_wait() -> Result<()> {
    let rig = Rig::start(patient()).await?;
    let run = rig.launch("main", json!({})).await?;
    let signal = |size| rig.run_request(&run, &format!("signals/{}", letters(size)));
    assert_limit(64, (400, "cannot name a signal: use 1 to 64"), signal).await?;
    for _ in 0..27 {
        futures_util::future::try_join_all((0..37).map(|_| rig.signal(&run, "go", json!(1)))).await?;
    }
    assert_has(&detail(429, rig.run_request(&run, "signals/go")).await?, "1000 signals already wait");
    Ok(())
}

#[tokio::test]
async fn a_wait_of_years_for_a_run_is_cut_short_but_not_below_five_minutes() -> Result<()> {
    async fn let_minutes_pass(rig: &Rig) -> Result<()> {
        loop {
            rig.advance(MINUTE).await?;
        }
    }
    let rig = Rig::start(patient()).await?;
    let (began, request) =
        (rig.now(), rig.start_request("main", json!({})).header("prefer", "wait=999999999"));
    let (status, _) = tokio::select! {
        answer = send(request) => answer?,
        failure = let_minutes_pass(&rig) => return failure,
    };
    assert_eq!(status, 202);
    assert!(rig.now() >= began + 5 * MINUTE);
    Ok(())
}

#[tokio::test]
async fn an_openai_clients_retry_is_known_for_two_minutes() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let body = json!({ "model": "desk", "messages": [{ "role": "user", "content": "Hi." }] });
    for (seconds, count, messages) in [(0, "0", 2), (100, "1", 2), (20, "2", 4)] {
        rig.set_time(rig.now() + Duration::from_secs(seconds) + Duration::from_millis(10));
        let request = rig.post("/v1/chat/completions").json(&body).header("x-deskbell-thread", "t");
        ok(request.header("x-stainless-retry-count", count)).await?;
        assert_eq!(rig.transcript("t").await?.len(), messages, "try {count}");
    }
    Ok(())
}

/// Written as text, since a debug build takes long over so many values.
fn import(rig: &Rig, count: usize) -> RequestBuilder {
    let event = |id| {
        let data = format!(r#"{{"role":"user","content":"{id}"}}"#);
        format!(r#"{{"id":{id},"name":"message","data":{data},"timestamp":"2020-01-01T10:00:00Z"}}"#)
    };
    let events = (1..=count).map(event).collect::<Vec<_>>().join(",");
    rig.post("/v1/imports?thread_id=t")
        .body(format!(r#"{{"format":1,"agent":"desk","state":{{}},"events":[{events}]}}"#))
}

#[tokio::test]
async fn a_page_has_100_messages_by_default_and_use_chat_gets_the_last_200() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    assert_eq!(send(import(&rig, 201)).await?.0, 201);

    let page = ok(rig.get("/v1/threads/t/messages")).await?;
    assert_eq!((page["data"].as_array().map(Vec::len), page["next"].is_string()), (Some(100), true));
    let shown = ok(rig.get("/v1/agents/desk/ui-chat/t")).await?;
    assert_eq!((shown.as_array().map(Vec::len), text(&shown[0]["parts"][0]["text"])), (Some(200), "2"));
    Ok(())
}

#[tokio::test]
async fn an_import_of_over_100_000_events_is_refused() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    assert_has(&detail(400, import(&rig, 100_001)).await?, "`events` must be at most 100000");
    Ok(())
}

#[tokio::test]
async fn a_search_has_500_bytes_and_eight_words_and_reads_20_000_bytes_of_a_message() -> Result<()> {
    let rig = Rig::start(patient()).await?;
    for (thread, size) in [("at", 20_000), ("past", 20_001)] {
        rig.ask(thread, &format!("A{}zebra", " ".repeat(size - "Azebra".len()))).await?;
    }
    let seven = "word1 word2 word3 word4 word5 word6 word7";
    rig.ask("words", &format!("{seven} word8")).await?;

    assert_eq!(rig.found("zebra").await?, ["at"]);
    assert_eq!(rig.found(&format!("no {seven}")).await?, [""; 0]);
    assert_eq!(rig.found(&format!("no {seven} word8")).await?, ["words"]);
    assert_limit(500, (400, "at most 500 bytes"), |size| rig.get("/v1/inbox").query(&[("q", letters(size))]))
        .await
}

#[tokio::test]
async fn a_playground_takes_200_messages_of_4096_characters() -> Result<()> {
    let rig = Rig::start(patient()).await?;
    let opening = rig.post("/v1/playgrounds").json(&json!({ "agent": "desk", "channel": "whatsapp" }));
    let path = format!("/v1/playgrounds/{}/messages", text(&send(opening).await?.1["id"]));
    let message = |length| rig.post(&path).json(&json!({ "text": "é".repeat(length) }));

    assert_limit(4096, (400, "1 to 4096 characters"), message).await?;
    for _ in 1..200 {
        assert_eq!(send(message(1)).await?.0, 202);
    }
    assert_has(&detail(400, message(1)).await?, "takes 200 messages");
    Ok(())
}
