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
    assert_one_alarm(&desk, "a fixed rule matched").await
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
