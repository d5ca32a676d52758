//! Nothing is told twice, and nothing that was told goes missing.

use super::*;

#[tokio::test]
async fn what_a_turn_tells_while_its_user_is_merged_is_not_told_again() -> Result<()> {
    let rig = opened(assistant([])).await?;
    rig.ask("other", "Hello.").await?;
    for thread in ["t", "other"] {
        rig.add(&format!("threads/{thread}/notifications"), json!({ "line": "The lab rang." })).await?;
        rig.add(&format!("threads/{thread}/activity"), json!({ "line": "It has shipped." })).await?;
    }
    rig.hold_model("Ok.");
    rig.enqueue("t", "Two.").await?;
    rig.probe.reached("model", 1).await;
    let link = json!({ "kind": "app", "address": "ana" });
    rig.add(&format!("users/{}/addresses", rig.owner("other").await?), link).await?;
    rig.add("threads/t/notifications", json!({ "line": "And again." })).await?;
    rig.probe.release("model");
    assert_eq!(rig.next_block("t", "notifications").await?, "And again.");
    assert_eq!(rig.last_told().block("activity"), None);
    Ok(())
}

#[tokio::test]
async fn a_thread_that_activity_wakes_is_not_also_told_it_with_activity() -> Result<()> {
    let rig = opened(assistant([])).await?;
    rig.chat_as("desk", "other", "ana", "Hello.").await?;
    rig.add("threads/t/holdings", json!({ "subject": "reference:flight", "why": "x" })).await?;
    let activity = json!({ "line": "It is late.", "about": "reference:flight", "wake": true });
    rig.add(&format!("users/{}/activity", rig.owner("t").await?), activity).await?;
    rig.settle().await?;
    let told = rig.last_told();
    assert_eq!((told.whole().matches("It is late.").count(), told.block("activity")), (1, None));
    assert_eq!(rig.next_block("t", "activity").await?, "-");
    assert_has(&rig.next_block("other", "activity").await?, "It is late.");
    Ok(())
}

#[tokio::test]
async fn notifications_for_the_user_push_no_message_out() -> Result<()> {
    let rig = desk_with(assistant([]), "[limits]\nhistory_messages = 4").await?;
    rig.ask("t", "Hello.").await?;
    for _ in 0..30 {
        rig.add("threads/t/notifications", json!({ "line": "Ping.", "to": "user" })).await?;
    }
    rig.ask("t", "And?").await?;
    assert_eq!(rig.last_prompt(), ["user: Hello.", "assistant: Ok.", "user: And?"]);
    Ok(())
}

#[tokio::test]
async fn a_stop_during_a_turn_or_a_burst_loses_neither_its_blocks_nor_a_hooks_words() -> Result<()> {
    for (keys, is_burst) in [("", false), ("burst_time = '1m'", true)] {
        let app = assistant([]).hook(async |_: Turn, mut input: hooks::BeforeTurn| {
            input.text = input.text.replace("4111", "****");
            Ok(input)
        });
        let rig = desk_with(app, &format!("{WHATSAPP}{keys}")).await?;
        let phone = rig.whatsapp("main")?;
        rig.hold_model("Ok.");
        phone.write(PHONE, "Card 4111").await?;
        if !is_burst {
            rig.probe.reached("model", 1).await;
        }
        for words in ["STOP", "START", "And?"] {
            phone.write(PHONE, words).await?;
        }
        rig.probe.release("model");
        rig.set_time(monday(5));
        rig.settle().await?;
        let all = json!(rig.model().requests()).to_string();
        assert!(!all.contains("Card 4111") && all.contains("And?"), "{all}");
        let first = told(&rig.last_request()).remove(0);
        assert!(first.words.starts_with("Card ****") && first.block("where").is_some(), "{first:?}");
    }
    Ok(())
}

#[tokio::test]
async fn the_reminder_of_a_run_with_a_long_input_keeps_its_end() -> Result<()> {
    fn filing() -> Workflow<String> {
        workflow("filing", async |run: Run, _: String| run.sleep("wait", DAY).await)
    }
    let agent = chat_agent("desk", async |turn: Turn| {
        if turn.input().text() == "File it." {
            turn.start("it", filing(), "x".repeat(1000)).await?;
            return Err("it broke".into());
        }
        turn.submit(turn.messages()).await
    });
    let rig = opened(App::new().agent(agent).workflow(filing())).await?;
    rig.failure("t", "File it.").await?;
    assert!(rig.next_block("t", "notifications").await?.ends_with("Do not start it again."));
    Ok(())
}

#[tokio::test]
async fn a_restore_does_not_double_what_a_turn_told() -> Result<()> {
    let rig = desk_with(assistant([]), "").await?;
    let path = format!("/v1/turns/{}/told", rig.enqueue("t", "Hello.").await?);
    rig.settle().await?;
    let before = ok(rig.get(&path)).await?;
    let (_, snapshot) = send(rig.post("/v1/threads/t/snapshots").json(&json!({}))).await?;
    rig.add(&format!("snapshots/{}/restore", text(&snapshot["id"])), json!({})).await?;
    assert_eq!(ok(rig.get(&path)).await?, before);
    rig.ask("t", "And?").await?;
    assert_eq!(rig.last_told().whole(), "unchanged since your last turn: where\n\n[08:00] And?");
    Ok(())
}

#[tokio::test]
async fn an_import_brings_no_news() -> Result<()> {
    let rig = opened(assistant([])).await?;
    for (name, data, hidden) in [
        ("turn.told", json!({}), Value::Null),
        ("turn.silent", json!({}), Value::Null),
        ("notification", json!({ "line": "x" }), json!({})),
        ("summary", json!({ "text": "x", "until": 0 }), json!({})),
    ] {
        let event = json!({ "id": 1, "name": name, "data": data, "detail": hidden, "timestamp": "2027-01-04T08:00:00Z" });
        let document = json!({ "format": 1, "agent": "desk", "events": [event], "state": {} });
        assert_has(
            &detail(400, rig.post("/v1/imports?user=ana").json(&document)).await?,
            "needs a `turn_id`",
        );
    }
    Ok(())
}
