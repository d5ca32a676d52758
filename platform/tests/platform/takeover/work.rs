use deskbell_platform::testing::Mishap;

use super::*;

#[tokio::test]
async fn each_kind_of_work_has_its_cause_and_leaves_the_list_with_its_action() -> Result<()> {
    let refund = quick_tool("refund").approval(Approver::Staff, DAY);
    let main = workflow("main", async |run: Run, (): ()| fragile_step(&run, "pay").await);
    let rig = staffed(assistant([refund]).workflow(main), WHATSAPP).await?;
    rig.whatsapp("main")?.spoil_next(PHONE, Mishap::Refused(131_026));
    let phone = rig.texts("Hello.").await?;
    rig.model_calls(&["refund"]);
    rig.ask("approval", "Refund me.").await?;
    rig.model().fails();
    rig.failure("turn", "Anybody?").await?;
    rig.launch("main", json!({})).await?;

    let work = rig.work().await?;
    assert_eq!(column(&work, "kind"), json!(["delivery", "approval", "turn", "run"]));
    for (item, cause) in
        work.iter().zip(["was not delivered", "`refund` waits", "told to fail", "it is broken"])
    {
        assert_has(text(&item["message"]), cause);
    }
    let page = ok(rig.get("/v1/work?limit=3")).await?;
    assert_eq!(
        ok(rig.get(&format!("/v1/work?after={}", text(&page["next"])))).await?["data"],
        json!([work[3]])
    );
    assert_eq!(
        refusal(rig.post(&format!("/v1/work/{}/acknowledge", work[1]["id"]))).await?,
        "409 needs_decision"
    );

    rig.probe.mark("mended");
    let retry_turn = format!("/v1/turns/{}/retry", text(&work[2]["turn_id"]));
    for (done, (path, body)) in [
        (format!("/v1/threads/{phone}/messages/{}/send", work[0]["message_id"]), json!({})),
        (format!("/v1/approvals/{}", text(&work[1]["approval_id"])), json!({ "approve": true })),
        (retry_turn.clone(), json!({})),
        (format!("/v1/runs/{}/retry", text(&work[3]["run_id"])), json!({})),
    ]
    .into_iter()
    .enumerate()
    {
        assert!(send(rig.post(&path).json(&body)).await?.0 < 300, "{path}");
        assert_eq!(rig.work().await?, work[done + 1..], "{path}");
    }
    assert_eq!(rig.on_phone().await?, ["Ok."]);
    assert_eq!(rig.transcript("turn").await?, ["user: Anybody?", TURN_FAILED, "assistant: Ok."]);
    assert_eq!(refusal(rig.post(&retry_turn)).await?, "409 turn_not_failed");
    Ok(())
}

#[tokio::test]
async fn an_approval_that_expires_leaves_the_list() -> Result<()> {
    let rig = staffed(assistant([quick_tool("refund").approval(Approver::Staff, HOUR)]), "").await?;
    rig.model_calls(&["refund"]);
    rig.ask("t", "Refund me.").await?;
    assert_eq!(rig.work().await?.len(), 1);
    rig.advance(2 * HOUR).await?;
    assert_eq!(rig.work().await?.len(), 0);
    Ok(())
}
