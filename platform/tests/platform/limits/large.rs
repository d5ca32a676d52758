//! The limits that take tens of megabytes, or thousands of things, to pass.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::*;

const MEGABYTE: usize = 1_000_000;

fn picture(size: usize) -> File {
    let mut bytes = vec![0; size];
    bytes[..PNG.len()].copy_from_slice(PNG);
    File::new("a.png", "image/png", bytes)
}

#[tokio::test]
async fn a_prompt_has_20_files_of_20_megabytes_in_all() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let sizes: Vec<usize> = serde_json::from_str(turn.input().text())?;
        turn.submit([sizes.into_iter().map(picture).fold(Message::user("Look."), Message::attach)]).await
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    for (sizes, given) in [(vec![100; 20], 20), (vec![100; 21], 20), (vec![100, 20 * MEGABYTE - 99], 1)] {
        rig.model().says("Ok.");
        rig.ask("t", &json!(sizes).to_string()).await?;
        assert_eq!(rig.last_request().to_string().matches("data:image/png").count(), given);
    }
    Ok(())
}

#[tokio::test]
async fn an_export_of_over_96_megabytes_of_files_is_refused() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new("Here.").attach(picture(turn.input().text().parse()?)))
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    for more in [0, 0, 0, 1] {
        rig.ask("t", &(24 * MEGABYTE + more).to_string()).await?;
    }
    assert_has(&detail(413, rig.get("/v1/threads/t/export")).await?, "over 96000000 bytes of files");
    Ok(())
}

#[tokio::test]
async fn a_thread_of_100_000_events_is_imported_and_with_more_is_not_exported() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let rest = r#""name":"turn.silent","turn_id":"a","data":{},"timestamp":"2020-01-01T10:00:00Z""#;
    let event = |id| format!(r#"{{"id":{id},{rest}}}"#);
    let events = (1..=100_000).map(event).collect::<Vec<_>>().join(",");
    let document = format!(r#"{{"format":1,"agent":"desk","state":{{}},"events":[{events}]}}"#);
    // Unoptimised, this one request is many seconds of work.
    let import = rig.post("/v1/imports?thread_id=t").body(document).timeout(4 * PATIENCE);
    import.send().await?.error_for_status()?;
    rig.ask("t", "One more.").await?;

    assert_has(&detail(413, rig.get("/v1/threads/t/export")).await?, "over 100000 events");
    Ok(())
}

#[tokio::test]
async fn a_graphql_result_of_over_64_megabytes_is_refused() -> Result<()> {
    let agent = chat_agent("desk", async |_: Turn| Ok(Reply::new("Ok.")));
    let rig = Rig::start(App::new().agent(agent)).await?;
    ok(rig.message("t", &letters(MEGABYTE))).await?;
    // They count as they are read, so the test need not wait for them to be sent.
    let reads: String = (0..65).map(|alias| format!("m{alias}: messages(limit: 1) {{ next }} ")).collect();
    let query = json!({ "query": format!(r#"{{ instance(agentId: "t") {{ {reads} }} }}"#) });

    let answer = ok(rig.post("/graphql").json(&query)).await?;

    assert_eq!(answer["errors"].as_array().map(Vec::len), Some(1), "{answer}");
    assert_has(text(&answer["errors"][0]["message"]), "over 64000000 bytes");
    Ok(())
}

#[tokio::test]
async fn a_comment_wakes_a_thousand_of_the_threads_that_hold_its_record() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        match turn.input().text() {
            "hold" => turn.context().hold(Subject::Record("stock".into()), "she wants one").await?,
            _ => turn.resource::<Probe>()?.mark("woken"),
        }
        Ok(Reply::new("Ok."))
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    ok(put_record(&rig, "stock", json!({ "value": 1 }))).await?;
    let holders = stream::iter(0..=1000).map(|number| ok(rig.message(&format!("t{number}"), "hold")));
    holders.buffer_unordered(32).try_collect::<Vec<_>>().await?;

    ok(rig.post("/v1/records/stock/comments").json(&json!({ "text": "None left." }))).await?;

    rig.settle().await?;
    assert_eq!(rig.probe.count("woken"), 1000);
    Ok(())
}
