//! What a visitor sees of their own thread.

use super::*;

#[tokio::test]
async fn tool_calls_blocks_notes_and_usage_stay_hidden() -> Result<()> {
    let rig = rig_with(assistant([quick_tool("lookup")]), "").await?;
    let ana = Visitor::new(&rig).await?;
    let (status, opened) = send(ana.post("/v1/agents/desk/threads", json!({}))).await?;
    assert_eq!((status, &opened), (201, &json!({ "id": opened["id"], "agent": "desk" })));
    let thread = text(&opened["id"]);
    let path = format!("/v1/threads/{thread}/events");
    let mut live = Events::open(ana.get(&path)).await?;
    rig.post(&format!("/v1/threads/{thread}/notes"))
        .json(&json!({ "text": "private" }))
        .send()
        .await?
        .error_for_status()?;
    rig.model_calls(&["lookup"]).says("Found.");

    let streamed = Events::open(ana.message(thread, "hi")).await?.rest().await?;
    assert!(streamed.iter().any(|event| event["name"] == "text"));
    let all = column(&rig.list(&path).await?, "name").to_string();
    ["note", "tool.started", "tool.done", "turn.told"].iter().for_each(|name| assert_has(&all, name));
    let listed = serde_json::from_value(ok(ana.get(&path)).await?["data"].take())?;
    for mut events in [streamed, live.until("turn.done").await?, listed] {
        events.retain(|event| event["name"] != "text" && event["name"] != "turn.accepted");
        assert_eq!(column(&events, "name"), json!(["turn.started", "message", "message", "turn.done"]));
        let said = |role, content| json!({ "role": role, "content": content });
        assert_eq!(column(&events, "data"), json!([{}, said("user", "hi"), said("assistant", "Found."), {}]));
    }
    assert_eq!(ok(ana.get(&path).query(&[("name", "note")])).await?["data"], json!([]));

    let first = ok(ana.get(&path).query(&[("limit", 1)])).await?;
    assert_eq!(first, json!({ "data": [], "next": "1" }), "a hidden event must not end the paging");
    Ok(())
}

#[tokio::test]
async fn the_cause_of_a_failure_stays_hidden() -> Result<()> {
    let failing = chat_agent("desk", async |_: Turn| Err(Error::from("the diary is down")));
    let rig = rig_with(App::new().agent(failing), "").await?;
    let ana = Visitor::new(&rig).await?;
    let (status, problem) = send(ana.message("t", "hi")).await?;
    assert_eq!((status, text(&problem["code"])), (500, "turn_failed"));
    assert_has(TURN_FAILED, text(&problem["reply"]["content"]));
    let (thread, turn) = (text(&problem["thread_id"]), text(&problem["turn_id"]));
    for path in [format!("/v1/turns/{turn}"), format!("/v1/threads/{thread}/events")] {
        assert_has(&ok(rig.get(&path)).await?.to_string(), "diary");
        let seen = ok(ana.get(&path)).await?.to_string() + &problem.to_string();
        assert!(["diary", "usage", "staff"].iter().all(|word| !seen.contains(word)), "{seen}");
    }
    Ok(())
}

#[tokio::test]
async fn a_visitor_stops_their_own_turn() -> Result<()> {
    let rig = rig_with(echo(), "").await?;
    let ana = Visitor::new(&rig).await?;
    let (_, sent) = send(ana.message("t", "hold").header("prefer", "respond-async")).await?;
    rig.probe.reached("hold", 1).await;
    let turn = ok(ana.post(&format!("/v1/turns/{}/cancel", text(&sent["turn_id"])), json!({}))).await?;
    assert_eq!((text(&turn["status"]), turn.get("usage")), ("cancelled", None));
    Ok(())
}

#[tokio::test]
async fn a_visitor_stops_no_turn_that_another_began() -> Result<()> {
    let desk = chat_agent("desk", async |turn: Turn| {
        if turn.input().text() != "Hello." {
            turn.resource::<Probe>()?.hold("woken").await;
        }
        Ok(Reply::new("Hi."))
    });
    let rig = rig_with(App::new().agent(desk), "").await?;
    let ana = Visitor::new(&rig).await?;
    let thread = ana.say("t", "Hello.").await?;
    let wake = json!({ "line": "The results are in.", "wake": true });
    send(rig.post(&format!("/v1/threads/{thread}/notifications")).json(&wake)).await?;
    rig.probe.reached("woken", 1).await;
    let turn = ok(rig.get(&format!("/v1/threads/{thread}"))).await?["turn_id"].take();
    assert_eq!(
        refusal(ana.post(&format!("/v1/turns/{}/cancel", text(&turn)), json!({}))).await?,
        "403 forbidden"
    );
    Ok(())
}

#[tokio::test]
async fn the_disclosure_is_recorded_once_for_each_user() -> Result<()> {
    let keys = "disclosure = { text = 'An AI answers.', privacy_url = 'https://clinic.example/privacy' }";
    let rig = rig_with(echo(), keys).await?;
    let (ana, eve) = (Visitor::new(&rig).await?, Visitor::new(&rig).await?);
    let threads = [ana.say("a", "1").await?, ana.say("b", "2").await?, eve.say("a", "3").await?];
    ana.say("a", "4").await?;
    let given = json!([{ "text": "An AI answers.", "privacy_url": "https://clinic.example/privacy" }]);
    for (thread, expected) in threads.iter().zip([&given, &json!([]), &given]) {
        let events = rig.list(&format!("/v1/threads/{thread}/events?name=disclosure")).await?;
        assert_eq!(&column(&events, "data"), expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_visitor_asks_for_a_person_and_sees_who_answers() -> Result<()> {
    let rig = rig_with(echo(), "").await?;
    let (ana, eve) = (Visitor::new(&rig).await?, Visitor::new(&rig).await?);
    let path = format!("/v1/threads/{}", ana.say("t", "hi").await?);
    assert_eq!(refusal(eve.post(&format!("{path}/person"), json!({}))).await?, "404 thread_not_found");
    assert_eq!(send(ana.post(&format!("{path}/person"), json!({ "reason": "Sign in here." }))).await?.0, 202);
    assert_has(&rig.notices().await?.concat(), "the user has asked");
    let reply = rig.post(&format!("{path}/replies")).json(&json!({ "message": "Here.", "author": "Rita" }));
    assert_eq!(send(reply).await?.0, 201);

    let events = Events::open(ana.get(&format!("{path}/events"))).await?.until("takeover").await?;
    let data = |name: &str| events.iter().find(|event| event["name"] == name).map(|event| &event["data"]);
    assert_eq!(data("person.asked"), Some(&json!({})));
    assert_eq!(data("takeover"), Some(&json!({ "author": "Rita" })));
    let messages = ok(ana.get(&format!("{path}/messages"))).await?;
    let last = messages["data"].as_array().and_then(|data| data.last()).ok_or("no messages")?;
    assert_eq!([&last["author"], &last["content"]], ["Rita", "Here."]);
    Ok(())
}

#[tokio::test]
async fn a_widget_may_offer_no_person() -> Result<()> {
    let rig = rig_with(echo(), "person = false").await?;
    let ana = Visitor::new(&rig).await?;
    let path = format!("/v1/threads/{}/person", ana.say("t", "hi").await?);
    assert_eq!(refusal(ana.post(&path, json!({}))).await?, "403 forbidden");
    Ok(())
}
