use super::*;

fn notifying() -> App {
    echo().workflow(workflow("main", async |run: Run, severity: String| {
        let severity: Severity = serde_json::from_value(severity.into())?;
        run.step("tell", async move |step| step.notify_staff(severity, "Ana has chest pain.")).await
    }))
}

#[tokio::test]
async fn an_urgent_notice_alerts_until_it_is_acknowledged_also_across_a_crash() -> Result<()> {
    let mut rig = staffed(notifying(), ALERTED).await?;
    for severity in ["info", "warning", "urgent"] {
        rig.launch("main", json!({ "input": severity })).await?;
        rig.settle().await?;
    }
    let work = rig.work().await?;
    assert_eq!(column(&work, "severity"), json!(["urgent", "warning"]));
    assert_eq!(rig.alerts().await?, ["An urgent notice is waiting."]);
    assert_has(&rig.email("desk")?.received("lee@clinic.example")[0].text, "/console#/work");
    rig.crash_and_restart().await?;
    rig.advance(31 * MINUTE).await?;
    assert_eq!(rig.alerts().await?.len(), 3);

    ok(rig.post(&format!("/v1/work/{}/acknowledge", work[0]["id"]))).await?;
    rig.advance(DAY).await?;
    assert_eq!((rig.alerts().await?.len(), column(&rig.work().await?, "severity")), (3, json!(["warning"])));
    Ok(())
}

#[tokio::test]
async fn a_burst_of_urgent_notices_is_one_alert_a_minute() -> Result<()> {
    let rig = staffed(notifying(), ALERTED).await?;
    for _ in 0..5 {
        rig.launch("main", json!({ "input": "urgent" })).await?;
        rig.settle().await?;
    }
    assert_eq!(rig.alerts().await?.len(), 1);
    rig.set_time(rig.now() + 2 * MINUTE);
    assert_eq!(rig.alerts().await?[1..], ["An urgent notice is waiting. There are 3 more."]);
    Ok(())
}

#[tokio::test]
async fn a_spent_budget_alerts_with_its_cause() -> Result<()> {
    let rig = staffed(assistant([]), &format!("{ALERTED}[budgets.overall]\ntokens = 1")).await?;
    rig.failure("t", "Hello.").await?;
    assert_eq!(column(&rig.work().await?, "severity"), json!(["urgent"]));
    assert_eq!(rig.alerts().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_turn_gives_an_urgent_notice_that_repeats_as_is_configured() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.context().notify_staff(Severity::Urgent, "Ana has chest pain.").await?;
        Ok(Reply::new("Call 112."))
    });
    let rig = staffed(App::new().agent(agent), &format!("{ALERTED}repeat_time = '2m'")).await?;
    rig.ask("t", "It hurts.").await?;
    assert_eq!(column(&rig.work().await?, "message"), json!(["Ana has chest pain."]));
    rig.advance(5 * MINUTE).await?;
    assert_eq!(rig.alerts().await?, ["An urgent notice is waiting."; 3]);
    Ok(())
}
