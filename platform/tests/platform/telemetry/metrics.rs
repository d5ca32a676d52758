use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use deskbell_platform::testing::ScriptedModel;

use super::*;

#[tokio::test]
async fn a_booking_is_counted() -> Result<()> {
    let rig = booked("").await?;
    let (page, usage) = (scrape(&rig).await?, rig.list("/v1/usage").await?);
    for (series, expected) in [
        ("turns_total{agent='desk',status='done'}", 1.0),
        ("turns_total{agent='desk',status='failed'}", 0.0),
        ("turn_duration_seconds_bucket{agent='desk',le='0.01'}", 0.0),
        ("turn_duration_seconds_bucket{agent='desk',le='300'}", 1.0),
        ("turn_duration_seconds_count{agent='desk'}", 1.0),
        ("model_errors_total{model='scripted/model',kind='temporary'}", 1.0),
        ("unfinished_runs{workflow='booking'}", 1.0),
        ("runs_total{workflow='booking',status='done'}", 0.0),
        ("queue_length{queue='runs'}", 0.0),
        ("queue_length{queue='sends'}", 0.0),
        ("database_up", 1.0),
    ] {
        assert_eq!(value(&page, series), expected, "{series}");
    }
    for kind in ["input", "output"] {
        let counted = value(&page, &format!("tokens_total{{model='scripted/model',kind='{kind}'}}"));
        let stored = usage.iter().filter_map(|day| day[format!("{kind}_tokens")].as_f64());
        assert!(counted > 0.0 && counted == stored.sum::<f64>(), "{counted} {usage:?}");
    }
    rig.advance(HOUR).await?;
    let page = scrape(&rig).await?;
    assert_eq!(value(&page, "runs_total{workflow='booking',status='done'}"), 1.0);
    assert_eq!(value(&page, "deliveries_total{channel='whatsapp.main',status='sent'}"), 3.0, "{page}");
    assert!(!page.contains("rash") && !page.contains(ANA), "{page}");
    Ok(())
}

#[tokio::test]
async fn the_queue_is_read_from_the_database_and_a_turn_counts_once() -> Result<()> {
    let mut rig = Rig::start(echo()).await?;
    let held = rig.enqueue("t", "hold").await?;
    rig.enqueue("t", "next").await?;
    rig.probe.reached("hold", 1).await;
    rig.go_down_for(Duration::from_secs(100)).await?;
    rig.probe.reached("hold", 2).await;
    let page = scrape(&rig).await?;
    assert_eq!(value(&page, "queue_length{queue='turns'}"), 1.0);
    assert!((100.0..200.0).contains(&value(&page, "queue_age_seconds{queue='turns'}")), "{page}");

    ok(rig.post(&format!("/v1/turns/{held}/cancel")).json(&json!({}))).await?;
    rig.probe.release("hold");
    rig.settle().await?;
    let page = scrape(&rig).await?;
    assert_eq!(value(&page, "queue_age_seconds{queue='turns'}"), 0.0);
    assert_eq!(value(&page, "turns_total{agent='desk',status='cancelled'}"), 1.0);
    assert_eq!(value(&page, "turns_total{agent='desk',status='done'}"), 1.0);
    Ok(())
}

/// Its agent asks each model that the message names.
async fn ask_models(names: &str) -> Result<String> {
    let agent = chat_agent("desk", async |turn: Turn| {
        for name in turn.input().text().split(' ') {
            turn.submit(turn.messages()).model(format!("scripted/{name}")).await?;
        }
        Ok(Reply::new("Asked."))
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    rig.ask("t", names).await?;
    scrape(&rig).await
}

#[tokio::test]
async fn names_past_the_bound_share_a_series() -> Result<()> {
    let names: Vec<_> = (0..203).map(|number| format!("m{number}")).collect();
    let page = ask_models(&names.join(" ")).await?;
    assert_eq!(page.matches("kind=\"output\"").count(), 201);
    let tokens = |model| value(&page, &format!("tokens_total{{model='{model}',kind='output'}}"));
    assert_eq!(tokens("_other"), 3.0 * tokens("scripted/m0"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_finds_no_fault() -> Result<()> {
    let collector = collector::Collector::start().await?;
    for page in [scrape(&booked(&collector.table()).await?).await?, ask_models("a\"b\\c\nd").await?] {
        let mut promtool =
            Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn()?;
        promtool.stdin.take().ok_or("no input")?.write_all(page.as_bytes())?;
        assert!(promtool.wait()?.success(), "{page}");
    }
    Ok(())
}
