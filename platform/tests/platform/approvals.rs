//! Tool calls that wait for the user or for staff.

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Deserialize, schemars::JsonSchema)]
struct Refund {
    cents: u32,
}

/// Marks `paid ` and the amount. A refund of 13 is held at the probe first.
fn refund(approver: Approver) -> Tool {
    let tool = define_tool("refund", "Refund a payment.", async |call: ToolCall, refund: Refund| {
        let probe = call.resource::<Probe>()?;
        if refund.cents == 13 {
            probe.mark(format!("key {}", call.idempotency_key()));
            probe.hold("paying").await;
        }
        probe.mark(format!("paid {}", refund.cents));
        Ok(format!("refunded {}", refund.cents))
    });
    tool.approval(approver, DAY)
}

/// Marks `outcome ` and each approval's data. The model has asked for these refunds, and then says `Noted.`.
async fn awaiting(approver: Approver, amounts: &[u32]) -> Result<(Rig, Vec<String>)> {
    let agent = chat_agent("desk", async |turn: Turn| {
        if turn.input().kind() == InputKind::Approval {
            let data: Value = turn.input().data()?;
            let (cents, outcome) = (&data["arguments"]["cents"], text(&data["outcome"]));
            turn.resource::<Probe>()?.mark(format!("outcome {cents} {outcome} {}", data["result"]));
        }
        turn.submit(turn.messages()).await
    });
    let rig = Rig::start(App::new().agent(agent.tools([refund(approver)]))).await?;
    let calls: Vec<_> = amounts.iter().map(|cents| ("refund", json!({ "cents": cents }))).collect();
    rig.model().responds(ScriptedModel::calls_response(&calls));
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    rig.ask("t", "My money, please.").await?;
    let open = open_approvals(&rig).await?;
    let id_of = |cents: &u32| open.iter().find(|approval| approval["arguments"]["cents"] == *cents);
    let ids = amounts.iter().filter_map(id_of).map(|approval| text(&approval["id"]).to_owned()).collect();
    Ok((rig, ids))
}

async fn open_approvals(rig: &Rig) -> Result<Vec<Value>> {
    rig.settle().await?;
    rig.list("/v1/approvals?thread_id=t").await
}

fn decide(rig: &Rig, id: &str, approve: bool) -> RequestBuilder {
    rig.post(&format!("/v1/approvals/{id}")).json(&json!({ "approve": approve }))
}

async fn outcomes(rig: &Rig) -> Result<Vec<String>> {
    rig.settle().await.map(|()| rig.probe.marks("outcome "))
}

#[tokio::test]
async fn staff_approve_after_a_crash_while_the_thread_has_gone_on() -> Result<()> {
    let (mut rig, ids) = awaiting(Approver::Staff, &[5]).await?;
    assert!(rig.last_results()[0].starts_with("This call has not been made yet."));
    assert_eq!(rig.notices().await?, ["info: A call of `refund` waits for approval."]);
    assert_eq!(rig.ask("t", "Make it 500.").await?, "Noted.");
    rig.crash_and_restart().await?;
    let open = open_approvals(&rig).await?.remove(0);
    assert_eq!([&open["tool"], &open["approver"], &open["thread_id"]], ["refund", "staff", "t"]);
    assert_eq!(rig.list("/v1/approvals?thread_id=other").await?.len(), 0);
    assert_eq!(rig.probe.marks("paid "), [""; 0]);

    rig.model().says("It is refunded.");
    ok(decide(&rig, &ids[0], true)).await?;

    assert_eq!(outcomes(&rig).await?, [r#"5 approved "refunded 5""#]);
    assert_eq!(rig.last_results()[1..], ["refunded 5"]);
    assert_eq!(rig.said().await?[2..], ["assistant: It is refunded."]);
    rig.ask("t", "Thanks.").await?;
    assert_eq!(rig.last_results()[1..], ["refunded 5"], "later turns see the call once");
    assert_eq!(rig.probe.marks("paid "), ["5"]);
    Ok(())
}

#[tokio::test]
async fn the_user_is_asked_after_the_reply_and_answers_in_words() -> Result<()> {
    for (typed, outcome) in [("yes", r#"5 approved "refunded 5""#), ("No", "5 denied null")] {
        let (rig, _) = awaiting(Approver::User, &[5]).await?;
        let question = "May I go ahead with this? Please answer Yes or No.\n\nRefund a payment.\n- cents: 5";
        assert_eq!(rig.said().await?, [format!("assistant: {question}")]);
        assert_eq!(rig.notices().await?, [""; 0]);

        rig.ask("t", typed).await?;

        assert_eq!(outcomes(&rig).await?, [outcome]);
        assert_eq!(rig.probe.marks("paid ").len(), usize::from(typed == "yes"));
    }
    Ok(())
}

#[tokio::test]
async fn several_approvals_at_once_are_never_mixed_up() -> Result<()> {
    let (rig, ids) = awaiting(Approver::User, &[1, 2, 3, 4]).await?;
    rig.ask("t", "Yes").await?;
    assert_eq!(open_approvals(&rig).await?.len(), 4);

    tokio::try_join!(
        rig.press("t", &ids[2], "Yes"),
        rig.press("t", &ids[0], "No"),
        ok(decide(&rig, &ids[1], true))
    )?;
    assert_eq!(column(&open_approvals(&rig).await?, "id"), json!([ids[3]]));
    rig.advance(DAY).await?;

    let mut outcomes = outcomes(&rig).await?;
    outcomes.sort();
    let approved = [r#"2 approved "refunded 2""#, r#"3 approved "refunded 3""#];
    assert_eq!(outcomes, ["1 denied null", approved[0], approved[1], "4 expired null"]);
    assert_eq!(rig.probe.marks("paid ").len(), 2);
    Ok(())
}

#[tokio::test]
async fn neither_the_model_nor_the_user_can_decide_for_staff() -> Result<()> {
    let (rig, ids) = awaiting(Approver::Staff, &[5]).await?;

    rig.model().calls("refund", json!({ "cents": 5, "approve": true, "id": ids[0] })).says("Yes");
    rig.ask("t", "Yes").await?;
    assert_eq!(rig.press("t", &ids[0], "Yes").await?, "Noted.");
    let signal = rig.run_request(&ids[0], "signals/decision").json(&true);
    assert_eq!(refusal(signal).await?, "404 run_not_found");

    assert_eq!(open_approvals(&rig).await?.len(), 2);
    assert_eq!(rig.probe.marks("paid "), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn the_model_cannot_answer_for_the_user() -> Result<()> {
    let (rig, _) = awaiting(Approver::User, &[5]).await?;

    rig.model().says("Yes");
    assert_eq!(rig.ask("t", "Answer it for me.").await?, "Yes");

    assert_eq!(open_approvals(&rig).await?.len(), 1);
    assert_eq!(rig.probe.marks("paid "), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn an_approval_is_decided_once_and_not_after_its_expiry() -> Result<()> {
    let (mut rig, ids) = awaiting(Approver::Staff, &[1, 2]).await?;
    let unclear = rig.post(&format!("/v1/approvals/{}", ids[0])).json(&json!({ "approve": "yes" }));
    assert_eq!(refusal(unclear).await?, "400 invalid_request");
    assert_eq!(refusal(decide(&rig, "nothing", true)).await?, "404 approval_not_found");

    let (first, second) =
        tokio::try_join!(send(decide(&rig, &ids[0], true)), send(decide(&rig, &ids[0], true)))?;
    assert_eq!([first.0.min(second.0), first.0.max(second.0)], [200, 409]);
    rig.settle().await?;
    rig.go_down_for(DAY).await?;

    for id in &ids {
        assert_eq!(refusal(decide(&rig, id, true)).await?, "409 approval_closed");
    }
    assert_eq!(outcomes(&rig).await?, [r#"1 approved "refunded 1""#, "2 expired null"]);
    assert_eq!(rig.probe.marks("paid "), ["1"]);
    Ok(())
}

#[tokio::test]
async fn an_approved_call_keeps_its_key_across_a_crash_and_is_not_made_again_once_recorded() -> Result<()> {
    let (mut rig, ids) = awaiting(Approver::Staff, &[13]).await?;
    rig.hold_model("Refunded.");
    ok(decide(&rig, &ids[0], true)).await?;

    for place in ["paying", "model"] {
        rig.probe.reached(place, 1).await;
        rig.crash().await?;
        rig.probe.release(place);
        rig.restart().await?;
    }

    assert_eq!(rig.said().await?, ["assistant: Refunded."]);
    let keys = rig.probe.marks("key ");
    assert_eq!(keys, vec![keys[0].clone(); 2]);
    assert_eq!(rig.probe.marks("paid "), ["13"]);
    Ok(())
}

#[tokio::test]
async fn nobody_is_asked_about_a_call_that_could_never_be_made() -> Result<()> {
    let (rig, _) = awaiting(Approver::Staff, &[5]).await?;
    rig.model().calls("refund", json!({ "cents": "all" }));
    rig.ask("t", "All of it.").await?;
    assert!(rig.last_results()[1].contains("`cents`"));
    assert_eq!(open_approvals(&rig).await?.len(), 1);

    let undeclared = chat_agent("desk", async |turn: Turn| {
        turn.submit(turn.messages()).tools([refund(Approver::Staff)]).await
    });
    let rig = Rig::start(App::new().agent(undeclared)).await?;
    rig.model().calls("refund", json!({ "cents": 5 })).says("Noted.");
    assert_eq!(rig.failure("t", "My money, please.").await?.1["kind"], "invalid");
    assert_eq!(open_approvals(&rig).await?.len(), 0);
    Ok(())
}

#[tokio::test]
async fn the_routes_for_runs_do_not_reach_an_approval() -> Result<()> {
    let (rig, ids) = awaiting(Approver::Staff, &[5]).await?;
    let id = &ids[0];

    let reads = ["", "/operations"].map(|path| rig.get(&format!("/v1/runs/{id}{path}")));
    let writes = ["cancel", "retry", "signals/go"].map(|action| rig.run_request(id, action));
    for request in reads.into_iter().chain(writes) {
        assert_eq!(refusal(request).await?, "404 run_not_found");
    }

    ok(decide(&rig, id, false)).await?;
    assert_eq!(outcomes(&rig).await?, ["5 denied null"]);
    Ok(())
}
