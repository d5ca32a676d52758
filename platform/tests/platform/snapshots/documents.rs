use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

/// A thread `t` of one message with a picture, and a reply after a tool round.
async fn exported() -> Result<(Rig, Value)> {
    let rig = desk("").await?;
    let picture = json!({ "name": "rash.png", "media_type": "image/png", "data": STANDARD.encode(PNG) });
    rig.model_calls(&["look"]);
    ok(rig.chat_request(json!({ "thread_id": "t", "message": "One", "files": [picture] }))).await?;
    let document = rig.export("t").await?;
    Ok((rig, document))
}

#[tokio::test]
async fn another_server_carries_on_from_an_export() -> Result<()> {
    let ((first, document), second) = (exported().await?, desk("").await?);

    let saved = format!("\u{FEFF}{document:#}").replace('\n', "\r\n");
    created(second.post("/v1/imports?thread_id=t&user=ana").body(saved)).await?;

    assert_eq!(second.whole_state("t").await?, json!({ "One": true }));
    let (before, after) =
        (first.list("/v1/threads/t/messages").await?, second.list("/v1/threads/t/messages").await?);
    assert_eq!(column(&before, "created_at"), column(&after, "created_at"));
    let file = second.get(&format!("/v1/files/{}", text(&after[0]["files"][0]["id"]))).send().await?;
    assert_eq!(file.bytes().await?, PNG);
    assert_eq!(second.chat_as("desk", "t", "ana", "Two").await?, "Noted.");
    assert_eq!(told(&second.last_request())[0].files, [("image/png".to_owned(), PNG.to_vec())]);
    assert_eq!(second.last_results(), ["look done"]);
    assert_eq!(second.probe.count("look"), 0);
    Ok(())
}

#[tokio::test]
async fn a_fork_has_its_users_files_and_an_import_only_those_it_brings() -> Result<()> {
    let (rig, mut document) = exported().await?;
    document["files"] = json!({});

    for (request, files) in
        [(rig.fork(&rig.seal("t").await?, json!({})), 1), (rig.import("other", &document), 0)]
    {
        rig.ask(&created(request).await?, "Two").await?;
        assert_eq!(told(&rig.last_request())[0].files.len(), files);
    }
    Ok(())
}

#[tokio::test]
async fn a_document_that_does_not_fit_stores_nothing() -> Result<()> {
    let (rig, document) = exported().await?;
    let file = format!("/files/{}/bytes", text(&document["events"][0]["data"]["files"][0]["id"]));
    let reply = document["events"]
        .as_array()
        .and_then(|all| all.iter().position(|event| event["data"]["role"] == "assistant"));
    let reply = format!("/events/{}", reply.ok_or("there is no reply")?);

    for (path, value, problem) in [
        ("/format", json!(2), "400 invalid_request"),
        ("/agent", json!("nobody"), "404 agent_not_found"),
        ("/events", json!({}), "400 invalid_request"),
        ("/events/0/id", json!(1000), "400 invalid_request"),
        ("/events/0/name", json!("turn.done"), "400 invalid_request"),
        ("/events/0/turn_id", json!("a\0b"), "400 invalid_request"),
        ("/events/0/timestamp", json!("yesterday"), "400 invalid_request"),
        ("/events/0/data/role", json!("system"), "400 invalid_request"),
        (&format!("{reply}/detail/rounds/0/results"), json!([]), "400 invalid_request"),
        ("/state", json!({ "": 1 }), "400 invalid_request"),
        ("/state", json!({ "big": "x".repeat(1_000_001) }), "413 too_large"),
        (&file, json!("not base64"), "400 invalid_request"),
    ] {
        let mut broken = document.clone();
        *broken.pointer_mut(path).ok_or(path)? = value;
        assert_eq!(refusal(rig.import("new", &broken)).await?, problem, "{path}");
    }
    assert_eq!(refusal(rig.post("/v1/imports").body("{\"format\": 1, ")).await?, "400 invalid_json");
    assert_eq!(refusal(rig.import("t", &document)).await?, "409 thread_exists");
    assert_eq!(rig.list("/v1/threads").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_long_history_from_elsewhere_is_imported_whole() -> Result<()> {
    let rig = desk("").await?;
    let event = |id: usize| {
        let data = json!({ "role": (["user", "assistant"][id % 2]), "content": format!("Line {id}") });
        json!({ "id": id, "name": "message", "data": data, "timestamp": "2020-01-01T10:00:00Z" })
    };
    let events: Vec<_> = (0..8000).map(event).collect();

    created(rig.import("t", &json!({ "format": 1, "agent": "desk", "events": events, "state": {} }))).await?;

    assert_eq!(rig.export("t").await?["events"].as_array().map(Vec::len), Some(8000));
    assert_eq!(rig.remembered("t").await?.pop().as_deref(), Some("Line 7998"));
    Ok(())
}
