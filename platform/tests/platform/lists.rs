//! Lists, their filters and their pages.

use std::time::Duration;

use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

/// One field of the items on each page of two.
async fn pages(rig: &Rig, path: &str, field: &str) -> Result<Value> {
    let (mut pages, mut after) = (Vec::new(), None);
    loop {
        let page = ok(rig.get(path).query(&[("limit", Some("2".to_owned())), ("after", after)])).await?;
        pages.push(column(page["data"].as_array().ok_or("`data` is not a list")?, field));
        after = page["next"].as_str().map(str::to_owned);
        if after.is_none() {
            return Ok(pages.into());
        }
    }
}

#[tokio::test]
async fn agents_are_listed_with_their_models_and_tools() -> Result<()> {
    let config =
        "agents.zed.instructions = 'Z.'\nagents.faq = { instructions = 'F.', model = 'scripted/small' }";
    let rig = Rig::with_config(assistant([quick_tool("look")]), config).await?;

    let agent = |id: &str, model: &str, tools: &[&str]| {
        json!({
            "id": id, "model": model, "tools": tools,
            "description": null, "messages": [], "input": null, "output": null,
        })
    };
    assert_eq!(
        rig.list("/v1/agents").await?,
        [
            agent("desk", "scripted/model", &["look"]),
            agent("faq", "scripted/small", &[]),
            agent("zed", "scripted/model", &[]),
        ]
    );
    assert_eq!(pages(&rig, "/v1/agents", "id").await?, json!([["desk", "faq"], ["zed"]]));
    Ok(())
}

#[tokio::test]
async fn threads_are_listed_oldest_first_by_agent_and_by_user() -> Result<()> {
    let rig = Rig::start(echo().agent(chat_agent("other", async |_| Ok(Reply::new("Hi."))))).await?;
    for (agent, user, thread) in
        [("desk", "ana", "z"), ("other", "ana", "b"), ("desk", "rui", "m"), ("desk", "ana", "a")]
    {
        let body = json!({ "user": user, "thread_id": thread, "message": "hi" });
        ok(rig.post(&format!("/v1/agents/{agent}/chat")).json(&body)).await?;
    }
    let ana = text(&ok(rig.get("/v1/threads/z")).await?["user_id"]).to_owned();

    for (query, expected) in [
        (String::new(), json!([["z", "b"], ["m", "a"]])),
        ("agent=desk".into(), json!([["z", "m"], ["a"]])),
        (format!("user_id={ana}"), json!([["z", "b"], ["a"]])),
        (format!("user_id={ana}&agent=desk"), json!([["z", "a"]])),
        ("agent=nobody".into(), json!([[]])),
    ] {
        assert_eq!(pages(&rig, &format!("/v1/threads?{query}"), "id").await?, expected, "{query}");
    }
    Ok(())
}

#[tokio::test]
async fn messages_and_events_are_paged_oldest_first() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.ask("t", "a").await?;
    rig.ask("other", "x").await?;
    rig.ask("t", "b").await?;

    assert_eq!(
        pages(&rig, "/v1/threads/t/messages", "content").await?,
        json!([["a", "re: a"], ["b", "re: b"]])
    );
    assert_eq!(
        pages(&rig, "/v1/threads/t/events", "id").await?,
        json!([[1, 2], [3, 4], [5, 6], [7, 8], [9, 10]])
    );
    Ok(())
}

#[tokio::test]
async fn runs_are_listed_by_thread_workflow_and_status() -> Result<()> {
    fn named(name: &str) -> Workflow<u64> {
        workflow(name, async |run: Run, hours: u64| run.sleep("wait", Duration::from_hours(hours)).await)
    }
    let agent = chat_agent("desk", async |turn: Turn| {
        let (name, hours) = turn.input().text().split_once(' ').ok_or("expected two words")?;
        Ok(Reply::new(turn.start("run", named(name), hours.parse()?).await?.id()))
    });
    let rig = Rig::start(App::new().agent(agent).workflow(named("red")).workflow(named("blue"))).await?;
    let [a, b, c] =
        [rig.ask("t", "red 0").await?, rig.ask("u", "red 1").await?, rig.ask("t", "blue 1").await?];
    rig.settle().await?;

    for (query, expected) in [
        ("", json!([[a, b], [c]])),
        ("thread_id=t", json!([[a, c]])),
        ("workflow=red", json!([[a, b]])),
        ("status=parked", json!([[b, c]])),
        ("thread_id=t&status=done", json!([[a]])),
        ("thread_id=nowhere", json!([[]])),
    ] {
        assert_eq!(pages(&rig, &format!("/v1/runs?{query}"), "id").await?, expected, "{query}");
    }
    assert_eq!(ok(rig.get(&format!("/v1/runs/{b}"))).await?, rig.run_of("u").await?);
    Ok(())
}

#[tokio::test]
async fn notices_are_numbered_across_threads_and_hold_only_what_is_for_staff() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.model().fails().says("Fine.").fails().fails();
    for thread in ["b", "fine", "a", "b"] {
        send(rig.message(thread, "hi")).await?;
    }

    assert_eq!(pages(&rig, "/v1/notices", "id").await?, json!([[1, 2], [3]]));
    assert_eq!(pages(&rig, "/v1/notices", "thread_id").await?, json!([["b", "a"], ["b"]]));
    Ok(())
}
