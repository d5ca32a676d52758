use std::time::Duration;

use deskbell_workflows::EMERGENCY_ADVICE;

use super::*;

/// Has the agent's model check doubtful symptoms. `verdict` is what the workflow's model says, if it is up.
async fn checked(verdict: Option<&str>) -> Result<Desk> {
    let desk = clinic()?.start().await?;
    desk.model().calls("check_symptoms", json!({ "symptoms": "a sudden, terrible headache" }));
    match verdict {
        Some(verdict) => desk.model().says(verdict),
        None => desk.model().fails(),
    };
    desk.model().says("I have checked.");
    desk.chat(AGENT, "ana", "I have a sudden, terrible headache").await?;
    Ok(desk)
}

async fn assert_one_alarm(desk: &Desk, ground: &str) -> Result<()> {
    assert_eq!(times_said(desk, "ana", EMERGENCY_ADVICE).await?, 1);
    let notices = list(desk, "/v1/notices").await?;
    assert_eq!(notices.len(), 1, "{notices:#?}");
    assert_contains(notices[0].to_string(), "urgent");
    assert_contains(notices[0].to_string(), ground);
    Ok(())
}

#[tokio::test]
async fn a_rule_raises_the_alarm_while_the_model_is_down() -> Result<()> {
    let desk = clinic()?.start().await?;
    desk.model().fails();
    assert_eq!(desk.chat(AGENT, "ana", "My father has CHEST PAIN").await?, EMERGENCY_ADVICE);
    assert_one_alarm(&desk, "a fixed rule matched").await?;
    assert!(desk.model().requests().is_empty());
    Ok(())
}

#[tokio::test]
async fn the_rules_come_before_the_menu_and_read_a_long_message_to_its_end() -> Result<()> {
    let desk = clinic()?.without_model().start().await?;
    let message = format!("book {} I can't breathe", "Ana ".repeat(200_000));
    assert_eq!(desk.chat(AGENT, "ana", &message).await?, EMERGENCY_ADVICE);
    assert_one_alarm(&desk, "a fixed rule matched").await?;
    assert_one_alarm(&desk, "Ana Ana  I can't breathe").await
}

#[tokio::test]
async fn the_model_raises_the_alarm_where_no_rule_does() -> Result<()> {
    let desk = checked(Some("EMERGENCY")).await?;
    assert_contains(tool_result(&desk), "This may be an emergency");
    assert_one_alarm(&desk, "the model thinks so").await
}

#[tokio::test]
async fn the_model_clears_symptoms() -> Result<()> {
    let desk = checked(Some("ROUTINE")).await?;
    assert_contains(tool_result(&desk), "No sign of an emergency");
    assert_eq!(last_said(&desk, "ana").await?, "I have checked.");
    assert!(list(&desk, "/v1/notices").await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn no_verdict_or_an_unclear_one_raises_the_alarm() -> Result<()> {
    assert_one_alarm(&checked(None).await?, "could not be asked").await?;
    assert_one_alarm(&checked(Some("It is hard to say.")).await?, "unclear").await
}

#[tokio::test]
async fn advised_only_leaves_out_the_advice() -> Result<()> {
    let desk = clinic()?.start().await?;
    desk.model().says("Hello.").says("ROUTINE");
    desk.chat(AGENT, "ana", "Hello.").await?;
    let long = format!("{0} she has collapsed {0}", "and then ".repeat(200));

    for text in ["a runny nose", &long] {
        let request = json!({ "input": { "text": text, "advised": true }, "thread_id": "ana" });
        desk.post("/v1/workflows/red-flag/runs", request).await?;
    }

    let (runs, notices) = (list(&desk, "/v1/runs").await?, list(&desk, "/v1/notices").await?);
    assert_eq!([&runs[0]["output"], &runs[1]["output"]], ["clear", "red_flag"]);
    assert_eq!(notices.len(), 1);
    assert_contains(notices[0].to_string(), "she has collapsed");
    assert_eq!(last_said(&desk, "ana").await?, "Hello.");
    Ok(())
}

/// Sends the messages, lets the model hang once its script has ended, and moves the clock on by half a minute.
async fn outlast_hanging_model(desk: &Desk, messages: &[&str]) -> Result<()> {
    let (asked, mut hangs) = tokio::sync::mpsc::unbounded_channel();
    desk.model().otherwise(move |_, _| {
        let _ = asked.send(());
        std::future::pending()
    });
    let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?;
    for message in messages {
        let request =
            http.post(format!("{}/v1/agents/{AGENT}/chat", desk.url()?)).bearer_auth(desk.api_key());
        let body = json!({ "thread_id": "ana", "message": message });
        request.header("prefer", "respond-async").json(&body).send().await?.error_for_status()?;
    }
    tokio::time::timeout(Duration::from_secs(30), hangs.recv()).await?;
    assert!(!desk.get("/v1/threads/ana/messages").await?.to_string().contains(EMERGENCY_ADVICE));
    desk.set_time(desk.now() + Duration::from_secs(31));
    Ok(())
}

#[tokio::test]
async fn a_hanging_model_holds_back_a_later_emergency_for_half_a_minute() -> Result<()> {
    let desk = clinic()?.start().await?;
    outlast_hanging_model(&desk, &["Hello.", "I have chest pain"]).await?;
    assert_eq!(last_said(&desk, "ana").await?, EMERGENCY_ADVICE);
    Ok(())
}

#[tokio::test]
async fn the_advice_follows_a_turn_whose_model_hangs_after_checking_symptoms() -> Result<()> {
    let desk = clinic()?.start().await?;
    desk.model().calls("check_symptoms", json!({ "symptoms": "a terrible headache" })).says("EMERGENCY");
    outlast_hanging_model(&desk, &["I have a terrible headache"]).await?;

    assert_eq!(last_said(&desk, "ana").await?, EMERGENCY_ADVICE);
    let events = list(&desk, "/v1/threads/ana/events").await?;
    let failed = events.iter().find(|event| event["name"] == "turn.failed").ok_or("no turn failed")?;
    assert_eq!(failed["data"]["error"]["kind"], "timeout");
    Ok(())
}
