use deskbell_sdk::lookups::{current_view, list_threads, read_thread, record_history};

use super::*;

const NOTHING: &str = "Nothing was found.";

fn looking(id: &str) -> Agent {
    let execute = async |turn: Turn| {
        if let Some(fact) = turn.input().text().strip_prefix("Remember ") {
            turn.state().set("fact", fact).await?;
        }
        turn.submit(turn.messages()).await
    };
    chat_agent(id, execute).tools([current_view(), list_threads(), read_thread(), record_history()])
}

async fn look(rig: &Rig, (agent, thread): (&str, &str), tool: &str, arguments: Value) -> Result<String> {
    rig.model().calls(tool, arguments);
    rig.chat(agent, thread, "Look.").await?;
    Ok(rig.last_results().pop().ok_or("no result")?)
}

/// Ana and Rui each have an earlier thread, a view, a memory, a note and a record, all with their name in capitals.
async fn two_users() -> Result<Rig> {
    let rig = desk_with(App::new().agent(looking("desk")).agent(looking("office").staff_only()), "").await?;
    for user in ["ana", "rui"] {
        let (thread, mark) = (format!("{user}-old"), user.to_uppercase());
        ok(rig.chat_request(
            json!({ "thread_id": thread, "user": user, "message": format!("Remember {mark}"), "view": mark }),
        ))
        .await?;
        let change = json!({ "value": mark, "author": mark, "reason": mark });
        ok(rig.put(&format!("users/{}/memory/insurer", rig.owner(&thread).await?), change.clone())).await?;
        ok(rig.put(&format!("records/file-{user}"), change)).await?;
        rig.add(&format!("threads/{thread}/notes"), json!({ "text": "PRIVATE" })).await?;
    }
    rig.chat_as("desk", "t", "ana", "Hello.").await?;
    Ok(rig)
}

#[tokio::test]
async fn every_look_up_finds_the_users_own_and_nothing_of_anothers() -> Result<()> {
    let rig = two_users().await?;
    let (rui, asked) = (rig.owner("rui-old").await?, rig.model().requests().len());
    assert_eq!(rig.last_prompt(), ["user: Hello."]);
    rig.chat_as("office", "ana-at-work", "ana", "Remember THE OFFICE").await?;
    rig.add("threads/t/holdings", json!({ "subject": "record:file-ana", "why": "hers" })).await?;
    let threads =
        "ana-old: agent desk, web chat, active, last active 2027-01-04 08:00\nIts state: {\"fact\":\"ANA\"}";
    let memory = "2027-01-04 08:00, version 1: memory:insurer was changed by ANA: ANA";
    for (tool, arguments, expected) in [
        ("current_view", json!({}), NOTHING),
        ("list_threads", json!({}), threads),
        ("list_threads", json!({ "user_id": rui }), threads),
        ("read_thread", json!({ "thread_id": "ana-old" }), "User: Remember ANA\nAssistant: Ok."),
        ("read_thread", json!({ "thread_id": "rui-old" }), NOTHING),
        ("read_thread", json!({ "thread_id": "ana-at-work" }), NOTHING),
        ("read_thread", json!({ "thread_id": "none\u{0}" }), NOTHING),
        ("record_history", json!({ "subject": "memory:insurer" }), memory),
        ("record_history", json!({ "subject": "memory:insurer", "user_id": rui }), memory),
        (
            "record_history",
            json!({ "subject": "record:file-ana" }),
            "2027-01-04 08:00, version 1: record:file-ana was changed by ANA: ANA",
        ),
        ("record_history", json!({ "subject": "record:file-rui" }), NOTHING),
    ] {
        rig.set_time(monday(1));
        assert_eq!(look(&rig, ("desk", "t"), tool, arguments.clone()).await?, expected, "{tool} {arguments}");
    }
    let all = json!(rig.model().requests()[asked + 1..]).to_string();
    assert!(!all.contains("RUI") && !all.contains("PRIVATE") && !all.contains("OFFICE"), "{all}");
    Ok(())
}

#[tokio::test]
async fn a_staff_only_agent_reaches_everybody_and_no_user_reaches_it() -> Result<()> {
    let (rig, office) = (two_users().await?, ("office", "o"));
    let rui = rig.owner("rui-old").await?;
    assert_has(
        &look(&rig, office, "list_threads", json!({})).await?,
        &format!("rui-old: agent desk, user {rui}"),
    );
    assert_has(&look(&rig, office, "read_thread", json!({ "thread_id": "rui-old" })).await?, "Remember RUI");
    assert_has(
        &look(&rig, office, "record_history", json!({ "subject": "memory:insurer", "user_id": rui })).await?,
        "by RUI",
    );
    assert_has(
        &look(&rig, office, "record_history", json!({ "subject": "record:file-rui" })).await?,
        "by RUI",
    );
    for (app, config) in [
        (App::new().agent(looking("desk").staff_only()), WHATSAPP),
        (App::new().agent(looking("desk").agents(["office"])).agent(looking("office").staff_only()), ""),
    ] {
        assert_has(
            &Rig::with_config(app, config).await.err().ok_or("it started")?.to_string(),
            "is for staff only",
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_view_is_looked_up_as_a_page_has_changed_it_in_mid_turn() -> Result<()> {
    let config = "[agents.desk]\ninstructions = 'Help.'\ntools = ['slow', 'current_view']";
    let rig = desk_with(App::new().tool(held_tool("slow")), config).await?;
    rig.model_calls(&["slow"]).calls("current_view", json!({}));
    accepted(rig.chat_request(json!({ "thread_id": "t", "message": "This?", "view": "Page 1" }))).await?;
    rig.probe.reached("slow", 1).await;
    rig.add("threads/t/view", json!({ "view": "Page 2" })).await?;
    rig.probe.release("slow");
    rig.settle().await?;
    assert_eq!(rig.last_told().block("view"), Some("Looking at (\"this\"): Page 1"));
    assert_eq!(rig.last_results()[1], "Looking at (\"this\"): Page 2");
    Ok(())
}

#[tokio::test]
async fn a_log_is_read_as_hooks_have_left_it() -> Result<()> {
    let app = App::new().agent(looking("desk")).hook(async |turn: Turn, mut input: hooks::BeforeTurn| {
        if input.text.starts_with("hold") {
            turn.resource::<Probe>()?.hold("hook").await;
        }
        input.text = input.text.replace("4111", "****");
        Ok(input)
    });
    let rig = opened(app).await?;
    rig.chat_as("desk", "old", "ana", "My card is 4111.").await?;
    rig.enqueue("old", "hold 4111").await?;
    rig.probe.reached("hook", 1).await;
    assert_eq!(
        look(&rig, ("desk", "t"), "read_thread", json!({ "thread_id": "old" })).await?,
        "User: My card is ****.\nAssistant: Ok."
    );
    Ok(())
}

#[tokio::test]
async fn a_records_history_has_neither_an_earlier_record_of_its_key_nor_a_steps_name() -> Result<()> {
    let booking = workflow("booking", async |run: Run, (): ()| {
        run.step("for-RUI", async |step| step.records().set("slot", &2).await).await
    });
    let app = App::new().agent(looking("desk")).agent(looking("office").staff_only()).workflow(booking);
    let rig = opened(app).await?;
    ok(rig.put("records/slot", json!({ "value": 1, "reason": "RUI is ill" }))).await?;
    ok(rig.keyless(reqwest::Method::DELETE, "/v1/records/slot?reason=RUI").bearer_auth(rig.api_key()))
        .await?;
    rig.launch("booking", json!({})).await?;
    rig.settle().await?;
    rig.add("threads/t/holdings", json!({ "subject": "record:slot", "why": "hers" })).await?;
    let subject = json!({ "subject": "record:slot" });
    assert_eq!(
        look(&rig, ("desk", "t"), "record_history", subject.clone()).await?,
        "2027-01-04 08:00, version 3: record:slot was changed by the workflow booking"
    );
    assert_eq!(look(&rig, ("office", "o"), "record_history", subject).await?.matches("RUI").count(), 3);
    Ok(())
}
