//! What the console reads: the inbox, its search, the latest of each list, and figures by day.

mod search;
mod stats;

use deskbell_sdk::*;
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::*;

/// An hour after the last, so that the order of threads is certain.
async fn write(rig: &Rig, thread: &str, message: &str) -> Result<()> {
    rig.set_time(rig.now() + HOUR);
    rig.ask(thread, message).await.map(drop)
}

async fn ids(rig: &Rig, query: &str) -> Result<Value> {
    Ok(column(&rig.list(&format!("/v1/inbox?{query}")).await?, "id"))
}

#[tokio::test]
async fn the_inbox_goes_by_the_latest_message_and_a_page_follows_on_when_its_last_thread_moves() -> Result<()>
{
    let rig = Rig::start(echo()).await?;
    rig.open_thread("desk", "empty").await?;
    for thread in ["a", "b", "c", "a"] {
        write(&rig, thread, "Hi.").await?;
    }
    assert_eq!(ids(&rig, "").await?, json!(["a", "c", "b"]));

    let first = ok(rig.get("/v1/inbox?limit=2")).await?;
    write(&rig, "c", "Again.").await?;

    assert_eq!(ids(&rig, &format!("after={}", text(&first["next"]))).await?, json!(["b"]));
    for query in ["after=a", "after=1.-9223372036854775808", "filter=odd", &format!("q={}", "a".repeat(501))]
    {
        assert_eq!(refusal(rig.get(&format!("/v1/inbox?{query}"))).await?, "400 invalid_request");
    }
    Ok(())
}

#[tokio::test]
async fn those_that_wait_come_first_and_a_staff_reply_names_its_author() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for thread in ["a", "b", "c", "d"] {
        write(&rig, thread, "Hi.").await?;
    }
    let act = async |path: &str, body: Value| -> Result<()> {
        rig.set_time(rig.now() + HOUR / 60);
        Ok(rig.post(path).json(&body).send().await?.error_for_status().map(drop)?)
    };
    act("/v1/threads/b/person", json!({})).await?;
    act("/v1/threads/a/person", json!({})).await?;
    act("/v1/threads/c/replies", json!({ "message": "Sam here.", "author": "Sam" })).await?;

    assert_eq!(ids(&rig, "").await?, json!(["b", "a", "c", "d"]));
    assert_eq!(ids(&rig, "filter=waiting").await?, json!(["b", "a"]));
    let taken = rig.list("/v1/inbox?filter=taken").await?;
    assert_eq!((taken.len(), &taken[0]["last_message"]["author"]), (1, &json!("Sam")));
    Ok(())
}

#[tokio::test]
async fn an_entry_names_its_user_and_cuts_its_last_message() -> Result<()> {
    let rig = Rig::with_config(echo(), WHATSAPP).await?;
    ok(rig.chat_request(json!({ "message": "é".repeat(5000), "user": "patient-7", "name": "Ana" }))).await?;
    rig.whatsapp("main")?.write(PHONE, "Hello").await?;
    rig.settle().await?;

    let (web, phone) =
        (rig.list("/v1/inbox?channel=web").await?, rig.list("/v1/inbox?channel=whatsapp.main").await?);

    assert_eq!((web.len(), phone.len()), (1, 1));
    assert_eq!([&web[0]["name"], &web[0]["address"]], ["Ana", "patient-7"]);
    assert_eq!(web[0]["last_message"]["content"], format!("re: {}…", "é".repeat(78)));
    assert_eq!([&phone[0]["name"], &phone[0]["last_message"]["role"]], ["Simulated Person", "assistant"]);
    assert_has(text(&phone[0]["address"]), PHONE);
    Ok(())
}

#[tokio::test]
async fn children_and_typed_calls_show_only_under_their_agent() -> Result<()> {
    let desk = chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new(turn.call_agent::<String>("helper", "Task.").await?))
    });
    let double = typed_agent("double", async |_: Turn, number: u32| Ok(number * 2));
    let rig =
        Rig::start(App::new().agent(desk.agents(["helper"])).agent(plain_agent("helper")).agent(double))
            .await?;
    rig.ask("t", "Go.").await?;
    ok(rig.call("double", json!(2))).await?;

    assert_eq!(ids(&rig, "").await?, json!(["t"]));
    for agent in ["helper", "double"] {
        assert_eq!(column(&rig.list(&format!("/v1/inbox?agent={agent}")).await?, "agent"), json!([agent]));
    }
    Ok(())
}

#[tokio::test]
async fn the_stream_tells_of_each_change_and_ends_with_the_server() -> Result<()> {
    let mut rig = Rig::start(echo()).await?;
    let response = rig.get("/v1/inbox/events").send().await?.error_for_status()?;
    let mut events = sse_stream::SseByteStream::new(response.bytes_stream()).boxed();

    for thread in ["a", "b"] {
        rig.ask(thread, "Hi.").await?;
        while events.next().await.ok_or("the stream ended")??.event.as_deref() != Some("change") {}
    }

    rig.restart().await?;
    while events.next().await.transpose()?.is_some() {}
    Ok(())
}

#[tokio::test]
async fn messages_turns_and_runs_can_be_read_from_the_end() -> Result<()> {
    let rig = Rig::start(starter(workflow("errand", async |_: Run, (): ()| Ok(())))).await?;
    let mut turns = Vec::new();
    for message in ["One.", "Two.", "Three."] {
        turns.push(ok(rig.message("t", message)).await?["turn_id"].take());
    }
    let page = async |path: &str| -> Result<Vec<Value>> {
        Ok(serde_json::from_value(ok(rig.get(path)).await?["data"].take())?)
    };

    let last = page("/v1/threads/t/messages?latest=true&limit=2").await?;
    assert_eq!(column(&last, "content"), json!(["Three.", "Started."]));
    let earlier =
        page(&format!("/v1/threads/t/messages?latest=true&limit=2&before={}", last[0]["id"])).await?;
    assert_eq!(column(&earlier, "content"), json!(["Two.", "Started."]));

    let latest = page("/v1/threads/t/turns?latest=true&limit=2").await?;
    assert_eq!(column(&latest, "id"), json!(turns[1..]));
    assert_eq!(latest[0], rig.turn(text(&turns[1])).await?);
    assert_eq!(
        column(&page(&format!("/v1/threads/t/turns?after={}", text(&turns[1]))).await?, "id"),
        json!(turns[2..])
    );
    assert_eq!(refusal(rig.get("/v1/threads/t/turns?after=turn_0")).await?, "400 invalid_request");

    let runs = rig.list("/v1/runs").await?;
    assert_eq!(column(&page("/v1/runs?latest=true&limit=2").await?, "id"), column(&runs[1..], "id"));
    assert_eq!(column(&rig.list("/v1/workflows").await?, "id"), json!(["errand"]));
    Ok(())
}
