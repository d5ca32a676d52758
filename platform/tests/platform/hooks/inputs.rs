//! What a hook changes or refuses of an input reaches no model, then or later.

use std::time::Duration;

use super::*;

fn guarded() -> Agent {
    let hold = async |turn: Turn, point: BeforeTurn| {
        if point.text.starts_with("hold") {
            turn.resource::<Probe>()?.hold("hook").await;
        }
        Ok(point)
    };
    model_agent("desk").tools([held_tool("slow")]).hook(hold).hook(screening!(BeforeTurn, text))
}

fn words(rig: &Rig) -> Vec<String> {
    told(&rig.last_request()).into_iter().map(|told| told.words).collect()
}

const WITHHELD: &str = "[This message was withheld.]";

#[tokio::test]
async fn an_input_is_changed_refused_or_failed_for_later_turns_too() -> Result<()> {
    let rig = start(guarded(), "").await?;
    assert_eq!(rig.ask("t", "My secret.").await?, "Noted.");
    let refused = ok(rig.message("t", "The forbidden.")).await?;
    assert_eq!(rig.notices().await?, [""; 0]);
    rig.failure("t", "The broken.").await?;
    rig.ask("t", "Again.").await?;

    assert_eq!(refused["reply"]["content"], "Not that.");
    assert_eq!(rig.turn(text(&refused["turn_id"])).await?["status"], "refused");
    assert_eq!(words(&rig), ["My ***.", WITHHELD, WITHHELD, "Again."]);
    assert_eq!(rig.transcript("t").await?[0], "user: My secret.");
    Ok(())
}

#[tokio::test]
async fn a_cancel_at_any_stage_lets_nothing_past() -> Result<()> {
    let rig = start(guarded(), "").await?;
    rig.hold_model("Noted.");
    for (message, place) in [("hold a secret", "hook"), ("A secret.", "model"), ("One secret.", "slow")] {
        if place == "slow" {
            rig.model_calls(&["slow"]);
        }
        let turn = rig.enqueue("t", message).await?;
        rig.probe.reached(place, 1).await;
        rig.cancel_turn(&turn).await?;
    }
    rig.probe.release("model");
    rig.ask("t", "Again.").await?;

    assert_never_told(&rig, "secret");
    assert_eq!(words(&rig)[2..], ["One ***.", "Again."]);
    Ok(())
}

#[tokio::test]
async fn a_crash_lets_nothing_past() -> Result<()> {
    let mut rig = start(guarded(), "").await?;
    rig.model_calls(&["slow"]);
    rig.enqueue("t", "hold a secret").await?;
    for place in ["hook", "slow"] {
        rig.probe.reached(place, 1).await;
        rig.crash().await?;
        rig.probe.release(place);
        rig.restart().await?;
    }
    rig.ask("t", "Again.").await?;

    assert_never_told(&rig, "secret");
    assert_eq!(words(&rig), ["hold a ***", "Again."]);
    assert_eq!(rig.probe.count("hook"), 2);
    Ok(())
}

#[tokio::test]
async fn a_burst_is_screened_as_one() -> Result<()> {
    let rig = start(guarded(), &format!("{WHATSAPP}burst_time = '1m'")).await?;
    for burst in [&["A secret", "of mine"][..], &["Something forbidden", "too"], &["Again"]] {
        for message in burst {
            rig.whatsapp("main")?.write(PHONE, message).await?;
        }
        rig.set_time(rig.now() + Duration::from_secs(61));
        rig.settle().await?;
    }

    assert_eq!(words(&rig), ["A ***\nof mine", WITHHELD, "Again"]);
    Ok(())
}

#[tokio::test]
async fn quoting_a_screened_message_does_not_bring_it_back() -> Result<()> {
    let rig = start(guarded(), WHATSAPP).await?;
    let (meta, now) = (rig.whatsapp("main")?, rig.now().duration_since(std::time::UNIX_EPOCH)?.as_secs());
    for (id, body, context) in
        [("wamid.1", "A secret", Value::Null), ("wamid.2", "That", json!({ "id": "wamid.1" }))]
    {
        let mut message = json!({ "id": id, "from": PHONE, "timestamp": now.to_string(), "type": "text", "text": { "body": body } });
        if !context.is_null() {
            message["context"] = context;
        }
        assert_eq!(meta.post(meta.envelope(json!({ "messages": [message] })).as_bytes()).await?, 200);
        rig.settle().await?;
    }

    assert_has(&rig.last_told().context, "answers an earlier one");
    assert_never_told(&rig, "secret");
    Ok(())
}

#[tokio::test]
async fn a_summary_is_made_of_screened_messages() -> Result<()> {
    let rig = start(guarded(), "limits.history_messages = 8").await?;
    for message in ["A secret.", "The forbidden."].repeat(8) {
        rig.ask("t", message).await?;
    }

    assert_ne!(rig.published("t", "summary").await?, json!([]));
    assert_never_told(&rig, "secret");
    assert_never_told(&rig, "forbidden");
    Ok(())
}
