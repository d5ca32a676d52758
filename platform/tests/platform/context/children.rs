//! Nobody reads a child's own thread.

use super::*;

/// `desk` hands each message to `helper`, and passes on what that reports later.
fn with_helper(helper: Agent) -> App {
    let desk = chat_agent("desk", async |turn: Turn| match turn.input().kind() {
        InputKind::Message => turn.call_agent::<String>("helper", turn.input().text()).await.map(Reply::new),
        _ => Ok(Reply::new(text(&turn.input().data::<Value>()?["output"]))),
    });
    App::new().agent(desk.agents(["helper"])).agent(helper)
}

#[tokio::test]
async fn a_childs_notification_and_its_answer_to_a_wake_reach_the_person() -> Result<()> {
    let helper = chat_agent("helper", async |turn: Turn| {
        if turn.input().kind() == InputKind::Notification {
            return Ok(Reply::new("It is late."));
        }
        turn.context().notify_user("Your PIN is ready.").await?;
        turn.context().hold(Subject::Reference("flight".into()), "she is on it").await?;
        Ok(Reply::new("Done."))
    });
    let rig = opened(with_helper(helper)).await?;
    rig.add("activity", json!({ "line": "Delayed.", "about": "reference:flight", "wake": true })).await?;
    assert_eq!(
        rig.transcript("t").await?,
        ["user: Hello.", "assistant: Done.", "assistant: Your PIN is ready.", "assistant: It is late."]
    );
    Ok(())
}

#[tokio::test]
async fn a_child_cannot_unlink_the_address_that_the_person_is_at() -> Result<()> {
    let helper = chat_agent("helper", async |turn: Turn| {
        let outcome = turn.unlink(&format!("+{PHONE}")).await;
        Ok(Reply::new(outcome.map_or_else(|error| error.to_string(), |()| "Done.".into())))
    });
    let rig = desk_with(with_helper(helper), WHATSAPP).await?;
    rig.whatsapp("main")?.write(PHONE, "Unlink it.").await?;
    rig.settle().await?;
    let reply = rig.whatsapp("main")?.received(PHONE).pop().ok_or("no reply")?;
    assert_has(&reply.text, "can only be unlinked from another");
    Ok(())
}
