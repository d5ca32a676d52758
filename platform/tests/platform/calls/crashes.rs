use deskbell_platform::testing::ScriptedModel;

use super::*;

/// For the thread `t`, `execute` and its tool each publish and send once, to `t.counter`, which also follows the events.
/// Then the model asks a child.
fn app() -> App {
    let work = define_tool("work", "Works.", async |call: ToolCall, (): ()| {
        call.publish("add", &10).await?;
        call.send("counter", &format!("{}.counter", call.thread_id()), "add", &1000).answer::<u64>().await
    });
    let desk = chat_agent("desk", async |turn: Turn| {
        turn.publish("add", &1).await?;
        turn.send("counter", &format!("{}.counter", turn.thread_id()), "add", &100).await?;
        turn.submit(turn.messages()).await
    });
    let follow = async |turn: Turn, source: String| turn.subscribe(&source, "add").await;
    app_of([
        desk.tools([work]).agents(["triage"]),
        triage(),
        plain_agent("counter").on("add", add).on("follow", follow),
    ])
}

#[tokio::test]
async fn a_crash_at_any_write_repeats_and_loses_no_child_send_or_event() -> Result<()> {
    let mut rig = Rig::start(app()).await?;
    rig.model().otherwise(async |_, request| {
        let results =
            request["messages"].as_array().into_iter().flatten().filter(|message| message["role"] == "tool");
        match results.map(|result| text(&result["content"])).collect::<Vec<_>>().join(" ").as_str() {
            "" => ScriptedModel::calls_response(&[("work", json!({})), ("triage", json!({ "size": 2 }))]),
            results => ScriptedModel::text_response(results),
        }
    });
    for point in 0.. {
        let (thread, counter) = (format!("t{point}"), format!("t{point}.counter"));
        rig.open_thread("counter", &counter).await?;
        ok(rig.named(&counter, "follow", json!(thread))).await?;

        rig.crash_at(point)?;
        let has_crashed = rig.chat("desk", &thread, "Go.").await.is_err() || rig.settle().await.is_err();
        rig.crash_and_restart().await?;
        if rig.thread_ids("agent=desk").await?.len() == point {
            rig.ask(&thread, "Go.").await?;
        }

        assert_eq!(
            rig.transcript(&thread).await?,
            ["user: Go.", r#"assistant: 1111 {"level":2}"#],
            "at {point}"
        );
        assert_eq!(rig.state(&counter).await?, json!({ "count": 1111 }), "at {point}");
        assert_eq!(rig.published(&thread, "add").await?, json!([1, 10]), "at {point}");
        assert_eq!(rig.thread_ids("agent=triage").await?.len(), point + 1);
        if !has_crashed {
            assert!(point > 20, "it was crashed at only {point} points");
            break;
        }
    }
    Ok(())
}
